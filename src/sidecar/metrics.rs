//! `/metrics`. Every label's values come from a fixed list.

use std::collections::{BTreeMap, HashMap};

use prometheus::core::Collector;
use prometheus::proto::MetricFamily;
use prometheus::{
    Counter, Gauge, GaugeVec, HistogramVec, IntCounter, IntCounterVec, Registry, Result,
    TextEncoder, histogram_opts, opts,
};

use super::requests::Outcome;
use super::snapshot::{Settings, Snapshot};
use super::transitions::{Loss, Transition};
use crate::cluster::{Failure, Verb};
use crate::election::Moment;
use crate::status::{Cause, State};

const LATENCY_BUCKETS: &[f64] = &[
    0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0,
];

/// The driver counts. Gauges are worked out from the snapshot when they are asked for.
pub struct Metrics {
    pub registry: Registry,
    leader_changes: IntCounter,
    losses: IntCounterVec,
    command_failures: IntCounter,
    requests: IntCounterVec,
    latency: HistogramVec,
    pub hedges: IntCounter,
    pub stalls: IntCounter,
    leads: GaugeVec,
    states: GaugeVec,
    troubles: GaugeVec,
    claim_left: Gauge,
    grace_left: Gauge,
    unreachable_peers: Gauge,
    holds: Gauge,
    priority: Gauge,
    eligible: Gauge,
    candidates: Gauge,
    successors: Gauge,
}

