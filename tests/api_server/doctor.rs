//! `leasehold doctor`.

use rig::{Fault, LEASE, Request, Rig, Sidecar, election_rule, rule};

use crate::{leader, rig};

/// Runs it in `pod`, expecting `code` and all of `words`, and no write.
#[track_caller]
fn assert_finds(rig: &Rig, pod: &Sidecar, code: i32, words: &[&str]) {
    let output = rig.run(pod.command().arg("doctor"));
    assert_eq!(output.code, Some(code), "{output:?}");
    for word in words {
        assert!(
            output.stdout.contains(word),
            "no {word:?} in:\n{}",
            output.stdout
        );
    }
    assert!(!pod.proxy().requests().iter().any(Request::is_write));
}

fn leases(verbs: &[&str]) -> [rig::Value; 1] {
    [rule("coordination.k8s.io", "leases", verbs, &[LEASE])]
}

#[test]
fn healthy_cluster_passes_and_is_left_as_it_was() {
    let rig = rig();
    let pod = rig.sidecar("b").build();
    assert_finds(&rig, &pod, 0, &[rig.namespace(), LEASE]);
    assert!(rig.lease().is_null());

    let a = leader(&rig, "the-leader");
    assert_finds(&rig, &pod, 0, &["the-leader"]);
    assert_eq!(rig.holder(), a.identity());
}

#[test]
fn missing_verb_is_shown_with_its_role_rule() {
    let rig = rig();
    for (missing, granted) in [
        ("get", ["watch", "update", "create"]),
        ("update", ["get", "watch", "create"]),
        ("create", ["get", "watch", "update"]),
    ] {
        let pod = rig.sidecar("a").role(&leases(&granted)).build();
        // The rule names every verb, and so the verb alone would prove nothing.
        let missing = format!("not allowed to {missing}");
        assert_finds(
            &rig,
            &pod,
            1,
            &[&missing, "coordination.k8s.io", "leases", "resourceNames"],
        );
    }
}

#[test]
fn missing_create_is_found_while_the_lease_exists() {
    let rig = rig();
    let _a = leader(&rig, "a");
    let pod = rig
        .sidecar("b")
        .role(&leases(&["get", "watch", "update"]))
        .build();

    assert_finds(&rig, &pod, 1, &["not allowed to create", "resourceNames"]);
}

#[test]
fn missing_watch_is_advice_and_no_failure() {
    let rig = rig();
    let pod = rig
        .sidecar("a")
        .role(&leases(&["get", "update", "create"]))
        .build();
    assert_finds(&rig, &pod, 0, &["not allowed to watch", "resourceNames"]);
}

#[test]
fn bad_connection_or_credentials_are_named() {
    let rig = rig();
    let pod = rig.sidecar("a").build();
    pod.proxy().refuse();
    assert_finds(&rig, &pod, 1, &["unreachable", "refused"]);

    pod.proxy().heal();
    let ca = pod.proxy().rotate_ca();
    assert_finds(&rig, &pod, 1, &["tls", "certificate"]);

    pod.replace_ca_file(&ca);
    pod.replace_token_file("not-a-real-token");
    assert_finds(&rig, &pod, 1, &["unauthorized"]);
}

#[test]
fn silent_network_is_unreachable() {
    let rig = rig();
    let pod = rig.sidecar("a").build();
    pod.proxy().cut_off();
    assert_finds(&rig, &pod, 1, &["unreachable"]);
}

#[test]
fn throttling_counts_only_for_requests_about_the_lease() {
    let rig = rig();
    let pod = rig.sidecar("a").build();
    pod.proxy().always(Request::is_ping, Fault::throttle(1));
    assert_finds(&rig, &pod, 0, &["a dry run got through"]);

    pod.proxy().always(Request::any, Fault::throttle(1));
    assert_finds(&rig, &pod, 1, &["throttled", "FlowSchema"]);
}

#[test]
fn hanging_reads_are_storage() {
    let rig = rig();
    let pod = rig.sidecar("a").build();
    pod.proxy().always(Request::is_for_lease, Fault::Hang);
    assert_finds(&rig, &pod, 1, &["storage"]);
}

#[test]
fn hanging_writes_are_slow_writes() {
    let rig = rig();
    let pod = rig.sidecar("a").build();
    pod.proxy()
        .always(Request::is_write_or_dry_run, Fault::Hang);
    assert_finds(&rig, &pod, 1, &["slow_writes"]);
}

#[test]
fn latency_that_the_timings_cannot_bear_is_named() {
    let rig = rig().with_lease_duration(2);
    let pod = rig.sidecar("a").build();
    pod.proxy().delay_answers(rig::secs(1));
    assert_finds(&rig, &pod, 1, &["--lease-duration"]);
}

#[test]
fn missing_namespace_is_named() {
    let rig = rig();
    let pod = rig.sidecar("a").env("POD_NAMESPACE", "nowhere").build();
    pod.account().allow_everywhere(&[election_rule(LEASE)]);
    assert_finds(&rig, &pod, 1, &["nowhere", "not found"]);
}
