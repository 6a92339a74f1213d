//! `--outage-grace`.
//!
//! Leases are short here, and an outage is made by each pod's proxy. With `GRACE_FULL=1` the
//! timings are the defaults, a long outage lasts 20 lease durations, the API server and etcd are
//! really gone, and the time to a successor is checked. That takes 6 minutes.

mod flags;
mod flood;
mod outages;
mod succession;
mod unreachable;

use std::time::{Duration, Instant};

use rig::{Rig, Sidecar, SidecarBuilder, Value, secs, wait};

use crate::SHORT_LEASE;

/// It outlasts any wait in a test, so nothing that happens came from its running out.
pub const GRACE: Duration = secs(600);
const RESTS: &str = "the lead rests on the peers";

fn is_full() -> bool {
    std::env::var_os("GRACE_FULL").is_some_and(|value| !value.is_empty())
}

pub fn lease() -> Duration {
    secs(if is_full() { 15 } else { SHORT_LEASE })
}

pub fn rig() -> Rig {
    crate::rig().with_lease_duration(lease().as_secs())
}

pub fn pod<'rig>(rig: &'rig Rig, id: &str) -> SidecarBuilder<'rig> {
    rig.sidecar(id).grace(GRACE)
}

/// The first leads, with this token, and all are members.
#[track_caller]
pub fn members<const N: usize>(rig: &Rig, ids: [&str; N]) -> ([Sidecar; N], u64) {
    start_members(rig, ids.map(|id| pod(rig, id)))
}

#[track_caller]
fn start_members<const N: usize>(rig: &Rig, pods: [SidecarBuilder; N]) -> ([Sidecar; N], u64) {
    let mut token = None;
    let pods = pods.map(|pod| {
        let pod = pod.start();
        token.get_or_insert_with(|| pod.wait_to_lead());
        pod
    });
    wait("all are members", || {
        pods.iter().all(|pod| is_member(rig, pod))
    });
    // By then, all have seen the note that names them.
    pods[0].proxy().wait_for_commits(1);
    (pods, token.unwrap())
}

fn is_member(rig: &Rig, pod: &Sidecar) -> bool {
    let members = &annotation(rig, "leasehold/grace")["members"];
    (members.as_array()).is_some_and(|all| all.contains(&pod.identity().into()))
}

fn annotation(rig: &Rig, key: &str) -> Value {
    let text = &rig.lease()["metadata"]["annotations"][key];
    text.as_str().map_or(Value::Null, |it| it.parse().unwrap())
}

/// The followers first, so that none of them finds the API server while the leader cannot.
pub fn cut_off(pods: &[Sidecar]) -> Instant {
    wait_for_calm(&pods[0]);
    pods.iter().rev().for_each(|pod| pod.proxy().cut_off());
    Instant::now()
}

fn wait_for_calm(leader: &Sidecar) {
    leader.proxy().wait_for_calm();
    leader.wait_until("has no trouble", |status| status.cause().is_none());
}

pub fn heal(pods: &[Sidecar]) {
    pods.iter().for_each(|pod| pod.proxy().heal());
}

fn grace_left(pod: &Sidecar) -> Option<u64> {
    pod.status().json["grace_remaining_ms"].as_u64()
}

/// Not those from before, when dozens of tests that start at once can make the API server slow.
fn warnings(pod: &Sidecar, since: Instant) -> Vec<String> {
    let lines = pod.complaints().into_iter().filter(|line| line.at >= since);
    Vec::from_iter(lines.map(|line| line.message))
}
