//! `--service`.

use std::time::Instant;

use rig::{
    Fault, Request, Rig, Sidecar, SidecarBuilder, Trap, Value, json, rule, secs, stays, wait,
};

use crate::routing::{
    assert_no_complaint, deliver, is_routing, is_routing_write, patient_rig, service_rule,
    slices_rule, step_down, wait_for_no_trouble, wait_for_routing_trouble,
};
use crate::{SHORT_LEASE, quick_rig, rig};

pub const A: &str = "10.1.0.1";
pub const B: &str = "10.1.0.2";

fn service_path(rig: &Rig) -> String {
    format!("/api/v1/namespaces/{}/services/web", rig.namespace())
}

fn slice_path(rig: &Rig, family: &str) -> String {
    let namespace = rig.namespace();
    format!(
        "/apis/discovery.k8s.io/v1/namespaces/{namespace}/endpointslices/web-leasehold-{family}"
    )
}

fn create_service(rig: &Rig, spec: Value) -> Value {
    let all = format!("/api/v1/namespaces/{}/services", rig.namespace());
    let service = json!({"metadata": {"name": "web"}, "spec": spec});
    rig.admin().post(&all, &service).ok()
}

pub fn with_service(rig: Rig) -> Rig {
    create_service(&rig, json!({"ports": [{"port": 80, "targetPort": 8080}]}));
    rig
}

pub fn slice(rig: &Rig) -> Value {
    let answer = rig.admin().get(&slice_path(rig, "ipv4"));
    // Any other refusal would pass for a slice that points at nobody.
    assert!(matches!(answer.status, 200 | 404), "{answer:?}");
    answer.json()
}

/// `""` if there is none.
pub fn address(slice: &Value) -> String {
    assert!(slice["endpoints"][1].is_null(), "{slice}");
    let address = slice["endpoints"][0]["addresses"][0].as_str();
    address.unwrap_or_default().to_owned()
}

#[track_caller]
pub fn wait_for_address(rig: &Rig, ip: &str) {
    let what = format!("the slice points at {ip:?}");
    wait(&what, || address(&slice(rig)) == ip);
}

pub fn pod<'a>(rig: &'a Rig, id: &str, ip: &str) -> SidecarBuilder<'a> {
    let pod = rig.sidecar(id).args(["--service", "web"]).env("POD_IP", ip);
    pod.allow(service_rule()).allow(slices_rule())
}

/// A leader that gets the traffic, and a follower.
fn pair(rig: &Rig) -> (Sidecar, Sidecar) {
    let a = pod(rig, "a", A).start();
    wait_for_address(rig, A);
    let b = pod(rig, "b", B).start();
    b.wait_to_follow("a");
    (a, b)
}

fn is_slice_update(request: &Request) -> bool {
    is_routing(request) && request.method == "PUT"
}

#[track_caller]
fn wait_for_watches(sidecar: &Sidecar) {
    wait("the Service and its slices are watched", || {
        let requests = sidecar.proxy().requests();
        let watches = requests.iter().filter(|it| is_routing(it) && it.is_watch());
        watches.count() >= 3
    });
}

#[test]
fn the_slice_has_the_services_ports_and_belongs_to_it() {
    let rig = patient_rig();
    let ports = json!([
        {"name": "web", "port": 80, "targetPort": 8080, "appProtocol": "http"},
        {"name": "dns", "port": 53, "protocol": "UDP"},
    ]);
    let service = create_service(&rig, json!({"ports": ports}));
    let a = pod(&rig, "a", A).env("NODE_NAME", "node-1").start();
    wait_for_address(&rig, A);

    let slice = slice(&rig);
    let expected = json!([
        {"name": "web", "port": 8080, "protocol": "TCP", "appProtocol": "http"},
        {"name": "dns", "port": 53, "protocol": "UDP"},
    ]);
    assert_eq!(slice["ports"], expected);
    let (metadata, endpoint) = (&slice["metadata"], &slice["endpoints"][0]);
    assert_eq!(metadata["labels"]["kubernetes.io/service-name"], "web");
    let owner = &metadata["ownerReferences"][0];
    assert_eq!(owner["uid"], service["metadata"]["uid"]);
    assert_eq!(endpoint["conditions"]["ready"], true);
    assert_eq!(endpoint["targetRef"]["name"], "a");
    assert_eq!(endpoint["nodeName"], "node-1");
    assert_eq!(rig.admin().get(&slice_path(&rig, "ipv6")).status, 404);
    assert_no_complaint(&a);
}

