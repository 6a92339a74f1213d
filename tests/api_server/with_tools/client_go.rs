//! One Lease shared with real client-go, inside kube-scheduler, at both sides' default timings.
//!
//! Needs: kube-scheduler

use rig::{LEASE, Request, Scheduler, secs, stays, wait};

use crate::checks::{ONE_LEASE, first_write, keeps_the_lead};
use crate::roster::{candidates, stored};
use crate::{grace, leader, rig};

fn wait_until_it_contends(scheduler: &Scheduler) {
    wait("client-go has read the Lease", || {
        scheduler.proxy().requests().iter().any(Request::is_read)
    });
}

#[test]
fn client_go_respects_our_lease_and_takes_our_release() {
    let rig = rig();
    let a = leader(&rig, "a");
    let token = a.wait_to_lead();
    let scheduler = rig.scheduler(LEASE);
    wait_until_it_contends(&scheduler);

    keeps_the_lead(&a, token, ONE_LEASE + secs(5));
    assert_eq!(scheduler.led_since(), None);

    assert_eq!(a.terminate(), Some(0));
    let identity = scheduler.wait_to_lead();
    // client-go leaves our annotations in place, and they no longer count.
    a.start();
    a.wait_to_follow(&identity);
    a.assert_quiet();
}

#[test]
fn we_respect_client_gos_lease_and_take_its_release() {
    let rig = rig();
    let scheduler = rig.scheduler(LEASE);
    let identity = scheduler.wait_to_lead();
    let a = rig.sidecar("a").start();
    // Only a release, never an expiry, can let this one in within the test.
    let patient = rig
        .sidecar("patient")
        .args(["--lease-duration", "600"])
        .start();
    a.wait_to_follow(&identity);
    patient.wait_to_follow(&identity);

    stays(ONE_LEASE + secs(5), "a follows client-go", || {
        a.status().name == identity
    });
    assert_eq!(a.terminate(), Some(0));

    scheduler.make_it_release();
    patient.wait_to_lead();
    a.assert_quiet();
    patient.assert_quiet();
}

#[test]
fn client_go_meets_no_conflict_from_the_roster_and_its_release_is_in_the_history() {
    let rig = rig();
    let a = leader(&rig, "a");
    let scheduler = rig.scheduler(LEASE);
    wait_until_it_contends(&scheduler);
    assert_eq!(a.terminate(), Some(0));
    let identity = scheduler.wait_to_lead();

    a.start();
    a.wait_to_follow(&identity);
    assert_eq!(candidates(&a)[0]["id"], identity);
    a.api().call("PUT", "/priority?value=7").ok();
    scheduler.proxy().wait_for_commits(3);
    assert_eq!(a.probe("/readyz"), 200);
    assert!(!a.proxy().requests().iter().any(Request::is_listing));
    assert!(
        scheduler
            .proxy()
            .requests()
            .iter()
            .all(|it| it.status != Some(409))
    );

    scheduler.make_it_release();
    a.wait_to_lead();
    let change = stored(&rig, "history").pop().unwrap();
    assert_eq!(
        [&change["from"], &change["reason"]],
        [&identity, "released"]
    );
}

#[test]
fn client_go_takes_over_only_after_our_claim_has_ended() {
    let rig = rig();
    let a = leader(&rig, "a");
    let scheduler = rig.scheduler(LEASE);
    wait_until_it_contends(&scheduler);

    a.proxy().cut_off();
    let identity = scheduler.wait_to_lead();
    assert!(!a.leads());

    a.proxy().heal();
    a.wait_to_follow(&identity);
}

#[test]
fn we_take_over_only_after_client_gos_lease_has_run_out() {
    let rig = rig();
    let scheduler = rig.scheduler(LEASE);
    let identity = scheduler.wait_to_lead();
    let a = rig.sidecar("a").start();
    a.wait_to_follow(&identity);

    scheduler.process().kill();
    a.wait_to_lead();

    let last_renewal = scheduler
        .proxy()
        .requests()
        .into_iter()
        .rfind(Request::is_committed)
        .unwrap();
    assert!(first_write(&a) >= last_renewal.at + ONE_LEASE);
}

#[test]
fn client_go_does_not_lead_beside_a_leader_in_grace() {
    let rig = grace::rig();
    let (pods, token) = grace::members(&rig, ["a", "b"]);
    let scheduler = rig.scheduler(LEASE);
    wait_until_it_contends(&scheduler);

    grace::cut_off(&pods);

    keeps_the_lead(&pods[0], token, ONE_LEASE + secs(10));
    assert_eq!(scheduler.led_since(), None);
}
