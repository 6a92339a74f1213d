//! Why the election is not getting through, worked out from what its requests did. No I/O.

use std::time::Duration;

use super::causes::{Causes, rewound};
use super::requests::{Outcome, Requests};
use super::snapshot::stalled;
use crate::cluster::{Failure, Verb};
use crate::election::{Moment, Report, Role};
use crate::status::Trouble;

/// The three questions: does the server answer, does etcd, and do writes get through?
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Ping,
    Read,
    Write,
}

impl Kind {
    fn of(verb: Verb) -> Option<Self> {
        match verb {
            Verb::Ping => Some(Self::Ping),
            Verb::Get => Some(Self::Read),
            Verb::Create | Verb::Update | Verb::DryRun => Some(Self::Write),
            Verb::Watch | Verb::Roster => None,
        }
    }
}

pub struct Diagnosis {
    causes: Causes,
    /// By `Kind`.
    latest: [Option<Outcome>; 3],
    /// When the last stall ended, and how long it was.
    stall: Option<(Moment, Duration)>,
}

impl Diagnosis {
    pub fn new(causes: Causes) -> Self {
        Self {
            causes,
            latest: Default::default(),
            stall: None,
        }
    }

    pub fn record(&mut self, outcome: Outcome) {
        let Some(kind) = Kind::of(outcome.verb) else {
            return;
        };
        let latest = &mut self.latest[kind as usize];
        // An old request that hung says less than a newer one that was answered.
        let outdated = matches!(outcome.failure, Some(Failure::Silent { .. }))
            && latest
                .as_ref()
                .is_some_and(|latest| outcome.sent < latest.ended);
        // A passing dry run does not take back the refusal of a real write.
        let weaker = outcome.verb == Verb::DryRun
            && outcome.failure.is_none()
            && latest
                .as_ref()
                .is_some_and(|latest| latest.verb != Verb::DryRun && latest.failure.is_some());
        if !outdated && !weaker {
            *latest = Some(outcome);
        }
    }

    pub fn record_stall(&mut self, now: Moment, length: Duration) {
        self.stall = Some((now, length));
    }

    pub fn assess(&self, now: Moment, report: &Report, requests: &Requests) -> Option<Trouble> {
        let timings = &self.causes.timings;
        let at_risk = report.role.claim_at_risk(now, timings).is_some();
        let overdue = now.since(report.overdue_since.unwrap_or(now));
        if let Some((ended, length)) = self.stall
            && at_risk
            && now.since(ended) <= timings.beat()
            && length * 2 >= overdue
        {
            return Some(stalled(length));
        }
        let stuck = report.overdue_since.and_then(|since| {
            let evidence = Evidence {
                diagnosis: self,
                now,
                since,
                in_flight: requests.in_flight(now),
            };
            // One slow request is no trouble, and the probes need time to come back.
            evidence.explain(at_risk || overdue >= timings.beat() * 3 / 2)
        });
        let restored = report.rewind.filter(|it| it.seen == report.record_since);
        (stuck.or_else(|| report.blocked_for.map(|wait| self.causes.blocked(wait)))).or_else(|| {
            restored
                .filter(|_| report.role == Role::Follower)
                .map(rewound)
        })
    }

    /// After a long pause of the process, what it knows of the Lease is old.
    pub fn has_just_woken(&self, now: Moment) -> bool {
        let timings = &self.causes.timings;
        (self.stall).is_some_and(|(end, length)| {
            length >= timings.lease_duration && now < end + timings.two_periods()
        })
    }
}

/// What has happened since the election fell behind.
struct Evidence<'a> {
    diagnosis: &'a Diagnosis,
    now: Moment,
    since: Moment,
    in_flight: Vec<Outcome>,
}

impl Evidence<'_> {
    fn explain(&self, lasting: bool) -> Option<Trouble> {
        let causes = &self.diagnosis.causes;
        let refused = [Kind::Write, Kind::Read]
            .into_iter()
            .find_map(|kind| causes.of_one_answer(self.latest(kind)?));
        if refused.is_some() || !lasting {
            return refused;
        }

        let writing = self.latest(Kind::Write).is_some() || self.hanging(Kind::Write).is_some();
        let needed = if writing { Kind::Write } else { Kind::Read };
        let reads_work = writing && self.works(Kind::Read);
        let latest = self.latest(needed);
        if let Some(answered) = latest.filter(|outcome| outcome.failure.is_none())
            && self.now.since(answered.ended) <= answered.took() * 3 / 2
        {
            if answered.took() < causes.timings.renew_deadline / 4 {
                return None;
            }
            let reads_are_fast = reads_work
                && self
                    .latest(Kind::Read)
                    .is_some_and(|read| read.took() * 2 < answered.took());
            return Some(if reads_are_fast {
                causes.of_hang(answered, true, true)
            } else {
                causes.slow(answered.took())
            });
        }
        let failed = latest.filter(|outcome| outcome.failure.is_some());
        let stuck = failed.or(self.hanging(needed))?;
        Some(causes.of_hang(stuck, self.works(Kind::Ping), reads_work))
    }

    fn latest(&self, kind: Kind) -> Option<&Outcome> {
        self.diagnosis.latest[kind as usize]
            .as_ref()
            .filter(|outcome| outcome.ended >= self.since)
    }

    fn hanging(&self, kind: Kind) -> Option<&Outcome> {
        self.in_flight
            .iter()
            .find(|open| Kind::of(open.verb) == Some(kind) && open.sent >= self.since)
    }

    /// The last one left since and was answered, and no later one has waited much longer than it took.
    fn works(&self, kind: Kind) -> bool {
        self.latest(kind).is_some_and(|last| {
            let patience = last.took() + self.diagnosis.causes.timings.beat();
            let hangs = |open: &Outcome| {
                Kind::of(open.verb) == Some(kind) && open.sent > last.sent && open.took() > patience
            };
            // A server that throttles a ping is within reach.
            let is_an_answer = |it: &Failure| kind == Kind::Ping && it.is_throttling();
            let passed = last.sent >= self.since && last.failure.as_ref().is_none_or(is_an_answer);
            passed && !self.in_flight.iter().any(hangs)
        })
    }
}
