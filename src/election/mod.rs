//! The rules of the election, as a state machine with no I/O. `docs/design.md` numbers them.
//!
//! Two candidates never lead at the same instant, provided that their clocks' rates differ by
//! less than the margin between renew deadline and lease duration. That is *not* guaranteed
//! across an etcd restore, for a candidate that finds the Lease missing and cannot know of the
//! leader, or for an app that is paused between asking and acting: see `docs/guarantees.md`.

mod handover;
mod holds;
mod lookout;
mod messages;
mod plan;
mod record;
mod report;
#[cfg(test)]
mod tests;
mod time;
mod traffic;
mod view;
mod watch;
mod writes;

use std::sync::Arc;
use std::time::Duration;

pub use handover::Reason;
pub use holds::{Denial, Grant, MOST_HOLDS};
pub use messages::*;
pub use record::{Lease, Notes, Spec, Version};
pub use report::{Report, Rival, Role};
pub use time::{Moment, Stamp, Timings};

use handover::{Candidacy, Handover};
use plan::Need;
use traffic::{Flight, Kind, Lane};
use view::{Access, View};

#[derive(Clone, Debug)]
pub struct Candidate {
    /// Our `holderIdentity`. No two running processes may share it.
    pub identity: Arc<str>,
    pub id: Arc<str>,
    pub address: Option<Arc<str>>,
}

/// An unbroken time in which nobody else has led. It outlasts a lapse of the claim.
#[derive(Debug)]
struct Tenure {
    token: Version,
    claim_until: Moment,
    renew_at: Moment,
    /// Our last confirmed write, from which an edit is undone.
    spec: Spec,
}

/// One candidate.
///
/// Call [`advance`](Self::advance) at the start, after every other `&mut` call, and at the
/// step's `wake`. Publish the new [`report`](Self::report) *before* sending the step's requests.
/// `now` must be read after an input arrived and before a request leaves; late calls cost
/// availability, never safety.
#[derive(Debug)]
pub struct Election {
    me: Candidate,
    timings: Timings,
    started: Moment,
    random: fastrand::Rng,

    /// `None` until the first read is answered.
    view: Option<View>,
    writes: writes::Writes,
    tenure: Option<Tenure>,
    may_write: bool,

    candidacy: Candidacy,
    holds: holds::Holds,
    handover: Option<Handover>,

    traffic: traffic::Traffic,
    watch: watch::Watch,
    lookout: lookout::Lookout,
}

impl Election {
    pub fn new(me: Candidate, timings: Timings, fitness: Fitness, now: Moment, seed: u64) -> Self {
        Self {
            me,
            timings,
            started: now,
            random: fastrand::Rng::with_seed(seed),
            view: None,
            writes: Default::default(),
            tenure: None,
            may_write: false,
            candidacy: Candidacy {
                fitness,
                paused_until: Moment::AT_ONCE,
                stopped: false,
            },
            holds: Default::default(),
            handover: None,
            traffic: traffic::Traffic::new(timings),
            watch: watch::Watch::new(),
            lookout: Default::default(),
        }
    }

    pub fn handle(&mut self, now: Moment, input: Input) {
        match input {
            Input::Answer(id, answer) => {
                if let Some(flight) = self.traffic.land(id) {
                    self.handle_answer(now, id, flight, answer);
                }
            }
            Input::Watch(id, WatchEvent::Stored(lease)) => {
                self.watch.heard(now, id);
                let version = lease.version;
                self.hear_event(now, Some(lease), version);
            }
            Input::Watch(id, WatchEvent::Deleted(version)) => {
                self.watch.heard(now, id);
                self.hear_event(now, None, version);
            }
            Input::Watch(id, WatchEvent::Ended(end)) => {
                self.watch.ended(now, id, end, &self.timings)
            }
            Input::Fitness(fitness) => self.set_fitness(now, fitness),
            Input::StepDown { pause, successor } => self.step_down(now, pause, successor),
            Input::Stop => self.stop(now),
        }
    }

