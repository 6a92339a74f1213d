//! Rule 8: when the next request may leave.

use std::time::Duration;

use super::in_flight::Lane;
use super::{Moment, Role, Timings};

pub const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(60);

/// A stretch of time in which a request is due and has not yet had its effect.
#[derive(Clone, Copy, Debug)]
struct Backlog {
    since: Moment,
    failed: bool,
    next_probe: Moment,
}

/// How the last attempt went, and when the next may leave.
#[derive(Clone, Copy, Debug)]
enum Attempt {
    /// It had its effect, or what we need has changed since.
    Settled,
    /// It was answered to no effect.
    Fruitless(Moment),
    /// It hangs or has failed, so its connection is suspect.
    Unanswered(Moment),
}

#[derive(Debug)]
pub struct Pace {
    timings: Timings,
    backlog: Option<Backlog>,
    last: Attempt,
    last_sent: Moment,
    retry_after: Moment,
    /// When a request about the Lease was last answered.
    last_answer: Moment,
    /// One has failed since.
    failing: bool,
    /// How long answers have taken of late. It rises at once, and falls by halves.
    latency: Duration,
    latency_measured: Moment,
}

impl Pace {
    pub fn new(timings: Timings) -> Self {
        Self {
            timings,
            backlog: None,
            last: Attempt::Settled,
            last_sent: Moment::AT_ONCE,
            retry_after: Moment::AT_ONCE,
            last_answer: Moment::AT_ONCE,
            failing: false,
            latency: Duration::ZERO,
            latency_measured: Moment::AT_ONCE,
        }
    }

    pub fn overdue_since(&self) -> Option<Moment> {
        self.backlog.map(|backlog| backlog.since)
    }

    pub fn last_answer(&self) -> Moment {
        self.last_answer
    }

    pub fn is_failing(&self) -> bool {
        self.failing
    }

    pub fn connection_is_suspect(&self) -> bool {
        matches!(self.last, Attempt::Unanswered(_))
    }

    /// Whether what is due has failed, or has taken longer than a dry run is given.
    pub fn is_struggling(&self, now: Moment) -> bool {
        let failed = self.backlog.is_some_and(|backlog| backlog.failed);
        failed || self.overdue_for(now) > self.timings.retry_period / 2
    }

    /// A server that answers late is overloaded, and a hedge, with its handshake, only adds to
    /// that. So a hedge waits until the answer is late even by that server's standard.
    pub fn usual_wait(&self) -> Duration {
        (self.latency * 2).min(self.timings.renew_deadline)
    }

    /// Late answers are evidence enough.
    fn wait_to_probe(&self) -> Duration {
        self.usual_wait() * 4
    }

    fn overdue_for(&self, now: Moment) -> Duration {
        now.since(self.overdue_since().unwrap_or(now))
    }

    /// `no_hedge_before` holds back only a hedge.
    pub fn next_attempt(&self, role: Role, no_hedge_before: Moment) -> Moment {
        let next = match self.last {
            Attempt::Settled => Moment::AT_ONCE,
            Attempt::Fruitless(next) => next,
            Attempt::Unanswered(next) => next.max(no_hedge_before),
        };
        next.min(self.latest_attempt(role)).max(self.retry_after)
    }

    /// What a slow server must not cost a holder: an attempt in the last beat of its claim, and the
    /// head start of rule 11 if an outage follows.
    fn latest_attempt(&self, role: Role) -> Moment {
        let Role::Holder { claim_until, .. } = role else {
            return Moment::NEVER;
        };
        let last_beat = claim_until - self.timings.beat();
        let is_measured_of_late =
            self.last_sent < self.latency_measured + self.timings.renew_deadline;
        let is_still_slow =
            self.latency_measured >= claim_until && is_measured_of_late && !self.failing;
        match self.last_sent < last_beat {
            true => last_beat.max(self.last_sent + self.usual_gap()),
            false if is_still_slow => Moment::NEVER,
            false => self.last_sent + self.timings.retry_period * 3 / 2,
        }
    }

    pub fn next_probe(&self) -> Moment {
        let due = self.backlog.map_or(Moment::NEVER, |it| it.next_probe);
        due.max(self.retry_after)
    }

    /// An attempt has left. Unless it is answered, the next leaves at `next`.
    pub fn attempted(&mut self, now: Moment, next: Moment) {
        (self.last, self.last_sent) = (Attempt::Unanswered(next), now);
    }

    /// The last attempt was answered to no effect.
    pub fn retry_at(&mut self, next: Moment) {
        self.last = Attempt::Fruitless(next);
    }

