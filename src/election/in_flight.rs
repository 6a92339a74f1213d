//! Rule 8: the requests that are in flight, and which of them to drop.

use std::ops::Range;

use super::{Call, Moment, Request, RequestId, Step};

const MOST_ATTEMPTS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    /// What the election needs next.
    Attempt,
    /// Evidence for why attempts fail.
    Probe,
    /// A roster write. It gets no hedge, and nothing waits for it.
    Listing,
}

#[derive(Debug)]
pub struct Pending {
    id: RequestId,
    /// From when it was sent until it is dropped.
    pub open: Range<Moment>,
    pub lane: Lane,
    pub call: Call,
    /// It was sent after our latest news.
    pub current: bool,
}

/// Oldest first. The watch is not among them.
#[derive(Debug, Default)]
pub struct InFlight {
    pending: Vec<Pending>,
    last_id: u64,
}

impl InFlight {
    pub fn new_id(&mut self) -> RequestId {
        self.last_id += 1;
        RequestId(self.last_id)
    }

    pub fn any_current_attempt(&self) -> bool {
        self.attempts().any(|it| it.current)
    }

    pub fn any(&self, lane: Lane) -> bool {
        self.pending.iter().any(|it| it.lane == lane)
    }

    pub fn next_deadline(&self) -> Moment {
        let deadlines = self.pending.iter().map(|it| it.open.end);
        deadlines.min().unwrap_or(Moment::NEVER)
    }

    pub fn send(&mut self, request: Request, lane: Lane, open: Range<Moment>, step: &mut Step) {
        if lane == Lane::Attempt && self.attempts().count() == MOST_ATTEMPTS {
            // The oldest may be merely slow, and the newest has not had its chance.
            let pointless = self.attempts().find(|it| !it.current);
            let middle = self.attempts().nth(MOST_ATTEMPTS / 2);
            let spare = pointless.or(middle).map(|it| it.id);
            self.cancel(|it| Some(it.id) == spare, step);
        }
        if lane == Lane::Listing {
            self.cancel(|it| it.lane == Lane::Listing, step);
        }
        self.pending.push(Pending {
            id: request.id,
            open,
            lane,
            call: request.call.clone(),
            current: true,
        });
        step.send.push(request);
    }

    pub fn finish(&mut self, id: RequestId) -> Option<Pending> {
        self.pending.extract_if(.., |it| it.id == id).next()
    }

    /// Drops what is past its deadline, and probes once there is nothing to explain.
    pub fn drop_useless(&mut self, now: Moment, overdue: bool, step: &mut Step) {
        let useless = |it: &Pending| it.open.end <= now || it.lane == Lane::Probe && !overdue;
        self.cancel(useless, step);
    }

    /// There is news, which all that is in flight may predate.
    pub fn outdate(&mut self) {
        for pending in &mut self.pending {
            pending.current = false;
        }
    }

    fn attempts(&self) -> impl Iterator<Item = &Pending> {
        self.pending.iter().filter(|it| it.lane == Lane::Attempt)
    }

    fn cancel(&mut self, useless: impl Fn(&Pending) -> bool, step: &mut Step) {
        let dropped = self.pending.extract_if(.., |it| useless(it));
        step.cancel.extend(dropped.map(|it| it.id));
    }
}
