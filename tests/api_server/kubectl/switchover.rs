use std::thread::sleep;

use rig::{Fault, Request, Rig, Sidecar, Signal, Value, json, secs};

use super::{Person, candidate, failed, request, wait_for_remark, write_as_holder};
use crate::{leader, quick_rig, rig};

fn leader_with_a_hold(rig: &Rig) -> Sidecar {
    let a = rig.sidecar("a");
    let a = a
        .args([
            "--lease-duration=120s",
            "--retry-period=1s",
            "--drain-timeout=100s",
        ])
        .start();
    a.wait_to_lead();
    a.api().call("PUT", "/holds/job?for=max").ok();
    a
}

#[test]
fn the_lead_moves_to_the_target_or_else_to_the_first_in_line() {
    let rig = quick_rig();
    let a = leader(&rig, "a");
    let (b, c) = (candidate(&rig, "b", 50, &a), candidate(&rig, "c", 200, &a));
    let person = Person::who_may_write(&rig);
    assert_eq!(
        person.succeeds("switchover web --to pod/b").stdout,
        "b leads now.\n"
    );
    b.wait_to_lead();

    let moved = person.json("switchover leases.coordination.k8s.io/web");
    assert_eq!(
        [&moved["lease"], &moved["from"], &moved["to"]],
        ["web", "b", "c"]
    );
    let token = c.wait_to_lead();
    assert_eq!(
        person.json("describe web")["history"][2]["reason"],
        "switchover"
    );

    assert_eq!(
        person.succeeds("switchover web --to c").stdout,
        "c already leads.\n"
    );
    assert_eq!((c.wait_to_lead(), request(&rig)), (token, Value::Null));
}

#[test]
fn a_target_that_cannot_lead_is_refused_before_anything_is_written() {
    let rig = quick_rig();
    let a = leader(&rig, "a");
    let _b = candidate(&rig, "b", 0, &a);
    let person = Person::who_may_write(&rig);
    person.fails("switchover web", "nobody is eligible to follow a");
    let _c = candidate(&rig, "c", 100, &a);
    person.fails(
        "switchover web --to b",
        "b is not eligible; these are eligible: c",
    );
    person.fails("switchover web --to cc", "cc is not a candidate");
    assert!(
        !person
            .proxy()
            .requests()
            .iter()
            .any(Request::is_write_or_dry_run)
    );
}

#[test]
fn it_waits_out_the_holds_and_lets_no_other_request_replace_its_own() {
    let rig = quick_rig();
    let a = leader_with_a_hold(&rig);
    let (b, _c) = (candidate(&rig, "b", 100, &a), candidate(&rig, "c", 100, &a));
    let person = Person::who_may_write(&rig);
    let asking = person.spawn("switchover web --to b");
    wait_for_remark(&asking, "waiting for its holds");
    person.fails("switchover web --to c", "a switchover to b is under way");
    person.fails("switchover web --to a", "a switchover to b is under way");
    assert!(asking.is_running() && !b.leads());

    let _trap = person.proxy().once(Request::is_read, Fault::html(502));
    wait_for_remark(&asking, "trying again");
    a.api().delete("/holds/job");
    assert_eq!(asking.finish().code, Some(0));
    b.wait_to_lead();
}

#[test]
fn a_target_that_drops_out_during_the_holds_is_no_refusal() {
    let rig = quick_rig();
    let a = rig.sidecar("a").args([
        "--lease-duration=120s",
        "--retry-period=5s",
        "--drain-timeout=100s",
    ]);
    let a = a.start();
    a.wait_to_lead();
    let (b, _c) = (candidate(&rig, "b", 100, &a), candidate(&rig, "c", 100, &a));
    a.api().call("PUT", "/holds/job?for=max").ok();
    let person = Person::who_may_write(&rig);
    let asking = person.spawn("switchover web --to b");
    wait_for_remark(&asking, "Asked a");
    b.api().call("PUT", "/priority?value=0").ok();
    rig::wait("the holder knows", || {
        let all = a.api().get("/candidates").ok();
        all["candidates"][2]["priority"] == 0
    });
    a.proxy().wait_for_commits(1);
    assert_eq!(request(&rig), "b");
    a.api().delete("/holds/job");
    failed(&asking, "b did not take the Lease, and c did");
    assert!(a.complaints().is_empty());
}

#[test]
fn a_holder_whose_request_was_withdrawn_still_shows_that_it_hands_over() {
    let rig = quick_rig();
    let a = leader_with_a_hold(&rig);
    let _b = candidate(&rig, "b", 100, &a);
    let person = Person::who_may_write(&rig);
    let asking = person.spawn("switchover web");
    wait_for_remark(&asking, "hand over to the next in line");
    wait_for_remark(&asking, "waiting for its holds");
    asking.signal(Signal::INT);
    failed(&asking, "goes on with that");
    rig::wait("the Lease shows it", || {
        (person.succeeds("describe web").stdout).contains("leader, not eligible")
    });
    person.fails("switchover web --to a", "a is not eligible");

    for (to, warning) in [
        ("x", "no such candidate is listed, and a handover has begun"),
        ("b", "has begun already"),
    ] {
        let line = format!("step-down --to {to} --sidecar {}", a.api().address());
        let stepping_down = rig.spawn("step-down", rig.command().args(line.split(' ')));
        wait_for_remark(&stepping_down, warning);
    }
}