    /// `wall` only goes into stamps.
    pub fn advance(&mut self, now: Moment, wall: Stamp) -> Step {
        let mut step = Step::default();
        let handover_at = self.advance_handover(now);
        if self.role() == Role::Stopped {
            return Step {
                wake: Moment::NEVER,
                ..step
            };
        }

        let plan = self.plan(now);
        self.traffic.set_overdue(now, plan.at <= now);
        self.traffic.drop_useless(now, &mut step);
        if plan.at.max(self.traffic.next_attempt()) <= now {
            let (id, gap) = (self.traffic.new_id(), self.gap(now));
            let call = self.call_for(plan.need, id, now, wall);
            self.traffic.attempt(now, id, call, gap, &mut step);
        }
        if self.traffic.next_probe() <= now {
            let read = (plan.need != Need::Read).then_some(Call::Read);
            self.traffic
                .probe(now, [Call::Ping].into_iter().chain(read), &mut step);
        }
        if self.watch_opens_at() <= now {
            let known = self.view.as_ref().filter(|view| view.lease.is_some());
            let known = known.map_or(0, |view| view.version);
            self.watch
                .open(now, self.traffic.new_id(), known, &self.timings, &mut step);
        }

        let deadlines = [
            plan.at.max(self.traffic.next_attempt()),
            self.traffic.next_probe(),
            self.traffic.next_deadline(),
            self.watch_opens_at(),
            self.next_change(now),
            handover_at,
        ];
        step.wake = deadlines.into_iter().fold(Moment::NEVER, Moment::min);
        step
    }

    fn handle_answer(&mut self, now: Moment, id: RequestId, flight: Flight, answer: Answer) {
        if flight.kind != Kind::Other && !matches!(answer, Answer::Failed { .. }) {
            (self.traffic.failing, self.traffic.answered) = (false, now);
            if flight.kind != Kind::Write && self.traffic.is_struggling(now) {
                self.lookout.recovered(now);
            }
        }
        match answer {
            Answer::Found(lease) => self.handle_lease(now, flight, Some(lease)),
            Answer::Missing => self.handle_lease(now, flight, None),
            Answer::Passed if flight.kind == Kind::DryRun => self.handle_dry_run(now, flight),
            Answer::Passed => {}
            Answer::Conflict => self.handle_conflict(now, flight),
            Answer::Failed {
                may_commit,
                retry_after,
            } => {
                if !may_commit {
                    self.writes.refused(id);
                }
                let holding = self.tenure.is_some() || self.record_is_ours();
                self.traffic.failure(now, retry_after, holding);
            }
        }
    }

    fn handle_lease(&mut self, now: Moment, flight: Flight, lease: Option<Lease>) {
        if flight.current && flight.lane == Lane::Attempt {
            self.traffic.nothing_new();
        }
        self.hear_answer(now, lease, flight.current);
    }

    fn handle_dry_run(&mut self, now: Moment, flight: Flight) {
        self.may_write = true;
        if let Some(view) = self.view.as_mut().filter(|_| flight.current) {
            self.traffic.progress();
            view.checked = now;
            if let Access::Taken { until } = view.access {
                self.lookout.dry_run_passed(now, until, &self.timings);
            }
        }
    }

    fn handle_conflict(&mut self, now: Moment, flight: Flight) {
        // The server checks permission before it compares versions.
        self.may_write = true;
        if flight.current {
            // The watch usually brings the news, which spares a read from every loser of a race.
            let patience = if self.watch.is_open() {
                self.timings.beat() / 20
            } else {
                Duration::ZERO
            };
            self.traffic.conflict(now + patience);
        }
    }

    /// The time from one attempt to the next: about 0.4 P, and twice that for a follower in an
    /// outage, who has no claim to save.
    fn gap(&mut self, now: Moment) -> Duration {
        let gap = self.timings.beat().mul_f64(0.36 + 0.08 * self.random.f64());
        let relaxed = self.role() == Role::Follower
            && self
                .traffic
                .overdue_since()
                .is_some_and(|since| now.since(since) > self.timings.grace());
        if relaxed { gap * 2 } else { gap }
    }

    fn watch_opens_at(&self) -> Moment {
        if self.view.is_none() || self.traffic.failing {
            Moment::NEVER
        } else {
            self.watch.opens_at()
        }
    }

    fn claim_runs(&self, now: Moment) -> bool {
        self.tenure
            .as_ref()
            .is_some_and(|tenure| now < tenure.claim_until)
    }

    fn record_is_ours(&self) -> bool {
        self.view.as_ref().is_some_and(View::is_ours)
    }
}
