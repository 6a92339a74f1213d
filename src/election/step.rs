//! The two ways in: an input arrives, or time passes.

use std::time::Duration;

use super::in_flight::Lane;
use super::plan::{Need, Plan};
use super::role::Stage;
use super::view::Access;
use super::{Call, Election, Input, Moment, Request, RequestId, Role, Stamp, Step};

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
            Timer::Attempt => {
                let no_hedge_before = self.handshake_awaited_until(self.patience_with_handshakes());
                let paced = self.pace.next_attempt(self.role(), no_hedge_before);
                plan.at.max(paced).max(self.proof_awaited_until(plan.need))
            }
            Timer::Probe => {
                // Longer than a hedge waits, whose own handshake then puts the probe off again.
                let handshake = self.handshake_awaited_until(self.pace.probe_period() * 2);
                (self.pace.next_probe().max(handshake)).max(self.proof_unprobed_until(plan.need))
            }
            Timer::DropRequest => self.in_flight.next_deadline(),
            Timer::OpenWatch if self.view.is_none() || self.pace.is_failing() => Moment::NEVER,
            // A holder's own renewals would keep a slow server from ever seeming calm.
            Timer::OpenWatch if tenure.is_some() => self.watch.opens_at(),
            Timer::OpenWatch => self.watch.opens_at().max(self.pace.calm_at()),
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

    /// Rule 8: a server that is slow to shake hands would be no quicker on another connection.
    fn handshake_awaited_until(&self, patience: Duration) -> Moment {
        (self.in_flight.handshake_since()).map_or(Moment::AT_ONCE, |since| since + patience)
    }

    /// News would otherwise bring a new dry run at once, beside one that a slow server still has.
    fn proof_awaited_until(&self, need: Need) -> Moment {
        let sent = self.in_flight.newest_attempt();
        (sent.filter(|_| self.is_proof(need)))
            .map_or(Moment::AT_ONCE, |at| at + self.pace.usual_wait())
    }

    /// A read has just been answered, so a slow dry run is no news of an outage. The probe must
    /// still have had over a beat when the trouble is logged.
    fn proof_unprobed_until(&self, need: Need) -> Moment {
        let is_only_slow = self.is_proof(need) && !self.pace.is_failing();
        let since = self.pace.overdue_since().filter(|_| is_only_slow);
        since.map_or(Moment::AT_ONCE, |at| at + self.timings.beat() * 3 / 2)
    }

    fn is_proof(&self, need: Need) -> bool {
        need == Need::DryRun && !self.permission.is_proven()
    }

    fn patience_with_handshakes(&self) -> Duration {
        match self.role() {
            Role::Starting | Role::Follower if !self.record_is_ours() => self.pace.probe_period(),
            _ => self.timings.beat(),
        }
    }

    fn handshake_ended(&mut self, now: Moment, id: RequestId) {
        if let Some(since) = self.in_flight.set_handshake(id, None) {
            self.pace.handshake_ended(now, since, self.role());
        }
    }

    fn attempt(&mut self, now: Moment, wall: Stamp, need: Need, step: &mut Step) {
        // Before a takeover we waited like any follower, so another may have led meanwhile.
        // A release may commit at any time from now on. Writes still in flight need no such care:
        // they have the same base, so if one of them commits, the release cannot.
        if matches!(need, Need::Take | Need::Release) {
            self.state.end_tenure();
        }
        let (id, stamp) = (self.in_flight.new_id(), self.writes.unused_stamp(wall));
        if matches!(need, Need::Take | Need::Renew) {
            self.writes.sent(id, stamp, now);
        }
        if need == Need::Take {
            self.takeover_sent();
        }
        let call = self.call_for(now, need, stamp);
        self.add_members_of(&call);
        let is_suspect = self.pace.connection_is_suspect();
        let hanging = self.in_flight.current_attempts();
        let hedge = is_suspect && hanging > 0;
        // The spare connection costs no handshake. But it may be just as dead, so it gets only the
        // first hedge, and not a claim's last chance.
        let is_last_chance = self.claim_runs(now) && !self.claim_runs(now + self.timings.beat());
        let tries_spare = hanging == 1 && !self.pace.is_failing() && !is_last_chance;
        let new_connection = is_suspect && !tries_spare;
        let request = Request {
            id,
            call,
            new_connection,
            hedge,
        };
        let open = now..now + self.timings.renew_deadline;
        self.in_flight.send(request, Lane::Attempt, open, step);
        let gap = self.pace.gap(now, self.role(), hedge, self.random.f64());
        self.pace.attempted(now, now + gap);
    }

    fn list(&mut self, now: Moment, step: &mut Step) {
        let Some(call) = self.answer_invitation(now) else {
            return;
        };
        let request = Request {
            id: self.in_flight.new_id(),
            call,
            // The last one hangs, and may have left others like its connection.
            new_connection: self.in_flight.any(Lane::Listing),
            hedge: false,
        };
        let open = now..now + self.timings.renew_deadline;
        self.in_flight.send(request, Lane::Listing, open, step);
    }

    fn probe(&mut self, now: Moment, need: Need, step: &mut Step) {
        let read = (need != Need::Read).then_some(Call::Read);
        for call in [Call::Ping].into_iter().chain(read) {
            let request = Request {
                id: self.in_flight.new_id(),
                call,
                new_connection: true,
                hedge: false,
            };
            let open = now..now + self.pace.probe_period() * 2;
            self.in_flight.send(request, Lane::Probe, open, step);
        }
        self.pace.probed(now);
    }
}
