//! A server that may be primary is dead or demoted before another is promoted.

use rig::{Signal, secs, stays, wait};

use super::pod::{Pod, assert_then, journal, pair};
use super::{assert_does_not_serve, wait_to_serve};
use crate::app::step_down;
use crate::{SHORT_LEASE, quick_rig, slow_rig};

/// Its promotion writes down if the server of `a` lives then.
fn watch_for_overlap(b: &Pod) {
    let state =
        r#"ps -o stat= -p "$(cat a.pid)" 2>/dev/null || cut -d' ' -f3 "/proc/$(cat a.pid)/stat""#;
    b.on(
        "promote",
        &format!("case $({state}) in '' | Z*) ;; *) echo overlap >>journal ;; esac"),
    );
}

#[test]
fn a_demotion_that_fails_or_hangs_kills_the_server_first() {
    for demote in ["false", "sleep 600"] {
        let rig = slow_rig();
        let ([a, b], [first, _second]) = pair(&rig, &[]);
        a.on("demote", demote);
        watch_for_overlap(&b);
        step_down(&a.sidecar, "").ok();
        wait_to_serve(&b.sidecar);
        assert_eq!(first.finish().code, Some(137));
        assert_then(&rig, &["a demote", "b promote"]);
    }
}

#[test]
fn a_frozen_supervisor_of_a_primary_loses_its_traffic_its_server_and_the_lead() {
    let rig = quick_rig();
    let ([a, b], [first, _second]) = pair(&rig, &[]);
    watch_for_overlap(&b);
    first.signal(Signal::STOP);
    wait("the server is killed", || !a.server_runs());
    assert_does_not_serve(&a.sidecar);
    wait_to_serve(&b.sidecar);
    first.signal(Signal::CONT);
    assert_eq!(first.finish().code, Some(137));
    assert_then(&rig, &["b promote"]);
}

#[test]
fn a_killed_supervisor_takes_its_server_with_it() {
    let rig = quick_rig();
    let ([a, b], [first, _second]) = pair(&rig, &[]);
    watch_for_overlap(&b);
    first.kill();
    wait_to_serve(&b.sidecar);
    assert_does_not_serve(&a.sidecar);
    assert_then(&rig, &["b promote"]);
}

#[test]
fn a_replica_outlives_a_frozen_supervisor_even_if_it_was_once_primary() {
    let rig = quick_rig();
    let ([a, _b], [first, _second]) = pair(&rig, &[]);
    step_down(&a.sidecar, "").ok();
    assert_then(&rig, &["a demote", "b promote", "a follow b@b.pods"]);
    first.signal(Signal::STOP);
    stays(secs(SHORT_LEASE + 1), "its server runs", || a.server_runs());
    a.sidecar.wait_until("does not stand", |it| {
        it.trouble_message().contains("silent")
    });
    first.signal(Signal::CONT);
    a.sidecar
        .wait_until("stands again", |it| it.json["eligible"] == true);
}

#[test]
fn a_frozen_sidecar_costs_a_demotion_and_no_kill_and_wakes_not_serving() {
    let rig = quick_rig();
    let ([a, b], _containers) = pair(&rig, &[]);
    a.sidecar.freeze();
    wait_to_serve(&b.sidecar);
    a.sidecar.thaw();
    assert_does_not_serve(&a.sidecar);
    assert_then(&rig, &["a demote", "b promote", "a follow b@b.pods"]);
    assert!(a.server_runs());
}

#[test]
fn sigterm_demotes_nothing_while_a_frozen_sidecar_could_wake_serving() {
    let rig = slow_rig();
    let a = Pod::new(&rig, "a", &["--drain-timeout=600s"]);
    let container = a.supervise(&[]);
    wait_to_serve(&a.sidecar);
    a.sidecar.freeze();
    container.signal(Signal::TERM);
    stays(secs(3), "it is not demoted", || {
        journal(&rig) == ["a promote"]
    });
    a.sidecar.thaw();
    assert_eq!(container.finish().code, Some(0));
    assert_eq!(journal(&rig), ["a promote", "a demote", "a stop"]);
}
