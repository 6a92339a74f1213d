//! Faults that cost no lead, at the default timings.

use std::time::Instant;

use rig::{Fault, Request, Rig, Sidecar, WatchFault, fraction, json, secs, stays, wait};

use crate::checks::{ONE_LEASE, keeps_the_lead, logged_at};
use crate::{BINARY, follower, leader, rig, slow_rig};

/// A leader, its token, and a follower that would take over if it slipped.
fn pair(rig: &Rig) -> (Sidecar, u64, Sidecar) {
    let a = leader(rig, "a");
    let token = a.wait_to_lead();
    let b = follower(rig, "b", &a);
    a.proxy().wait_for_calm();
    (a, token, b)
}

#[test]
fn all_open_connections_going_silent() {
    let rig = rig();
    let (a, token, b) = pair(&rig);

    for _ in 0..2 {
        a.proxy().silence_connections();
        b.proxy().silence_connections();
        keeps_the_lead(&a, token, ONE_LEASE);
    }

    assert_eq!(b.status().name, "a");
    a.assert_quiet();
    b.assert_quiet();
}

#[test]
fn thirty_percent_of_requests_hanging() {
    let rig = rig();
    let (a, token, b) = pair(&rig);

    let hung = a.proxy().always(fraction(0.3, 1), Fault::Hang);
    b.proxy().always(fraction(0.3, 2), Fault::Hang);
    keeps_the_lead(&a, token, 3 * ONE_LEASE);

    assert!(hung.caught().len() >= 4, "{:?}", hung.caught());
}

#[test]
fn every_answer_and_event_six_seconds_late() {
    let rig = rig();
    let (a, token, b) = pair(&rig);

    a.proxy().delay_answers(secs(6));
    b.proxy().delay_answers(secs(6));
    keeps_the_lead(&a, token, 3 * ONE_LEASE);

    // It is at risk all along, which is one piece of news.
    assert!(a.complaints().len() <= 1, "{:#?}", a.complaints());
}

#[test]
fn a_write_that_hangs_on_a_slow_server_while_a_probe_leaves() {
    let rig = rig();
    let (a, token, _b) = pair(&rig);
    let start = Instant::now();
    a.proxy().delay_answers(secs(5) / 2);
    wait("two probes have left", || {
        let requests = a.proxy().requests_since(start);
        requests.iter().filter(|it| it.is_read()).count() >= 2
    });

    // The next one leaves in 20 s, just before the hedge is due. Noise here can stretch that, so
    // `probes_of_a_slow_server_are_eight_latencies_apart` holds the pace.
    keeps_the_lead(&a, token, secs(14));
    let hung = a.proxy().once(Request::is_write, Fault::Hang);
    keeps_the_lead(&a, token, ONE_LEASE);

    assert_eq!(hung.caught().len(), 1);
}

#[test]
fn api_server_restart_shorter_than_the_deadline() {
    // A restart takes as long as the machine likes, so the deadline is far off.
    let rig = Rig::private(BINARY).with_lease_duration(600);
    let [a, b] = ["a", "b"].map(|id| {
        rig.sidecar(id)
            .args(["--retry-period", "2s"])
            .without_proxy()
            .build()
    });
    a.start();
    let token = a.wait_to_lead();
    b.start();
    b.wait_to_follow("a");

    rig.control_plane().kill_api_server();
    keeps_the_lead(&a, token, secs(3));
    rig.control_plane().start_api_server();

    let version = || rig.lease()["metadata"]["resourceVersion"].take();
    let before = version();
    wait("a renews", || version() != before);
    keeps_the_lead(&a, token, secs(3));
    assert_eq!(a.terminate(), Some(0));
    // Only a new watch can tell b of the release this soon.
    b.wait_to_lead();
    assert_eq!(logged_at(&a, "ERROR"), [""; 0]);
    assert_eq!(logged_at(&b, "ERROR"), [""; 0]);
}

#[test]
fn watch_that_ends_breaks_errors_or_expires() {
    let rig = slow_rig();
    let [a, b] = ["a", "b"].map(|id| rig.sidecar(id).args(["--retry-period", "2s"]).build());
    a.start();
    let token = a.wait_to_lead();
    b.start();
    b.wait_to_follow("a");

    for fault in [
        WatchFault::End,
        WatchFault::Break,
        WatchFault::Error(500),
        WatchFault::Error(410),
    ] {
        a.proxy().wait_for_watch();
        b.proxy().wait_for_watch();
        let broken = Instant::now();
        a.proxy().break_watches(fault);
        b.proxy().break_watches(fault);
        wait("b watches again", || {
            b.proxy()
                .requests_since(broken)
                .iter()
                .any(|request| request.is_watch() && request.status == Some(200))
        });
        keeps_the_lead(&a, token, secs(2));
    }

    assert_eq!(a.terminate(), Some(0));
    b.wait_to_lead();
    a.assert_quiet();
    b.assert_quiet();
}

