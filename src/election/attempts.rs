//! Rule 8: sending attempts, hedges, probes and roster writes, and what holds each back.

use std::time::Duration;

use super::in_flight::Lane;
use super::plan::Need;
use super::view::Access;
use super::{Call, Election, Moment, Request, RequestId, Role, Stamp, Step};

const ATTEMPTS_AND_PROBES: &[Lane] = &[Lane::Attempt, Lane::Probe];

impl Election {
    pub(super) fn next_attempt(&self, need: Need) -> Moment {
        let handshake = match self.role() {
            Role::Starting | Role::Follower if !self.record_is_ours() => {
                self.handshake_awaited_until(ATTEMPTS_AND_PROBES, self.pace.probe_period())
            }
            // A holder has too few tries to wait for a probe's handshake.
            _ => self.handshake_awaited_until(&[Lane::Attempt], self.timings.beat()),
        };
        let no_hedge_before = handshake.max(self.first_read_awaited_until(1.0));
        let paced = self.pace.next_attempt(self.role(), no_hedge_before);
        paced.max(self.first_dry_run_awaited_until(need))
    }

    pub(super) fn next_probe(&self, need: Need) -> Moment {
        // Longer than a hedge waits, whose own handshake then puts the probe off again.
        let patience = self.pace.probe_period() * 2;
        let handshake = self.handshake_awaited_until(ATTEMPTS_AND_PROBES, patience);
        let first_read = self.first_read_awaited_until(1.25);
        let start = first_read.max(self.first_dry_run_unprobed_until(need));
        self.pace.next_probe().max(handshake).max(start)
    }

    /// When a follower may send what no claim depends on. Another's renewals would make its first
    /// read stale meanwhile, so at its start it waits only where holders need the room.
    pub(super) fn room_for_follower_at(&self) -> Moment {
        let is_taken = matches!(self.access(), Some(Access::Taken { .. }));
        match is_taken && !self.permission.is_proven() && !self.pace.is_swamped() {
            true => Moment::AT_ONCE,
            false => self.pace.calm_at(),
        }
    }

    /// The first handshake is all that tells of a crowd that starts with us, and the queue behind
    /// it is still growing. After a quick one this is no wait at all.
    fn first_read_awaited_until(&self, stretch: f64) -> Moment {
        let is_only_slow = self.view.is_none() && !self.pace.is_failing();
        let patience = (self.pace.usual_wait() * 8).min(self.timings.beat());
        let since = self.pace.overdue_since().filter(|_| is_only_slow);
        since.map_or(Moment::AT_ONCE, |at| at + patience.mul_f64(stretch))
    }

    /// A server that is slow to shake hands would be no quicker on another connection.
    fn handshake_awaited_until(&self, lanes: &[Lane], patience: Duration) -> Moment {
        (self.in_flight.handshake_since(lanes)).map_or(Moment::AT_ONCE, |since| since + patience)
    }

    /// News would otherwise bring a new dry run at once, beside one that a slow server still has.
    fn first_dry_run_awaited_until(&self, need: Need) -> Moment {
        let sent = self.in_flight.newest_dry_run();
        (sent.filter(|_| self.is_first_dry_run(need)))
            .map_or(Moment::AT_ONCE, |at| at + self.pace.usual_wait())
    }

    /// A read has just been answered, so a slow dry run is no news of an outage. The probe must
    /// still have had over a beat when the trouble is logged.
    fn first_dry_run_unprobed_until(&self, need: Need) -> Moment {
        let is_only_slow = self.is_first_dry_run(need) && !self.pace.is_failing();
        let since = self.pace.overdue_since().filter(|_| is_only_slow);
        since.map_or(Moment::AT_ONCE, |at| at + self.timings.beat() * 3 / 2)
    }

    fn is_first_dry_run(&self, need: Need) -> bool {
        need == Need::DryRun && !self.permission.is_proven()
    }

    pub(super) fn handshake_ended(&mut self, now: Moment, id: RequestId) {
        if let Some((since, lane)) = self.in_flight.set_handshake(id, None) {
            self.pace.handshake_ended(now, since, lane, self.role());
        }
    }

    pub(super) fn attempt(&mut self, now: Moment, wall: Stamp, need: Need, step: &mut Step) {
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
        // Another connection may reach a server that does not throttle.
        let new_connection = is_suspect && !tries_spare || is_last_chance && self.pace.is_failing();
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

    pub(super) fn list(&mut self, now: Moment, step: &mut Step) {
        let Some(call) = self.answer_invitation(now) else {
            return;
        };
        let request = Request {
            id: self.in_flight.new_id(),
            call,
            // The last one hangs, and may have left others like its connection.
            new_connection: self.in_flight.any(Lane::Roster),
            hedge: false,
        };
        let open = now..now + self.timings.renew_deadline;
        self.in_flight.send(request, Lane::Roster, open, step);
    }

    pub(super) fn probe(&mut self, now: Moment, need: Need, step: &mut Step) {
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