#[test]
fn a_handover_is_one_write() {
    let rig = with_service(patient_rig());
    let (a, b) = pair(&rig);
    // So that the old leader's withdrawal cannot come between the successor's read and write.
    a.proxy().always(is_routing_write, Fault::Hang);
    assert_eq!(a.terminate(), Some(0));
    wait_for_address(&rig, B);
    wait_for_watches(&b);

    let writes = b.proxy().wait_for_successes(is_routing_write);
    assert_eq!(writes.len(), 1, "{writes:?}");
    assert_no_complaint(&a);
    assert_no_complaint(&b);
}

#[test]
fn a_follower_asks_nothing_after_its_first_look() {
    let rig = with_service(rig());
    let (a, b) = pair(&rig);
    let answered = || {
        let mut requests = b.proxy().requests();
        requests.retain(|request| is_routing(request) && request.status.is_some());
        requests.len()
    };
    wait("the follower has looked at both slices", || answered() >= 2);
    a.proxy().wait_for_commits(2);
    let before = answered();
    a.proxy().wait_for_commits(3);
    assert_eq!(answered(), before);
}

#[test]
fn ports_follow_the_service_and_names_are_resolved() {
    let rig = with_service(rig());
    let spec = json!({
        "containers": [{"name": "app", "image": "app", "ports": [{"name": "http", "containerPort": 3000}]}],
        "initContainers": [{
            "name": "proxy", "image": "proxy", "restartPolicy": "Always",
            "ports": [{"name": "tls", "containerPort": 3443}],
        }],
    });
    let pods = format!("/api/v1/namespaces/{}/pods", rig.namespace());
    let own = json!({"metadata": {"name": "a"}, "spec": spec});
    rig.admin().post(&pods, &own).ok();
    let a = pod(&rig, "a", A).allow(rule("", "pods", &["get"], &[]));
    let a = a.start();
    wait_for_address(&rig, A);

    let retarget = |target: &str| {
        let patch = json!({"spec": {"ports": [{"port": 80, "targetPort": target}]}});
        rig.admin().patch(&service_path(&rig), &patch).ok();
    };
    for (name, number) in [("http", 3000), ("tls", 3443)] {
        retarget(name);
        wait("the port follows", || {
            slice(&rig)["ports"][0]["port"] == number
        });
    }
    retarget("absent");
    wait_for_routing_trouble(&a, "target port absent");
    assert!(slice(&rig)["ports"][0].is_null());
}

#[test]
fn each_family_gets_a_slice_until_the_service_drops_it() {
    let rig = rig();
    let spec = json!({"ipFamilyPolicy": "RequireDualStack", "ports": [{"port": 80}]});
    let service = create_service(&rig, spec);
    let _a = pod(&rig, "a", A).env("POD_IPS", "10.1.0.1,fd00::1").start();
    let v6 = || address(&rig.admin().get(&slice_path(&rig, "ipv6")).json());
    wait_for_address(&rig, A);
    wait("the IPv6 slice points at the leader", || v6() == "fd00::1");

    let single = json!({"spec": {
        "ipFamilyPolicy": "SingleStack", "ipFamilies": ["IPv4"], "clusterIPs": [service["spec"]["clusterIP"]],
    }});
    rig.admin().patch(&service_path(&rig), &single).ok();
    wait("the IPv6 slice is empty", || v6().is_empty());
    assert_eq!(address(&slice(&rig)), A);
}

