//! Rule 8: the requests that are in flight, and which of them to drop.

use std::time::Duration;

use super::{Call, Moment, Request, RequestId, Step};

const MOST_ATTEMPTS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    /// What the election needs next.
    Attempt,
    /// Evidence for why attempts fail.
    Probe,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Read,
    DryRun,
    Write,
    Ping,
}

#[derive(Clone, Copy, Debug)]
pub struct Flight {
    id: RequestId,
    deadline: Moment,
    pub sent: Moment,
    pub lane: Lane,
    pub kind: Kind,
    /// It was sent after our latest news.
    pub current: bool,
}

/// Oldest first. The watch is not among them.
#[derive(Debug, Default)]
pub struct Flights {
    open: Vec<Flight>,
    last_id: u64,
}

impl Flights {
    pub fn new_id(&mut self) -> RequestId {
        self.last_id += 1;
        RequestId(self.last_id)
    }

    pub fn any_current_attempt(&self) -> bool {
        self.attempts().any(|flight| flight.current)
    }

    pub fn next_deadline(&self) -> Moment {
        let deadlines = self.open.iter().map(|flight| flight.deadline);
        deadlines.min().unwrap_or(Moment::NEVER)
    }

    pub fn launch(
        &mut self,
        request: Request,
        lane: Lane,
        now: Moment,
        patience: Duration,
        step: &mut Step,
    ) {
        if lane == Lane::Attempt && self.attempts().count() == MOST_ATTEMPTS {
            // The oldest may be merely slow, and the newest has not had its chance.
            let pointless = self.attempts().find(|flight| !flight.current);
            let spare = pointless
                .or(self.attempts().nth(MOST_ATTEMPTS / 2))
                .map(|flight| flight.id);
            self.cancel(|flight| Some(flight.id) == spare, step);
        }
        let kind = match request.call {
            Call::Read => Kind::Read,
            Call::DryRun(_) => Kind::DryRun,
            Call::Write(_) => Kind::Write,
            Call::Ping | Call::Watch(_) => Kind::Ping,
        };
        self.open.push(Flight {
            id: request.id,
            deadline: now + patience,
            sent: now,
            lane,
            kind,
            current: true,
        });
        step.send.push(request);
    }

    pub fn land(&mut self, id: RequestId) -> Option<Flight> {
        self.open.extract_if(.., |flight| flight.id == id).next()
    }

    /// Drops what is past its deadline, and probes once there is nothing to explain.
    pub fn drop_useless(&mut self, now: Moment, overdue: bool, step: &mut Step) {
        self.cancel(
            |flight| flight.deadline <= now || flight.lane == Lane::Probe && !overdue,
            step,
        );
    }

    pub fn news(&mut self) {
        for flight in &mut self.open {
            flight.current = false;
        }
    }

    fn attempts(&self) -> impl Iterator<Item = &Flight> {
        self.open
            .iter()
            .filter(|flight| flight.lane == Lane::Attempt)
    }

    fn cancel(&mut self, useless: impl Fn(&Flight) -> bool, step: &mut Step) {
        let dropped = self.open.extract_if(.., |flight| useless(flight));
        step.cancel.extend(dropped.map(|flight| flight.id));
    }
}
