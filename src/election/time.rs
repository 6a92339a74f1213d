//! Rule 1: the two clocks, kept apart by their types, and the spans that the rules use.

use std::ops::{Add, Sub};
use std::time::Duration;

/// A reading of the monotonic clock, which runs through suspend. Every decision uses this.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment(Duration);

impl Moment {
    /// Before every reading of the clock: whatever is due then is due now.
    pub const AT_ONCE: Self = Self(Duration::ZERO);
    pub const NEVER: Self = Self(Duration::MAX);

    pub const fn after_boot(elapsed: Duration) -> Self {
        Self(elapsed)
    }

    /// Zero if `earlier` is not earlier.
    pub fn since(self, earlier: Self) -> Duration {
        self.0.saturating_sub(earlier.0)
    }
}

impl Add<Duration> for Moment {
    type Output = Self;

    fn add(self, span: Duration) -> Self {
        Self(self.0.saturating_add(span))
    }
}

impl Sub<Duration> for Moment {
    type Output = Self;

    fn sub(self, span: Duration) -> Self {
        Self(self.0.saturating_sub(span))
    }
}

/// UTC in microseconds, as a Lease stores it. It has no order: stamps are only told apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp(pub i64);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timings {
    /// D: how long others wait for a silent holder. Whole seconds.
    pub lease_duration: Duration,
    /// R: how long a confirmed write lets us lead. Below D.
    pub renew_deadline: Duration,
    /// P: the time between renewals. At most half of R.
    pub retry_period: Duration,
    /// The longest hold, and the longest that a handover waits for holds.
    pub drain_timeout: Duration,
}

impl Timings {
    /// The default proportions, 15 : 13 : 2.
    pub fn for_duration(lease_duration: Duration) -> Self {
        Self {
            lease_duration,
            renew_deadline: lease_duration * 13 / 15,
            retry_period: lease_duration * 2 / 15,
            drain_timeout: Duration::from_secs(20),
        }
    }

    /// The unit for retries and diagnosis: P, but a lease of minutes must not make them sluggish.
    pub fn beat(&self) -> Duration {
        self.retry_period.min(Duration::from_secs(2))
    }

    /// How long a release is tried, a successor is waited for, and a holder is given after an outage.
    pub fn two_periods(&self) -> Duration {
        self.retry_period * 2
    }

    /// A record that asks for more than this is taken for a mistake, though it is still obeyed.
    pub fn longest_sane_wait(&self) -> Duration {
        self.lease_duration * 10
    }

    pub fn longest_hold(&self) -> Duration {
        self.drain_timeout.min(self.renew_deadline)
    }

    /// A claim with this much left is at risk: half of it, unless a renewal is only just due then.
    pub fn risky_remainder(&self) -> Duration {
        let overdue = (self.renew_deadline / 2).max(self.retry_period * 3 / 2);
        self.renew_deadline.saturating_sub(overdue)
    }

    pub fn is_at_risk(&self, claim_until: Moment, now: Moment) -> bool {
        claim_until.since(now) <= self.risky_remainder()
    }
}
