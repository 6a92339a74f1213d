//! `--events`.

use std::time::Instant;

use rig::{Fault, Request, Rig, SidecarBuilder, Value, json, rule, wait_for};

use crate::quick_rig;
use crate::routing::{assert_no_complaint, is_routing, patient_rig};

fn recorder<'a>(rig: &'a Rig, id: &str) -> SidecarBuilder<'a> {
    let sidecar = rig.sidecar(id).args(["--events"]);
    sidecar.allow(rule("", "events", &["create"], &[]))
}

/// Oldest first, as their names begin with the time.
#[track_caller]
fn wait_for_events(rig: &Rig, count: usize) -> Vec<Value> {
    let path = format!("/api/v1/namespaces/{}/events", rig.namespace());
    wait_for(&format!("there are {count} events"), || {
        let events = rig.admin().get(&path).ok()["items"].as_array().cloned();
        events.filter(|events| events.len() >= count)
    })
}

fn reasons(events: &[Value]) -> Vec<&str> {
    let reasons = events.iter().map(|event| event["reason"].as_str());
    reasons.flatten().collect()
}

fn message(event: &Value) -> &str {
    event["message"].as_str().unwrap()
}

#[test]
fn leading_and_stepping_down_at_the_exit_are_recorded_on_the_pod() {
    let rig = patient_rig();
    let a = recorder(&rig, "a").start();
    let token = a.wait_to_lead();
    wait_for_events(&rig, 1);
    assert_eq!(a.terminate(), Some(0));

    let events = wait_for_events(&rig, 2);
    assert_eq!(reasons(&events), ["BecameLeader", "SteppedDown"]);
    assert!(message(&events[0]).ends_with(&format!("token {token}: first")));
    assert!(message(&events[1]).ends_with("signal"));
    assert_eq!(events[0]["involvedObject"]["name"], "a");
    assert_eq!(events[0]["related"]["name"], "web");
    assert_no_complaint(&a);
}

#[test]
fn a_loss_is_recorded_with_its_cause_once_the_outage_is_over() {
    let rig = quick_rig();
    let a = recorder(&rig, "a").start();
    wait_for_events(&rig, 1);
    a.proxy().cut_off();
    a.wait_for_log("lost the lead");
    let loss = a.logged("lost the lead").remove(0);
    a.proxy().heal();

    let events = wait_for_events(&rig, 3);
    let expected = ["BecameLeader", "LostLead", "BecameLeader"];
    assert_eq!(reasons(&events)[..3], expected);
    assert_eq!(events[1]["type"], "Warning");
    assert!(message(&events[1]).contains(loss.cause().unwrap()));
}

#[test]
fn an_event_whose_answer_is_lost_is_recorded_once() {
    let rig = patient_rig();
    let a = recorder(&rig, "a").build();
    a.proxy().once(is_routing, Fault::CloseAfterCommit);
    a.start();
    wait_for("the second attempt is answered", || {
        let requests = a.proxy().requests();
        let mut attempts = requests.iter().filter(|it| is_routing(it));
        attempts.find(|it| it.status == Some(409)).map(drop)
    });
    assert_eq!(reasons(&wait_for_events(&rig, 1)), ["BecameLeader"]);
    assert_no_complaint(&a);
}

#[test]
fn flapping_is_cut_down_to_the_latest_change() {
    let rig = patient_rig();
    let a = recorder(&rig, "a").start();
    let start = Instant::now();
    let time = "2020-01-01T00:00:00.000000Z";
    let release = json!({"leaseDurationSeconds": 1, "acquireTime": time, "renewTime": time});
    let rival = json!({"holderIdentity": "other", "leaseDurationSeconds": 120});
    for _ in 0..8 {
        a.wait_to_lead();
        rig.edit_lease(|lease| lease["spec"] = rival.clone());
        a.wait_to_follow("other");
        rig.edit_lease(|lease| lease["spec"] = release.clone());
    }
    let latest = format!("token {}", a.wait_to_lead());
    let events = wait_for("the latest change is recorded", || {
        let events = wait_for_events(&rig, 11);
        message(events.last()?).contains(&latest).then_some(events)
    });
    let allowed = 11 + start.elapsed().as_secs() as usize / 30;
    assert!(events.len() <= allowed, "{:?}", reasons(&events));
}

#[test]
fn events_that_hang_or_are_forbidden_are_not_in_the_elections_way() {
    let rig = patient_rig();
    let a = recorder(&rig, "a").build();
    let trap = a.proxy().always(is_routing, Fault::Hang);
    a.start();
    trap.wait();
    let b = rig.sidecar("b").env("LEASEHOLD_EVENTS", "true").start();
    b.wait_to_follow("a");
    assert_eq!(a.terminate(), Some(0));
    assert!(a.proxy().requests().iter().any(Request::is_release));

    let warning = b.wait_for_log("cannot record events");
    assert!(
        warning
            .text
            .contains("resources: [events], verbs: [create]")
    );
    assert!(b.leads());
    assert_eq!(b.terminate(), Some(0));
    assert_eq!(b.logged("cannot record events").len(), 1);
}
