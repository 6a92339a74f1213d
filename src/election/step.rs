//! The two ways in: an input arrives, or time passes.

use super::plan::Plan;
use super::role::Stage;
use super::view::Access;
use super::{Election, Input, Moment, Role, Stamp, Step};

/// Every reason to run with no input. The earliest is the step's `wake`.
#[derive(Clone, Copy)]
enum Timer {
    Attempt,
    Probe,
    DropRequest,
    OpenWatch,
    Handover,
    Listing,
    PauseEnds,
    Question,
    // At these, only the report or its meaning changes.
    ClaimAtRisk,
    ClaimEnds,
    RecordExpires,
    LongVacant,
    Leaderless,
    ReadyUnlisted,
    GraceReport,
    SlotIsLeft,
}

const TIMERS: [Timer; 16] = [
    Timer::Attempt,
    Timer::Probe,
    Timer::DropRequest,
    Timer::OpenWatch,
    Timer::Handover,
    Timer::Listing,
    Timer::PauseEnds,
    Timer::Question,
    Timer::ClaimAtRisk,
    Timer::ClaimEnds,
    Timer::RecordExpires,
    Timer::LongVacant,
    Timer::Leaderless,
    Timer::ReadyUnlisted,
    Timer::GraceReport,
    Timer::SlotIsLeft,
];

impl Election {
    pub fn handle(&mut self, now: Moment, input: Input) {
        match input {
            Input::HandshakeBegan(id) => drop(self.in_flight.set_handshake(id, Some(now))),
            Input::HandshakeEnded(id) => self.handshake_ended(now, id),
            Input::Answer(id, answer) => self.handle_answer(now, id, answer),
            Input::Watch(id, event) => self.hear_event(now, id, event),
            Input::Reply(reply) => self.hear_reply(&reply),
            Input::Fitness(fitness) => self.set_fitness(now, fitness),
            Input::Priority(priority) => self.set_priority(now, priority),
            Input::StepDown { pause, successor } => self.step_down(now, pause, successor),
            Input::HandOver { reason, pause } => self.hand_over(now, reason, pause),
            Input::Promoted(token) => self.set_promoted(token),
            Input::NewServer => self.start_afresh(now),
            Input::Stop => self.stop(now),
        }
    }

    /// `wall` only goes into stamps.
    pub fn advance(&mut self, now: Moment, wall: Stamp) -> Step {
        let mut step = Step::default();
        self.review_fresh_start(now);
        self.consider_yielding(now);
        self.advance_handover(now);
        if self.role() == Role::Stopped {
            step.wake = Moment::NEVER;
            return step;
        }
        if self.next_question(now) <= now {
            self.ask_members(now, &mut step);
        }
        self.pace.forget_old_latency(now);
        let plan = self.plan(now);
        self.pace.set_overdue(now, plan.at <= now);
        self.in_flight.drop_useless(now, plan.at <= now, &mut step);
        if self.state.tenure().is_some() || self.record_is_ours() {
            self.pace.keep_claim_in_reach(now);
        }
        if self.deadline(Timer::Attempt, now, plan) <= now {
            self.attempt(now, wall, plan.need, &mut step);
        }
        if self.deadline(Timer::Probe, now, plan) <= now {
            self.probe(now, plan.need, &mut step);
        }
        if self.deadline(Timer::Listing, now, plan) <= now {
            self.list(now, &mut step);
        }
        if self.deadline(Timer::OpenWatch, now, plan) <= now {
            let known = self.lease().map_or(0, |lease| lease.version);
            self.watch
                .open(now, self.in_flight.new_id(), known, &mut step);
        }

        let deadlines = TIMERS.map(|timer| self.deadline(timer, now, plan));
        step.wake = deadlines.into_iter().fold(Moment::NEVER, Moment::min);
        step
    }

    fn deadline(&self, timer: Timer, now: Moment, plan: Plan) -> Moment {
        let once = |at: Moment| if at > now { at } else { Moment::NEVER };
        let tenure = self.state.tenure();
        let claim_until = tenure.map_or(Moment::NEVER, |tenure| tenure.claim_until);
        match timer {
            Timer::Attempt => plan.at.max(self.next_attempt(plan.need)),
            Timer::Probe => self.next_probe(plan.need),
            Timer::DropRequest => self.in_flight.next_deadline(),
            Timer::OpenWatch if self.view.is_none() || self.pace.is_failing() => Moment::NEVER,
            // A holder's own renewals would keep a slow server from ever seeming calm.
            Timer::OpenWatch if tenure.is_some() => self.watch.opens_at(),
            Timer::OpenWatch => self.watch.opens_at().max(self.room_for_follower_at()),
            Timer::Handover => match self.state.handover().map(|handover| handover.stage) {
                Some(Stage::Draining) => self.holds.all_end(),
                Some(Stage::Releasing { until } | Stage::Unlisting { until }) => until,
                None => Moment::NEVER,
            },
            Timer::Listing => self.next_listing(now).max(self.pace.calm_at()),
            Timer::PauseEnds => once(self.paused_until),
            Timer::Question => self.next_question(now),
            Timer::ClaimAtRisk => once(claim_until - self.timings.risky_remainder()),
            Timer::ClaimEnds => once(claim_until),
            Timer::RecordExpires => match self.access() {
                Some(Access::Taken { until }) => once(until),
                _ => Moment::NEVER,
            },
            Timer::LongVacant => once(self.long_vacant_at()),
            Timer::Leaderless => once(self.leaderless_at()),
            Timer::ReadyUnlisted => self.awaits_listing(now).unwrap_or(Moment::NEVER),
            Timer::GraceReport => self.next_change_of_grace_report(now),
            Timer::SlotIsLeft => once(self.slot_is_left_at()),
        }
    }
}
