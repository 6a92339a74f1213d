//! `doctor` and the commands on Leases.

use rig::{election_rule, wait};

use super::{led, wait_for_spread, wait_until_ready};
use crate::kubectl::Person;
use crate::{quick_rig, rig};

#[test]
fn doctor_tries_every_lease() {
    let rig = rig();
    let builder = rig.sidecar("a").leases(&["mail", "report", "gc"]);
    let pod = builder.role(&["mail", "gc"].map(election_rule)).build();
    let output = rig.run(pod.command().arg("doctor"));
    let failures = Vec::from_iter(output.stdout.lines().filter(|it| it.starts_with("FAIL")));
    assert_eq!((output.code, failures.len()), (Some(1), 1), "{output:?}");
    assert!(failures[0].contains(r#"resourceNames: ["report"]"#));
    assert_eq!(output.stdout.matches("a dry run got through").count(), 2);
}

#[test]
fn doctor_and_kubectl_know_slots() {
    let rig = quick_rig();
    let (a, person) = (
        rig.sidecar("a").slots(2).start(),
        Person::with(&rig, &["get", "list", "update"]),
    );
    a.wait_for_trouble("slot_unfilled");
    let output = rig.run(a.command().arg("doctor"));
    assert_eq!(output.code, Some(1));
    assert!(output.stdout.contains("1 of 2 are held") && output.stdout.contains("slot_unfilled"));

    let b = rig.sidecar("b").slots(2).start();
    b.wait_to_lead();
    let c = rig.sidecar("c").slots(2).start();
    [&a, &b, &c].into_iter().for_each(wait_until_ready);
    assert!(person.succeeds("list").stdout.contains("web: slot 1 of 2"));
    let slots = person.json("describe web")["items"].take();
    assert_eq!(
        [&slots[0]["slot"], &slots[1]["slot"], &slots[1]["slots"]],
        [0, 1, 2]
    );
    assert_ne!(slots[0]["leader"], slots[1]["leader"]);
    assert_eq!(
        person
            .succeeds("describe web")
            .stdout
            .matches("Leader:")
            .count(),
        2
    );
    person.fails("switchover web", "name one of them: web-0, web-1");
    person.fails("release web --force", "name one of them: web-0, web-1");

    let of_a = led(&a).remove(0);
    wait("the Lease has b as not eligible", || {
        let listed = person.json(&format!("describe {of_a}"))["candidates"].take();
        listed[2]["id"] == "b" && listed[2]["eligible"] == false
    });
    person.fails(&format!("switchover {of_a} --to b"), "not eligible");
    assert_eq!(person.json(&format!("switchover {of_a}"))["to"], "c");
}

#[test]
fn describe_shows_the_group_and_the_line_that_the_sidecars_go_by() {
    let rig = rig();
    let start = |id| {
        let pod = rig.sidecar(id).leases(&["mail", "gc"]).start();
        wait_until_ready(&pod);
        pod
    };
    let a = start("a");
    wait_for_spread(&[&a], &[2]);
    let ([_b, c], person) = (
        ["b", "c"].map(start),
        Person::with(&rig, &["get", "list", "update"]),
    );
    assert_eq!(person.json("switchover gc")["to"], "c");

    let seen = person.json("describe mail");
    let line = Vec::from_iter(
        seen["candidates"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| &it["id"]),
    );
    assert_eq!(
        (line == ["a", "b", "c"], &seen["group"]),
        (true, &"gc".into()),
        "{seen}"
    );
    wait("a sidecar agrees", || {
        c.api().get("/leases/mail/candidates").ok()["candidates"] == seen["candidates"]
    });
    assert!(
        person
            .succeeds("describe mail")
            .stdout
            .contains("IN ITS GROUP")
    );
}
