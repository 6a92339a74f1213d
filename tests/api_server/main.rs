//! The real binary against a real etcd and kube-apiserver. The `rig` crate explains the parts.
//!
//! These tests mostly wait, so they are one binary that shares one control plane, and
//! `scripts/test` runs dozens at once.

mod app;
mod bad_starts;
// Tests start in alphabetical order, and this is the longest.
mod chaos_soak;
mod checks;
mod configuration;
mod credentials;
mod diagnosis;
mod doctor;
mod election;
mod events;
mod found_clusters;
mod grace;
mod help;
mod kubectl;
mod label;
mod logging;
mod metrics;
mod outages;
mod proxy;
mod reference;
mod releases;
mod reported_failures;
mod restore;
mod roster;
mod routes;
mod routing;
mod service;
mod several;
mod shutdown;
mod survival;
mod the_rig;
mod with_tools;

use rig::{Rig, Sidecar};

pub const BINARY: &str = env!("CARGO_BIN_EXE_leasehold");

/// A lease duration in seconds that is quick to wait out, yet outlasts a busy machine's stalls.
pub const SHORT_LEASE: u64 = 8;

/// A namespace whose sidecars have the default timings.
pub fn rig() -> Rig {
    Rig::shared(BINARY)
}

/// A namespace whose sidecars have a [`SHORT_LEASE`].
pub fn quick_rig() -> Rig {
    rig().with_lease_duration(SHORT_LEASE)
}

/// A namespace whose sidecars' lease outlasts any wait in a test. What happens here did not come
/// from a lease running out, which shows "at once" without timing anything.
pub fn slow_rig() -> Rig {
    rig().with_lease_duration(600)
}

/// Starts a sidecar and waits until it leads.
#[track_caller]
pub fn leader(rig: &Rig, id: &str) -> Sidecar {
    let sidecar = rig.sidecar(id).start();
    sidecar.wait_to_lead();
    sidecar
}

/// Starts a sidecar and waits until it follows `leader`.
#[track_caller]
pub fn follower(rig: &Rig, id: &str, leader: &Sidecar) -> Sidecar {
    let sidecar = rig.sidecar(id).start();
    sidecar.wait_to_follow(leader.id());
    sidecar
}
