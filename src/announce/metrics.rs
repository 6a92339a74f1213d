//! `/metrics`. Every label's values come from a fixed list.

mod process;

use prometheus::core::Collector;
use prometheus::{
    GaugeVec, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, Opts, Registry, TextEncoder,
};

use super::story::{Happening, REPLACED};
use crate::cluster::diagnosis::Outcome;
use crate::cluster::{Failure, Verb};
use crate::election::Moment;
use crate::sidecar::{Snapshot, Who};
use crate::status::{Cause, State};

const LATENCY_BUCKETS: [f64; 11] = [
    0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0,
];

/// The counts. Gauges are worked out from the snapshot when they are asked for.
pub struct Metrics {
    registry: Registry,
    leader_changes: IntCounter,
    losses: IntCounterVec,
    requests: IntCounterVec,
    latency: HistogramVec,
    twins: IntCounter,
    stalls: IntCounter,
    started: f64,
}

impl Metrics {
    pub fn new(who: &Who) -> prometheus::Result<Self> {
        let registry = Registry::new();
        let counter = |name, help| register(&registry, IntCounter::new(name, help)?);
        let counters = |name, help, labels| {
            register(
                &registry,
                IntCounterVec::new(Opts::new(name, help), labels)?,
            )
        };
        let latency = HistogramOpts::new(
            "leasehold_request_duration_seconds",
            "Time until the API server answered.",
        );

        let losses = counters(
            "leasehold_losses_total",
            "Leads that ended without being given up.",
            &["cause"][..],
        )?;
        // From zero, or `increase` misses the first loss.
        let cannot_lose = [Cause::Blocked, Cause::AppUnhealthy, Cause::Routing];
        for cause in Cause::ALL
            .iter()
            .filter(|cause| !cannot_lose.contains(cause))
            .map(|cause| cause.name())
            .chain([REPLACED])
        {
            losses.with_label_values(&[cause]);
        }
        let build = gauges(
            &registry,
            "leasehold_build_info",
            "The version, and the Lease as namespace/name.",
            &["version", "lease"],
        )?;
        build
            .with_label_values(&[env!("CARGO_PKG_VERSION"), &who.lease.to_string()])
            .set(1.0);
        let deadline = who.timings.renew_deadline.as_secs_f64();
        gauge(
            &registry,
            "leasehold_renew_deadline_seconds",
            "The length of a fresh claim.",
            deadline,
        )?;

        Ok(Self {
            leader_changes: counter(
                "leasehold_leader_changes_total",
                "New leaders that this sidecar has seen.",
            )?,
            losses,
            requests: counters(
                "leasehold_requests_total",
                "The election's requests that have ended.",
                &["verb", "outcome"],
            )?,
            latency: register(
                &registry,
                HistogramVec::new(latency.buckets(LATENCY_BUCKETS.into()), &["verb"])?,
            )?,
            twins: counter(
                "leasehold_twins_total",
                "Requests sent because an earlier one was slow.",
            )?,
            stalls: counter(
                "leasehold_stalls_total",
                "Times that this process ran much later than it meant to.",
            )?,
            started: crate::clock::wall().0 as f64 / 1e6,
            registry,
        })
    }

    pub fn count(&self, happening: &Happening) {
        match happening {
            Happening::BecameLeader { resumed: false, .. } | Happening::Following { .. } => {
                self.leader_changes.inc()
            }
            Happening::Lost { cause, .. } => self.losses.with_label_values(&[cause]).inc(),
            _ => {}
        }
    }

    pub fn count_request(&self, outcome: &Outcome, conflict: bool) {
        let (label, answered) = match &outcome.failure {
            None if conflict => ("conflict", true),
            None => ("ok", true),
            Some(Failure::Refused(refusal)) if refusal.code == 429 => ("throttled", true),
            Some(Failure::Refused(refusal)) if refusal.code < 500 => ("refused", true),
            Some(Failure::Refused(_) | Failure::Garbled(_)) => ("server_error", true),
            Some(Failure::Silent { .. }) => ("abandoned", false),
            Some(Failure::Broken { .. } | Failure::Tls(_) | Failure::Credentials(_)) => {
                ("connection_error", false)
            }
        };
        let verb = outcome.verb.name();
        self.requests.with_label_values(&[verb, label]).inc();
        if answered && outcome.verb != Verb::Watch {
            self.latency
                .with_label_values(&[verb])
                .observe(outcome.ended.since(outcome.sent).as_secs_f64());
        }
    }

    pub fn count_twin(&self) {
        self.twins.inc();
    }

    pub fn count_stall(&self) {
        self.stalls.inc();
    }

    pub fn render(&self, snapshot: &Snapshot, now: Moment) -> String {
        let text = self.present(snapshot, now).and_then(|present| {
            TextEncoder::new()
                .encode_to_string(&[present.gather(), self.registry.gather()].concat())
        });
        text.unwrap_or_else(|error| format!("# {error}\n"))
    }

    fn present(&self, snapshot: &Snapshot, now: Moment) -> prometheus::Result<Registry> {
        let (registry, status) = (Registry::new(), snapshot.status(now));
        gauges(
            &registry,
            "leader_election_master_status",
            "1 while this pod leads.",
            &["name"],
        )?
        .with_label_values(&[&snapshot.who.lease.name])
        .set(f64::from(status.is_leader));
        let states = gauges(
            &registry,
            "leasehold_state",
            "1 for the present state.",
            &["state"],
        )?;
        for state in State::ALL {
            states
                .with_label_values(&[state.name()])
                .set(f64::from(*state == status.state));
        }
        let causes = gauges(
            &registry,
            "leasehold_trouble",
            "1 for the cause of the present trouble.",
            &["cause"],
        )?;
        for cause in Cause::ALL {
            let present = status
                .trouble
                .as_ref()
                .is_some_and(|trouble| trouble.cause == *cause);
            causes
                .with_label_values(&[cause.name()])
                .set(f64::from(present));
        }
        let left = snapshot.claim_left(now).unwrap_or_default().as_secs_f64();
        gauge(
            &registry,
            "leasehold_claim_remaining_seconds",
            "Time left on the claim; 0 unless leading.",
            left,
        )?;
        let holds = snapshot
            .report
            .hold_ends
            .iter()
            .filter(|until| now < **until)
            .count();
        gauge(
            &registry,
            "leasehold_holds",
            "Holds that are running.",
            holds as f64,
        )?;
        process::report(&registry, self.started)?;
        Ok(registry)
    }
}

fn register<C: Collector + Clone + 'static>(
    registry: &Registry,
    collector: C,
) -> prometheus::Result<C> {
    registry.register(Box::new(collector.clone()))?;
    Ok(collector)
}

fn gauges(
    registry: &Registry,
    name: &str,
    help: &str,
    labels: &[&str],
) -> prometheus::Result<GaugeVec> {
    register(registry, GaugeVec::new(Opts::new(name, help), labels)?)
}

fn gauge(registry: &Registry, name: &str, help: &str, value: f64) -> prometheus::Result<()> {
    gauges(registry, name, help, &[])?
        .with_label_values::<&str>(&[])
        .set(value);
    Ok(())
}