#[test]
fn a_successor_repairs_edits_and_deletions() {
    let rig = with_service(patient_rig());
    let (a, b) = pair(&rig);
    a.terminate();
    wait_for_address(&rig, B);
    wait_for_watches(&b);

    let (path, token) = (slice_path(&rig, "ipv4"), u64::MAX.to_string());
    let edit = json!({
        "metadata": {"annotations": {"leasehold/fencing-token": token, "note": "kept"}},
        "endpoints": [{"addresses": [A]}],
    });
    rig.admin().patch(&path, &edit).ok();
    wait_for_address(&rig, B);
    assert_eq!(slice(&rig)["metadata"]["annotations"]["note"], "kept");

    rig.admin().delete(&path).ok();
    wait_for_address(&rig, B);
    assert_no_complaint(&b);
}

#[test]
fn repairs_go_on_after_all_connections_go_silent() {
    let rig = with_service(rig());
    let a = pod(&rig, "a", A).start();
    wait_for_watches(&a);
    a.proxy().wait_for_commits(2);
    a.proxy().silence_connections();
    rig.admin().delete(&slice_path(&rig, "ipv4")).ok();
    wait_for_address(&rig, A);
}

#[test]
fn a_hung_write_is_sent_again() {
    let rig = with_service(patient_rig());
    let a = pod(&rig, "a", A).build();
    let trap = a.proxy().once(is_slice_update, Fault::Hang);
    a.start();
    trap.wait();
    wait_for_address(&rig, A);
    assert_no_complaint(&a);
}

#[test]
fn a_leader_replaced_by_another_elector_withdraws() {
    let rig = with_service(rig());
    let a = pod(&rig, "a", A).start();
    wait_for_address(&rig, A);
    let rival = json!({"holderIdentity": "other", "leaseDurationSeconds": 120});
    rig.edit_lease(|lease| lease["spec"] = rival.clone());
    a.wait_to_follow("other");
    wait_for_address(&rig, "");
}

#[test]
fn the_exit_withdraws_the_pod_after_the_release() {
    let rig = with_service(patient_rig());
    let a = pod(&rig, "a", A).start();
    wait_for_address(&rig, A);
    assert_eq!(a.terminate(), Some(0));
    wait_for_address(&rig, "");
    let requests = a.proxy().requests();
    let release = requests.iter().rposition(Request::is_release);
    assert!(release.is_some() && release < requests.iter().rposition(is_slice_update));
    assert_no_complaint(&a);
}

#[test]
fn hanging_slice_requests_delay_neither_release_nor_exit() {
    let rig = with_service(patient_rig());
    let (a, b) = pair(&rig);
    let hung = a.proxy().always(is_routing, Fault::Hang);
    // So that the slice is a's to withdraw until it has gone.
    let held = b.proxy().always(is_routing_write, Fault::Hold);
    assert_eq!(a.terminate(), Some(0));
    hung.wait();
    held.release();
    a.wait_for_log("released the Lease");
    b.wait_to_lead();
    wait_for_address(&rig, B);
}

#[test]
fn a_restarted_follower_withdraws_what_it_left_behind() {
    let rig = with_service(rig());
    let a = pod(&rig, "a", A).start();
    wait_for_address(&rig, A);
    a.kill();
    let rival = json!({"holderIdentity": "other", "leaseDurationSeconds": 120});
    rig.edit_lease(|lease| lease["spec"] = rival.clone());
    a.start();
    wait_for_address(&rig, "");
}

#[test]
fn a_follower_withdraws_a_dead_leader_that_nobody_replaces() {
    let rig = with_service(quick_rig());
    let (a, b) = pair(&rig);
    step_down(&b);
    a.kill();
    b.wait_until("knows of no leader", |status| {
        let is_kept = address(&slice(&rig)) == A;
        assert!(is_kept || b.status().name.is_empty(), "withdrawn early");
        status.name.is_empty()
    });
    wait_for_address(&rig, "");
    assert_no_complaint(&b);

    b.api().call("POST", "/step-down?for=0s").ok();
    wait_for_address(&rig, B);
}

#[test]
fn a_follower_whose_every_answer_is_late_withdraws_a_dead_leader_too() {
    let rig = with_service(quick_rig());
    let (a, b) = pair(&rig);
    step_down(&b);
    // Over half a retry period.
    (b.proxy()).always(Request::is_for_lease, Fault::Late(secs(SHORT_LEASE) / 8));
    a.kill();
    wait_for_address(&rig, "");
}

