//! One election with sidecars of two versions, as in a rollout and in its rollback.

use std::path::Path;

use rig::{Rig, Sidecar, Value, json, secs, wait};

use super::{Release, both_ways, fields};
use crate::checks::first_write;
use crate::roster::{stored, wait_for_line};
use crate::routing::{assert_no_complaint, patient_rig, step_down};
use crate::service::{A, B, wait_for_address, with_service};
use crate::{SHORT_LEASE, label, quick_rig, service, slow_rig};

/// A leader, and a follower that has read its id and address.
fn pair(rig: &Rig, first: &Path, second: &Path) -> (Sidecar, Sidecar) {
    let a = rig.sidecar("a").binary(first).env("POD_IP", A).start();
    a.wait_to_lead();
    let b = rig.sidecar("b").binary(second).start();
    assert_eq!(b.wait_to_follow("a").json["address"], A);
    (a, b)
}

#[test]
fn a_released_lease_is_taken_at_once() {
    both_ways(|first, second| {
        let rig = slow_rig();
        let (a, b) = pair(&rig, first, second);
        let token = a.wait_to_lead();
        assert_eq!(a.terminate(), Some(0));
        assert!(b.wait_to_lead() > token);
        assert_eq!(rig.lease()["spec"]["leaseTransitions"], 1);

        a.start();
        assert_eq!(a.wait_to_follow("b").json["address"], Value::Null);
    });
}

#[test]
fn a_released_leader_meets_no_conflict_from_the_roster_and_keeps_it() {
    for release in Release::all() {
        let rig = quick_rig();
        let (a, old) = pair(&rig, Path::new(crate::BINARY), &release.binary());
        assert_eq!(a.terminate(), Some(0));
        old.wait_to_lead();
        let since = std::time::Instant::now();

        let c = rig.sidecar("c").args(["--priority=200"]).start();
        wait("c is ready", || c.probe("/readyz") == 200);
        wait_for_line(&c, "b c");
        old.proxy().wait_for_commits(3);
        let requests = old.proxy().requests_since(since);
        assert!(requests.iter().all(|it| it.status != Some(409)));

        assert_eq!(old.terminate(), Some(0));
        c.wait_to_lead();
        let history = stored(&rig, "history");
        assert_eq!(
            [
                &history[0]["to"],
                &history[1]["from"],
                &history[1]["reason"]
            ],
            ["a", "b", "released"]
        );
    }
}

#[test]
fn a_crashed_leader_is_replaced_once_its_lease_has_run_out() {
    both_ways(|first, second| {
        let rig = quick_rig();
        let (a, b) = pair(&rig, first, second);
        let token = a.wait_to_lead();
        a.proxy().wait_for_commits(2);
        a.kill();
        assert!(b.wait_to_lead() > token);

        let mut requests = a.proxy().requests().into_iter();
        let renewal = requests.rfind(|request| request.is_committed()).unwrap();
        assert!(first_write(&b) >= renewal.at + secs(SHORT_LEASE));
    });
}

#[test]
fn a_restart_in_place_resumes_at_once() {
    both_ways(|first, second| {
        let rig = slow_rig();
        let (a, b) = pair(&rig, first, first);
        let token = a.wait_to_lead();
        a.replace_binary(second);
        a.restart();
        assert!(a.wait_to_lead() > token);
        assert_eq!(rig.holder(), a.identity());
        assert_eq!(rig.lease()["spec"]["leaseTransitions"], 0);
        assert_eq!(b.wait_to_follow("a").json["address"], A);
    });
}

#[test]
fn the_named_successor_wins_though_it_is_slower() {
    both_ways(|first, second| {
        let rig = slow_rig();
        let (a, b) = pair(&rig, first, second);
        let c = rig.sidecar("c").binary(second).start();
        c.wait_to_follow("a");
        c.proxy().delay_answers(secs(1));
        a.api().call("POST", "/step-down?for=forever&to=c").ok();
        c.wait_to_lead();
        assert!(!b.proxy().requests().iter().any(|it| it.is_write()));
    });
}

#[test]
fn the_slice_is_taken_over_from_a_crashed_leader_and_after_a_withdrawal() {
    both_ways(|first, second| {
        let rig = with_service(quick_rig());
        let a = service::pod(&rig, "a", A).binary(first).start();
        wait_for_address(&rig, A);
        let uid = service::slice(&rig)["metadata"]["uid"].clone();
        let b = service::pod(&rig, "b", B).binary(second).start();
        b.wait_to_follow("a");
        a.kill();
        wait_for_address(&rig, B);

        step_down(&b);
        wait_for_address(&rig, "");
        a.start();
        wait_for_address(&rig, A);
        assert_eq!(service::slice(&rig)["metadata"]["uid"], uid);
    });
}

#[test]
fn a_restarted_sidecar_withdraws_the_slice_that_it_left_behind() {
    both_ways(|first, second| {
        let rig = with_service(patient_rig());
        let a = service::pod(&rig, "a", A).binary(first).start();
        wait_for_address(&rig, A);
        a.kill();
        rig.edit_lease(|lease| lease["spec"]["holderIdentity"] = json!("another"));
        a.replace_binary(second);
        a.start();
        wait_for_address(&rig, "");
        assert_no_complaint(&a);
    });
}

#[test]
fn the_label_is_taken_from_a_crashed_leader_and_given_back() {
    both_ways(|first, second| {
        let rig = quick_rig();
        let wait_for_labels = |a, b| {
            label::wait_for_label(&rig, "a", a);
            label::wait_for_label(&rig, "b", b);
        };
        let a = label::pod(&rig, "a", json!({})).binary(first).start();
        a.wait_to_lead();
        let b = label::pod(&rig, "b", json!({})).binary(second).start();
        wait_for_labels("leader", "follower");
        a.kill();
        wait_for_labels("follower", "leader");

        a.replace_binary(second);
        a.start();
        step_down(&b);
        wait_for_labels("leader", "follower");
    });
}

#[test]
fn every_stored_field_is_still_written() {
    for release in Release::all() {
        release.assert_kept(|binary| {
            let rig = with_service(patient_rig());
            let a = service::pod(&rig, "a", A).env("NODE_NAME", "node-1");
            let a = a.binary(binary).start();
            let b = label::pod(&rig, "b", json!({})).lease("other");
            let _b = b.binary(binary).start();
            let stored = |when: &str| {
                let objects = [("Lease", rig.lease()), ("slice", service::slice(&rig))];
                objects.map(|(kind, mut object)| {
                    object["metadata"]["managedFields"].take();
                    fields(&format!("{when} {kind}"), &object)
                })
            };
            wait_for_address(&rig, A);
            let held = stored("held");
            a.api().call("POST", "/step-down?for=forever&to=c").ok();
            wait("the Lease is released", || rig.holder().is_empty());
            wait_for_address(&rig, "");
            label::wait_for_label(&rig, "b", "leader");
            let labels = fields("labels", &label::labels(&rig, "b"));
            let all = held.into_iter().chain(stored("released")).chain([labels]);
            all.flatten().collect()
        });
    }
}
