//! What a snapshot says, as gauges. They are made for each scrape, as kept ones would cost every
//! election some 30 KiB.

use prometheus::{Gauge, GaugeVec, Registry, Result, opts};

use super::{register, registry_for};
use crate::election::Moment;
use crate::sidecar::snapshot::Snapshot;
use crate::status::{Cause, State};

#[rustfmt::skip]
pub fn of(snapshot: &Snapshot, now: Moment) -> Result<Registry> {
    let Snapshot { settings, report, .. } = snapshot;
    let all = registry_for(settings)?;
    let gauges = |name, label, help| register(&all, GaugeVec::new(opts!(name, help), &[label])?);
    let set = |of: &GaugeVec, label, on: bool| of.with_label_values(&[label]).set(on.into());

    let mut build = opts!("leasehold_build_info", "The version, and the Lease as namespace/name.")
        .const_label("version", env!("CARGO_PKG_VERSION"));
    if settings.lease_among_several().is_none() {
        build = build.const_label("lease", settings.lease.to_string());
    }
    register(&all, Gauge::with_opts(build)?)?.set(1.0);

    let status = snapshot.status(now);
    let leads = gauges("leader_election_master_status", "name", "1 while this pod leads.")?;
    set(&leads, &*settings.lease.name, status.is_leader);
    let states = gauges("leasehold_state", "state", "1 for the present state.")?;
    for state in State::ALL {
        set(&states, state.name(), *state == status.state);
    }
    let troubles = gauges("leasehold_trouble", "cause", "1 for the cause of the present trouble.")?;
    let trouble = status.trouble.map(|trouble| trouble.cause);
    for cause in Cause::ALL {
        set(&troubles, cause.name(), Some(*cause) == trouble);
    }

    let claim_left = snapshot.claim_left(now).unwrap_or_default();
    let grace_left = snapshot.grace_left(now).unwrap_or_default();
    let holds = report.hold_ends.iter().filter(|end| now < **end);
    let known = snapshot.candidates(now);
    let slot = settings.slot().map(|slot| ("leasehold_slot", slot as f64, "The number of the slot that this Lease is."));
    for (name, value, help) in slot.into_iter().chain([
        ("leasehold_renew_deadline_seconds", settings.timings.renew_deadline.as_secs_f64(), "The length of a fresh claim."),
        ("leasehold_claim_remaining_seconds", claim_left.as_secs_f64(), "Time left on the claim; 0 unless leading."),
        ("leasehold_grace_remaining_seconds", grace_left.as_secs_f64(), "How long the lead could last with no API server; 0 unless grace is in force."),
        ("leasehold_unreachable_peers", report.grace.unreachable.len() as f64, "Candidates with grace that do not answer this holder."),
        ("leasehold_holds", holds.count() as f64, "Holds that are running."),
        ("leasehold_priority", report.priority.into(), "This candidate's present priority."),
        ("leasehold_eligible", report.ineligible.is_none().into(), "1 while this candidate would take the lead."),
        ("leasehold_candidates", known.candidates.len() as f64, "Candidates that this sidecar knows of."),
        ("leasehold_eligible_successors", known.successors().count() as f64, "Of those, the eligible that do not lead."),
    ]) {
        register(&all, Gauge::new(name, help)?)?.set(value);
    }
    Ok(all)
}