    /// It has just carried a request to wait, and a handshake would only add to the server's load.
    pub fn trust_connection(&mut self) {
        if let Attempt::Unanswered(next) = self.last {
            self.retry_at(next);
        }
    }

    /// The last attempt holds the next one back no longer.
    pub fn settle(&mut self) {
        self.last = Attempt::Settled;
    }

    pub fn set_overdue(&mut self, now: Moment, overdue: bool) {
        let begun = Backlog {
            since: now,
            failed: false,
            next_probe: now + self.wait_to_probe().max(self.timings.beat() / 2),
        };
        self.backlog = overdue.then(|| self.backlog.unwrap_or(begun));
    }

    /// The time from one attempt to the next: about 0.4 beats, and more where haste would only
    /// load a server that is in trouble. `hanging`: the attempt before has had no answer either.
    /// `chance` is from 0 to 1.
    pub fn gap(&self, now: Moment, role: Role, hanging: bool, chance: f64) -> Duration {
        let (beat, overdue) = (self.timings.beat(), self.overdue_for(now));
        let gap = match role {
            Role::GivingUp(_) | Role::Holder { .. } => self.usual_gap(),
            // There is no claim to save.
            _ if hanging => self.usual_gap().max(overdue / 2).min(beat * 3),
            _ if overdue > self.timings.two_periods() => self.usual_gap() * 2,
            _ => self.usual_gap(),
        };
        gap.max(self.patience(role)).mul_f64(0.9 + 0.2 * chance)
    }

    fn usual_gap(&self) -> Duration {
        self.timings.beat() * 2 / 5
    }

    /// How much of the usual wait this role can afford.
    fn patience(&self, role: Role) -> Duration {
        match role {
            Role::GivingUp(_) => Duration::ZERO,
            Role::Holder { .. } => self.usual_wait().min(self.timings.renew_deadline / 2),
            _ => self.usual_wait(),
        }
    }

    pub fn probe_period(&self) -> Duration {
        self.timings.beat() * 3
    }

    pub fn probed(&mut self, now: Moment) {
        // The cause of a long outage seldom changes.
        let pause = (self.overdue_for(now) / 2).max(self.wait_to_probe());
        let pause = pause.clamp(self.probe_period(), self.probe_period() * 8);
        if let Some(backlog) = &mut self.backlog {
            backlog.next_probe = now + pause;
        }
    }

    pub fn raise_latency(&mut self, now: Moment, began: Moment) {
        if now.since(began) >= self.latency {
            (self.latency, self.latency_measured) = (now.since(began), now);
        }
    }

    /// A slow one tells of the server's load as a late answer does, and sooner.
    pub fn handshake_ended(&mut self, now: Moment, began: Moment, lane: Lane, role: Role) {
        self.raise_latency(now, began);
        let (patience, wait_to_probe) = (self.patience(role), self.wait_to_probe());
        // An attempt only now reaches the server. Another request's handshake restarts no wait.
        let awaited_since = match lane {
            Lane::Attempt => now,
            Lane::Probe | Lane::Roster => self.last_sent,
        };
        if let Attempt::Unanswered(next) = &mut self.last {
            *next = (awaited_since + patience).max(*next);
        }
        if let Some(backlog) = &mut self.backlog {
            backlog.next_probe = backlog.next_probe.max(backlog.since + wait_to_probe);
        }
    }

    pub fn is_slow(&self) -> bool {
        self.latency > self.timings.beat() / 4
    }

    /// With every follower's requests in the queue too, a holder's write might outlast its claim.
    pub fn is_swamped(&self) -> bool {
        self.latency >= self.timings.renew_deadline / 3
    }

    /// After a late answer, what no claim depends on waits until then, so that holders go first.
    pub fn calm_at(&self) -> Moment {
        match self.is_slow() {
            true => self.latency_measured + self.usual_wait().min(self.timings.renew_deadline / 2),
            false => Moment::AT_ONCE,
        }
    }

    /// A follower with a working watch asks nothing, so no quick answer would ever correct it.
    pub fn forget_old_latency(&mut self, now: Moment) {
        if self.backlog.is_none() && now >= self.latency_measured + self.timings.renew_deadline {
            self.latency = Duration::ZERO;
        }
    }

    pub fn answered(&mut self, now: Moment, sent: Moment) {
        self.last_answer = now;
        self.failing = false;
        self.latency /= 2;
        self.raise_latency(now, sent);
    }

    pub fn failed(&mut self, now: Moment, retry_after: Option<Duration>) {
        self.failing = true;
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
}
