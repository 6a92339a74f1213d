use rig::{Output, Rig, Sidecar};

use super::{candidate, words};
use crate::{leader, quick_rig, rig};

#[track_caller]
fn step_down(rig: &Rig, sidecar: &Sidecar, flags: &str) -> Output {
    let line = format!("step-down --sidecar {} {flags}", sidecar.api().address());
    let output = rig.run(rig.command().args(line.split(' ')));
    assert_eq!(output.code, Some(0), "{output:?}");
    output
}

#[test]
fn it_names_the_next_leader_and_warns_of_nothing() {
    let rig = quick_rig();
    let a = leader(&rig, "a");
    let b = candidate(&rig, "b", 100, &a);
    // Late enough that the answer to the step-down itself cannot name it.
    let _trap = (b.proxy()).once(rig::Request::is_write, rig::Fault::Late(rig::millis(200)));
    let output = step_down(&rig, &a, "--to b");
    assert!(
        words(&output.stdout).contains(&vec!["leader", "b"]),
        "{output:?}"
    );
    assert_eq!(output.stderr, "");
}

#[test]
fn it_names_the_next_leader_after_the_head_start_of_an_absent_one() {
    let rig = rig();
    // The command goes by this pod's retry period, and so waits far longer than `b` does.
    let a = rig.sidecar("a").args(["--lease-duration=60s"]).start();
    a.wait_to_lead();
    let _b = candidate(&rig, "b", 100, &a);
    let output = step_down(&rig, &a, "--for forever --to nobody");
    assert!(
        words(&output.stdout).contains(&vec!["leader", "b"]),
        "{output:?}"
    );
}

#[test]
fn it_warns_of_a_successor_that_will_not_lead_and_steps_down_all_the_same() {
    let rig = quick_rig();
    let a = leader(&rig, "a");
    let b = candidate(&rig, "b", 0, &a);
    let token = a.wait_to_lead();
    let output = step_down(&rig, &b, "--to a");
    assert!(
        output
            .stderr
            .contains("warning: --to a: this pod does not lead"),
        "{output:?}"
    );
    assert_eq!(a.wait_to_lead(), token);

    for (to, fault) in [
        ("b", "not eligible"),
        ("bb", "no such candidate"),
        ("a", "this pod;"),
    ] {
        let token = a.wait_to_lead();
        let output = step_down(&rig, &a, &format!("--for 0s --to {to}"));
        assert!(output.stderr.contains(fault), "{output:?}");
        assert!(a.wait_to_lead() > token);
    }
}

#[test]
fn it_does_not_wait_for_a_leader_when_nobody_else_is_eligible() {
    let rig = quick_rig();
    let a = leader(&rig, "a");
    let _b = candidate(&rig, "b", 0, &a);
    // Had it waited, it would have seen this pod lead again.
    let output = step_down(&rig, &a, "--for 500ms");
    assert!(
        words(&output.stdout).contains(&vec!["leader", "none", "known"]),
        "{output:?}"
    );
}
