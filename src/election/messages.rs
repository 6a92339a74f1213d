//! What goes into the election and what comes out.

use std::sync::Arc;
use std::time::Duration;

use super::{Ask, Entry, Lease, Moment, Notes, Priority, Reply, Spec, Version};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RequestId(pub u64);

#[derive(Clone, Debug)]
pub enum Input {
    /// The server has accepted the request's new connection, and TLS begins.
    HandshakeBegan(RequestId),
    HandshakeEnded(RequestId),
    Answer(RequestId, Answer),
    Watch(RequestId, WatchEvent),
    /// From a member, to a ping or a question of ours.
    Reply(Reply),
    Fitness(Fitness),
    /// Overrides the candidate's own, or ends that.
    Priority(Option<Priority>),
    /// The pod's server needs a promotion to serve, and has had one for this token.
    Promoted(Option<Version>),
    /// It may have lost its data, so it must not come by the lead that the last one had.
    NewServer,
    /// Give up, then do not stand for `pause`, which replaces any pause that is running.
    StepDown {
        pause: Duration,
        successor: Option<Arc<str>>,
    },
    /// Give up, then do not stand for at least `pause`: a longer one stays.
    HandOver {
        reason: Reason,
        pause: Duration,
    },
    /// Give up for good.
    Stop,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Signal,
    StepDown,
    AppUnhealthy,
    CommandFailed,
    /// The last wrapper has gone.
    Detached,
    /// A write of ours turned up after we had stopped standing.
    NotStanding,
    PriorityZero,
    Preempted,
    Switchover,
}

impl Reason {
    pub fn name(self) -> &'static str {
        match self {
            Self::Signal => "signal",
            Self::StepDown => "step_down",
            Self::AppUnhealthy => "app_unhealthy",
            Self::CommandFailed => "command_failed",
            Self::Detached => "detached",
            Self::NotStanding => "not_standing",
            Self::PriorityZero => "priority_zero",
            Self::Preempted => "preempted",
            Self::Switchover => "switchover",
        }
    }
}

#[derive(Clone, Debug)]
pub enum Answer {
    /// What a read found or a write stored.
    Found(Lease),
    /// A read found no Lease.
    Missing,
    /// A dry run or a ping succeeded. It carries no Lease: a dry run only echoes what was sent.
    Passed,
    /// The Lease is no longer what the write was based on.
    Conflict,
    Failed {
        may_commit: bool,
        retry_after: Option<Duration>,
    },
}

#[derive(Clone, Debug)]
pub enum WatchEvent {
    Stored(Lease),
    Deleted(Version),
    Ended(WatchEnd),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WatchEnd {
    /// It ran its time.
    Finished,
    Broken,
    /// The server cannot start from the version that we asked for.
    BadVersion,
    Forbidden,
    /// It was refused, with this `Retry-After`.
    Throttled(Duration),
}

/// What the health gate knows of the app, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fitness {
    Fit,
    /// Not checked yet, or failing below the threshold: a leader stays, a follower does not stand.
    Doubtful,
    Unfit,
}

#[derive(Clone, Debug, Default)]
pub struct Step {
    pub cancel: Vec<RequestId>,
    pub send: Vec<Request>,
    pub ask: Vec<Ask>,
    /// When to call `advance` again if no input comes first.
    pub wake: Moment,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub id: RequestId,
    pub call: Call,
    /// The connections that we have may be dead.
    pub new_connection: bool,
    /// An earlier attempt at the same thing is still in flight.
    pub hedge: bool,
}

#[derive(Clone, Debug)]
pub enum Call {
    Read,
    Write(Draft),
    DryRun(Draft),
    /// Rule 15: replaces the roster and removes the invitation, and nothing else.
    Roster {
        base: Lease,
        roster: Arc<[Entry]>,
    },
    /// From after this version; 0 is from whatever the server has.
    Watch(Version),
    /// Asks for something that needs no etcd, to tell the network from storage.
    Ping,
}

/// Rule 2: a write replaces exactly the Lease that it was decided on, or creates a missing one.
#[derive(Clone, Debug)]
pub struct Draft {
    pub base: Option<Lease>,
    pub spec: Spec,
    pub notes: Notes,
}