fn list_b(rig: &Rig, doubt: Value) {
    list_b_for(rig, 600, doubt);
}

fn list_b_for(rig: &Rig, lease_seconds: u64, doubt: Value) {
    let b = json!({"id": "b", "uid": "1", "priority": 100, "eligible": true, "doubt": doubt});
    write_as_holder(rig, lease_seconds, |all| {
        all["leasehold/roster"] = json!([b]).to_string().into()
    });
}

fn second_read() -> impl FnMut(&Request) -> bool {
    let mut reads = 0;
    move |request| {
        reads += usize::from(request.is_read());
        reads == 2
    }
}

#[test]
fn a_target_that_may_be_gone_is_asked_for_only_once_it_has_answered() {
    let rig = rig();
    list_b(&rig, json!(1));
    let person = Person::who_may_write(&rig);
    let shown = person.succeeds("describe web").stdout;
    assert!(shown.contains("eligible, may be gone"), "{shown}");
    person.fails("switchover web --to b --timeout 1s", "b may be gone");
    let sent = person.proxy().requests();
    assert!(!sent.iter().any(Request::is_write_or_dry_run));

    let asking = person.spawn("switchover web --to b");
    rig::wait("it reads again", || {
        person.proxy().requests().len() > sent.len() + 1
    });
    list_b(&rig, Value::Null);
    wait_for_remark(&asking, "Asked ghost");
}

#[test]
fn a_target_that_answers_after_the_timeout_is_not_asked_for() {
    let rig = rig();
    list_b(&rig, json!(1));
    let person = Person::who_may_write(&rig);
    let trap = person.proxy().once(second_read(), Fault::Hold);
    let asking = person.spawn("switchover web --to b --timeout 1s");
    trap.wait();
    list_b(&rig, Value::Null);
    sleep(secs(1));
    trap.release();
    failed(&asking, "has not answered the leader in time");
    let sent = person.proxy().requests();
    assert!(!sent.iter().any(Request::is_write_or_dry_run));
}

#[test]
fn a_late_answer_to_a_doubt_counts_and_the_wait_for_it_comes_off_the_timeout() {
    let rig = rig();
    let person = Person::who_may_write(&rig);
    let read = person.proxy().once(second_read(), Fault::Hold);
    let write = (person.proxy()).once(Request::is_write_or_dry_run, Fault::Hold);
    // With this lease, the command waits 6 s for a doubted target.
    list_b_for(&rig, 10, json!(1));
    let asking = person.spawn("switchover web --to b --timeout 12s");
    for trap in [read, write] {
        trap.wait();
        list_b(&rig, Value::Null);
        sleep(secs(6));
        trap.release();
    }
    failed(&asking, "no new leader within 12s");
    // The third is to withdraw the request, so none waited for a new leader.
    let sent = person.proxy().requests();
    assert_eq!(sent.iter().filter(|it| it.is_read()).count(), 3);
}

#[test]
fn the_timeout_covers_what_comes_before_the_wait_for_a_new_leader() {
    let rig = rig();
    list_b(&rig, Value::Null);
    let person = Person::who_may_write(&rig);
    let trap = (person.proxy()).once(Request::is_write_or_dry_run, Fault::Hold);
    let asking = person.spawn("switchover web --to b --timeout 2s");
    trap.wait();
    sleep(secs(2));
    trap.release();
    failed(&asking, "no new leader within 2s");
    // One before the request and one to withdraw it, so none waited for a new leader.
    let sent = person.proxy().requests();
    assert_eq!(sent.iter().filter(|it| it.is_read()).count(), 2);
}

#[test]
fn neither_a_holder_that_steps_down_nor_its_namesake_is_a_target() {
    let rig = rig();
    let entry = |uid, is| json!({"id": "ghost", "uid": uid, "priority": 100, "eligible": is});
    let roster = json!([entry("0", true), entry("1", false)]).to_string();
    write_as_holder(&rig, 600, |all| all["leasehold/roster"] = json!(roster));
    let person = Person::who_may_write(&rig);
    person.fails("switchover web --to ghost", "ghost is not eligible");
    person.fails("switchover web", "nobody is eligible to follow ghost");
}

#[test]
fn it_fails_if_another_pod_ends_up_leading() {
    let rig = quick_rig();
    let a = leader(&rig, "a");
    let (b, c) = (candidate(&rig, "b", 200, &a), candidate(&rig, "c", 300, &a));
    b.kill();
    let output = Person::who_may_write(&rig).fails("switchover web --to b", "b did not take");
    assert_eq!(output.stdout, "c leads now.\n");
    c.wait_to_lead();
}