#[test]
fn a_follower_withdraws_a_leader_that_died_just_after_its_release() {
    let rig = with_service(rig());
    let (a, b) = pair(&rig);
    step_down(&b);
    a.proxy().always(is_routing, Fault::Hang);
    step_down(&a);
    a.kill();
    wait_for_address(&rig, "");
}

#[test]
fn no_follower_withdraws_a_leader_in_an_outage_or_at_its_end() {
    let rig = with_service(quick_rig());
    let (a, b) = pair(&rig);
    step_down(&b);
    // Only the Lease is out of reach, so that a withdrawal would get through.
    for pod in [&a, &b] {
        pod.proxy().always(Request::is_for_lease, Fault::Drop);
        pod.proxy().close_connections();
    }
    b.wait_until("knows of no leader", |status| status.name.is_empty());
    stays(secs(SHORT_LEASE), "the slice is kept", || {
        address(&slice(&rig)) == A
    });
    a.proxy().heal();
    b.proxy().heal();
    b.wait_to_follow("a");
    a.proxy().wait_for_commits(5);
    assert!(!b.proxy().requests().iter().any(is_routing_write));
}

#[test]
fn nor_at_the_end_of_two_outages_that_began_as_the_follower_read_the_slice() {
    let rig = with_service(quick_rig());
    let (a, b) = pair(&rig);
    step_down(&b);
    wait("it has read both slices at its start", || {
        b.proxy().requests().into_iter().filter(is_routing).count() >= 2
    });
    let reading = b.proxy().always(is_routing, Fault::Hold);
    a.proxy().always(Request::is_for_lease, Fault::Drop);
    reading.wait();
    for _ in 0..2 {
        let outage = b.proxy().always(Request::is_for_lease, Fault::Drop);
        reading.release();
        outage.wait();
        stays(secs(SHORT_LEASE / 2), "the slice is kept", || {
            address(&slice(&rig)) == A
        });
        // The follower is the first to get through.
        let healed = Instant::now();
        outage.release();
        wait("it has an answer", || {
            let asked = b.proxy().requests_since(healed);
            asked.iter().any(|it| it.is_read() && it.answered.is_some())
        });
    }
    a.proxy().heal();
    b.wait_to_follow("a");
    a.proxy().wait_for_commits(5);
    assert!(!b.proxy().requests().iter().any(is_routing_write));
}

#[test]
fn openshifts_refusal_of_a_pods_address_names_the_rule() {
    let rig = with_service(rig());
    let a = pod(&rig, "a", A).build();
    let why = format!("endpointslices is forbidden: endpoint address {A} is not allowed");
    (a.proxy()).always(is_slice_update, Fault::refusal(403, "Forbidden", &why));
    a.start();
    wait_for_routing_trouble(&a, "create on endpointslices/restricted");
}

#[test]
fn a_restarted_leader_stays_in_the_service_while_it_resumes() {
    let rig = with_service(rig());
    let a = pod(&rig, "a", A).start();
    wait_for_address(&rig, A);
    a.kill();
    let lease_write = |request: &Request| request.is_write() && !is_routing(request);
    let resuming = a.proxy().always(lease_write, Fault::Hang);
    a.start();
    resuming.wait();
    a.wait_for_state("follower");
    stays(secs(3), "the slice is left alone", || {
        address(&slice(&rig)) == A
    });
}

/// Holds the leader's first requests of a kind until a successor has taken over.
fn late_request_of_a_dead_leader(kind: fn(&Request) -> bool) -> (Rig, Sidecar, Trap) {
    let rig = with_service(quick_rig());
    let a = pod(&rig, "a", A).build();
    let trap = a.proxy().always(kind, Fault::Hold);
    a.start();
    trap.wait();
    a.kill();
    let b = pod(&rig, "b", B).start();
    wait_for_address(&rig, B);
    // So that no repair can hide a write that won.
    b.kill();
    (rig, a, trap)
}

