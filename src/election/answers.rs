//! What each kind of answer tells us.

use super::in_flight::{Lane, Pending};
use super::pace::LONGEST_RETRY_AFTER;
use super::view::Access;
use super::{Answer, Call, Election, Lease, Moment, RequestId};

impl Election {
    pub(super) fn handle_answer(&mut self, now: Moment, id: RequestId, answer: Answer) {
        let Some(request) = self.in_flight.finish(id) else {
            return;
        };
        if request.lane == Lane::Roster {
            return self.handle_listing(now, request, answer);
        }
        if !matches!(request.call, Call::Ping) && !matches!(answer, Answer::Failed { .. }) {
            self.pace.answered(now, request.open.start);
            if !matches!(request.call, Call::Write(_)) && self.pace.is_struggling(now) {
                self.takeover.requests_recovered(now);
            }
        }
        match answer {
            Answer::Found(lease) => self.handle_lease(now, request, Some(lease)),
            Answer::Missing => self.handle_lease(now, request, None),
            Answer::Passed if matches!(request.call, Call::Ping) => {}
            Answer::Passed => self.handle_dry_run(now, request),
            Answer::Conflict => self.handle_conflict(now, request),
            Answer::Failed {
                may_commit,
                retry_after,
            } => {
                if !may_commit {
                    self.writes.refused(id);
                }
                // Requests about the Lease can have a priority level that a ping has not.
                let retry_after = retry_after.filter(|_| !matches!(request.call, Call::Ping));
                // A claim must not run out on one server while another would renew it.
                let is_at_stake = self.claim_runs(now) && !self.peers_carry_claim(now);
                let looks_elsewhere = is_at_stake && self.pace.is_failing();
                self.pace.failed(now, retry_after);
                let is_throttled = retry_after.is_some() && !may_commit && !looks_elsewhere;
                let was_alone = request.current && self.in_flight.current_attempts() == 0;
                if is_throttled && was_alone && request.lane == Lane::Attempt {
                    self.pace.trust_connection();
                }
            }
        }
    }

    /// A lost race is left at that: the next invitation is the retry.
    fn handle_listing(&mut self, now: Moment, request: Pending, answer: Answer) {
        if !matches!(answer, Answer::Failed { .. }) {
            self.pace.raise_latency(now, request.open.start);
        }
        match answer {
            Answer::Found(lease) => self.hear_answer(now, Some(lease), request.current),
            Answer::Failed {
                retry_after: Some(asked),
                ..
            } => self.put_off_listing(now + asked.min(LONGEST_RETRY_AFTER)),
            _ => {}
        }
    }

    fn handle_lease(&mut self, now: Moment, request: Pending, lease: Option<Lease>) {
        if request.current && request.lane == Lane::Attempt {
            self.pace.settle();
            // If a conflict turns out to have no news behind it, the same write would only meet
            // it again, so it waits out its own gap and this read's. News ends that wait.
            if let Some(view) = self.view.as_mut().filter(|view| view.outdated) {
                view.outdated = false;
                let gap = self.pace.gap(now, self.role(), false, self.random.f64()) * 2;
                self.pace
                    .retry_at(now + gap.min(self.timings.renew_deadline));
            }
        }
        self.hear_answer(now, lease, request.current);
    }

    fn handle_dry_run(&mut self, now: Moment, request: Pending) {
        self.permission.write_passed();
        if let Some(view) = self.view.as_mut().filter(|_| request.current) {
            self.pace.settle();
            view.checked = now;
            if let Access::Taken { until } = view.access {
                self.takeover.dry_run_passed(now, until, &self.timings);
            }
        }
    }

    fn handle_conflict(&mut self, now: Moment, request: Pending) {
        let was_bound_to = now.since(request.open.start) >= self.timings.retry_period;
        self.permission.write_conflicted(was_bound_to);
        let view = self.view.as_mut();
        if let Some(view) = view.filter(|view| request.current && !view.outdated) {
            view.outdated = true;
            // The watch usually brings the news, which spares a read from every loser of a race.
            let patience = self.watch.is_working().then(|| self.timings.beat() / 20);
            self.pace.retry_at(now + patience.unwrap_or_default());
        }
    }
}