#[test]
fn it_fails_if_the_holder_takes_the_lease_back() {
    let rig = quick_rig();
    let a = leader(&rig, "a");
    candidate(&rig, "b", 100, &a).kill();
    Person::who_may_write(&rig).fails("switchover web", "a took it back");
}

#[test]
fn a_refusal_by_the_holder_is_told_from_a_drain() {
    let rig = rig();
    write_as_holder(&rig, 600, |_| {});
    let person = Person::who_may_write(&rig);
    let asking = person.spawn("switchover web --to b");
    wait_for_remark(&asking, "Asked ghost");
    write_as_holder(&rig, 600, |all| all["leasehold/roster"] = "[]".into());
    failed(&asking, "ghost refused: b is not a candidate");
}

#[test]
fn a_holder_that_never_answers_finds_no_request_when_it_wakes() {
    let rig = rig();
    let a = rig
        .sidecar("a")
        .args(["--lease-duration=20s", "--retry-period=1s"])
        .start();
    let token = a.wait_to_lead();
    let _b = candidate(&rig, "b", 100, &a);
    let person = Person::who_may_write(&rig);
    a.kill();
    person.fails(
        "switchover web",
        "a cannot be asked: it has not answered in 11s",
    );
    assert_eq!(request(&rig), Value::Null);
    a.start();
    assert!(a.wait_to_lead() > token);
}

#[test]
fn a_signal_the_timeout_and_a_lost_answer_each_withdraw_the_request() {
    let rig = rig();
    write_as_holder(&rig, 600, |_| {});
    let (person, before) = (Person::who_may_write(&rig), rig.lease());
    let is_as_before = |output: rig::Output| {
        assert!(output.stderr.contains("withdrawn"), "{output:?}");
        let now = rig.lease();
        assert_eq!(
            now["metadata"]["annotations"],
            before["metadata"]["annotations"]
        );
        assert_eq!(now["spec"], before["spec"]);
    };
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
        let asking = person.spawn("switchover web");
        wait_for_remark(&asking, "Asked ghost");
        assert_eq!(request(&rig), "any");
        asking.signal(signal);
        is_as_before(failed(&asking, "interrupted"));
    }
    is_as_before(person.fails("switchover web --timeout 1s", "no new leader within 1s"));
    let _trap = person
        .proxy()
        .once(Request::is_write_or_dry_run, Fault::CloseAfterCommit);
    is_as_before(person.fails("switchover web", "cannot update"));
}

#[test]
fn a_request_that_cannot_be_withdrawn_comes_with_the_way_to_remove_it() {
    let rig = rig();
    write_as_holder(&rig, 600, |_| {});
    let person = Person::who_may_write(&rig);
    let asking = person.spawn("switchover web");
    wait_for_remark(&asking, "Asked ghost");
    let _trap = person.proxy().always(Request::any, Fault::html(503));
    asking.signal(Signal::INT);
    failed(&asking, "lease web leasehold/switchover-");
}

#[test]
fn a_request_that_loses_a_race_is_sent_again_only_to_the_same_holder() {
    let rig = rig();
    let person = Person::who_may_write(&rig);
    let race = |edit: fn(&mut Value)| {
        write_as_holder(&rig, 600, |_| {});
        let trap = person
            .proxy()
            .once(Request::is_write_or_dry_run, Fault::Hold);
        let asking = person.spawn("switchover web --to b --timeout 1s");
        trap.wait();
        rig.edit_lease(edit);
        trap.release();
        asking
    };
    let asking = race(|lease| lease["metadata"]["labels"]["team"] = json!("x"));
    failed(&asking, "Asked ghost");
    let asking = race(|lease| lease["spec"]["holderIdentity"] = json!("c"));
    failed(&asking, "ghost stopped leading before it could be asked");
    let asking = race(|lease| lease["spec"]["holderIdentity"] = json!("b"));
    assert_eq!(asking.finish().code, Some(0));
    assert_eq!(request(&rig), Value::Null);
}

#[test]
fn another_elector_cannot_be_asked_though_it_left_our_roster_in_place() {
    let rig = rig();
    let person = Person::who_may_write(&rig);
    write_as_holder(&rig, 600, |_| {});
    rig.edit_lease(|lease| lease["spec"]["holderIdentity"] = json!("client-go"));
    person.fails(
        "switchover web --to b",
        "client-go cannot be asked: it keeps no candidate list",
    );
    rig.edit_lease(|lease| lease["spec"]["holderIdentity"] = json!(""));
    person.fails("switchover web", "nobody leads");
    assert!(
        !person
            .proxy()
            .requests()
            .iter()
            .any(Request::is_write_or_dry_run)
    );
}
