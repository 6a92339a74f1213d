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
    Roster,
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
    hedge: bool,
    handshake_since: Option<Moment>,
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

    pub fn current_attempts(&self) -> usize {
        self.attempts().filter(|it| it.current).count()
    }

    /// When it was sent.
    pub fn newest_dry_run(&self) -> Option<Moment> {
        let dry_runs = self
            .attempts()
            .filter(|it| matches!(it.call, Call::DryRun(_)));
        dry_runs.last().map(|it| it.open.start)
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
        if lane == Lane::Roster {
            self.cancel(|it| it.lane == Lane::Roster, step);
        }
        self.pending.push(Pending {
            id: request.id,
            open,
            lane,
            call: request.call.clone(),
            current: true,
            hedge: request.hedge,
            handshake_since: None,
        });
        step.send.push(request);
    }

    /// Gives when the one before began, and the request's lane.
    pub fn set_handshake(
        &mut self,
        id: RequestId,
        since: Option<Moment>,
    ) -> Option<(Moment, Lane)> {
        let pending = self.pending.iter_mut().find(|it| it.id == id)?;
        std::mem::replace(&mut pending.handshake_since, since).zip(Some(pending.lane))
    }

    /// When the newest handshake that is under way in these lanes began.
    pub fn handshake_since(&self, lanes: &[Lane]) -> Option<Moment> {
        let awaited = self.pending.iter().filter(|it| lanes.contains(&it.lane));
        awaited.filter_map(|it| it.handshake_since).max()
    }

    pub fn finish(&mut self, id: RequestId) -> Option<Pending> {
        self.pending.extract_if(.., |it| it.id == id).next()
    }

    /// Drops what is past its deadline, probes once there is nothing to explain, and hedges that
    /// news has overtaken before the server got them.
    pub fn drop_useless(&mut self, now: Moment, overdue: bool, step: &mut Step) {
        let useless = |it: &Pending| {
            let is_overtaken = it.hedge && !it.current && it.handshake_since.is_some();
            it.open.end <= now || it.lane == Lane::Probe && !overdue || is_overtaken
        };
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
