//! Hooks that hang or flood, what they are given, and bad starts.

use std::fs;

use rig::wait;

use super::pod::{AT_THE_GATE, Pod, assert_then, journal, pair, wait_for_entry, wait_for_log};
use super::wait_to_serve;
use crate::app::gate::Gate;
use crate::app::step_down;
use crate::routing::patient_rig;
use crate::{leader, slow_rig};

const PATIENT: &[&str] = &["--hook-timeout=600s"];

#[test]
fn a_check_that_hangs_holds_up_neither_a_demotion_nor_a_promotion() {
    let rig = slow_rig();
    let ([a, b], _containers) = pair(&rig, PATIENT);
    for pod in [&a, &b] {
        pod.on(
            "check",
            "echo $$ >$POD_NAME.hung; rm $POD_NAME.check; touch $POD_NAME.check; sleep 600",
        );
        assert!(pod.runs("hung"));
    }
    step_down(&a.sidecar, "").ok();
    assert_then(&rig, &["a demote", "b promote", "a follow b@b.pods"]);
    assert!(!a.runs("hung") && !b.runs("hung"));
}

#[test]
fn nor_does_a_check_that_began_between_the_hold_and_the_news_of_the_lead() {
    let rig = slow_rig();
    let a = Pod::new(&rig, "a", &[]);
    a.on(
        "check",
        r#"[ -z "$LEASEHOLD_FENCING_TOKEN" ] || { echo $$ >a.hung; sleep 600; }"#,
    );
    let gate = Gate::before(a.sidecar.api().address(), b"GET /leader/events");
    let detour = gate.address;
    let _container = a.supervise(&[PATIENT[0], &format!("--sidecar={detour}")]);
    assert!(a.runs("hung"));
    gate.open();
    wait_to_serve(&a.sidecar);
}

#[cfg(target_os = "linux")]
#[test]
fn a_promotion_that_is_cut_short_dies_whole_and_is_followed_by_a_demotion() {
    let rig = slow_rig();
    let a = Pod::new(&rig, "a", &[]);
    // `timeout` leaves the hook's process group.
    a.on(
        "promote",
        "timeout 600 sh -c 'echo $$ >a.hung; exec sleep 600'; true",
    );
    let _container = a.supervise(PATIENT);
    assert!(a.runs("hung"));
    step_down(&a.sidecar, "for=forever").ok();
    assert_eq!(journal(&rig), ["a promote", "a demote"]);
    wait("the promotion is dead", || !a.runs("hung"));
    assert!(a.server_runs());
}

#[cfg(target_os = "linux")]
#[test]
fn so_does_a_promotion_that_fails_with_a_part_in_the_background() {
    let rig = slow_rig();
    let a = Pod::new(&rig, "a", &[]);
    let part = "timeout 600 sh -c '[ -e a.hung ] || echo $$ >a.hung; exec sleep 600'";
    a.on("promote", &format!("{part} & {AT_THE_GATE}; exit 1"));
    let _container = a.supervise(PATIENT);
    assert!(a.runs("hung"));
    a.open_gate();
    wait_for_entry(&rig, "a demote");
    wait("the promotion is dead", || !a.runs("hung"));
}

/// A pod that gives up before its takeover is answered has never led, and logs nothing.
#[track_caller]
fn wait_for_release(pod: &Pod) {
    wait("it has released the Lease", || {
        let sent = pod.sidecar.proxy().requests();
        sent.iter().any(|it| it.is_release() && it.is_committed())
    });
}

#[test]
fn a_follow_that_is_cut_short_is_checked_before_any_promotion() {
    let rig = patient_rig();
    let (a, b) = (Pod::new(&rig, "a", &[]), Pod::new(&rig, "b", &[]));
    let _first = a.supervise(&[]);
    wait_to_serve(&a.sidecar);
    b.on("follow", "touch emptied; echo $$ >b.hung; sleep 600");
    b.on("check", "[ ! -e emptied ] || { sleep 1; false; }");
    let second = b.supervise(PATIENT);
    assert!(b.runs("hung"));
    step_down(&a.sidecar, "to=b&for=forever").ok();
    wait_for_release(&b);
    wait_for_log(&second, "it ended with 1");
    assert_then(&rig, &["a demote"]);
}

