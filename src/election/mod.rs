//! The rules of the election, as a state machine with no I/O. `docs/design.md` numbers them.
//!
//! Two candidates never lead at the same instant, provided that their clocks' rates differ by
//! less than the margin between renew deadline and lease duration. That is *not* guaranteed
//! across an etcd restore, for a candidate that finds the Lease missing and cannot know of the
//! leader, or for an app that is paused between asking and acting: see `docs/guarantees.md`.

mod answers;
mod crowd;
mod flights;
mod handover;
mod holds;
mod lookout;
mod messages;
mod pace;
mod plan;
mod record;
mod report;
#[cfg(test)]
mod tests;
mod time;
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

use flights::Lane;
use handover::{Candidacy, Handover};
use plan::Need;
use view::View;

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
    permission: answers::Permission,

    candidacy: Candidacy,
    holds: holds::Holds,
    handover: Option<Handover>,

    flights: flights::Flights,
    pace: pace::Pace,
    watch: watch::Watch,
    lookout: lookout::Lookout,
    crowd: crowd::Crowd,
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
            permission: Default::default(),
            candidacy: Candidacy {
                fitness,
                paused_until: Moment::AT_ONCE,
                stopped: false,
            },
            holds: Default::default(),
            handover: None,
            flights: Default::default(),
            pace: pace::Pace::new(timings),
            watch: watch::Watch::new(),
            lookout: Default::default(),
            crowd: Default::default(),
        }
    }

    pub fn handle(&mut self, now: Moment, input: Input) {
        match input {
            Input::Answer(id, answer) => self.handle_answer(now, id, answer),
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
        self.pace.set_overdue(now, plan.at <= now);
        self.flights.drop_useless(now, plan.at <= now, &mut step);
        if self.tenure.is_some() || self.record_is_ours() {
            self.pace.keep_claim_in_reach(now);
        }
        if plan.at.max(self.pace.next_attempt()) <= now {
            self.attempt(now, wall, plan.need, &mut step);
        }
        if self.pace.next_probe() <= now {
            self.probe(now, plan.need, &mut step);
        }
        if self.watch_opens_at() <= now {
            let known = self.view.as_ref().filter(|view| view.lease.is_some());
            let known = known.map_or(0, |view| view.version);
            self.watch
                .open(now, self.flights.new_id(), known, &self.timings, &mut step);
        }

        let deadlines = [
            plan.at.max(self.pace.next_attempt()),
            self.pace.next_probe(),
            self.flights.next_deadline(),
            self.watch_opens_at(),
            self.next_change(now),
            handover_at,
        ];
        step.wake = deadlines.into_iter().fold(Moment::NEVER, Moment::min);
        step
    }

    fn attempt(&mut self, now: Moment, wall: Stamp, need: Need, step: &mut Step) {
        // Before a takeover we waited like any follower, so another may have led meanwhile.
        // A release may commit at any time from now on. Writes still in flight need no such care:
        // they have the same base, so if one of them commits, the release cannot.
        if matches!(need, Need::Take | Need::Release) {
            self.tenure = None;
        }
        let (id, stamp) = (self.flights.new_id(), self.writes.unused_stamp(wall));
        if matches!(need, Need::Take | Need::Renew) {
            self.writes.sent(id, stamp, now);
        }
        let new_connection = self.pace.is_unanswered();
        let twin = new_connection && self.flights.any_current_attempt();
        let request = Request {
            id,
            call: self.call_for(need, stamp),
            new_connection,
            twin,
        };
        self.flights.launch(
            request,
            Lane::Attempt,
            now,
            self.timings.renew_deadline,
            step,
        );
        let gap = self.gap(now, twin);
        self.pace.attempted(now + gap);
    }

    fn probe(&mut self, now: Moment, need: Need, step: &mut Step) {
        let period = self.timings.beat() * 3;
        let read = (need != Need::Read).then_some(Call::Read);
        for call in [Call::Ping].into_iter().chain(read) {
            let request = Request {
                id: self.flights.new_id(),
                call,
                new_connection: true,
                twin: false,
            };
            self.flights
                .launch(request, Lane::Probe, now, period * 2, step);
        }
        // The cause of a long outage seldom changes, and late answers are evidence enough.
        let pause = (self.pace.overdue_for(now) / 2).max(self.pace.usual_wait() * 4);
        self.pace.probed(now + pause.clamp(period, period * 8));
    }

    /// The time from one attempt to the next: about 0.4 beats, and more where haste would only
    /// load a server that is in trouble. `hanging`: the attempt before has had no answer either.
    fn gap(&mut self, now: Moment, hanging: bool) -> Duration {
        let (beat, overdue) = (self.timings.beat(), self.pace.overdue_for(now));
        let (mut gap, mut patience) = (beat * 2 / 5, self.pace.usual_wait());
        match (&self.tenure, self.role()) {
            (_, Role::GivingUp(_)) => patience = Duration::ZERO,
            (Some(tenure), _) => {
                // However slow the server was, one twin gets the last beat of the claim.
                let last_chance = (tenure.claim_until - beat).since(now);
                let longest = if last_chance > gap {
                    last_chance
                } else {
                    Duration::MAX
                };
                patience = patience.min(longest).min(self.timings.renew_deadline / 2);
            }
            // There is no claim to save.
            (None, _) if hanging => gap = gap.max(overdue / 2).min(beat * 3),
            (None, _) if overdue > self.timings.grace() => gap *= 2,
            (None, _) => {}
        }
        gap.max(patience).mul_f64(0.9 + 0.2 * self.random.f64())
    }

    fn watch_opens_at(&self) -> Moment {
        if self.view.is_none() || self.pace.is_failing() {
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
