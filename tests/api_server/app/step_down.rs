use std::time::Instant;

use rig::{Signal, secs, stays};

use super::{Sent, hold, step_down};
use crate::{follower, leader, rig};

#[test]
fn a_lone_leader_releases_and_leads_again_after_5s() {
    let rig = rig();
    let a = leader(&rig, "a");
    let (token, asked) = (a.wait_to_lead(), Instant::now());
    assert_eq!(step_down(&a, "").ok()["is_leader"], false);
    assert!(a.wait_to_lead() > token);
    assert!(asked.elapsed() >= secs(5));
}

#[test]
fn a_paused_follower_stands_again_with_for_0s() {
    let rig = rig();
    let a = leader(&rig, "a");
    let b = follower(&rig, "b", &a);
    assert_eq!(step_down(&b, "for=forever").ok()["name"], "a");
    step_down(&a, "for=forever").ok();
    stays(secs(3), "nobody leads", || !a.leads() && !b.leads());
    step_down(&b, "for=0s").ok();
    b.wait_to_lead();
}

#[test]
fn the_named_successor_wins_though_it_is_slower() {
    let rig = rig();
    let a = leader(&rig, "a");
    // Its retry period makes the head start 80 s.
    let b = rig.sidecar("b").args(["--lease-duration=300s"]).start();
    b.wait_to_follow("a");
    let c = follower(&rig, "c", &a);
    c.proxy().delay_answers(secs(1));
    step_down(&a, "for=forever&to=c").ok();
    c.wait_to_lead();
    assert!(b.logged("became leader").is_empty());
}

#[test]
fn an_absent_successor_costs_only_its_head_start() {
    let rig = rig();
    // Waiting for this Lease to expire would fail the test.
    let a = rig.sidecar("a").args(["--lease-duration=140s"]).start();
    a.wait_to_lead();
    let b = follower(&rig, "b", &a);
    let asked = Instant::now();
    step_down(&a, "for=forever&to=nobody").ok();
    b.wait_to_lead();
    assert!(asked.elapsed() >= secs(4));
}

#[test]
fn its_answer_gets_out_though_the_sidecar_exits() {
    let rig = rig();
    let a = leader(&rig, "a");
    hold(&a, "job", "max");
    let stepping_down = Sent::to(a.api().address(), "POST /step-down");
    a.wait_for_state("draining");
    a.signal(Signal::TERM);
    assert_eq!(a.wait_for_exit(), Some(0));
    assert_eq!(stepping_down.answer().0, 200);
}

#[test]
fn it_ends_with_the_api_server_gone() {
    let rig = rig();
    let a = leader(&rig, "a");
    a.proxy().cut_off();
    assert_eq!(step_down(&a, "for=forever").ok()["is_leader"], false);
}
