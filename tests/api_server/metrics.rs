//! `/metrics`. `diagnosis` checks the series about trouble.

use std::collections::BTreeSet;

use rig::{Fault, LEASE, Request, wait};

use crate::{follower, leader, rig};

#[test]
fn metrics_tell_leader_from_follower() {
    let rig = rig();
    let a = leader(&rig, "a");
    let b = follower(&rig, "b", &a);
    let lease = format!("{}/{LEASE}", rig.namespace());

    for (pod, state, leads) in [(&a, "leader", 1.0), (&b, "follower", 0.0)] {
        let metrics = pod.metrics();
        assert_eq!(
            metrics.value("leader_election_master_status", &[("name", LEASE)]),
            leads
        );
        assert_eq!(metrics.value("leasehold_state", &[("state", state)]), 1.0);
        assert_eq!(metrics.total("leasehold_state"), 1.0);
        assert_eq!(metrics.value("leasehold_renew_deadline_seconds", &[]), 13.0);
        let remaining = metrics.value("leasehold_claim_remaining_seconds", &[]);
        assert!(
            remaining <= 13.0 && (remaining > 0.0) == (state == "leader"),
            "{remaining}"
        );
        let build = [("version", env!("CARGO_PKG_VERSION")), ("lease", &lease)];
        assert_eq!(metrics.value("leasehold_build_info", &build), 1.0);
        if cfg!(target_os = "linux") {
            assert!(metrics.value("process_resident_memory_bytes", &[]) > 1e6);
            assert!(metrics.value("process_start_time_seconds", &[]) > 1e9);
        }
    }

    let changes = || b.metrics().value("leasehold_leader_changes_total", &[]);
    let before = changes();
    assert_eq!(a.terminate(), Some(0));
    b.wait_to_lead();
    wait("the change is counted once", || changes() == before + 1.0);
    assert_eq!(b.metrics().value("leader_election_master_status", &[]), 1.0);
}

#[test]
fn requests_and_hedges_are_counted() {
    let rig = rig();
    let a = leader(&rig, "a");
    a.proxy().wait_for_calm();
    let hedges = a.metrics().value("leasehold_twins_total", &[]);

    a.proxy().once(Request::is_write, Fault::Hang).wait();
    a.proxy().wait_for_commits(3);

    let committed = a
        .proxy()
        .requests()
        .iter()
        .filter(|request| request.is_committed())
        .count() as f64;
    let counted = || a.metrics().total("leasehold_requests_total");
    wait("every commit is counted", || counted() >= committed);
    assert!(counted() <= a.proxy().requests().len() as f64);
    let metrics = a.metrics();
    assert!(metrics.value("leasehold_twins_total", &[]) > hedges);
    assert!(metrics.total("leasehold_request_duration_seconds_count") >= committed);
    assert!(metrics.total("leasehold_request_duration_seconds_sum") > 0.0);
}

#[test]
fn nothing_from_outside_becomes_a_label() {
    let rig = rig();
    let a = leader(&rig, "a");
    a.proxy()
        .once(
            Request::is_write,
            Fault::refusal(418, "Teapot", "short and stout"),
        )
        .wait();
    a.proxy().wait_for_commits(1);
    a.api().get("/no-such-route");
    rig.edit_lease(|lease| lease["spec"]["holderIdentity"] = "stranger".into());
    a.wait_to_follow("stranger");

    let text = a.metrics().text;
    let label_values: BTreeSet<_> = text
        .lines()
        .filter(|line| !line.starts_with('#'))
        .flat_map(|line| line.split('"').skip(1).step_by(2))
        .collect();
    assert!(label_values.contains("follower"));
    for outside in ["418", "Teapot", "stout", "no-such-route", "stranger"] {
        let leaked = |value: &&&str| value.contains(outside) && !value.contains(rig.namespace());
        assert_eq!(label_values.iter().find(leaked), None);
    }
}

#[test]
fn the_page_has_a_length_for_old_and_simple_clients() {
    let rig = rig();
    let a = leader(&rig, "a");
    let page = a.api().get("/metrics");
    let length = page.body.len().to_string();
    assert_eq!(page.header("content-length"), Some(&*length));
    assert_eq!(page.header("transfer-encoding"), None);
    let head = a.api().call("HEAD", "/metrics");
    assert_eq!((head.status, &*head.body), (200, ""));
}