#[test]
fn a_server_that_a_follow_has_emptied_gives_up_the_lead_that_its_old_priority_won() {
    let rig = patient_rig();
    let (a, b) = (Pod::new(&rig, "a", &[]), Pod::new(&rig, "b", &[]));
    let _first = a.supervise(&[]);
    wait_to_serve(&a.sidecar);
    b.on("follow", "touch emptied; echo $$ >b.hung; sleep 600");
    b.on("check", "[ -e emptied ] && echo 0 || echo 500");
    let _second = b.supervise(PATIENT);
    assert!(b.runs("hung"));
    b.sidecar
        .wait_until("stands", |it| it.json["priority"] == 500);
    step_down(&a.sidecar, "to=b&for=0s").ok();
    wait("a server is promoted", || journal(&rig).len() > 3);
    assert_eq!(journal(&rig)[2..4], ["a demote", "a promote"]);
    wait_for_release(&b);
}

#[test]
fn what_the_lease_says_reaches_a_hook_only_as_text() {
    let rig = patient_rig();
    let ([a, _b], _containers) = pair(&rig, &[]);
    a.sidecar.kill();
    let address = "$(touch run) `touch run`; '\"";
    let written = format!("{address}\0x");
    rig.edit_lease(|it| {
        it["metadata"]["annotations"]["leasehold/address"] = written.as_str().into()
    });
    wait_for_entry(&rig, &format!("b follow a@{address} x"));
    assert!(!rig.folder().join("run").exists());
}

#[test]
fn a_flood_of_output_costs_neither_memory_nor_a_long_log_line() {
    let rig = slow_rig();
    let a = Pod::new(&rig, "a", &[]);
    let container = a.supervise(&[]);
    wait_to_serve(&a.sidecar);
    let peak = || container.memory().map_or(0, |it| it.peak);
    let before = peak();
    a.on(
        "check",
        "head -c 50000000 /dev/zero; yes | head -c 1000000 >&2; sleep 600 & false",
    );
    wait_for_log(&container, "it ended with 1: y y y");
    assert!(container.stderr().lines().all(|line| line.len() < 1000));
    assert!(peak() < before + 10_000, "{before} KiB, then {}", peak());
}

#[test]
fn a_sidecar_with_no_gate_is_refused_before_any_promotion() {
    let rig = slow_rig();
    let a = Pod::of(&rig, leader(&rig, "a"));
    let output = a.supervise(&[]).finish();
    assert!(
        output.code == Some(2) && output.stderr.contains("--app-health attached"),
        "{output:?}"
    );
    assert!(!journal(&rig).contains(&"a promote".into()));
}

#[test]
fn a_bad_start_names_its_cause_and_never_stands() {
    let rig = crate::rig();
    let a = Pod::new(&rig, "a", &[]);
    for (flag, server, code, words) in [
        ("--demote= ", "true", 2, "write true"),
        ("--stop-timeout=30s", "sleep", 2, "could outlive its hold"),
        ("--check=true", "no-such-server", 127, "no-such-server"),
    ] {
        let output = rig.run(a.command(&[flag]).args(["--", server, "600"]));
        assert!(
            output.code == Some(code) && output.stderr.contains(words),
            "{output:?}"
        );
    }
    assert!(rig.lease().is_null());
}

#[test]
fn promote_and_demote_are_enough_and_so_is_a_sidecar_with_attached() {
    let rig = slow_rig();
    let a = rig.sidecar("a").args(["--app-health=attached"]).start();
    let mut command = crate::app::leasehold(&a, "supervise");
    command.args(["--promote=touch up", "--demote=rm up", "--", "sleep", "600"]);
    let _container = rig.spawn("a-app", command.current_dir(rig.folder()));
    wait_to_serve(&a);
    assert!(fs::exists(rig.folder().join("up")).unwrap() && a.probe("/readyz") == 200);
    step_down(&a, "").ok();
    assert!(!fs::exists(rig.folder().join("up")).unwrap());
}
