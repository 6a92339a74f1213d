//! What each kind of answer tells us.

use std::time::Duration;

use super::flights::{Flight, Kind, Lane};
use super::view::Access;
use super::{Answer, Election, Lease, Moment, RequestId};

/// A conflict shows that the Role lets us write, but not that admission does. It has to do where
/// answers are so slow that every dry run is overtaken by a renewal.
const CONFLICTS_FOR_PROOF: u8 = 3;

/// Whether the API server has shown that we may write the Lease.
#[derive(Debug, Default)]
pub struct Permission {
    passed: bool,
    conflicts: u8,
}

impl Permission {
    pub fn prove(&mut self) {
        self.passed = true;
    }

    pub fn is_proven(&self) -> bool {
        self.passed || self.conflicts >= CONFLICTS_FOR_PROOF
    }
}

impl Election {
    pub(super) fn handle_answer(&mut self, now: Moment, id: RequestId, answer: Answer) {
        let Some(flight) = self.flights.land(id) else {
            return;
        };
        if flight.kind != Kind::Ping && !matches!(answer, Answer::Failed { .. }) {
            self.pace.answered(now);
            self.pace.timed(now.since(flight.sent));
            if flight.kind != Kind::Write && self.pace.is_struggling(now) {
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
                self.pace.failed(now, retry_after);
            }
        }
    }

    fn handle_lease(&mut self, now: Moment, flight: Flight, lease: Option<Lease>) {
        if flight.current && flight.lane == Lane::Attempt {
            // If a conflict turns out to have no news behind it, the same write would only meet
            // it again, so it waits out its own gap and this read's. News ends that wait.
            if self
                .view
                .as_mut()
                .is_some_and(|view| std::mem::take(&mut view.outdated))
            {
                let gap = self.gap(now, false);
                self.pace.fruitless(now + gap * 2);
            } else {
                self.pace.settled();
            }
        }
        self.hear_answer(now, lease, flight.current);
    }

    fn handle_dry_run(&mut self, now: Moment, flight: Flight) {
        self.permission.prove();
        if let Some(view) = self.view.as_mut().filter(|_| flight.current) {
            self.pace.settled();
            view.checked = now;
            if let Access::Taken { until } = view.access {
                self.lookout.dry_run_passed(now, until, &self.timings);
            }
        }
    }

    fn handle_conflict(&mut self, now: Moment, flight: Flight) {
        self.permission.conflicts = self.permission.conflicts.saturating_add(1);
        if let Some(view) = self
            .view
            .as_mut()
            .filter(|view| flight.current && !view.outdated)
        {
            view.outdated = true;
            // The watch usually brings the news, which spares a read from every loser of a race.
            let patience = if self.watch.is_open() {
                self.timings.beat() / 20
            } else {
                Duration::ZERO
            };
            self.pace.fruitless(now + patience);
        }
    }
}
