//! What the tests of `--service`, `--label` and `--events` share.

use rig::{Request, Rig, Sidecar, Trap, Value, rule, wait_for};

/// No stall of a busy machine costs the lead here, or uses up the time for work at the exit.
pub fn patient_rig() -> Rig {
    crate::rig().with_lease_duration(120)
}

pub fn step_down(sidecar: &Sidecar) {
    sidecar.api().call("POST", "/step-down?for=forever").ok();
}

pub fn service_rule() -> Value {
    rule("", "services", &["get", "watch"], &["web"])
}

pub fn slices_rule() -> Value {
    let names = ["web-leasehold-ipv4", "web-leasehold-ipv6"];
    let verbs = ["get", "watch", "create", "update", "patch"];
    rule("discovery.k8s.io", "endpointslices", &verbs, &names)
}

pub fn is_routing(request: &Request) -> bool {
    !request.is_for_lease() && !request.is_ping()
}

pub fn is_routing_write(request: &Request) -> bool {
    is_routing(request) && request.method != "GET"
}

/// Lets the held requests reach the API server, and gives its answer to the first.
#[track_caller]
pub fn deliver(sidecar: &Sidecar, trap: &Trap) -> u16 {
    let held = trap.wait();
    trap.release();
    wait_for("the late write is answered", || {
        let mut requests = sidecar.proxy().requests().into_iter();
        requests.find(|request| request.at == held.at)?.status
    })
}

#[track_caller]
pub fn wait_for_routing_trouble(sidecar: &Sidecar, words: &str) {
    sidecar.wait_until(&format!("leads and reports {words:?}"), |status| {
        status.is_leader
            && status.cause() == Some("routing")
            && status.trouble_message().contains(words)
    });
}

/// What the election itself says of a busy machine is left to its own tests.
#[track_caller]
pub fn assert_no_complaint(sidecar: &Sidecar) {
    for message in ["cannot route to the leader", "cannot record events"] {
        let lines = sidecar.logged(message);
        assert!(lines.is_empty(), "{lines:#?}");
    }
}

#[track_caller]
pub fn wait_for_no_trouble(sidecar: &Sidecar) {
    sidecar.wait_until("reports nothing", |status| status.cause().is_none());
}
