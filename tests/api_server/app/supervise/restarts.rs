//! A restarted sidecar keeps the lead for its primary. A restarted server never does.

use rig::{Port, Process, Rig, secs, stays, wait};

use super::pod::{Pod, assert_then, journal, pair, started, wait_for_log};
use super::{assert_does_not_serve, wait_to_serve};
use crate::{rig, slow_rig};

/// Both have data, and `a` is listed ahead of `b`.
fn with_data<'a>(rig: &'a Rig, flags: [&[&str]; 2]) -> ([Pod<'a>; 2], [Process; 2]) {
    let pods = [Pod::new(rig, "a", flags[0]), Pod::new(rig, "b", flags[1])];
    pods[0].on("check", "echo 900");
    pods[1].on("check", "echo 500");
    started(pods, &[])
}

/// Returns once the new server, which is empty, has passed its check.
fn restart_empty(a: &Pod, container: &Process) -> Process {
    a.on("check", "echo 0");
    assert_eq!(container.finish().code, Some(137));
    let container = a.supervise(&[]);
    a.sidecar
        .wait_until("is empty", |it| it.json["priority"] == 1);
    container
}

#[track_caller]
fn assert_the_replica_takes_over(rig: &Rig, b: &Pod) {
    wait_to_serve(&b.sidecar);
    assert_then(rig, &["b promote", "a follow b@b.pods"]);
}

#[test]
fn a_sidecar_restart_costs_no_hook_and_brings_back_priority_and_readiness() {
    let rig = rig().with_lease_duration(20);
    let ([a, b], _containers) = with_data(&rig, [&[]; 2]);
    let token = wait_to_serve(&a.sidecar);
    for (pod, priority) in [(&a, 900), (&b, 500)] {
        pod.sidecar.restart();
        wait("it is ready", || pod.sidecar.probe("/readyz") == 200);
        assert_eq!(pod.sidecar.status().json["priority"], priority);
    }
    let next = wait_to_serve(&a.sidecar);
    assert!(next > token);
    stays(secs(19), "a serves", || {
        a.sidecar.probe("/readyz/leader") == 200
    });
    assert_then(&rig, &[]);
}

/// No lease and no hold runs out within this test's patience.
#[test]
fn a_server_that_ends_hands_over_at_once_and_gives_its_status() {
    let rig = slow_rig();
    let long_holds: &[&str] = &["--drain-timeout=600s"];
    let ([a, b], [first, _second]) = with_data(&rig, [long_holds; 2]);
    a.kill_server();
    let _again = restart_empty(&a, &first);
    assert_the_replica_takes_over(&rig, &b);
    assert_eq!(
        a.sidecar.status().json["command_failures"]["last_status"],
        137
    );
}

#[test]
fn a_server_that_ends_with_0_hands_over_too() {
    let rig = slow_rig();
    let ([a, b], [first, _second]) = pair(&rig, &[]);
    rustix::process::kill_process(a.pid_in("pid"), rig::Signal::TERM).unwrap();
    assert_eq!(first.finish().code, Some(0));
    wait_to_serve(&b.sidecar);
    assert_then(&rig, &["a stop", "b promote"]);
}

#[test]
fn a_new_server_is_ineligible_until_its_first_check() {
    let rig = slow_rig();
    let a = Pod::new(&rig, "a", &[]);
    a.on("check", super::pod::AT_THE_GATE);
    let _container = a.supervise(&[]);
    a.sidecar.wait_until("has heard of it", |it| {
        it.trouble_message().contains("supervised server")
    });
    stays(secs(2), "nobody leads", || rig.lease().is_null());
    a.open_gate();
    wait_to_serve(&a.sidecar);
}

/// The API server comes back for `a` first, which then finds its own record.
fn restart_in_an_outage(rig: &Rig, [a, b]: &[Pod; 2], first: &Process) {
    for pod in [a, b] {
        pod.sidecar.proxy().refuse();
    }
    a.kill_server();
    let _again = restart_empty(a, first);
    a.sidecar
        .wait_until("would lead", |it| it.json["eligible"] == true);
    assert_does_not_serve(&a.sidecar);
    assert_eq!(rig.holder(), a.sidecar.identity());

    a.sidecar.proxy().heal();
    wait("a gives up its record", || rig.holder().is_empty());
    stays(secs(3), "it leaves the Lease free", || {
        rig.holder().is_empty()
    });
    b.sidecar.proxy().heal();
    assert_the_replica_takes_over(rig, b);
}

#[test]
fn a_new_server_gives_up_the_record_that_could_not_be_released_and_lets_a_replica_go_first() {
    let rig = rig();
    let (pods, [first, _second]) = with_data(&rig, [&[]; 2]);
    restart_in_an_outage(&rig, &pods, &first);
}

#[test]
fn nor_does_it_inherit_a_claim_that_runs_on_under_outage_grace() {
    let rig = rig().with_lease_duration(12);
    let ports = [Port::reserve(), Port::reserve()];
    let flags = ports.each_ref().map(|port| {
        ["--peer-listen", "--peer-advertise"].map(|flag| format!("{flag}={}", port.address()))
    });
    let flags = flags
        .each_ref()
        .map(|[one, two]| [one, two, "--outage-grace=600s"]);
    let (pods, [first, _second]) = with_data(&rig, [&flags[0], &flags[1]]);
    for pod in &pods {
        pod.sidecar.proxy().refuse();
    }
    stays(secs(12), "a serves on", || {
        pods[0].sidecar.probe("/readyz/leader") == 200
    });
    restart_in_an_outage(&rig, &pods, &first);
}

#[test]
fn nor_when_its_sidecar_restarts_with_it() {
    let rig = rig().with_lease_duration(10);
    let ([a, b], [first, _second]) = with_data(&rig, [&[]; 2]);
    a.sidecar.kill();
    a.kill_server();
    first.wait_for_exit();
    a.sidecar.start();
    let _again = restart_empty(&a, &first);
    assert_the_replica_takes_over(&rig, &b);
}

#[test]
fn nor_by_a_hold_that_it_got_while_the_last_supervisor_was_still_attached() {
    let rig = rig().with_lease_duration(10);
    let ([a, b], [first, _second]) = with_data(&rig, [&[]; 2]);
    a.on("check", "echo 0");
    let early = a.supervise(&[]);
    wait_for_log(&early, "cannot attach to the sidecar");
    wait("both have a hold", || {
        a.sidecar.metrics().text.contains("\nleasehold_holds 2")
    });
    a.sidecar.kill();
    first.kill();
    a.sidecar.start();
    wait("a server is promoted", || journal(&rig).len() > 2);
    assert_eq!(journal(&rig)[2], "b promote");
    assert_the_replica_takes_over(&rig, &b);
}

#[test]
fn a_lone_server_that_restarts_is_promoted_anew() {
    let rig = slow_rig();
    let a = Pod::new(&rig, "a", &[]);
    let first = a.supervise(&[]);
    let token = wait_to_serve(&a.sidecar);
    a.kill_server();
    let _again = restart_empty(&a, &first);
    assert!(wait_to_serve(&a.sidecar) > token);
    assert_eq!(journal(&rig), ["a promote"; 2]);
}
