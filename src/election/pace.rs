//! Rule 8: when the next request may leave.

use std::time::Duration;

use super::{Moment, Timings};

const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(60);

/// A stretch of time in which a request is due and has not yet had its effect.
#[derive(Clone, Copy, Debug)]
struct Backlog {
    since: Moment,
    failed: bool,
    next_probe: Moment,
}

/// How the last attempt went.
#[derive(Clone, Copy, Debug)]
enum Attempt {
    /// It had its effect, or what we need has changed since.
    Settled,
    /// It was answered to no effect.
    Fruitless { next: Moment },
    /// It hangs or has failed, so its connection is suspect.
    Unanswered { next: Moment },
}

#[derive(Debug)]
pub struct Pace {
    timings: Timings,
    backlog: Option<Backlog>,
    last: Attempt,
    retry_after: Moment,
    /// When a request about the Lease was last answered.
    last_answer: Moment,
    failed_since_answer: bool,
    /// How long answers have taken of late. It rises at once, and falls by halves.
    latency: Duration,
}

impl Pace {
    pub fn new(timings: Timings) -> Self {
        Self {
            timings,
            backlog: None,
            last: Attempt::Settled,
            retry_after: Moment::AT_ONCE,
            last_answer: Moment::AT_ONCE,
            failed_since_answer: false,
            latency: Duration::ZERO,
        }
    }

    pub fn overdue_since(&self) -> Option<Moment> {
        self.backlog.map(|backlog| backlog.since)
    }

    /// Whether what is due has failed, or has taken longer than a dry run is given.
    pub fn is_struggling(&self, now: Moment) -> bool {
        self.backlog.is_some_and(|backlog| {
            backlog.failed || now.since(backlog.since) > self.timings.retry_period / 2
        })
    }

    pub fn last_answer(&self) -> Moment {
        self.last_answer
    }

    /// A server that answers late is overloaded, and a twin, with its handshake, only adds to
    /// that. So a twin waits until the answer is late even by that server's standard.
    pub fn usual_wait(&self) -> Duration {
        (self.latency * 2).min(self.timings.renew_deadline)
    }

    pub fn overdue_for(&self, now: Moment) -> Duration {
        now.since(self.overdue_since().unwrap_or(now))
    }

    pub fn is_failing(&self) -> bool {
        self.failed_since_answer
    }

    pub fn is_unanswered(&self) -> bool {
        matches!(self.last, Attempt::Unanswered { .. })
    }

    pub fn next_attempt(&self) -> Moment {
        self.retry_after.max(match self.last {
            Attempt::Settled => Moment::AT_ONCE,
            Attempt::Fruitless { next } | Attempt::Unanswered { next } => next,
        })
    }

    pub fn next_probe(&self) -> Moment {
        self.backlog.map_or(Moment::NEVER, |backlog| {
            backlog.next_probe.max(self.retry_after)
        })
    }

    pub fn set_overdue(&mut self, now: Moment, overdue: bool) {
        let begun = Backlog {
            since: now,
            failed: false,
            next_probe: now + self.usual_wait().max(self.timings.beat() / 2),
        };
        self.backlog = overdue.then(|| self.backlog.unwrap_or(begun));
    }

    pub fn attempted(&mut self, next: Moment) {
        self.last = Attempt::Unanswered { next };
    }

    pub fn probed(&mut self, next: Moment) {
        if let Some(backlog) = &mut self.backlog {
            backlog.next_probe = next;
        }
    }

    pub fn timed(&mut self, took: Duration) {
        self.latency = took.max(self.latency / 2);
    }

    pub fn answered(&mut self, now: Moment) {
        self.last_answer = now;
        self.failed_since_answer = false;
    }

    pub fn failed(&mut self, now: Moment, retry_after: Option<Duration>) {
        self.failed_since_answer = true;
        if let Some(backlog) = &mut self.backlog {
            backlog.failed = true;
        }
        if let Some(asked) = retry_after {
            self.retry_after = now + asked.min(LONGEST_RETRY_AFTER);
        }
    }

    /// A holder obeys `Retry-After` for one period at most, even if it was a follower when told.
    pub fn keep_claim_in_reach(&mut self, now: Moment) {
        self.retry_after = self.retry_after.min(now + self.timings.retry_period);
    }

    pub fn settled(&mut self) {
        self.last = Attempt::Settled;
    }

    pub fn fruitless(&mut self, next: Moment) {
        self.last = Attempt::Fruitless { next };
    }
}
