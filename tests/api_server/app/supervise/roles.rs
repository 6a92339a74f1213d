//! Promoting, following, demoting and checking, while nothing crashes.

use std::fs;

use rig::{Signal, Value, secs, stays, wait};

use super::pod::{AT_THE_GATE, Pod, assert_then, journal, pair, wait_for_entry, wait_for_log};
use super::{assert_does_not_serve, wait_to_serve};
use crate::app::{Sent, step_down};
use crate::routing::patient_rig;
use crate::{quick_rig, slow_rig};

const NOTE_STATUS: &str = r#""$LEASEHOLD" status --json >"$POD_NAME.status"; true"#;

#[track_caller]
fn assert_traffic_had_stopped(pod: &Pod) {
    let status: Value = serde_json::from_slice(&fs::read(pod.file("status")).unwrap()).unwrap();
    assert_eq!(
        (&status["is_leader"], &status["serving"]),
        (&true.into(), &false.into())
    );
}

#[test]
fn neither_traffic_nor_a_replica_comes_before_the_promotion_has_succeeded() {
    let rig = slow_rig();
    let (a, b) = (Pod::new(&rig, "a", &[]), Pod::new(&rig, "b", &[]));
    let note = "echo $LEASEHOLD_FENCING_TOKEN $LEASEHOLD_LEADER $LEASEHOLD_LEADER_ADDRESS >seen";
    a.on("promote", &format!("{note}; {AT_THE_GATE}"));
    let first = a.supervise(&[]);
    wait_for_entry(&rig, "a promote");
    let _second = b.supervise(&[]);
    b.sidecar.wait_until("stands behind a", |it| {
        it.name == "a" && it.json["eligible"] == true
    });
    stays(secs(2), "nothing else happens", || {
        journal(&rig) == ["a promote"]
    });
    assert_does_not_serve(&a.sidecar);
    assert_eq!([&a, &b].map(|it| it.sidecar.probe("/readyz")), [503; 2]);
    assert!(a.sidecar.metrics().text.contains("\nleasehold_holds 1"));

    a.open_gate();
    let token = wait_to_serve(&a.sidecar);
    assert_eq!(a.sidecar.probe("/readyz/leader"), 200);
    assert_then(&rig, &[]);
    let seen = fs::read_to_string(rig.folder().join("seen")).unwrap();
    assert_eq!(seen, format!("{token} a a.pods\n"));
    assert!(!first.stderr().contains("WARN"));
}

#[test]
fn a_successor_waits_for_the_demotion_and_is_then_followed() {
    let rig = slow_rig();
    let ([a, b], containers) = pair(&rig, &["--stop-timeout=15s"]);
    a.on("demote", AT_THE_GATE);
    let stepping_down = Sent::to(a.sidecar.api().address(), "POST /step-down");
    wait_for_entry(&rig, "a demote");
    assert_does_not_serve(&a.sidecar);
    stays(secs(2), "a holds the Lease", || {
        rig.holder() == a.sidecar.identity()
    });

    a.open_gate();
    assert_eq!(stepping_down.answer().0, 200);
    wait_to_serve(&b.sidecar);
    assert_then(&rig, &["a demote", "b promote", "a follow b@b.pods"]);
    assert!(containers.iter().all(|it| !it.stderr().contains("WARN")));
}

#[test]
fn sigterm_stops_traffic_demotes_hands_over_and_only_then_stops_the_server() {
    let rig = slow_rig();
    let a = Pod::new(&rig, "a", &[]);
    let container = a.supervise(&[]);
    wait_to_serve(&a.sidecar);
    a.on("demote", NOTE_STATUS);
    let is_release =
        |it: &rig::Request| it.is_write() && it.body["spec"]["leaseDurationSeconds"] == 1;
    let release = a.sidecar.proxy().always(is_release, rig::Fault::Hold);
    container.signal(Signal::TERM);
    release.wait();
    stays(rig::millis(300), "the server runs", || a.server_runs());
    release.release();
    assert_eq!(container.finish().code, Some(0));
    assert_eq!(journal(&rig), ["a promote", "a demote", "a stop"]);
    assert_traffic_had_stopped(&a);
    wait("the Lease is released", || rig.holder().is_empty());
    assert_eq!(
        a.sidecar.wait_for_log("stepped down").fields["reason"],
        "signal"
    );
}

