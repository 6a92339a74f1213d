//! Five failures that users of in-process electors have reported, each at the default timings.

use std::time::{Duration, Instant};

use rig::{Fault, Request, Rig, Sidecar, Signal, Trap, WatchFault, secs, stays, wait, wait_for};

use crate::checks::{ONE_LEASE, assert_released, keeps_the_lead, logged_at};
use crate::{BINARY, follower, leader, rig};

fn is_renewal(request: &Request) -> bool {
    request.is_write() && !request.is_release()
}

/// Takes away the watch, which could otherwise tell a leader what became of its write.
fn blind(sidecar: &Sidecar) {
    sidecar.proxy().always(Request::is_watch, Fault::Hang);
    sidecar.proxy().break_watches(WatchFault::Mute);
}

/// One renewal suffers `fault`, for a leader that has its watch and for one that has not.
fn one_bad_renewal_goes_unnoticed(fault: Fault) {
    let rig = rig();
    let sidecars = ["sighted", "blind"].map(|name| rig.sidecar(name).lease(name).start());
    let tokens = sidecars.each_ref().map(Sidecar::wait_to_lead);
    sidecars
        .iter()
        .for_each(|sidecar| sidecar.proxy().wait_for_calm());
    blind(&sidecars[1]);

    for trap in sidecars
        .each_ref()
        .map(|sidecar| sidecar.proxy().once(is_renewal, fault.clone()))
    {
        trap.wait();
    }

    stays(ONE_LEASE, "both lead", || {
        sidecars.iter().all(Sidecar::leads)
    });
    for (sidecar, token) in sidecars.iter().zip(tokens) {
        keeps_the_lead(sidecar, token, Duration::ZERO);
        sidecar.assert_quiet();
    }
}

#[test]
fn keda_one_hung_request_keeps_the_lead() {
    one_bad_renewal_goes_unnoticed(Fault::Hang);
}

#[test]
fn strimzi_connection_closed_after_the_commit_keeps_the_lead() {
    one_bad_renewal_goes_unnoticed(Fault::CloseAfterCommit);
}

#[test]
fn strimzi_answer_that_never_comes_keeps_the_lead() {
    one_bad_renewal_goes_unnoticed(Fault::WithholdAnswer);
}

#[test]
fn strimzi_conflict_with_its_own_replayed_write_keeps_the_lead() {
    one_bad_renewal_goes_unnoticed(Fault::Replay);
}

/// Lets both write only once both have decided to, so that one must lose.
fn race_ends_quietly(pods: &[Sidecar; 2], writes: [Trap; 2], losing_status: u16) {
    writes.iter().for_each(|trap| drop(trap.wait()));
    writes.iter().for_each(Trap::release);

    let winner = wait_for("one leads", || pods.iter().position(Sidecar::leads));
    let (winner, loser) = (&pods[winner], &pods[1 - winner]);
    loser.wait_to_follow(winner.id());
    winner.proxy().wait_for_commits(2);

    // A create that loses inside the API server's own handler is a 409 too.
    let lost = |request: &Request| {
        request.is_write() && [Some(losing_status), Some(409)].contains(&request.status)
    };
    wait("the loser is refused", || {
        loser.proxy().requests().iter().any(lost)
    });
    for pod in pods {
        pod.assert_quiet();
        assert_eq!(pod.status().cause(), None);
    }
}

#[test]
fn cilium_create_race_is_no_warning() {
    let rig = rig();
    let pods = ["a", "b"].map(|id| rig.sidecar(id).build());
    let writes = pods
        .each_ref()
        .map(|pod| pod.proxy().always(Request::is_write, Fault::Hold));
    pods.iter().for_each(Sidecar::start);

    race_ends_quietly(&pods, writes, 422);
}

#[test]
fn cilium_takeover_conflict_is_no_warning() {
    let rig = rig();
    let a = leader(&rig, "a");
    let pods = ["b", "c"].map(|id| follower(&rig, id, &a));
    let writes = pods
        .each_ref()
        .map(|pod| pod.proxy().always(Request::is_write, Fault::Hold));
    assert_eq!(a.terminate(), Some(0));

    race_ends_quietly(&pods, writes, 409);
}

#[test]
fn cilium_lost_connection_is_no_warning() {
    one_bad_renewal_goes_unnoticed(Fault::Drop);
}

#[test]
fn cilium_release_after_a_failed_read_is_no_warning() {
    let rig = rig();
    let a = leader(&rig, "a");
    a.proxy().wait_for_calm();
    blind(&a);
    let read = a.proxy().once(
        Request::is_read,
        Fault::refusal(500, "InternalError", "etcdserver: leader changed"),
    );
    // Its release conflicts with this edit, which it cannot have seen, and so it must read.
    let release = a.proxy().always(Request::is_release, Fault::Hold);
    a.signal(Signal::TERM);
    release.wait();
    rig.edit_lease(|lease| lease["metadata"]["labels"]["edited"] = "yes".into());
    release.release();

    assert_quiet_release(&rig, &a);
    assert_eq!(read.caught().len(), 1);
}

