//! From a request that failed to a cause and its fix, in words. No I/O.

use std::time::Duration;

use super::requests::Outcome;
use super::snapshot::Settings;
use crate::cluster::{Credentials, Failure, Grounds, LeaseName, Verb};
use crate::election::{Rewind, Timings};
use crate::status::{Cause, Trouble};
use crate::util::duration::show;

pub struct Causes {
    lease: LeaseName,
    server: String,
    pub timings: Timings,
}

pub fn rewound(Rewind { from, to, .. }: Rewind) -> Trouble {
    Cause::Rewound.because(format!(
        "the Lease was rewound from resourceVersion {from} to {to}, as by a restore of etcd; the lead \
         begins anew, and its fencing token may be lower than earlier ones"
    ))
}

pub fn no_leader(timings: &Timings) -> Trouble {
    Cause::NoLeader.because(format!(
        "nobody has led for over {}; every candidate has stepped down, or is unhealthy or cut off: \
         run `leasehold status` on each, and `leasehold step-down --for 0s` to end a pause",
        show(timings.lease_duration * 2)
    ))
}

pub fn nobody_stands(settings: &Settings) -> Trouble {
    if let Some((slot, group)) = settings.slot().zip(settings.group.as_ref()) {
        return Cause::SlotUnfilled.because(format!(
            "slot {slot} is free, as fewer than {} pods are eligible; add pods, lower --slots, or see why the others are not",
            group.size
        ));
    }
    Cause::NoLeader.because(
        "nobody leads, and no listed candidate is eligible: `leasehold status` on each says why, \
         and `leasehold step-down --for 0s` ends a pause",
    )
}

impl Causes {
    pub fn new(settings: &Settings, credentials: &Credentials) -> Self {
        Self {
            lease: settings.lease.clone(),
            server: credentials.server(),
            timings: settings.timings,
        }
    }

    pub fn blocked(&self, wait: Duration) -> Trouble {
        let (LeaseName { namespace, name }, wait) = (&self.lease, show(wait));
        Cause::Blocked.because(format!(
            "the Lease's holder is silent, and its record asks for a wait of {wait}; if it is gone for \
             good, run: kubectl -n {namespace} delete lease {name}"
        ))
    }

    /// The cause, where one answer is enough to tell it.
    pub fn of_one_answer(&self, outcome: &Outcome) -> Option<Trouble> {
        let (lease, server, failure) = (&self.lease, &self.server, outcome.failure.as_ref()?);
        // A PUT that creates needs two verbs, and only the refusal tells which is missing.
        if let Some(Grounds::MissingPermission(verb)) = failure.grounds() {
            return Some(Cause::Forbidden.because(format!(
                "not allowed to {verb} the Lease {lease}; add this rule to the Role: {}; the API server said: {failure}",
                lease.rule()
            )));
        }
        Some(match failure {
            Failure::Credentials(detail) => Cause::Unauthorized.because(detail),
            Failure::Tls(detail) => Cause::Tls.because(format!(
                "no trusted connection to the API server at {server}: {detail}; check the CA and the server's name"
            )),
            Failure::Refused(refusal) if refusal.code == 401 => Cause::Unauthorized
                .because(format!("the API server does not accept our credentials: {refusal}")),
            Failure::Refused(refusal) if failure.is_throttling() => Cause::Throttled
                .because(format!("the API server is throttling us; a FlowSchema can shield Leases: {refusal}")),
            Failure::Refused(refusal) if refusal.code < 500 => self.rejected(outcome.verb, failure),
            _ => return None,
        })
    }

    /// The cause of a hang or a server error, given what else still works.
    pub fn of_hang(&self, stuck: &Outcome, server_answers: bool, reads_work: bool) -> Trouble {
        let (verb, server, failure) = (stuck.verb.name(), &self.server, stuck.failure.as_ref());
        let what = failure.map_or("was late".to_owned(), Failure::to_string);
        let code = failure.and_then(Failure::code);
        let answer = failure.filter(|it| matches!(it, Failure::Refused(_) | Failure::Garbled(_)));
        let is_prompt = code != Some(504) && stuck.took() < self.timings.beat();
        match answer {
            Some(failure) if reads_work && is_prompt => self.rejected(stuck.verb, failure),
            _ if reads_work => Cause::SlowWrites.because(format!(
                "reads of the Lease work but writes do not get through; \
                 look at admission webhooks and etcd's disk ({verb}: {what})"
            )),
            // An answer with no code of the API server's is a gateway's.
            _ if code.is_some() || server_answers && answer.is_none() => Cause::Storage.because(format!(
                "the API server answers, but not about the Lease; look at etcd ({verb}: {what})"
            )),
            _ => Cause::Unreachable.because(format!(
                "no answer from the API server at {server}; look at the network and at the server ({verb}: {what})"
            )),
        }
    }

    pub fn slow(&self, took: Duration) -> Trouble {
        let (took, deadline) = (show(took), show(self.timings.renew_deadline));
        Cause::Slow.because(format!(
            "the API server takes {took} to answer, against a renew deadline of {deadline}; a longer --lease-duration gives it room"
        ))
    }

    fn rejected(&self, verb: Verb, failure: &Failure) -> Trouble {
        let (verb, lease) = (verb.name(), &self.lease);
        Cause::Rejected.because(format!(
            "{verb} of the Lease {lease} was refused: {failure}"
        ))
    }
}
