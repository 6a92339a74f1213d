//! Rule 10: keeping one watch open, and noticing when it is dead.

use std::time::Duration;

use super::{Call, Moment, Request, RequestId, Step, Timings, Version, WatchEnd};

#[derive(Debug)]
enum State {
    Closed,
    Open {
        id: RequestId,
        heard: Moment,
    },
    /// Still connected, but it missed something.
    Dead {
        id: RequestId,
    },
}

#[derive(Debug)]
pub struct Watch {
    state: State,
    last_end: WatchEnd,
    not_before: Moment,
    /// Refused twice in a row. Once may be a server that has not loaded its Roles yet.
    forbidden: bool,
}

impl Watch {
    pub fn new() -> Self {
        Self {
            state: State::Closed,
            last_end: WatchEnd::Finished,
            not_before: Moment::AT_ONCE,
            forbidden: false,
        }
    }

    pub fn is_open(&self) -> bool {
        matches!(self.state, State::Open { .. })
    }

    pub fn is_forbidden(&self) -> bool {
        self.forbidden
    }

    pub fn opens_at(&self) -> Moment {
        if self.is_open() {
            Moment::NEVER
        } else {
            self.not_before
        }
    }

    pub fn open(
        &mut self,
        now: Moment,
        id: RequestId,
        known: Version,
        timings: &Timings,
        step: &mut Step,
    ) {
        if let State::Dead { id } = self.state {
            step.cancel.push(id);
        }
        // A Lease that has not changed for long has a version that is too old to watch from.
        let from = if self.last_end == WatchEnd::BadVersion {
            0
        } else {
            known
        };
        let new_connection = self.last_end != WatchEnd::Finished;
        step.send.push(Request {
            id,
            call: Call::Watch(from),
            new_connection,
            twin: false,
        });
        self.state = State::Open { id, heard: now };
        self.not_before = now + timings.beat() * 2;
    }

    pub fn heard(&mut self, now: Moment, from: RequestId) {
        if let State::Open { id, heard } = &mut self.state
            && *id == from
        {
            *heard = now;
            self.last_end = WatchEnd::Finished;
        }
    }

    pub fn ended(&mut self, now: Moment, from: RequestId, end: WatchEnd, timings: &Timings) {
        if matches!(self.state, State::Open { id, .. } | State::Dead { id } if id == from) {
            self.state = State::Closed;
            self.forbidden = [self.last_end, end] == [WatchEnd::Forbidden; 2];
            self.last_end = end;
            if self.forbidden {
                self.not_before = now + timings.beat() * 30;
            }
        }
    }

    /// An answer brought news first. That is an innocent race unless the watch has been silent.
    pub fn missed_news(&mut self, now: Moment, silence: Duration) {
        if let State::Open { id, heard } = self.state
            && now.since(heard) >= silence
        {
            self.state = State::Dead { id };
            self.last_end = WatchEnd::Broken;
        }
    }
}
