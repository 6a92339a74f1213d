//! The status as users see it, on `/leader` and everywhere else.

mod candidates;

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use self::candidates::{CandidateStatus, Candidates, Leader};
use crate::election::{Priority, Timings};

/// Clients take `C` as a `String`, since a later sidecar has more causes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Status<C = Cause> {
    pub name: String,
    pub is_leader: bool,
    /// 0.1.0 sends neither this nor the next.
    #[serde(default)]
    pub serving: bool,
    #[serde(default)]
    pub leader_serving: bool,
    pub state: State,
    pub id: String,
    pub lease: String,
    /// With `--slots`, while this pod leads.
    pub slot: Option<usize>,
    pub address: Option<String>,
    pub fencing_token: Option<u64>,
    /// For readers whose numbers are doubles, which round a token above 2^53.
    pub fencing_token_str: Option<String>,
    pub expires_in_ms: Option<u64>,
    /// How long the lead could last with no API server.
    pub grace_remaining_ms: Option<u64>,
    pub trouble: Option<Trouble<C>>,
    /// This and the next are `None` only from 0.1.0.
    pub priority: Option<Priority>,
    pub eligible: Option<bool>,
    pub ineligible_reason: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command_failures: Option<CommandFailures>,
}

impl Status {
    /// Whether the two are the same to someone who follows changes.
    pub fn same_standing(&self, other: &Self) -> bool {
        (self.state, &self.name, self.fencing_token, &self.lease)
            == (other.state, &other.name, other.fencing_token, &other.lease)
            && (&self.address, self.serving, self.leader_serving)
                == (&other.address, other.serving, other.leader_serving)
    }
}

/// The answer of `/leases`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Statuses<C = Cause> {
    pub leases: Vec<Status<C>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trouble<C = Cause> {
    pub cause: C,
    pub message: String,
}

/// Of the commands that wrappers ran, since this sidecar started.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CommandFailures {
    pub count: u64,
    /// `None` if the wrapper itself died.
    pub last_status: Option<u8>,
    pub last_ago_ms: u64,
}

impl fmt::Display for CommandFailures {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "{}, the last {}s ago",
            self.count,
            self.last_ago_ms / 1000
        )?;
        match self.last_status {
            Some(status) => write!(formatter, " with status {status}"),
            None => write!(formatter, ", when its wrapper died"),
        }
    }
}

/// The answer to a hold that was granted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hold {
    pub fencing_token: u64,
    /// 0.1.0 does not send it.
    #[serde(default)]
    pub fencing_token_str: String,
    /// Counts from when the request was sent.
    pub expires_in_ms: u64,
    pub draining: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub slot: Option<usize>,
}

/// The answer of `/timings`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct TimingsInMillis {
    pub lease_duration_ms: u64,
    pub renew_deadline_ms: u64,
    pub retry_period_ms: u64,
    pub drain_timeout_ms: u64,
}

impl From<Timings> for TimingsInMillis {
    fn from(timings: Timings) -> Self {
        Self {
            lease_duration_ms: millis(timings.lease_duration),
            renew_deadline_ms: millis(timings.renew_deadline),
            retry_period_ms: millis(timings.retry_period),
            drain_timeout_ms: millis(timings.drain_timeout),
        }
    }
}

/// An enum with one name for each value, for JSON, logs and metric labels alike.
macro_rules! named {
    ($(#[$doc:meta])* $type:ident { $($value:ident = $name:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        pub enum $type {
            $(#[serde(rename = $name)] $value,)*
        }

        impl $type {
            pub const ALL: &[Self] = &[$(Self::$value,)*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$value => $name,)*
                }
            }
        }
    };
}

named!(State {
    Starting = "starting",
    Follower = "follower",
    Leader = "leader",
    Unconfirmed = "unconfirmed",
    Draining = "draining",
});

named!(
    /// `docs/troubleshooting.md` has an entry for each.
    Cause {
        Unreachable = "unreachable",
        Tls = "tls",
        Storage = "storage",
        SlowWrites = "slow_writes",
        Slow = "slow",
        Throttled = "throttled",
        Unauthorized = "unauthorized",
        Forbidden = "forbidden",
        Rejected = "rejected",
        Blocked = "blocked",
        Stalled = "stalled",
        AppUnhealthy = "app_unhealthy",
        Routing = "routing",
        Rewound = "rewound",
        NoLeader = "no_leader",
        PeerUnreachable = "peer_unreachable",
        WaitingOutGrace = "waiting_out_grace",
        SlotUnfilled = "slot_unfilled",
    }
);

impl Cause {
    /// Whether the election's own requests are in trouble, or its process.
    pub fn is_outage(self) -> bool {
        use Cause::*;
        !matches!(
            self,
            AppUnhealthy
                | Routing
                | Rewound
                | NoLeader
                | PeerUnreachable
                | WaitingOutGrace
                | SlotUnfilled
        )
    }

    pub fn is_in_first_release(self) -> bool {
        use Cause::*;
        !matches!(
            self,
            Rewound | NoLeader | PeerUnreachable | WaitingOutGrace | SlotUnfilled
        )
    }

    pub fn because(self, message: impl Into<String>) -> Trouble {
        Trouble {
            cause: self,
            message: message.into(),
        }
    }
}

pub fn millis(span: Duration) -> u64 {
    u64::try_from(span.as_millis()).unwrap_or(u64::MAX)
}
