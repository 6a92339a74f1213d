use rig::{Request, Sidecar, secs, stays, wait};

use super::{annotate, join, wait_for_line};
use crate::{leader, quick_rig, slow_rig};

fn has_bid(sidecar: &Sidecar) -> bool {
    sidecar.proxy().requests().iter().any(Request::is_write)
}

#[test]
fn rules_go_by_the_id_the_zone_and_the_node() {
    let rig = slow_rig();
    let rules = "db-0=300,zone:eu-1a=200,node:spot-*=0,50";
    for (id, zone, node, priority) in [
        ("db-0", "eu-1a", "spot-1", 300),
        ("db-1", "eu-1a", "spot-1", 200),
        ("db-2", "eu-1b", "spot-1", 0),
        ("db-3", "eu-1b", "big-1", 50),
    ] {
        let sidecar = rig.sidecar(id).env("LEASEHOLD_PRIORITY", rules);
        let sidecar = sidecar.env("POD_ZONE", zone).env("NODE_NAME", node).start();
        assert_eq!(sidecar.status().json["priority"], priority, "{id}");
        sidecar.assert_quiet();
    }
}

#[test]
fn a_zone_rule_on_a_pod_with_no_zone_is_warned_of() {
    let rig = slow_rig();
    let sidecar = rig.sidecar("a").args(["--priority=zone:*=200"]);
    let sidecar = sidecar.env("POD_ZONE", "").start();
    assert_eq!(sidecar.status().json["priority"], 100);
    let warning = sidecar.wait_for_log("a setting has no effect");
    assert!(
        warning.fields["detail"]
            .as_str()
            .unwrap()
            .contains("POD_ZONE")
    );
}

#[test]
fn the_best_pod_displaces_nobody_and_leads_after_a_release_and_after_a_crash() {
    let rig = quick_rig();
    let a = leader(&rig, "a");
    let b = join(&rig, "b", &["--priority=300"]);
    let c = join(&rig, "c", &["--priority=200"]);
    let d = join(&rig, "d", &[]);
    wait_for_line(&d, "a b c d");
    stays(secs(3), "a leads", || a.leads());
    assert_eq!(a.terminate(), Some(0));
    b.wait_to_lead();
    c.wait_to_follow("b");
    b.kill();
    c.wait_to_lead();
    assert!(!has_bid(&d));
}

#[test]
fn the_app_sets_its_priority_and_a_leader_set_to_zero_hands_over() {
    let rig = slow_rig();
    let a = leader(&rig, "a");
    let b = join(&rig, "b", &["--priority=50"]);
    let c = join(&rig, "c", &[]);
    assert_eq!(
        b.api().call("PUT", "/priority?value=101").ok()["priority"],
        101
    );
    wait_for_line(&c, "a b c");

    let status = a.api().call("PUT", "/priority?value=0").ok();
    assert_eq!(status["is_leader"], false);
    assert_eq!(status["ineligible_reason"], "priority_zero");
    b.wait_to_lead();
    assert_eq!(b.api().call("DELETE", "/priority").ok()["priority"], 50);
    assert_eq!(a.api().call("DELETE", "/priority").ok()["eligible"], true);
    wait_for_line(&c, "b c a");

    for query in [
        "",
        "?value=",
        "?value=1001",
        "?value=-1",
        "?value=1.5",
        "?value=1&value=2",
    ] {
        assert_eq!(
            a.api().call("PUT", &format!("/priority{query}")).status,
            400,
            "{query}"
        );
    }
    assert_eq!(a.probes().call("PUT", "/priority?value=1").status, 404);
    assert_eq!(a.status().json["priority"], 100);
}

#[test]
fn a_better_pod_preempts_only_after_the_time_given() {
    let rig = quick_rig();
    let a = rig.sidecar("a").args(["--preempt-after=6s"]).start();
    a.wait_to_lead();
    let start = std::time::Instant::now();
    let b = join(&rig, "b", &["--priority=101"]);
    b.wait_to_lead();
    assert!(start.elapsed() >= secs(6));
    assert_eq!(
        b.wait_for_log("became leader").fields["reason"],
        "preempted"
    );
    assert_eq!(a.wait_to_follow("b").json["eligible"], true);
    a.assert_quiet();
}

#[test]
fn an_annotation_moves_the_lead_or_is_refused_with_a_warning() {
    let rig = slow_rig();
    let a = leader(&rig, "a");
    let token = a.wait_to_lead();
    let b = join(&rig, "b", &["--priority=1"]);
    let c = join(&rig, "c", &["--priority=200"]);
    let is_answered = || rig.lease()["metadata"]["annotations"]["leasehold/switchover"].is_null();

    annotate(&rig, "leasehold/switchover", "misspelt\n\u{1b}[2J");
    wait("the request is removed", is_answered);
    assert_eq!(a.status().fencing_token, Some(token));
    wait("a warns", || a.complaints().len() == 1);
    assert_eq!(a.complaints()[0].fields["to"], "misspelt  [2J");

    annotate(&rig, "leasehold/switchover", " pod/b\n");
    b.wait_to_lead();
    assert!(is_answered() && !has_bid(&c));
    annotate(&rig, "leasehold/switchover", "any");
    c.wait_to_lead();
}
