//! Rule 10: keeping one watch open, and noticing when it is dead or not to be believed.

use std::time::Duration;

use super::pace::LONGEST_RETRY_AFTER;
use super::{Call, Lease, Moment, Request, RequestId, Step, Timings, Version, WatchEnd};

#[derive(Debug)]
enum Stream {
    Closed,
    /// With when it was last heard from.
    Open(RequestId, Moment),
    /// Still connected, but it missed something.
    Dead(RequestId),
}

#[derive(Debug)]
pub struct Watch {
    beat: Duration,
    stream: Stream,
    /// Rule 3. After a restore, an API server's cache replays the changes that were undone, and
    /// misses the real ones until their versions have passed those.
    distrusted: bool,
    /// What it last brought while distrusted.
    latest_event: Option<Lease>,
    last_end: WatchEnd,
    /// Since the last event.
    replacements: u32,
    not_before: Moment,
    /// Refused twice in a row. Once may be a server that has not loaded its Roles yet.
    forbidden: bool,
}

impl Watch {
    pub fn new(timings: Timings) -> Self {
        Self {
            beat: timings.beat(),
            distrusted: false,
            latest_event: None,
            stream: Stream::Closed,
            last_end: WatchEnd::Finished,
            replacements: 0,
            not_before: Moment::AT_ONCE,
            forbidden: false,
        }
    }

    /// Whether news can be left to it.
    pub fn is_working(&self) -> bool {
        matches!(self.stream, Stream::Open(..)) && !self.distrusted
    }

    pub fn is_distrusted(&self) -> bool {
        self.distrusted
    }

    pub fn is_forbidden(&self) -> bool {
        self.forbidden
    }

    pub fn opens_at(&self) -> Moment {
        match self.stream {
            Stream::Open(..) => Moment::NEVER,
            Stream::Closed | Stream::Dead(_) => self.not_before,
        }
    }

    pub fn open(&mut self, now: Moment, id: RequestId, known: Version, step: &mut Step) {
        if let Stream::Dead(id) = self.stream {
            step.cancel.push(id);
        }
        // A Lease that has not changed for long has a version that is too old to watch from.
        let too_old = self.last_end == WatchEnd::BadVersion;
        step.send.push(Request {
            id,
            call: Call::Watch(if too_old { 0 } else { known }),
            new_connection: matches!(self.last_end, WatchEnd::Broken | WatchEnd::BadVersion),
            hedge: false,
        });
        self.stream = Stream::Open(id, now);
        self.not_before = now + self.beat * 2;
    }

    pub fn heard(&mut self, now: Moment, from: RequestId, lease: Option<&Lease>) {
        if let Stream::Open(id, heard) = &mut self.stream
            && *id == from
        {
            *heard = now;
            self.replacements = 0;
            self.last_end = WatchEnd::Finished;
            self.latest_event = lease.filter(|_| self.distrusted).cloned();
        }
    }

    pub fn ended(&mut self, now: Moment, from: RequestId, end: WatchEnd) {
        if matches!(self.stream, Stream::Open(id, _) | Stream::Dead(id) if id == from) {
            self.stream = Stream::Closed;
            self.forbidden = [self.last_end, end] == [WatchEnd::Forbidden; 2];
            self.last_end = end;
            if self.forbidden {
                self.not_before = now + self.beat * 30;
            } else if let WatchEnd::Throttled(asked) = end {
                self.not_before = self.not_before.max(now + asked.min(LONGEST_RETRY_AFTER));
            }
        }
    }

    /// An answer brought news first. That is an innocent race unless the watch has been silent.
    /// Where that is likely the server's doing, a new watch would only cost it a handshake.
    pub fn missed_news(&mut self, now: Moment, usual: Duration, server_is_slow: bool) {
        let longest = usual.max(self.beat * 30);
        let silence = match self.distrusted || server_is_slow {
            true => longest,
            false => longest.min(usual * (1 << self.replacements.min(2))),
        };
        if matches!(self.stream, Stream::Open(_, heard) if now.since(heard) >= silence) {
            self.replace();
        }
    }

    /// Versions went back, so this watch may also be waiting for a far future.
    pub fn distrust(&mut self) {
        self.distrusted = true;
        self.latest_event = None;
        self.replace();
    }

    /// A watch that has brought the same Lease as an answer is past all that was undone.
    pub fn compare(&mut self, answered: &Lease) {
        let same = |it: &Lease| it.version == answered.version && it.same_record(answered);
        self.distrusted &= !self.latest_event.as_ref().is_some_and(same);
    }

    fn replace(&mut self) {
        if let Stream::Open(id, _) = self.stream {
            self.stream = Stream::Dead(id);
            self.last_end = WatchEnd::Broken;
            self.replacements = self.replacements.saturating_add(1);
        }
    }
}
