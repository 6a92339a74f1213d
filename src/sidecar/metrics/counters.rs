//! What an election counts as it runs.

use prometheus::{HistogramVec, IntCounter, IntCounterVec, Registry, Result, histogram_opts, opts};

use super::{register, registry_for};
use crate::cluster::{Failure, Verb};
use crate::sidecar::requests::Outcome;
use crate::sidecar::snapshot::Settings;
use crate::sidecar::transitions::{Loss, Transition};
use crate::status::Cause;

const LATENCY_BUCKETS: &[f64] = &[
    0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0,
];

pub struct Counters {
    pub registry: Registry,
    leader_changes: IntCounter,
    losses: IntCounterVec,
    command_failures: IntCounter,
    requests: IntCounterVec,
    latency: HistogramVec,
    pub hedges: IntCounter,
    pub stalls: IntCounter,
}

impl Counters {
    #[rustfmt::skip]
    pub fn new(settings: &Settings) -> Result<Self> {
        let all = registry_for(settings)?;
        let counter = |name, help| register(&all, IntCounter::new(name, help)?);
        let counters = |name, labels: &[_], help| register(&all, IntCounterVec::new(opts!(name, help), labels)?);
        let latency = histogram_opts!("leasehold_request_duration_seconds", "Time until the API server answered.");
        let counters = Self {
            leader_changes: counter("leasehold_leader_changes_total", "New leaders that this sidecar has seen.")?,
            losses: counters("leasehold_losses_total", &["cause"], "Leads that ended without being given up.")?,
            command_failures: counter("leasehold_command_failures_total", "Commands that failed under a wrapper, or died with it.")?,
            requests: counters("leasehold_requests_total", &["verb", "outcome"], "The election's requests that have ended.")?,
            latency: register(&all, HistogramVec::new(latency.buckets(LATENCY_BUCKETS.into()), &["verb"])?)?,
            hedges: counter("leasehold_twins_total", "Requests sent because an earlier one was slow.")?,
            stalls: counter("leasehold_stalls_total", "Times that this process ran much later than it meant to.")?,
            registry: all,
        };
        // From zero, or `increase` misses the first loss.
        let can_lose = |cause: &&Cause| **cause == Cause::Rewound || cause.is_outage() && **cause != Cause::Blocked;
        for cause in Cause::ALL.iter().filter(can_lose).map(|cause| cause.name()).chain([Loss::REPLACED]) {
            counters.losses.with_label_values(&[cause]);
        }
        Ok(counters)
    }

    pub fn count(&self, transition: &Transition) {
        match transition {
            Transition::BecameLeader { resumed: false, .. } | Transition::Following(_) => {
                self.leader_changes.inc()
            }
            Transition::CommandFailed(_) => self.command_failures.inc(),
            Transition::Lost(loss) => {
                let (cause, _) = loss.cause_and_detail();
                self.losses.with_label_values(&[cause]).inc();
            }
            _ => {}
        }
    }

    pub fn count_request(&self, outcome: &Outcome) {
        let (label, answered) = match &outcome.failure {
            None if outcome.conflict => ("conflict", true),
            None => ("ok", true),
            Some(failure) if failure.is_throttling() => ("throttled", true),
            Some(Failure::Refused(refusal)) if refusal.code < 500 => ("refused", true),
            Some(Failure::Refused(_) | Failure::Garbled(_)) => ("server_error", true),
            Some(Failure::Silent { .. }) => ("abandoned", false),
            Some(Failure::Broken { .. } | Failure::Tls(_) | Failure::Credentials(_)) => {
                ("connection_error", false)
            }
        };
        let (verb, took) = (outcome.verb.name(), outcome.took().as_secs_f64());
        self.requests.with_label_values(&[verb, label]).inc();
        if answered && outcome.verb != Verb::Watch {
            self.latency.with_label_values(&[verb]).observe(took);
        }
    }
}
