//! Each cause of `trouble`, and what the status, the log and the metrics make of it.

use std::thread::sleep;

use rig::{Fault, LEASE, Request, Sidecar, Status, election_rule, json, rule, secs, stays, wait};

use crate::checks::{keeps_the_lead, logged_at};
use crate::{SHORT_LEASE, follower, leader, quick_rig, rig};

fn heal(sidecar: &Sidecar) {
    sidecar.proxy().heal();
}

/// A lone leader at the default timings loses its claim to `begin`, and resumes after `end`.
/// Gives its status at the worst.
fn loses_the_lead_to(
    cause: &str,
    begin: impl FnOnce(&Sidecar),
    end: impl FnOnce(&Sidecar),
) -> Status {
    let rig = rig();
    let a = leader(&rig, "a");
    let token = a.wait_to_lead();

    a.proxy().wait_for_calm();
    begin(&a);
    assert_eq!(a.wait_for_log("lost the lead").cause(), Some(cause));
    stays(secs(5), "the cause stays the same", || {
        a.status().cause() == Some(cause)
    });
    let worst = a.status();
    assert!(!worst.trouble_message().is_empty());
    assert_eq!(
        a.metrics().value("leasehold_trouble", &[("cause", cause)]),
        1.0
    );
    assert_eq!(a.metrics().total("leasehold_trouble"), 1.0);

    end(&a);
    assert_eq!(a.wait_to_lead(), token);
    a.wait_until("has no trouble", |status| status.cause().is_none());
    let recovered = a.wait_for_log("recovered");
    assert_eq!(recovered.level, "INFO");
    assert!(
        recovered.fields["outage_ms"].as_u64().unwrap() >= 5000,
        "{recovered:?}"
    );

    let metrics = a.metrics();
    assert_eq!(
        metrics.value("leasehold_losses_total", &[("cause", cause)]),
        1.0
    );
    assert_eq!(metrics.total("leasehold_losses_total"), 1.0);
    assert_eq!(metrics.total("leasehold_trouble"), 0.0);

    // Nothing else: no repeats, and none of kube's own lines.
    assert_eq!(logged_at(&a, "WARN"), ["claim at risk", "lost the lead"]);
    let needs_a_person = matches!(cause, "unauthorized" | "forbidden");
    assert_eq!(
        logged_at(&a, "ERROR").len(),
        usize::from(needs_a_person),
        "{:#?}",
        a.complaints()
    );
    worst
}

#[track_caller]
fn assert_mentions(status: &Status, words: &[&str]) {
    for word in words {
        assert!(
            status.trouble_message().contains(word),
            "no {word:?} in {status:?}"
        );
    }
}

fn fail(matches: fn(&Request) -> bool, fault: Fault) -> impl FnOnce(&Sidecar) {
    move |a| {
        a.proxy().always(matches, fault);
        a.proxy().close_connections();
    }
}

#[test]
fn unreachable_when_connections_are_swallowed() {
    loses_the_lead_to("unreachable", |a| a.proxy().cut_off(), heal);
}

#[test]
fn unreachable_when_connections_are_refused() {
    let status = loses_the_lead_to("unreachable", |a| a.proxy().refuse(), heal);
    assert_mentions(&status, &["refused"]);
}

#[test]
fn unreachable_when_even_version_hangs() {
    loses_the_lead_to("unreachable", fail(Request::any, Fault::Hang), heal);
}

#[test]
fn unreachable_when_only_a_gateway_answers() {
    let status = loses_the_lead_to("unreachable", fail(Request::any, Fault::html(502)), heal);
    assert_mentions(&status, &["502"]);
    assert!(status.trouble_message().len() < 1000, "{status:?}");
}

#[test]
fn tls_when_the_certificate_is_not_trusted() {
    let rotate = |a: &Sidecar| {
        a.proxy().rotate_ca();
        a.proxy().close_connections();
    };
    let status = loses_the_lead_to("tls", rotate, |a| a.replace_ca_file(&a.proxy().ca()));
    assert_mentions(&status, &["certificate"]);
}

#[test]
fn storage_when_only_the_lease_hangs() {
    loses_the_lead_to("storage", fail(Request::is_for_lease, Fault::Hang), heal);
}

#[test]
fn storage_too_when_pings_are_throttled_meanwhile() {
    let begin = |a: &Sidecar| {
        a.proxy().always(Request::is_ping, Fault::throttle(1));
        fail(Request::is_for_lease, Fault::Hang)(a);
    };
    loses_the_lead_to("storage", begin, heal);
}

#[test]
fn storage_when_reads_of_the_lease_fail() {
    let fault = Fault::refusal(500, "InternalError", "etcdserver: request timed out");
    let status = loses_the_lead_to("storage", fail(Request::is_for_lease, fault), heal);
    assert_mentions(&status, &["etcdserver: request timed out"]);
}

#[test]
fn slow_writes_when_reads_still_work() {
    loses_the_lead_to(
        "slow_writes",
        fail(Request::is_write_or_dry_run, Fault::Hang),
        heal,
    );
}

#[test]
fn a_slow_first_read_does_not_show_that_reads_still_work() {
    let rig = rig();
    let _a = leader(&rig, "a");
    let b = rig.sidecar("b").build();
    b.proxy().delay_answers(secs(1));
    let dry_run = b.proxy().once(Request::is_write_or_dry_run, Fault::Hang);
    b.start();
    dry_run.wait();
    // The read's hedge must get its answer, or its failure would tell that reads do not work.
    sleep(secs(1));
    b.proxy().refuse();
    let warning = b.wait_for_log("cannot take part in the election");
    assert_eq!(warning.cause(), Some("unreachable"));
}

