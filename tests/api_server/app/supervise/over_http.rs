//! The calls that `supervise` makes, made by hand.

use rig::{Response, Sidecar, json, secs, stays, wait};

use super::{SUPERVISED, assert_does_not_serve, serves, wait_to_serve};
use crate::app::{Sent, hold};
use crate::routing::patient_rig;
use crate::{follower, label, leader, quick_rig, service, slow_rig};

fn report(sidecar: &Sidecar, query: &str) -> Response {
    sidecar.api().call("PUT", &format!("/servers/db?{query}"))
}

/// Attaches, stands, and waits for the lead. Gives the token too.
fn elected(sidecar: &Sidecar, server: &str) -> (Sent, u64) {
    let attached = Sent::attach(sidecar, &format!("db?server={server}"));
    report(sidecar, "eligible=true").ok();
    (attached, sidecar.wait_to_lead())
}

/// Tells whether the pod then serves.
fn serve(sidecar: &Sidecar, token: u64, length: &str) -> bool {
    hold(sidecar, "primary", length);
    let query = format!("eligible=true&serving={token}&hold=primary&reserve=1s");
    report(sidecar, &query).ok()["serving"] == true
}

#[test]
fn a_leader_serves_only_once_told_so_for_its_token_and_under_a_hold() {
    let rig = slow_rig();
    let a = rig.sidecar("a").args([SUPERVISED]).start();
    let (attached, token) = elected(&a, "replica");
    let b = follower(&rig, "b", &a);
    assert_does_not_serve(&a);
    assert_eq!(b.status().json["leader_serving"], false);

    let unheld = format!("eligible=true&serving={token}&hold=none&reserve=0s");
    assert_eq!(report(&a, &unheld).ok()["serving"], false);
    assert!(!serve(&a, token - 1, "max"));
    assert!(serve(&a, token, "max"));
    assert_eq!(a.probe("/readyz/leader"), 200);
    b.wait_until("hears of it", |it| it.json["leader_serving"] == true);

    drop(attached);
    a.wait_for_state("draining");
    assert_does_not_serve(&a);
}

#[test]
fn serving_ends_with_the_reserve_of_its_hold_and_that_is_pushed() {
    let rig = slow_rig();
    let a = rig.sidecar("a").args([SUPERVISED]).start();
    let (_attached, token) = elected(&a, "replica");
    let events = a.api().stream("/leader/events");
    assert!(serve(&a, token, "5s"));
    for expected in [false, true, false] {
        let mut lines = std::iter::from_fn(|| events.next_line());
        // Before any heartbeat, which would find the change too.
        let (_, event) = lines.find(|(_, line)| !line.is_empty()).unwrap();
        let fields = format!(r#""is_leader":true,"serving":{expected}"#);
        assert!(event.contains(&fields), "{event}");
    }
    assert_does_not_serve(&a);
}

#[test]
fn the_slice_and_the_label_go_by_serving() {
    let rig = service::with_service(patient_rig());
    let a = label::pod(&rig, "a", json!({}))
        .args([SUPERVISED, "--service=web"])
        .env("POD_IP", service::A)
        .allow(crate::routing::service_rule())
        .allow(crate::routing::slices_rule())
        .start();
    let (_attached, token) = elected(&a, "replica");
    let routed = || {
        let is_labelled = label::labels(&rig, "a")[label::KEY] == "leader";
        (
            service::address(&service::slice(&rig)) == service::A,
            is_labelled,
        )
    };
    stays(secs(3), "nothing points here", || {
        routed() == (false, false)
    });
    assert!(serve(&a, token, "max"));
    wait("both point here", || routed() == (true, true));
    report(&a, "eligible=true").ok();
    wait("neither does", || routed() == (false, false));
    assert!(a.leads());
}

#[test]
fn a_restarted_sidecar_neither_serves_nor_is_ready_before_it_is_told() {
    let rig = slow_rig();
    let a = rig.sidecar("a").args([SUPERVISED]).start();
    let (_before, token) = elected(&a, "replica");
    assert!(serve(&a, token, "max"));
    a.restart();
    let _another_wrapper = Sent::attach(&a, "job");
    a.wait_for_state("follower");
    stays(secs(2), "it waits", || {
        !a.leads() && a.probe("/readyz") == 503
    });

    let (_after, next) = elected(&a, "primary");
    assert!(next > token && !serve(&a, token, "max"));
    assert!(serve(&a, next, "max"));
    assert_eq!(wait_to_serve(&a), next);
    report(&a, "eligible=true&ready=true").ok();
    assert_eq!(a.probe("/readyz"), 200);
    assert!(a.logged("stepped down").is_empty());
}

#[test]
fn a_silent_supervisor_loses_the_lead() {
    let rig = quick_rig();
    let a = rig.sidecar("a").args([SUPERVISED]).start();
    let _attached = elected(&a, "replica");
    let b = follower(&rig, "b", &a);
    b.wait_to_lead();
    assert!(a.status().trouble_message().contains("silent"));
    assert!(
        serves(&b.status()),
        "with no supervisor, leading is serving"
    );
}

#[test]
fn a_leader_at_our_own_address_is_not_one_to_follow() {
    let rig = slow_rig();
    let at = |id, ip| rig.sidecar(id).env("POD_IP", ip).start();
    let a = at("a", "10.1.0.1");
    a.wait_to_lead();
    for (other, expected) in [(at("b", "10.1.0.1"), false), (at("c", "10.1.0.2"), true)] {
        assert_eq!(other.wait_to_follow("a").json["leader_serving"], expected);
    }
}

#[test]
fn a_reported_priority_ends_with_its_server_and_never_overrides_zero() {
    let rig = slow_rig();
    for (id, flag, reported) in [("a", 50, 700), ("b", 0, 0)] {
        let flags = [SUPERVISED, &format!("--priority={flag}")];
        let sidecar = rig.sidecar(id).args(flags).start();
        let attached = Sent::attach(&sidecar, "db?server=replica");
        assert_eq!(report(&sidecar, "priority=700").ok()["priority"], reported);
        drop(attached);
        sidecar.wait_until("goes by its flag", |it| it.json["priority"] == flag);
    }
}

#[test]
fn calls_that_make_no_sense_are_refused_with_the_reason() {
    let rig = slow_rig();
    let refusal = |answer: Response| format!("{} {}", answer.status, answer.json()["error"]);
    let ungated = leader(&rig, "a");
    let answer = refusal(ungated.api().call("PUT", "/attachments/db?server=replica"));
    assert!(answer.starts_with("412") && answer.contains("--app-health"));

    let b = rig.sidecar("b").args(["--app-health=attached"]).start();
    assert!(refusal(report(&b, "")).starts_with("409"));
    let _attached = Sent::attach(&b, "db?server=replica");
    let second = refusal(b.api().call("PUT", "/attachments/other?server=replica"));
    assert!(second.starts_with("409") && second.contains("only one"));
    for query in [
        "serving=1",
        "eligible=yes",
        "priority=1001",
        "serving=1&hold=a/b&reserve=1s",
    ] {
        assert!(refusal(report(&b, query)).starts_with("400"), "{query}");
    }
}
