use std::time::Instant;

use rig::{Fault, Request, json, secs};

use super::{Person, failed, wait_for_remark, write_as_holder, write_as_holder_with_grace};
use crate::{follower, leader, quick_rig, rig, slow_rig};

#[test]
fn a_holder_that_renews_is_left_alone() {
    let rig = quick_rig();
    let a = rig.sidecar("a").args(["--retry-period=3s"]).start();
    let token = a.wait_to_lead();
    let person = Person::who_may_write(&rig);
    person.fails("release web --force", "a is alive");
    assert!(
        !person
            .proxy()
            .requests()
            .iter()
            .any(Request::is_write_or_dry_run)
    );
    assert_eq!(a.wait_to_lead(), token);
}

#[test]
fn a_dead_holders_long_lease_is_freed_only_with_force() {
    // The release cuts short a claim that the dead holder had promised, which is its purpose.
    let rig = slow_rig().unobserved();
    let a = leader(&rig, "a");
    let b = follower(&rig, "b", &a);
    a.kill();
    let person = Person::who_may_write(&rig);
    let told = person
        .fails("release web", "'--force' watches for 300s")
        .stderr;
    assert!(told.contains("both lead for up to 10m0s"), "{told}");
    assert!(
        !person
            .proxy()
            .requests()
            .iter()
            .any(Request::is_write_or_dry_run)
    );

    let done = person.json("release web --force --watch-for 1s");
    assert_eq!(
        (&done["from"], &done["released"]),
        (&json!("a"), &json!(true))
    );
    b.wait_to_lead();
    let all = person.json("describe web");
    let change = &all["history"][1];
    assert_eq!(
        [&change["from"], &change["to"], &change["reason"]],
        ["a", "b", "released"]
    );
    assert_eq!(all["candidates"].as_array().unwrap().len(), 1);
}

#[test]
fn with_grace_it_watches_for_the_holders_own_duration_and_a_newcomer_then_leads() {
    let rig = rig();
    write_as_holder_with_grace(&rig);
    let (person, start) = (Person::who_may_write(&rig), Instant::now());
    let told = person.succeeds("release web --force").stderr;
    assert!(
        told.contains("Watching for 2s") && told.contains("up to 1h0m"),
        "{told}"
    );
    assert!(start.elapsed() >= secs(2));
    assert_eq!(rig.lease()["spec"]["leaseTransitions"], 7);
    assert_eq!(person.json("release web --force")["released"], false);

    let _newcomer = leader(&rig, "new");
    assert_eq!(person.json("describe web")["history"][0]["from"], "ghost");
}

#[test]
fn a_renewal_after_the_last_look_stops_the_release() {
    let rig = rig();
    write_as_holder_with_grace(&rig);
    let person = Person::who_may_write(&rig);
    let trap = person
        .proxy()
        .once(Request::is_write_or_dry_run, Fault::Hold);
    let releasing = person.spawn("release web --force");
    trap.wait();
    rig.edit_lease(|lease| lease["spec"]["renewTime"] = json!("2001-01-01T00:00:02.000000Z"));
    trap.release();
    failed(&releasing, "changed at the last moment");
    assert_eq!(rig.holder(), "ghost_1");
}

#[test]
fn an_outage_during_the_watch_proves_nothing_about_the_holder() {
    let rig = rig();
    write_as_holder(&rig, 60, |_| {});
    let person = Person::who_may_write(&rig);
    let releasing = person.spawn("release web --force");
    wait_for_remark(&releasing, "Watching for 30s");
    let _trap = person.proxy().once(Request::is_read, Fault::html(503));
    failed(&releasing, "nothing was released");
    assert_eq!(rig.holder(), "ghost_1");
}

#[test]
fn a_slot_stays_in_its_group() {
    let rig = rig();
    write_as_holder(&rig, 1, |all| {
        (all["leasehold/group"], all["leasehold/slots"]) = (json!("jobs"), json!("2"));
    });
    let person = Person::who_may_write(&rig);
    person.succeeds("release web --force");
    let after = person.json("describe web");
    assert_eq!(
        (&after["group"], &after["slots"]),
        (&json!("jobs"), &json!(2))
    );
}

#[test]
fn another_electors_retry_period_is_not_taken_for_known() {
    let rig = rig();
    rig.edit_lease(|lease| {
        lease["spec"] = json!({"holderIdentity": "x", "leaseDurationSeconds": 60})
    });
    Person::who_may_write(&rig).fails("release web", "may renew less often than every 30s");
}

#[test]
fn another_electors_lease_gets_nothing_of_ours() {
    let rig = rig();
    rig.edit_lease(|lease| {
        lease["spec"] = json!({"holderIdentity": "x", "leaseDurationSeconds": 1})
    });
    Person::who_may_write(&rig).succeeds("release web --force");
    let metadata = &rig.lease()["metadata"];
    assert!(
        metadata["labels"].is_null() && metadata["annotations"].is_null(),
        "{metadata}"
    );
    assert_eq!(rig.holder(), "");
}

#[test]
fn a_real_holder_with_grace_is_spared_while_it_lives_and_released_once_dead() {
    let rig = quick_rig().unobserved();
    let with_grace = |id| {
        let flags = ["--outage-grace=1h", "--peer-listen=localhost:0"];
        rig.sidecar(id)
            .args(flags)
            .env("POD_IP", "127.0.0.1")
            .start()
    };
    let a = with_grace("a");
    a.wait_to_lead();
    let person = Person::who_may_write(&rig);
    person.fails("release web --force", "a is alive");
    a.kill();
    let newcomer = with_grace("new");
    newcomer.wait_to_follow("a");
    let told = person.succeeds("release web --force").stderr;
    assert!(told.contains("Watching for 8s"), "{told}");
    newcomer.wait_to_lead();
}
