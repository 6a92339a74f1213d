use rig::{Rig, Signal, Value, wait};

use super::{annotate, join, stored, wait_for_line};
use crate::{leader, quick_rig, slow_rig};

fn changes(rig: &Rig) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap_or("-").to_owned();
    let tell = |it: &Value| [&it["from"], &it["to"], &it["reason"]].map(text).join(" ");
    stored(rig, "history").iter().map(tell).collect()
}

#[test]
fn a_person_a_deletion_and_a_crash_are_told_apart() {
    let rig = quick_rig();
    let a = leader(&rig, "a");
    let b = join(&rig, "b", &["--priority=90"]);
    let c = join(&rig, "c", &["--priority=80"]);
    let d = join(&rig, "d", &["--priority=70"]);
    let e = join(&rig, "e", &["--priority=60"]);
    a.api().call("POST", "/step-down?for=1h").ok();
    b.wait_to_lead();
    b.api().call("POST", "/step-down?for=forever").ok();
    c.wait_to_lead();
    assert_eq!(c.terminate(), Some(0));
    d.wait_to_lead();
    d.kill();
    e.wait_to_lead();

    let told = [
        "- a first",
        "a b stepped_down",
        "b c pod_stopping",
        "c d pod_stopping",
        "d e expired",
    ];
    assert_eq!(changes(&rig), told);
    let line = e.wait_for_log("became leader").fields;
    assert_eq!([&line["predecessor"], &line["reason"]], ["d", "expired"]);
}

#[test]
fn a_wrapper_that_leaves_on_a_signal_is_told_from_one_whose_command_failed() {
    let rig = slow_rig();
    let a = rig.sidecar("a").args(["--app-health=attached"]).start();
    let exec = |command: &[&str]| {
        let mut exec = a.command();
        exec.args(["exec", "--sidecar", &a.api().address().to_string(), "--"]);
        rig.spawn("exec", exec.args(command))
    };
    let wrapper = exec(&["sleep", "600"]);
    a.wait_to_lead();
    wrapper.signal(Signal::TERM);
    wrapper.finish();
    a.wait_for_state("follower");
    exec(&["false"]).finish();
    let _b = leader(&rig, "b");
    assert_eq!(
        changes(&rig)[1..],
        ["a a pod_stopping", "a b command_failed"]
    );
}

#[test]
fn three_pods_with_the_longest_names_and_a_full_history_fit_in_four_kib() {
    let rig = slow_rig();
    let pods = ["a", "b", "c"].map(|letter| {
        let (id, uid) = (
            letter.repeat(63),
            format!("--pod-uid={}", letter.repeat(36)),
        );
        join(&rig, &id, &[&uid, "--advertise=100.100.100.100"])
    });
    let line = [0, 2, 1].map(|index| pods[index].id()).join(" ");
    wait_for_line(&pods[0], &line);
    for turn in 1..=12 {
        let next = &pods[turn % 3];
        annotate(&rig, "leasehold/switchover", next.id());
        wait("the lead has moved", || next.leads());
    }
    assert_eq!(changes(&rig).len(), 10);
    let mut lease = rig.lease();
    lease["metadata"]["managedFields"].take();
    let size = lease.to_string().len();
    assert!(size < 4096, "{size} bytes");
}
