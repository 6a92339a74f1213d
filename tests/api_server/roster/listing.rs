use std::time::Instant;

use rig::{Fault, Request, json, secs, stays, wait};

use super::{annotate, candidates, join, stored, wait_for_line};
use crate::checks::keeps_the_lead;
use crate::{SHORT_LEASE, leader, quick_rig, rig, slow_rig};

#[test]
fn every_pod_lists_the_leader_then_the_line_then_the_rest() {
    let rig = slow_rig();
    let a = rig.sidecar("a").env("POD_IP", "10.98.0.7").start();
    a.wait_to_lead();
    let b = join(&rig, "b", &["--priority=0"]);
    let c = join(&rig, "c", &["--priority=200"]);
    let d = join(&rig, "d", &[]);
    let e = join(&rig, "e", &[]);
    for sidecar in [&a, &b, &c, &d, &e] {
        wait_for_line(sidecar, "a c e d b!");
        sidecar.assert_quiet();
    }
    let first = json!({"id": "a", "address": "10.98.0.7", "priority": 100, "eligible": true, "is_leader": true});
    let last =
        json!({"id": "b", "address": null, "priority": 0, "eligible": false, "is_leader": false});
    assert_eq!([&candidates(&d)[0], &candidates(&d)[4]], [&first, &last]);
    assert_eq!(a.probes().get("/candidates").status, 404);
    let metrics = a.metrics();
    assert_eq!(metrics.total("leasehold_candidates"), 5.0);
    assert_eq!(metrics.total("leasehold_eligible_successors"), 3.0);
    assert_eq!(b.metrics().total("leasehold_eligible"), 0.0);
    assert_eq!(c.metrics().total("leasehold_priority"), 200.0);
    assert_eq!(
        rig.lease()["metadata"]["labels"]["leasehold/election"],
        "true"
    );

    assert_eq!(e.terminate(), Some(0));
    wait_for_line(&a, "a c d b!");
}

#[test]
fn joining_is_one_write_of_annotations_and_then_a_follower_is_silent() {
    let rig = rig();
    let a = leader(&rig, "a");
    let b = join(&rig, "b", &[]);
    wait("b is ready", || b.probe("/readyz") == 200);
    b.proxy().wait_for_watch();
    let listings = b.proxy().wait_for_successes(Request::is_listing);
    assert_eq!(listings.len(), 1);
    let renewals = a.proxy().requests();
    assert!(
        renewals
            .iter()
            .any(|it| it.body["spec"] == listings[0].body["spec"])
    );

    let since = Instant::now();
    a.proxy().wait_for_commits(5);
    let sent = b.proxy().requests_since(since);
    assert!(sent.iter().all(Request::is_watch), "{sent:?}");
}

#[test]
fn a_pod_that_cannot_get_listed_is_ready_after_a_lease_duration() {
    let rig = quick_rig();
    let _a = leader(&rig, "a");
    let b = rig.sidecar("b").build();
    b.proxy().always(Request::is_listing, Fault::Hang);
    let start = Instant::now();
    b.start();
    wait("b waits to be listed", || {
        b.probes().get("/readyz").body.contains("yet to list")
    });
    wait("b is ready", || b.probe("/readyz") == 200);
    assert!(start.elapsed() >= secs(SHORT_LEASE));
    assert_eq!(b.status().cause(), None);
}

#[test]
fn a_killed_pod_is_dropped_once_it_has_missed_its_turn() {
    let rig = quick_rig();
    let a = leader(&rig, "a");
    let b = join(&rig, "b", &[]);
    let c = join(&rig, "c", &["--priority=200"]);
    wait_for_line(&b, "a c b");
    c.kill();
    assert_eq!(a.terminate(), Some(0));
    b.wait_to_lead();
    wait_for_line(&b, "b");
}

#[test]
fn a_damaged_or_oversized_roster_or_history_is_written_anew_and_costs_nothing() {
    let rig = rig();
    let a = leader(&rig, "a");
    let token = a.wait_to_lead();
    let b = join(&rig, "b", &[]);
    let entry =
        |uid: usize| json!({"id": "x", "uid": uid.to_string(), "priority": 900, "eligible": true});
    let too_many = json!(Vec::from_iter((0..33).map(entry))).to_string();
    for damage in ["{", "[7]", &too_many, &"[".repeat(100_000)] {
        annotate(&rig, "leasehold/roster", damage);
        annotate(&rig, "leasehold/history", damage);
        wait("both are back", || {
            stored(&rig, "roster").len() == 2
                && stored(&rig, "history")
                    .first()
                    .is_some_and(|it| it["reason"] == "first")
        });
        wait_for_line(&b, "a b");
    }
    keeps_the_lead(&a, token, secs(1));
    a.assert_quiet();
    b.assert_quiet();
}

#[test]
fn annotations_that_leave_no_room_for_the_roster_cost_no_claim() {
    let rig = quick_rig();
    let ballast = "x".repeat((256 << 10) - 150);
    rig.edit_lease(|lease| lease["metadata"]["annotations"] = json!({"ballast": ballast}));
    let a = leader(&rig, "a");
    a.proxy().wait_for_commits(2);
    assert!(stored(&rig, "roster").is_empty());
    let b = rig.sidecar("b").start();
    wait("b is ready", || b.probe("/readyz") == 200);
    assert_eq!(a.terminate(), Some(0));
    b.wait_to_lead();
}

#[test]
fn with_every_pod_paused_each_says_that_nobody_is_eligible() {
    let rig = slow_rig();
    let a = leader(&rig, "a");
    let b = join(&rig, "b", &[]);
    b.api().call("POST", "/step-down?for=forever").ok();
    wait_for_line(&a, "a b!");
    stays(secs(1), "a has no trouble", || a.status().cause().is_none());
    a.api().call("POST", "/step-down?for=forever").ok();
    for sidecar in [&a, &b] {
        let status = sidecar.wait_for_trouble("no_leader");
        assert!(
            status
                .trouble_message()
                .contains("no listed candidate is eligible")
        );
        assert_eq!(status.json["ineligible_reason"], "stepped_down");
    }
}