impl Metrics {
    #[rustfmt::skip]
    pub fn new(settings: &Settings) -> Result<Self> {
        let label = settings.lease_among_several().map(|lease| HashMap::from([("lease".into(), lease)]));
        let all = Registry::new_custom(None, label.clone())?;
        let counter = |name, help| register(&all, IntCounter::new(name, help)?);
        let counters = |name, labels: &[_], help| register(&all, IntCounterVec::new(opts!(name, help), labels)?);
        let gauge = |name, help| register(&all, Gauge::new(name, help)?);
        let gauges = |name, labels: &[_], help| register(&all, GaugeVec::new(opts!(name, help), labels)?);
        let latency = histogram_opts!("leasehold_request_duration_seconds", "Time until the API server answered.");

        let mut build = opts!("leasehold_build_info", "The version, and the Lease as namespace/name.")
            .const_label("version", env!("CARGO_PKG_VERSION"));
        if label.is_none() {
            build = build.const_label("lease", settings.lease.to_string());
        }
        register(&all, Gauge::with_opts(build)?)?.set(1.0);
        if let Some(slot) = settings.slot() {
            gauge("leasehold_slot", "The number of the slot that this Lease is.")?.set(slot as f64);
        }
        gauge("leasehold_renew_deadline_seconds", "The length of a fresh claim.")?
            .set(settings.timings.renew_deadline.as_secs_f64());
        let metrics = Self {
            leader_changes: counter("leasehold_leader_changes_total", "New leaders that this sidecar has seen.")?,
            losses: counters("leasehold_losses_total", &["cause"], "Leads that ended without being given up.")?,
            command_failures: counter("leasehold_command_failures_total", "Commands that failed under a wrapper, or died with it.")?,
            requests: counters("leasehold_requests_total", &["verb", "outcome"], "The election's requests that have ended.")?,
            latency: register(&all, HistogramVec::new(latency.buckets(LATENCY_BUCKETS.into()), &["verb"])?)?,
            hedges: counter("leasehold_twins_total", "Requests sent because an earlier one was slow.")?,
            stalls: counter("leasehold_stalls_total", "Times that this process ran much later than it meant to.")?,
            leads: gauges("leader_election_master_status", &["name"], "1 while this pod leads.")?,
            states: gauges("leasehold_state", &["state"], "1 for the present state.")?,
            troubles: gauges("leasehold_trouble", &["cause"], "1 for the cause of the present trouble.")?,
            claim_left: gauge("leasehold_claim_remaining_seconds", "Time left on the claim; 0 unless leading.")?,
            grace_left: gauge("leasehold_grace_remaining_seconds", "How long the lead could last with no API server; 0 unless grace is in force.")?,
            unreachable_peers: gauge("leasehold_unreachable_peers", "Candidates with grace that do not answer this holder.")?,
            holds: gauge("leasehold_holds", "Holds that are running.")?,
            priority: gauge("leasehold_priority", "This candidate's present priority.")?,
            eligible: gauge("leasehold_eligible", "1 while this candidate would take the lead.")?,
            candidates: gauge("leasehold_candidates", "Candidates that this sidecar knows of.")?,
            successors: gauge("leasehold_eligible_successors", "Of those, the eligible that do not lead.")?,
            registry: all,
        };
        // From zero, or `increase` misses the first loss.
        let can_lose = |cause: &&Cause| **cause == Cause::Rewound || cause.is_outage() && **cause != Cause::Blocked;
        for cause in Cause::ALL.iter().filter(can_lose).map(|cause| cause.name()).chain([Loss::REPLACED]) {
            metrics.losses.with_label_values(&[cause]);
        }
        Ok(metrics)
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
            Some(Failure::Refused(refusal)) if refusal.code == 429 => ("throttled", true),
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

    pub fn gather(&self, snapshot: &Snapshot, now: Moment) -> Vec<MetricFamily> {
        let set = |all: &GaugeVec, label, on: bool| all.with_label_values(&[label]).set(on.into());
        let status = snapshot.status(now);
        set(
            &self.leads,
            &*snapshot.settings.lease.name,
            status.is_leader,
        );
        for state in State::ALL {
            set(&self.states, state.name(), *state == status.state);
        }
        let trouble = status.trouble.map(|trouble| trouble.cause);
        for cause in Cause::ALL {
            set(&self.troubles, cause.name(), Some(*cause) == trouble);
        }
        let claim_left = snapshot.claim_left(now).unwrap_or_default();
        self.claim_left.set(claim_left.as_secs_f64());
        let grace_left = snapshot.grace_left(now).unwrap_or_default();
        self.grace_left.set(grace_left.as_secs_f64());
        let unreachable = snapshot.report.grace.unreachable.len();
        self.unreachable_peers.set(unreachable as f64);
        let holds = snapshot.report.hold_ends.iter().filter(|end| now < **end);
        self.holds.set(holds.count() as f64);
        self.priority.set(snapshot.report.priority.into());
        self.eligible
            .set(snapshot.report.ineligible.is_none().into());
        let known = snapshot.candidates(now);
        self.candidates.set(known.candidates.len() as f64);
        self.successors.set(known.successors().count() as f64);
        self.registry.gather()
    }
}

/// The format wants all series of one name together.
pub fn render(of_elections: impl Iterator<Item = MetricFamily>) -> Result<String> {
    let mut by_name = BTreeMap::<String, MetricFamily>::new();
    for mut family in of_elections.chain(of_process()?.gather()) {
        match by_name.get_mut(family.name()) {
            Some(known) => known.mut_metric().extend(family.take_metric()),
            None => drop(by_name.insert(family.name().into(), family)),
        }
    }
    TextEncoder::new().encode_to_string(&Vec::from_iter(by_name.into_values()))
}

/// prometheus's own collector counts CPU in whole seconds, which here is 0 for an hour.
#[rustfmt::skip]
fn of_process() -> Result<Registry> {
    let (all, found) = (Registry::new(), metrics_process::collector::collect());
    register(&all, Counter::new("process_cpu_seconds_total", "User and system CPU time.")?)?
        .inc_by(found.cpu_seconds_total.unwrap_or_default());
    for (name, value, help) in [
        ("process_start_time_seconds", found.start_time_seconds, "The start, in seconds since 1970."),
        ("process_max_fds", found.max_fds, "The limit on open descriptors."),
        ("process_open_fds", found.open_fds, "Open descriptors."),
        ("process_resident_memory_bytes", found.resident_memory_bytes, "Resident memory."),
    ] {
        if let Some(value) = value {
            register(&all, Gauge::new(name, help)?)?.set(value as f64);
        }
    }
    Ok(all)
}

pub fn register<C: Collector + Clone + 'static>(registry: &Registry, collector: C) -> Result<C> {
    registry.register(Box::new(collector.clone()))?;
    Ok(collector)
}