#[test]
fn a_late_update_is_refused() {
    let (rig, a, trap) = late_request_of_a_dead_leader(is_slice_update);
    assert_eq!(deliver(&a, &trap), 409);
    assert_eq!(address(&slice(&rig)), B);
}

#[test]
fn a_late_creation_is_refused() {
    let (rig, a, trap) = late_request_of_a_dead_leader(is_routing_write);
    assert_eq!(trap.wait().method, "PATCH");
    assert_eq!(deliver(&a, &trap), 409);
    assert_eq!(address(&slice(&rig)), B);
}

#[test]
fn a_late_creation_after_a_deletion_points_at_nobody() {
    let (rig, a, trap) = late_request_of_a_dead_leader(is_routing_write);
    rig.admin().delete(&slice_path(&rig, "ipv4")).ok();
    assert_eq!(deliver(&a, &trap), 201);
    assert_eq!(address(&slice(&rig)), "");
}

#[test]
fn a_late_write_is_refused_though_the_slice_already_named_the_successor() {
    let rig = with_service(quick_rig());
    let (a, b) = pair(&rig);
    let trap = b.proxy().always(is_slice_update, Fault::Hold);
    a.kill();
    trap.wait();
    b.kill();
    // Cut off from its slices until it leads, so that it cannot withdraw first.
    let blind = a.proxy().always(is_routing, Fault::Drop);
    a.start();
    let token = a.wait_to_lead().to_string();
    blind.release();
    wait("the slice has the new token", || {
        slice(&rig)["metadata"]["annotations"]["leasehold/fencing-token"] == token
    });
    assert_eq!(deliver(&b, &trap), 409);
    assert_eq!(address(&slice(&rig)), A);
}

#[test]
fn a_late_withdrawal_does_not_undo_the_successor() {
    let rig = with_service(patient_rig());
    let a = pod(&rig, "a", A).start();
    wait_for_address(&rig, A);
    let trap = a.proxy().always(is_slice_update, Fault::Hold);
    step_down(&a);
    assert!(trap.wait().body["endpoints"][0].is_null());
    let b = pod(&rig, "b", B).start();
    wait_for_address(&rig, B);
    b.kill();
    assert_eq!(deliver(&a, &trap), 409);
    assert_eq!(address(&slice(&rig)), B);
}

#[test]
fn a_leaders_own_late_write_cannot_follow_its_withdrawal() {
    let rig = with_service(patient_rig());
    let a = pod(&rig, "a", A).build();
    let points = |it: &Request| is_slice_update(it) && !it.body["endpoints"][0].is_null();
    let trap = a.proxy().always(points, Fault::Hold);
    a.start();
    trap.wait();
    step_down(&a);
    a.wait_for_log("withdrew this pod from the Service");
    assert_eq!(deliver(&a, &trap), 409);
    assert_eq!(address(&slice(&rig)), "");
}

#[test]
fn a_leader_that_wakes_from_a_pause_leaves_the_slice_alone() {
    let rig = with_service(quick_rig());
    let (a, b) = pair(&rig);
    a.freeze();
    wait_for_address(&rig, B);
    let woke = Instant::now();
    a.thaw();
    a.wait_to_follow("b");
    b.proxy().wait_for_commits(3);
    assert!(!a.proxy().requests_since(woke).iter().any(is_routing_write));
    assert_eq!(address(&slice(&rig)), B);
}

#[test]
fn an_unconfirmed_leader_keeps_the_traffic_and_sends_nothing_for_it() {
    let rig = with_service(quick_rig());
    let a = pod(&rig, "a", A).start();
    wait_for_address(&rig, A);
    a.proxy().always(Request::is_for_lease, Fault::Hang);
    a.wait_for_log("lost the lead");
    stays(secs(2), "the slice is kept", || address(&slice(&rig)) == A);
    let since = Instant::now();
    stays(secs(5), "the slice is kept", || address(&slice(&rig)) == A);
    assert!(!a.proxy().requests_since(since).iter().any(is_routing));

    rig.admin().delete(&slice_path(&rig, "ipv4")).ok();
    a.proxy().heal();
    wait_for_address(&rig, A);
}