#[test]
fn throttled_on_429() {
    loses_the_lead_to(
        "throttled",
        fail(Request::is_for_lease, Fault::throttle(1)),
        heal,
    );
}

#[test]
fn unauthorized_on_a_bad_token() {
    let status = loses_the_lead_to(
        "unauthorized",
        |a| {
            a.replace_token_file("not-a-real-token");
            a.account().revoke_tokens();
        },
        |a| a.replace_token_file(&a.account().token()),
    );
    assert!(!status.trouble_message().contains("not-a-real-token"));
}

#[test]
fn forbidden_names_the_verb_and_the_rule() {
    let read_only = rule("coordination.k8s.io", "leases", &["get", "watch"], &[LEASE]);
    let status = loses_the_lead_to(
        "forbidden",
        |a| a.account().set_rules(&[read_only]),
        |a| a.account().set_rules(&[election_rule(LEASE)]),
    );
    assert_mentions(
        &status,
        &[
            "not allowed to update",
            "Role",
            "coordination.k8s.io",
            "leases",
            LEASE,
        ],
    );
}

#[test]
fn rejected_quotes_the_server_and_its_audit_id() {
    let words = r#"admission webhook "policy.test" denied the request: no leases on Fridays"#;
    let fault = Fault::refusal(400, "BadRequest", words);
    let status = loses_the_lead_to("rejected", fail(Request::is_write_or_dry_run, fault), heal);
    assert_mentions(&status, &["no leases on Fridays", Fault::AUDIT_ID]);
}

#[test]
fn slow_when_everything_answers_late() {
    let rig = rig();
    let a = leader(&rig, "a");
    let token = a.wait_to_lead();

    a.proxy().delay_answers(secs(5));
    a.wait_for_trouble("slow");
    keeps_the_lead(&a, token, secs(12));
    assert_eq!(a.status().cause(), Some("slow"));

    a.proxy().heal();
    a.wait_until("has no trouble", |status| status.cause().is_none());
    assert_eq!(logged_at(&a, "WARN"), ["claim at risk"]);
}

#[test]
fn blocked_by_a_silent_holder_with_an_endless_lease() {
    let rig = quick_rig();
    rig.edit_lease(|lease| {
        lease["spec"] = json!({"holderIdentity": "ghost", "leaseDurationSeconds": 86_400})
    });
    let a = rig.sidecar("a").start();

    let status = a.wait_for_trouble("blocked");
    assert_mentions(&status, &["24h", "delete lease web"]);
    assert!(!status.is_leader);

    rig.edit_lease(|lease| lease["spec"]["renewTime"] = "2030-01-01T00:00:00.000000Z".into());
    a.wait_until("sees the holder alive", |status| status.cause().is_none());
}

#[test]
fn stalled_after_a_pause() {
    let rig = quick_rig();
    let a = leader(&rig, "a");
    let token = a.wait_to_lead();

    a.freeze();
    // Keeps it from mending things before we have looked.
    let writes = a.proxy().always(Request::is_write, Fault::Hold);
    stays(secs(SHORT_LEASE), "it is frozen", || a.is_running());
    a.thaw();

    a.wait_for_trouble("stalled");
    writes.release();
    assert_eq!(a.wait_to_lead(), token);
    assert_eq!(a.wait_for_log("lost the lead").cause(), Some("stalled"));
    assert!(a.metrics().value("leasehold_stalls_total", &[]) >= 1.0);
    a.wait_until("has no trouble", |status| status.cause().is_none());
}

#[test]
fn follower_reports_trouble_and_recovers() {
    let rig = rig();
    let a = leader(&rig, "a");
    let b = follower(&rig, "b", &a);
    wait("b is ready", || b.probe("/readyz") == 200);

    b.proxy().cut_off();
    b.wait_for_trouble("unreachable");
    assert_eq!(b.probe("/readyz"), 200);

    b.proxy().heal();
    b.wait_until("follows with no trouble", |status| {
        status.name == "a" && status.cause().is_none()
    });
    assert!(logged_at(&b, "WARN").len() <= 1, "{:#?}", b.complaints());
    assert_eq!(logged_at(&b, "ERROR"), [""; 0]);
}

#[test]
fn no_leader_while_every_pod_is_paused() {
    let rig = crate::quick_rig();
    let a = crate::leader(&rig, "a");
    let b = crate::follower(&rig, "b", &a);
    for pod in [&b, &a] {
        pod.api().call("POST", "/step-down?for=forever").ok();
    }
    for pod in [&a, &b] {
        pod.wait_for_trouble("no_leader");
        assert_eq!(pod.wait_for_log("nobody leads").cause(), Some("no_leader"));
    }
    rig::stays(secs(5), "it is told once", || {
        a.logged("nobody leads").len() == 1
    });

    b.api().call("POST", "/step-down?for=0s").ok();
    assert_eq!(a.wait_to_follow("b").cause(), None);
}

#[test]
fn a_follower_that_wakes_from_a_long_pause_does_not_say_that_nobody_leads() {
    let rig = crate::quick_rig();
    let a = crate::leader(&rig, "a");
    let b = crate::follower(&rig, "b", &a);
    b.freeze();
    // Over two lease durations.
    a.proxy().wait_for_commits(18);
    b.thaw();
    b.wait_to_follow("a");
    a.proxy().wait_for_commits(3);
    assert!(b.logged("nobody leads").is_empty());
}
