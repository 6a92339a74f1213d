//! Each rule as a short transcript of one candidate, `a`, at the default timings. The test plays the
//! API server by hand.

mod crowds;
mod giving_up;
mod restore;
mod rules;
mod supervision;

use std::collections::VecDeque;
use std::time::Duration;

use super::*;

struct Script {
    election: Election,
    now: Moment,
    wake: Moment,
    wall: i64,
    /// Sent and not yet looked at, watches and pings aside.
    outbox: VecDeque<Request>,
    watches: Vec<Request>,
    pings: Vec<Request>,
    asks: Vec<Ask>,
    cancelled: Vec<RequestId>,
}

fn secs(seconds: f64) -> Duration {
    Duration::from_secs_f64(seconds)
}

fn lease(version: Version, spec: Spec) -> Lease {
    Lease {
        uid: "u".into(),
        version,
        spec,
        notes: Default::default(),
        as_found: "".into(),
    }
}

fn held_by(identity: &str, version: Version) -> Lease {
    lease(
        version,
        Spec::held(identity.into(), secs(15.0), None, Stamp(version as i64), 4),
    )
}

fn released(version: Version) -> Lease {
    lease(version, Spec::released(Stamp(version as i64), 4))
}

fn draft(request: &Request) -> &Draft {
    match &request.call {
        Call::Write(draft) => draft,
        other => panic!("expected a write, not {other:?}"),
    }
}

/// What the server stores for a write.
fn stored(request: &Request, version: Version) -> Lease {
    lease(version, draft(request).spec.clone())
}

fn failed(retry_after: Option<Duration>) -> Answer {
    Answer::Failed {
        may_commit: true,
        retry_after,
    }
}

impl Script {
    fn starting() -> Self {
        let me = Candidate::new("a", "1");
        let now = Moment::after_boot(secs(100.0));
        let election = Election::new(me, Timings::for_duration(secs(15.0)), Fitness::Fit, now, 1);
        let (outbox, watches, cancelled) = Default::default();
        let mut script = Self {
            election,
            now,
            wake: now,
            wall: 1_000_000,
            outbox,
            watches,
            pings: Vec::new(),
            asks: Vec::new(),
            cancelled,
        };
        script.advance();
        script
    }

    fn first_seeing(answer: Answer) -> Self {
        let mut script = Self::starting();
        let read = script.sent();
        script.answer(&read, answer);
        script
    }

    /// It has token 10, and its renewal was confirmed as version 11 the instant it was sent.
    fn leading() -> Self {
        let mut script = Self::first_seeing(Answer::Found(released(9)));
        for version in [10, 11] {
            let write = script.next();
            script.commit(&write, version);
        }
        script
    }

    /// It has just seen `b` hold version 5, and knows that it may write.
    fn following() -> Self {
        let mut script = Self::first_seeing(Answer::Found(held_by("b_1", 5)));
        let dry_run = script.sent();
        script.answer(&dry_run, Answer::Passed);
        script
    }

    fn advance(&mut self) {
        let step = self.election.advance(self.now, Stamp(self.wall));
        self.wake = step.wake;
        self.cancelled.extend(step.cancel);
        self.asks.extend(step.ask);
        for request in step.send {
            match request.call {
                Call::Watch(_) => self.watches.push(request),
                Call::Ping => self.pings.push(request),
                _ => self.outbox.push_back(request),
            }
        }
    }

    fn tell(&mut self, input: Input) {
        self.election.handle(self.now, input);
        self.advance();
    }

    fn answer(&mut self, request: &Request, answer: Answer) {
        self.tell(Input::Answer(request.id, answer));
    }

    fn commit(&mut self, write: &Request, version: Version) {
        self.see(stored(write, version));
        self.answer(write, Answer::Found(stored(write, version)));
    }

    fn event(&mut self, event: WatchEvent) {
        self.tell(Input::Watch(self.watches.last().unwrap().id, event));
    }

    fn see(&mut self, lease: Lease) {
        self.event(WatchEvent::Stored(lease));
    }

    /// Nothing is answered meanwhile.
    fn wait(&mut self, seconds: f64) {
        let end = self.now + secs(seconds);
        while self.wake <= end {
            self.now = self.wake;
            self.advance();
        }
        self.now = end;
    }

    #[track_caller]
    fn sent(&mut self) -> Request {
        self.outbox
            .pop_front()
            .expect("a request should have been sent")
    }

    fn next(&mut self) -> Request {
        while self.outbox.is_empty() {
            self.now = self.wake;
            self.advance();
        }
        self.sent()
    }

    /// Of a holder, whose writes go unanswered meanwhile.
    fn next_probe(&mut self) -> Request {
        loop {
            let request = self.next();
            if matches!(request.call, Call::Read) {
                return request;
            }
        }
    }

    /// Reads find nothing new and dry runs pass. Gives the write, and the seconds until it.
    fn next_write(&mut self) -> (Request, f64) {
        let start = self.now;
        loop {
            let request = self.next();
            let known = self.election.view.as_ref().unwrap().lease.clone();
            match request.call {
                Call::Write(_) => return (request, self.now.since(start).as_secs_f64()),
                Call::Read => self.answer(&request, known.map_or(Answer::Missing, Answer::Found)),
                _ => self.answer(&request, Answer::Passed),
            }
        }
    }

    fn writes_sent(&mut self) -> Vec<Request> {
        self.outbox
            .drain(..)
            .filter(|request| matches!(request.call, Call::Write(_)))
            .collect()
    }

    fn report(&self) -> Report {
        self.election.report(self.now)
    }

    fn token(&self) -> Option<Version> {
        self.election.role().leading(self.now)
    }

    fn claim_left(&self) -> f64 {
        match self.election.role() {
            Role::Holder { claim_until, .. } => claim_until.since(self.now).as_secs_f64(),
            role => panic!("no claim: {role:?}"),
        }
    }

    fn hold(&mut self, name: &str, seconds: f64) -> Result<Grant, Denial> {
        let verdict = self.election.hold(self.now, name, secs(seconds));
        self.advance();
        verdict
    }
}
