//! Rule 8: the requests in flight, and the pace of new ones.

use std::time::Duration;

use super::{Call, Moment, Request, RequestId, Step, Timings};

const MOST_ATTEMPTS: usize = 8;
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(60);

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
    Other,
}

#[derive(Clone, Copy, Debug)]
pub struct Flight {
    id: RequestId,
    deadline: Moment,
    pub lane: Lane,
    pub kind: Kind,
    /// It was sent after our latest news.
    pub current: bool,
}

/// A stretch of time in which a request is due and has not yet had its effect.
#[derive(Clone, Copy, Debug)]
struct Backlog {
    since: Moment,
    failed: bool,
    next_probe: Moment,
}

#[derive(Debug)]
pub struct Traffic {
    timings: Timings,
    flights: Vec<Flight>,
    last_id: u64,
    backlog: Option<Backlog>,
    next_attempt: Moment,
    retry_after: Moment,
    /// The last attempt has had no useful answer, so the next one takes a new connection.
    unanswered: bool,
    /// The last thing to come back was a failure.
    pub failing: bool,
    /// When the API server last told us anything about the Lease, the watch aside.
    pub answered: Moment,
    /// A write was refused as stale, so there is news to fetch.
    pub behind: bool,
}

impl Traffic {
    pub fn new(timings: Timings) -> Self {
        Self {
            timings,
            flights: Vec::new(),
            last_id: 0,
            backlog: None,
            next_attempt: Moment::AT_ONCE,
            retry_after: Moment::AT_ONCE,
            unanswered: false,
            failing: false,
            answered: Moment::AT_ONCE,
            behind: false,
        }
    }

    pub fn new_id(&mut self) -> RequestId {
        self.last_id += 1;
        RequestId(self.last_id)
    }

    pub fn overdue_since(&self) -> Option<Moment> {
        self.backlog.map(|backlog| backlog.since)
    }

    /// Whether what is due has failed, or has taken longer than a dry run is given.
    pub fn is_struggling(&self, now: Moment) -> bool {
        self.backlog.is_some_and(|backlog| {
            backlog.failed || now.since(backlog.since) > self.timings.retry_period / 2
        })
    }

    pub fn set_overdue(&mut self, now: Moment, overdue: bool) {
        let begun = Backlog {
            since: now,
            failed: false,
            next_probe: now + self.timings.beat() / 2,
        };
        self.backlog = overdue.then(|| self.backlog.unwrap_or(begun));
    }

    pub fn next_attempt(&self) -> Moment {
        self.next_attempt.max(self.retry_after)
    }

    pub fn next_probe(&self) -> Moment {
        self.backlog.map_or(Moment::NEVER, |backlog| {
            backlog.next_probe.max(self.retry_after)
        })
    }

    pub fn next_deadline(&self) -> Moment {
        self.flights
            .iter()
            .map(|flight| flight.deadline)
            .min()
            .unwrap_or(Moment::NEVER)
    }

    /// Sends an attempt; the next one, if this has no effect, follows after `gap`.
    pub fn attempt(
        &mut self,
        now: Moment,
        id: RequestId,
        call: Call,
        gap: Duration,
        step: &mut Step,
    ) {
        let attempts = || {
            self.flights
                .iter()
                .filter(|flight| flight.lane == Lane::Attempt)
        };
        let twin = self.unanswered && attempts().any(|flight| flight.current);
        if attempts().count() == MOST_ATTEMPTS {
            // The oldest may be merely slow, unless news has made it pointless.
            let spare = attempts()
                .find(|flight| !flight.current)
                .or(attempts().next_back());
            let spare = spare.map(|flight| flight.id);
            self.flights.retain(|flight| Some(flight.id) != spare);
            step.cancel.extend(spare);
        }
        let request = Request {
            id,
            call,
            new_connection: self.unanswered,
            twin,
        };
        self.launch(
            request,
            Lane::Attempt,
            now + self.timings.renew_deadline,
            step,
        );
        self.unanswered = true;
        // The read after a conflict jumps the queue, and pays for that here.
        self.next_attempt = now + if self.behind { gap * 2 } else { gap };
    }

    pub fn probe(&mut self, now: Moment, calls: impl IntoIterator<Item = Call>, step: &mut Step) {
        let period = self.timings.beat() * 3;
        if let Some(backlog) = &mut self.backlog {
            backlog.next_probe = now + period;
        }
        for call in calls {
            let request = Request {
                id: self.new_id(),
                call,
                new_connection: true,
                twin: false,
            };
            self.launch(request, Lane::Probe, now + period * 2, step);
        }
    }

    fn launch(&mut self, request: Request, lane: Lane, deadline: Moment, step: &mut Step) {
        self.flights.push(Flight {
            id: request.id,
            deadline,
            lane,
            kind: match request.call {
                Call::Read => Kind::Read,
                Call::DryRun(_) => Kind::DryRun,
                Call::Write(_) => Kind::Write,
                Call::Ping | Call::Watch(_) => Kind::Other,
            },
            current: true,
        });
        step.send.push(request);
    }

    /// Drops what is past its deadline, and probes once there is nothing to explain.
    pub fn drop_useless(&mut self, now: Moment, step: &mut Step) {
        let caught_up = self.backlog.is_none();
        let useless =
            |flight: &mut Flight| flight.deadline <= now || flight.lane == Lane::Probe && caught_up;
        step.cancel
            .extend(self.flights.extract_if(.., useless).map(|flight| flight.id));
    }

    pub fn land(&mut self, id: RequestId) -> Option<Flight> {
        self.flights.extract_if(.., |flight| flight.id == id).next()
    }

    /// What we wanted has happened, or we want something else now: no need to wait.
    pub fn progress(&mut self) {
        self.next_attempt = Moment::AT_ONCE;
        self.unanswered = false;
    }

    pub fn news(&mut self) {
        self.progress();
        self.behind = false;
        for flight in &mut self.flights {
            flight.current = false;
        }
    }

    /// A read found nothing new. After a conflict that is odd, and no reason to hurry.
    pub fn nothing_new(&mut self) {
        if !std::mem::take(&mut self.behind) {
            self.progress();
        }
    }

    pub fn conflict(&mut self, read_at: Moment) {
        if !std::mem::replace(&mut self.behind, true) {
            self.next_attempt = read_at;
            self.unanswered = false;
        }
    }

    pub fn failure(&mut self, now: Moment, retry_after: Option<Duration>, holding: bool) {
        self.failing = true;
        if let Some(backlog) = &mut self.backlog {
            backlog.failed = true;
        }
        if let Some(asked) = retry_after {
            let longest = if holding {
                self.timings.retry_period
            } else {
                LONGEST_RETRY_AFTER
            };
            self.retry_after = now + asked.min(longest);
        }
    }
}