#[test]
fn watch_that_goes_quiet_is_replaced_on_a_new_connection() {
    let rig = rig();
    let (a, token, b) = pair(&rig);
    b.proxy().wait_for_watch();
    let old_connections = b.proxy().connections().len();

    b.proxy().break_watches(WatchFault::Mute);

    stays(ONE_LEASE + secs(2), "b follows a", || {
        b.status().name == "a"
    });
    keeps_the_lead(&a, token, secs(0));
    let watch = b
        .proxy()
        .requests()
        .into_iter()
        .rfind(Request::is_watch)
        .unwrap();
    assert!(watch.connection >= old_connections);
    assert!(!b.proxy().requests().iter().any(Request::is_write));
    b.assert_quiet();
}

#[test]
fn token_file_replaced_with_a_trailing_newline() {
    let rig = rig();
    let a = leader(&rig, "a");
    let token = a.wait_to_lead();

    a.account().revoke_tokens();
    let credential = a.account().token();
    a.replace_token_file(&format!("{credential}\n"));

    // The API server remembers the old token for 10 s.
    keeps_the_lead(&a, token, secs(10) + ONE_LEASE);
    let renewal = a
        .proxy()
        .requests()
        .into_iter()
        .rfind(Request::is_committed)
        .unwrap();
    assert!(renewal.headers["authorization"] == format!("Bearer {credential}"));
    a.assert_quiet();
}

#[test]
fn ca_rotated() {
    let rig = rig();
    let a = leader(&rig, "a");
    let token = a.wait_to_lead();

    a.replace_ca_file(&a.proxy().rotate_ca());
    a.proxy().close_connections();

    keeps_the_lead(&a, token, ONE_LEASE);
    a.assert_quiet();
}

/// The leader puts the Lease right, and its follower never tries for it.
fn leader_repairs(damage: impl FnOnce(&Rig)) {
    let rig = rig();
    let (a, token, b) = pair(&rig);

    damage(&rig);

    keeps_the_lead(&a, token, ONE_LEASE + secs(2));
    assert_eq!(rig.holder(), a.identity());
    assert_eq!(rig.lease()["spec"]["leaseDurationSeconds"], 15);
    assert!(!b.proxy().requests().iter().any(Request::is_write));
    b.wait_to_follow("a");
    a.assert_quiet();
    b.assert_quiet();
}

#[test]
fn lease_deleted() {
    leader_repairs(Rig::delete_lease);
}

#[test]
fn spec_reset() {
    leader_repairs(|rig| drop(rig.edit_lease(|lease| lease["spec"] = json!({}))));
}

#[test]
fn holder_cleared_and_duration_cut_by_hand() {
    leader_repairs(|rig| {
        rig.edit_lease(|lease| {
            lease["spec"]["holderIdentity"] = "".into();
            lease["spec"]["leaseDurationSeconds"] = 1.into();
        });
    });
}

#[test]
fn retry_after_of_an_hour_does_not_hold_up_a_leader() {
    let rig = rig();
    let a = leader(&rig, "a");
    let token = a.wait_to_lead();

    a.proxy()
        .once(Request::is_write, Fault::throttle(3600))
        .wait();

    keeps_the_lead(&a, token, ONE_LEASE);
    a.assert_quiet();
}

#[test]
fn refusal_from_an_api_server_that_is_still_loading_its_roles() {
    let rig = slow_rig();
    let a = rig.sidecar("a").args(["--retry-period", "2s"]).start();
    let token = a.wait_to_lead();
    let outage = a.proxy().always(Request::any, Fault::Drop);
    a.wait_for_trouble("unreachable");

    let words = r#"leases.coordination.k8s.io "web" is forbidden: User "a" cannot update resource "leases""#;
    let refused = a
        .proxy()
        .once(Request::is_write, Fault::refusal(403, "Forbidden", words));
    outage.release();
    refused.wait();
    a.proxy().wait_for_commits(1);

    keeps_the_lead(&a, token, secs(0));
    a.assert_quiet();
}

#[test]
fn one_refusal_and_then_silence_is_no_error() {
    let rig = rig();
    let a = rig.sidecar("a").build();
    let words = r#"leases "web" is forbidden: User "a" cannot get resource "leases""#;
    let refusal = Fault::refusal(403, "Forbidden", words);
    a.proxy().once(Request::is_read, refusal);
    let silence = a.proxy().always(Request::is_read, Fault::Hang);
    a.start();
    a.wait_for_trouble("forbidden");
    rig::stays(secs(6), "it logs no error", || {
        logged_at(&a, "ERROR").is_empty()
    });
    silence.release();
    a.wait_to_lead();
}
