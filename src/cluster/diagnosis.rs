//! Why the election is not getting through, worked out from what its requests did. No I/O.

use std::time::Duration;

use super::{Failure, LeaseName, Verb};
use crate::config::duration::show;
use crate::election::{Moment, Report, Role, Timings};
use crate::status::{Cause, Trouble};

#[derive(Clone, Debug)]
pub struct Outcome {
    pub verb: Verb,
    pub sent: Moment,
    pub ended: Moment,
    /// A conflict and a missing Lease are answers, not failures.
    pub failure: Option<Failure>,
}

impl Outcome {
    fn took(&self) -> Duration {
        self.ended.since(self.sent)
    }
}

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
            Verb::Version => Some(Self::Ping),
            Verb::Get => Some(Self::Read),
            Verb::Create | Verb::Update | Verb::DryRun => Some(Self::Write),
            Verb::Watch => None,
        }
    }
}

pub struct Diagnosis {
    lease: LeaseName,
    server: String,
    timings: Timings,
    /// By `Kind`.
    latest: [Option<Outcome>; 3],
    /// When the last stall ended, and how long it was.
    stall: Option<(Moment, Duration)>,
}

/// Lateness of our own timer that counts as a stall.
pub fn shortest_stall(timings: &Timings) -> Duration {
    (timings.beat() / 2).max(Duration::from_millis(100))
}

pub fn stalled(length: Duration) -> Trouble {
    Cause::Stalled.because(format!(
        "this process did not run for {}: look for a CPU limit, a paused container or a suspended node",
        show(length)
    ))
}