#[test]
fn cilium_real_loss_names_its_cause() {
    let rig = rig();
    let a = leader(&rig, "a");
    let b = follower(&rig, "b", &a);

    a.proxy().cut_off();
    b.wait_to_lead();
    a.proxy().heal();
    a.wait_to_follow("b");

    let losses = a.logged("lost the lead");
    assert_eq!(losses.len(), 1, "{losses:?}");
    assert_eq!(
        (&*losses[0].level, losses[0].cause()),
        ("WARN", Some("unreachable"))
    );
    b.assert_quiet();
}

/// A blind leader with a renewal in flight that suffers `fault`, as do its hedges.
fn leader_in_mid_renewal(rig: &Rig, fault: Fault) -> (Sidecar, Trap) {
    let a = leader(rig, "a");
    a.proxy().wait_for_calm();
    blind(&a);
    let renewals = a.proxy().always(is_renewal, fault);
    renewals.wait();
    (a, renewals)
}

#[track_caller]
fn assert_quiet_release(rig: &Rig, sidecar: &Sidecar) {
    assert_eq!(sidecar.wait_for_exit(), Some(0));
    assert_released(rig);
    sidecar.assert_quiet();
}

/// Waits until the API server has answered what `trap` caught, and gives the status codes.
fn fate_of(sidecar: &Sidecar, trap: &Trap) -> Vec<u16> {
    wait_for("the caught requests have reached the API server", || {
        let requests = sidecar.proxy().requests();
        let caught = trap.caught();
        let logged = requests
            .iter()
            .filter(|request| caught.iter().any(|caught| caught.at == request.at));
        logged.map(|request| request.status).collect()
    })
}

#[test]
fn josdk_release_overtaken_by_a_late_renewal_still_releases() {
    let rig = rig();
    let (a, renewals) = leader_in_mid_renewal(&rig, Fault::Hold);
    let releases = a.proxy().always(Request::is_release, Fault::Hold);

    a.signal(Signal::TERM);
    releases.wait();
    renewals.release();
    assert!(fate_of(&a, &renewals).contains(&200));
    releases.release();

    assert_quiet_release(&rig, &a);
}

#[test]
fn josdk_renewal_that_arrives_after_the_release_changes_nothing() {
    let rig = rig();
    let (a, renewals) = leader_in_mid_renewal(&rig, Fault::Hold);

    a.signal(Signal::TERM);
    assert_quiet_release(&rig, &a);
    renewals.release();

    assert!(fate_of(&a, &renewals).iter().all(|&status| status == 409));
    assert_released(&rig);
}

#[test]
fn josdk_release_beside_a_lost_renewal_still_releases() {
    let rig = rig();
    let (a, _) = leader_in_mid_renewal(&rig, Fault::Hang);

    a.signal(Signal::TERM);

    assert_quiet_release(&rig, &a);
}

#[test]
fn josdk_release_beside_an_unanswered_renewal_still_releases() {
    let rig = rig();
    let (a, renewals) = leader_in_mid_renewal(&rig, Fault::WithholdAnswer);
    assert!(fate_of(&a, &renewals).contains(&200));

    a.signal(Signal::TERM);

    assert_quiet_release(&rig, &a);
}

#[test]
fn josdk_release_never_touches_anothers_lease() {
    let rig = rig();
    let (a, _) = leader_in_mid_renewal(&rig, Fault::Hang);
    let releases = a.proxy().always(Request::is_release, Fault::Hold);

    a.signal(Signal::TERM);
    releases.wait();
    let anothers = rig.edit_lease(|lease| lease["spec"]["holderIdentity"] = "another".into());
    releases.release();

    assert_eq!(a.wait_for_exit(), Some(0));
    assert_eq!(rig.lease(), anothers);
    a.assert_quiet();
}

/// A lone replica goes through an outage of well over its deadline.
fn lone_replica_rides_out(a: &Sidecar, cause: &str, begin: impl FnOnce(), end: impl FnOnce()) {
    let token = a.wait_to_lead();
    let serving =
        || ["/readyz/holder", "/readyz", "/healthz"].map(|path| a.probe(path)) == [200; 3];

    begin();
    stays(secs(22), "it serves", serving);
    let status = a.status();
    assert_eq!(
        (&*status.state, status.cause()),
        ("unconfirmed", Some(cause))
    );
    end();
    let returned = Instant::now();
    wait("it leads again", || {
        assert!(serving());
        a.leads()
    });

    // One retry period, and room for a stall. The simulator can be exact.
    assert!(
        returned.elapsed() < secs(2 + 5),
        "it took {:?}",
        returned.elapsed()
    );
    assert_eq!(a.wait_to_lead(), token);
    assert_eq!(a.wait_for_log("lost the lead").cause(), Some(cause));
    assert!(
        a.wait_for_log("recovered").fields["outage_ms"]
            .as_u64()
            .unwrap()
            >= 13_000
    );
    assert_eq!(logged_at(a, "ERROR"), [""; 0]);
}

#[test]
fn skupper_lone_replica_rides_out_a_dead_network() {
    let rig = rig();
    let a = leader(&rig, "a");
    lone_replica_rides_out(
        &a,
        "unreachable",
        || a.proxy().cut_off(),
        || a.proxy().heal(),
    );
}

#[test]
fn skupper_lone_replica_rides_out_a_frozen_etcd() {
    let rig = Rig::private(BINARY);
    let a = rig.sidecar("a").without_proxy().start();
    let plane = rig.control_plane();
    lone_replica_rides_out(&a, "storage", || plane.freeze_etcd(), || plane.thaw_etcd());
}