#[test]
fn a_missing_service_or_a_selector_is_trouble_until_mended() {
    let rig = rig();
    let a = pod(&rig, "a", A).start();
    wait_for_routing_trouble(&a, "does not exist");
    let selecting = json!({"selector": {"app": "web"}, "ports": [{"port": 80}]});
    create_service(&rig, selecting);
    wait_for_routing_trouble(&a, "has a selector");
    assert_eq!(rig.admin().get(&slice_path(&rig, "ipv4")).status, 404);

    let mended = json!({"spec": {"selector": null}});
    rig.admin().patch(&service_path(&rig), &mended).ok();
    wait_for_address(&rig, A);
    wait_for_no_trouble(&a);
    assert_eq!(a.logged("cannot route to the leader").len(), 1);
}

#[test]
fn a_service_that_is_created_again_owns_the_slice() {
    let rig = with_service(rig());
    let _a = pod(&rig, "a", A).start();
    wait_for_address(&rig, A);
    rig.admin().delete(&service_path(&rig)).ok();
    let service = create_service(&rig, json!({"clusterIP": "None", "ports": [{"port": 81}]}));
    wait("the new Service owns the slice", || {
        slice(&rig)["metadata"]["ownerReferences"][0]["uid"] == service["metadata"]["uid"]
    });
    let slice = slice(&rig);
    assert_eq!(address(&slice), A);
    let labels = &slice["metadata"]["labels"];
    assert_eq!(labels["service.kubernetes.io/headless"], "");
}

#[test]
fn the_troubles_of_service_and_label_are_told_together_with_their_rules() {
    let rig = with_service(rig());
    let a = rig.sidecar("a").env("POD_IP", A).allow(service_rule());
    let a = a.args(["--service", "web", "--label", "role"]).start();
    wait_for_routing_trouble(&a, "resources: [endpointslices]");
    wait_for_routing_trouble(&a, "resources: [pods], verbs: [get, list, patch]");

    let rules = [rig::election_rule("web"), service_rule(), slices_rule()];
    a.account().set_rules(&rules);
    a.wait_until("reports only the label", |status| {
        let message = status.trouble_message();
        message.contains("[pods]") && !message.contains("endpointslices")
    });
    assert_eq!(address(&slice(&rig)), A);
}

#[test]
fn without_an_ip_it_does_not_start() {
    let rig = rig();
    let a = rig.sidecar("a").build();
    let output = rig.run(a.command().args(["--service", "web"]));
    assert_eq!(output.code, Some(2));
    assert!(output.stderr.contains("POD_IP"), "{output:?}");
}

#[test]
fn doctor_names_each_missing_rule_and_then_the_service() {
    let rig = rig();
    let a = rig.sidecar("a").env("POD_IP", A).build();
    let doctor = |flags: &[&str]| rig.run(a.command().arg("doctor").args(flags));
    let output = doctor(&["--service=web", "--label=role", "--events"]);
    assert_eq!(output.code, Some(1));
    for rule in [
        r#"resources: [services], resourceNames: ["web"], verbs: [get, watch]"#,
        r#"["web-leasehold-ipv4", "web-leasehold-ipv6"], verbs: [get, watch, create, update, patch]"#,
        "resources: [pods], verbs: [get, list, patch]",
        "resources: [events], verbs: [create]",
    ] {
        assert!(output.stdout.contains(rule), "{rule}: {output:?}");
    }

    a.account().set_rules(&[
        rig::election_rule("web"),
        service_rule(),
        slices_rule(),
        rule("", "pods", &["get", "list", "patch"], &[]),
        rule("", "events", &["create"], &[]),
    ]);
    let output = doctor(&["--service=web", "--label=role"]);
    assert_eq!(output.code, Some(1));
    assert!(output.stdout.contains("the Service web does not exist"));
    assert!(output.stdout.contains("there is no pod"), "{output:?}");

    create_service(&rig, json!({"ports": [{"port": 80}]}));
    let output = doctor(&["--service=web", "--events", "--lease-duration=5m"]);
    assert_eq!(output.code, Some(0), "{output:?}");
    assert_eq!(rig.admin().get(&slice_path(&rig, "ipv4")).status, 404);
}
