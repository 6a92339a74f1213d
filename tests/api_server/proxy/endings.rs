//! When open connections are closed, and when they are not.

use std::sync::atomic::Ordering::SeqCst;
use std::thread;

use rig::{millis, secs, stays};

use super::*;
use crate::SHORT_LEASE;
use crate::grace::GRACE;

#[test]
fn handover_closes_connections_before_its_holds_have_ended() {
    let rig = slow_rig();
    let [a, b] = pods(&rig, ["a", "b"], &["--drain-timeout=5m"]);
    let clients = [a.reach("a"), b.reach("a")];
    assert_eq!(a.api().call("PUT", "/holds/job?for=4m").status, 200);

    let mut stepping_down = Client::of(a.api().address());
    stepping_down.send("POST /step-down?for=forever HTTP/1.1\r\nHost: localhost\r\n\r");

    clients.into_iter().for_each(|mut it| it.assert_reset());
    a.app.wait_until_alone();
    let (accepted, late) = (a.app.accepted(), [a.connect(), b.connect()]);
    let hops = a.relay().connections();
    wait("a has refused hops", || a.relay().connections() > hops + 3);
    assert_eq!(a.status().state, "draining");
    a.api().delete("/holds/job");

    assert_eq!(late.map(|mut client| client.line()), ["b", "b"]);
    assert_eq!(a.app.accepted(), accepted);
    assert_eq!(stepping_down.line(), "HTTP/1.1 200 OK");
}

#[test]
fn lapse_closes_connections_and_new_ones_wait_for_the_renewal() {
    let rig = quick_rig();
    let [a] = pods(&rig, ["a"], &[]);
    let mut client = a.reach("a");

    a.proxy().cut_off();

    client.assert_reset();
    assert!(!a.leads());
    let mut client = a.connect();
    a.wait_for_count("waiting_connections", 1);
    a.proxy().heal();
    assert_eq!(client.line(), "a");
}

#[test]
fn no_byte_reaches_the_app_after_a_pause_past_the_claim() {
    let rig = quick_rig();
    let [a, b] = pods(&rig, ["a", "b"], &[]);
    let mut direct = Vec::from_iter((0..20).map(|_| a.reach("a")));
    let mut hopped = b.reach("a");

    a.freeze();
    direct.iter().for_each(|client| client.send("late"));
    hopped.send("late");
    b.wait_to_lead();
    hopped.assert_reset();
    a.thaw();

    direct.iter_mut().for_each(Client::assert_reset);
    a.app.wait_until_alone();
    assert_eq!(a.app.received(), 0);
    a.reach("b");
}

#[test]
fn pause_past_the_claim_ends_connections_though_the_token_goes_on() {
    let rig = quick_rig();
    let [a] = pods(&rig, ["a"], &[]);
    let (token, mut client) = (a.wait_to_lead(), a.reach("a"));

    a.freeze();
    client.send("late");
    stays(secs(SHORT_LEASE), "nothing arrives", || {
        a.app.received() == 0
    });
    a.thaw();

    client.assert_reset();
    assert_eq!(a.wait_to_lead(), token);
    a.app.wait_until_alone();
    assert_eq!(a.app.received(), 0);
}

#[test]
fn bytes_that_are_queued_for_a_slow_app_are_discarded() {
    let rig = slow_rig();
    let [a] = pods(&rig, ["a"], &[]);
    a.app.state.is_deaf.store(true, SeqCst);
    let client = a.reach("a");
    let sent = client.fill();

    a.step_down();
    a.wait_for_count("open_connections", 0);
    a.app.state.is_deaf.store(false, SeqCst);

    a.app.wait_until_alone();
    // Only what its own socket had taken in, which does not grow while it reads nothing.
    let received = a.app.received();
    assert!(
        received <= 256 << 10 && sent > 1 << 20,
        "{received} of {sent}"
    );
}

#[test]
fn follower_closes_its_hops_when_it_learns_of_another_leader() {
    let rig = slow_rig();
    let [a, b, c] = pods(&rig, ["a", "b", "c"], &[]);
    c.step_down();
    let mut client = c.reach("a");
    a.relay().cut_off();

    a.step_down();

    client.assert_reset();
    c.reach(b.id());
}

#[test]
fn follower_closes_its_hops_to_a_leader_that_renews_but_is_silent() {
    let rig = quick_rig();
    let [a, b] = pods(&rig, ["a", "b"], &[]);
    let mut client = b.reach("a");

    a.relay().cut_off();

    client.assert_reset();
    assert!(a.leads());
    a.relay().heal();
    b.reach("a");
}

#[track_caller]
fn assert_all_go_on(pods: &[Pod], clients: &mut [Client]) {
    stays(secs(SHORT_LEASE * 3 / 2), "the connections work", || {
        clients.iter_mut().for_each(Client::assert_works);
        thread::sleep(millis(100));
        true
    });
    pods.iter().for_each(|pod| pod.reach("a").assert_works());
}

#[test]
fn connections_old_and_new_work_through_an_outage_under_grace() {
    let rig = quick_rig();
    let grace = format!("--outage-grace={}", GRACE.as_secs());
    let pods = pods(&rig, ["a", "b"], &[&grace]);
    wait("b is a member", || {
        let note = rig.lease()["metadata"]["annotations"]["leasehold/grace"].to_string();
        note.contains(&pods[1].identity())
    });
    pods[0].proxy().wait_for_commits(1);
    let mut clients = pods.each_ref().map(|pod| pod.reach("a"));

    pods.iter().rev().for_each(|pod| pod.proxy().cut_off());

    assert_all_go_on(&pods, &mut clients);
}

#[test]
fn hops_outlast_a_deleted_lease_and_a_follower_that_loses_the_api_server() {
    let rig = quick_rig();
    let pods = pods(&rig, ["a", "b"], &[]);
    let mut clients = pods.each_ref().map(|pod| pod.reach("a"));

    rig.delete_lease();
    pods[0].proxy().wait_for_commits(2);
    pods[1].proxy().cut_off();

    assert_all_go_on(&pods, &mut clients);
}