impl Diagnosis {
    pub fn new(lease: LeaseName, server: String, timings: Timings) -> Self {
        Self {
            lease,
            server,
            timings,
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

    /// `in_flight` describes each open request as if it were given up now, oldest first.
    pub fn assess(&self, now: Moment, report: &Report, in_flight: &[Outcome]) -> Option<Trouble> {
        let at_risk = matches!(report.role, Role::Holder { claim_until, .. }
            if claim_until.since(now) <= self.timings.risky_remainder());
        let overdue = report
            .overdue_since
            .map_or(Duration::ZERO, |since| now.since(since));
        if let Some((ended, length)) = self.stall
            && at_risk
            && now.since(ended) <= self.timings.beat()
            && length * 2 >= overdue
        {
            return Some(stalled(length));
        }
        let stuck = report.overdue_since.and_then(|since| {
            let evidence = Evidence {
                diagnosis: self,
                now,
                since,
                in_flight,
            };
            // One slow request is no trouble, and the probes need time to come back.
            evidence.explain(at_risk || overdue >= self.timings.beat() * 3 / 2)
        });
        stuck.or_else(|| report.blocked_for.map(|wait| self.blocked(wait)))
    }

    fn blocked(&self, wait: Duration) -> Trouble {
        let LeaseName { namespace, name } = &self.lease;
        Cause::Blocked.because(format!(
            "the Lease's holder is silent, and its record asks for a wait of {}; if it is gone for \
             good, run: kubectl -n {namespace} delete lease {name}",
            show(wait)
        ))
    }

    /// The cause, where one answer is enough to tell it.
    pub fn plain_cause(&self, verb: Verb, failure: &Failure) -> Option<Trouble> {
        let (lease, server) = (&self.lease, &self.server);
        Some(match failure {
            Failure::Credentials(detail) => Cause::Unauthorized.because(detail),
            Failure::Tls(detail) => Cause::Tls.because(format!(
                "no trusted connection to the API server at {server}: {detail}; check the CA and the server's name"
            )),
            Failure::Refused(refusal) if refusal.code == 401 => Cause::Unauthorized
                .because(format!("the API server does not accept our credentials: {refusal}")),
            Failure::Refused(refusal) if refusal.is_missing_permission() => {
                // A PUT that creates needs two verbs, and only the message tells which is missing.
                let missing = refusal.message.split("\" cannot ").nth(1).and_then(|rest| rest.split(' ').next());
                Cause::Forbidden.because(format!(
                    "not allowed to {} the Lease {lease}; add this rule to the Role: {}; the API server said: {refusal}",
                    missing.unwrap_or(verb.name()),
                    lease.role_rule()
                ))
            }
            Failure::Refused(refusal) if refusal.code == 429 => Cause::Throttled
                .because(format!("the API server is throttling us; a FlowSchema can shield Leases: {refusal}")),
            Failure::Refused(refusal) if refusal.code < 500 => self.rejected(verb, failure),
            _ => return None,
        })
    }

    /// The cause of a hang or a server error, given what else still works.
    pub fn deeper_cause(&self, stuck: &Outcome, server_answers: bool, reads_work: bool) -> Trouble {
        let (verb, server) = (stuck.verb.name(), &self.server);
        let what = stuck
            .failure
            .as_ref()
            .map_or("was late".to_owned(), Failure::to_string);
        let from_server = stuck.failure.as_ref().and_then(Failure::code);
        if reads_work {
            return match &stuck.failure {
                Some(failure @ (Failure::Refused(_) | Failure::Garbled(_)))
                    if from_server != Some(504) && stuck.took() < self.timings.beat() =>
                {
                    self.rejected(stuck.verb, failure)
                }
                _ => Cause::SlowWrites.because(format!(
                    "reads of the Lease work but writes do not get through; \
                     look at admission webhooks and etcd's disk ({verb}: {what})"
                )),
            };
        }
        let gateway_only = from_server.is_none()
            && matches!(
                stuck.failure,
                Some(Failure::Refused(_) | Failure::Garbled(_))
            );
        if (server_answers || from_server.is_some()) && !gateway_only {
            return Cause::Storage.because(format!(
                "the API server answers, but not about the Lease; look at etcd ({verb}: {what})"
            ));
        }
        Cause::Unreachable.because(format!(
            "no answer from the API server at {server}; look at the network and at the server ({verb}: {what})"
        ))
    }

    pub fn slow(&self, took: Duration) -> Trouble {
        Cause::Slow.because(format!(
            "the API server takes {} to answer, against a renew deadline of {}; a longer --lease-duration gives it room",
            show(took),
            show(self.timings.renew_deadline)
        ))
    }

    fn rejected(&self, verb: Verb, failure: &Failure) -> Trouble {
        Cause::Rejected.because(format!(
            "{} of the Lease {} was refused: {failure}",
            verb.name(),
            self.lease
        ))
    }
}

/// What has happened since the election fell behind.
struct Evidence<'a> {
    diagnosis: &'a Diagnosis,
    now: Moment,
    since: Moment,
    in_flight: &'a [Outcome],
}

impl Evidence<'_> {
    fn explain(&self, lasting: bool) -> Option<Trouble> {
        let Evidence { diagnosis, .. } = self;
        let refused = [Kind::Write, Kind::Read].into_iter().find_map(|kind| {
            let outcome = self.latest(kind)?;
            diagnosis.plain_cause(outcome.verb, outcome.failure.as_ref()?)
        });
        if refused.is_some() || !lasting {
            return refused;
        }

        let writing = self
            .latest(Kind::Write)
            .or(self.hanging(Kind::Write))
            .is_some();
        let needed = if writing { Kind::Write } else { Kind::Read };
        let reads_work = writing && self.works(Kind::Read);
        let latest = self.latest(needed);
        if let Some(answered) = latest.filter(|outcome| outcome.failure.is_none())
            && self.now.since(answered.ended) <= answered.took() * 3 / 2
        {
            if answered.took() < diagnosis.timings.renew_deadline / 4 {
                return None;
            }
            let reads_are_fast = reads_work
                && self
                    .latest(Kind::Read)
                    .is_some_and(|read| read.took() * 2 < answered.took());
            return Some(if reads_are_fast {
                diagnosis.deeper_cause(answered, true, true)
            } else {
                diagnosis.slow(answered.took())
            });
        }
        let failed = latest.filter(|outcome| outcome.failure.is_some());
        let stuck = failed.or(self.hanging(needed))?;
        Some(diagnosis.deeper_cause(stuck, self.works(Kind::Ping), reads_work))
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

    /// The last one was answered, and no later one has been waiting for much longer than that took.
    fn works(&self, kind: Kind) -> bool {
        self.latest(kind).is_some_and(|last| {
            let patience = last.took() + self.diagnosis.timings.beat();
            let hangs = |open: &Outcome| {
                Kind::of(open.verb) == Some(kind) && open.sent > last.sent && open.took() > patience
            };
            last.failure.is_none() && !self.in_flight.iter().any(hangs)
        })
    }
}