#[test]
fn a_lapse_demotes_and_the_same_token_needs_a_new_promotion() {
    let rig = quick_rig().with_lease_duration(12);
    let ([a, b], _containers) = pair(&rig, &[]);
    let token = wait_to_serve(&a.sidecar);
    a.on("demote", NOTE_STATUS);
    a.on("promote", AT_THE_GATE);
    for pod in [&a, &b] {
        pod.sidecar.proxy().refuse();
    }
    a.sidecar.wait_for_state("unconfirmed");
    assert_then(&rig, &["a demote"]);
    assert_traffic_had_stopped(&a);
    assert_does_not_serve(&a.sidecar);

    a.sidecar.proxy().heal();
    assert_then(&rig, &["a demote", "a promote"]);
    assert_does_not_serve(&a.sidecar);
    a.open_gate();
    assert_eq!(wait_to_serve(&a.sidecar), token);
    assert!(a.server_runs() && b.server_runs());
}

#[test]
fn a_promotion_that_fails_or_hangs_is_undone_and_the_pod_sits_out_for_longer_each_time() {
    let rig = patient_rig();
    let (a, b) = (Pod::new(&rig, "a", &[]), Pod::new(&rig, "b", &[]));
    a.on("promote", "echo no disk >&2; exit 3");
    let first = a.supervise(&["--hook-timeout=3s"]);
    wait_for_log(
        &first,
        r#""detail":"it ended with 3: no disk","pause":"5s""#,
    );
    a.on("promote", "sleep 600");
    wait_for_log(&first, r#""detail":"it ran out of time","pause":"10s""#);
    wait("the Lease is released", || rig.holder().is_empty());
    assert_eq!(journal(&rig), ["a promote", "a demote"].repeat(2));
    assert_eq!(a.sidecar.status().json["eligible"], false);

    let _second = b.supervise(&[]);
    wait_to_serve(&b.sidecar);
    wait_for_entry(&rig, "a follow b@b.pods");
}

#[test]
fn follow_is_tried_until_it_succeeds_and_readiness_waits_for_a_check_after_that() {
    let rig = patient_rig();
    let (a, b) = (Pod::new(&rig, "a", &[]), Pod::new(&rig, "b", &[]));
    let _first = a.supervise(&[]);
    wait_to_serve(&a.sidecar);
    b.on("follow", "false");
    b.on("check", "[ ! -e syncing ]");
    let _second = b.supervise(&[]);
    wait("it has tried three times", || journal(&rig).len() > 3);
    assert_eq!(b.sidecar.probe("/readyz"), 503);

    b.on("follow", "touch syncing");
    b.sidecar
        .wait_until("syncs", |it| it.json["eligible"] == false);
    let tries = journal(&rig).len();
    stays(secs(3), "it is not ready", || {
        b.sidecar.probe("/readyz") == 503
    });
    b.on("check", "");
    b.wait_to_stand_behind(&a);
    assert_eq!(journal(&rig).len(), tries);
}

#[test]
fn a_leader_with_a_new_address_is_followed_again() {
    let rig = patient_rig();
    let ([a, _b], _containers) = pair(&rig, &[]);
    a.sidecar.kill();
    rig.edit_lease(|it| it["metadata"]["annotations"]["leasehold/address"] = "moved.pods".into());
    wait_for_entry(&rig, "b follow a@moved.pods");
}

#[test]
fn the_check_sets_the_priority_and_a_leader_whose_check_fails_hands_over() {
    let rig = patient_rig();
    let ([a, b], _containers) = pair(&rig, &[]);
    for (output, priority) in [("0", 1), ("5000", 1000), ("PONG", 100)] {
        b.on("check", &format!("echo {output}"));
        b.sidecar
            .wait_until("has that priority", |it| it.json["priority"] == priority);
    }
    a.on("check", "false");
    wait_to_serve(&b.sidecar);
    assert_then(&rig, &["a demote", "b promote", "a follow b@b.pods"]);

    step_down(&b.sidecar, "for=forever").ok();
    stays(secs(2), "a does not lead", || !a.sidecar.leads());
    a.on("check", "echo 0");
    wait_to_serve(&a.sidecar);
}
