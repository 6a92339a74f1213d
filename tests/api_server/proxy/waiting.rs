//! New connections, while nobody takes them.

use std::io::BufRead;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;

use rig::millis;

use super::*;

#[test]
fn connections_wait_through_a_handover_with_what_they_have_sent() {
    let rig = slow_rig();
    let [a, b, c] = pods(&rig, ["a", "b", "c"], &[]);
    c.step_down();
    b.step_down();
    a.step_down();
    for pod in [&b, &c] {
        pod.wait_until("knows of no leader", |status| status.name.is_empty());
    }
    let clients = [&a, &b, &c].map(|pod| {
        let client = pod.connect();
        client.send("early");
        pod.wait_for_count("waiting_connections", 1);
        client
    });

    b.api().call("POST", "/step-down?for=0s");

    for mut client in clients {
        assert_eq!([client.line(), client.line()], ["b", "early"]);
    }
    assert_eq!(a.app.received(), 0);
}

#[test]
fn handover_under_a_stream_of_connections_refuses_none() {
    let rig = slow_rig();
    let pods = pods(&rig, ["a", "b", "c"], &[]);
    let has_ended = AtomicBool::new(false);
    let visit = |pod: &Pod| {
        let mut cut = 0;
        loop {
            let mut name = String::new();
            let _ = pod.connect().0.read_line(&mut name);
            match name.trim() {
                "" => cut += 1,
                "b" | "c" if has_ended.load(SeqCst) => return cut,
                _ => thread::sleep(millis(2)),
            }
        }
    };

    thread::scope(|scope| {
        let visitors = pods.each_ref().map(|pod| scope.spawn(|| visit(pod)));
        wait("the visitors are busy", || pods[0].app.accepted() > 30);
        pods[0].step_down();
        has_ended.store(true, SeqCst);
        // The one that is open at that moment ends with the lead.
        assert!(visitors.into_iter().all(|it| it.join().unwrap() <= 1));
    });

    pods.iter().for_each(|pod| pod.assert_quiet());
}

#[test]
fn connections_wait_for_an_app_that_does_not_listen_yet() {
    let rig = slow_rig();
    let a = Pod::build(rig.sidecar("a"), "a");
    a.start();
    a.wait_to_lead();
    let b = pod(&rig, "b", &[]);
    let clients = [a.connect(), b.connect()];
    clients.iter().for_each(|client| client.send("early"));
    wait("a has refused hops", || a.relay().connections() > 3);

    a.app.start();

    for mut client in clients {
        assert_eq!([client.line(), client.line()], ["a", "early"]);
    }
}

#[test]
fn connection_waits_for_a_leader_that_cannot_be_reached() {
    let rig = slow_rig();
    let [a, b] = pods(&rig, ["a", "b"], &[]);
    let before = a.relay().connections();
    a.relay().cut_off();
    let mut client = b.connect();
    wait("b has tried", || a.relay().connections() > before);

    a.relay().heal();

    assert_eq!(client.line(), "a");
}

#[test]
fn default_wait_outlasts_the_crash_of_the_leader() {
    let rig = quick_rig();
    let [a, b] = pods(&rig, ["a", "b"], &[]);
    let mut open = b.reach("a");

    a.kill();

    assert!(!matches!(open.0.fill_buf(), Ok([_, ..])));
    b.reach("b").assert_works();
}

#[test]
fn wait_has_an_end_which_is_counted_and_explained_once() {
    let rig = slow_rig();
    let a = pod(&rig, "a", &["--priority=0", "--proxy-wait=300ms"]);

    a.assert_turns_away("it waited for 300ms: no pod is serving");
    a.connect().assert_reset();

    a.wait_for_count("timed_out_connections_total", 2);
    assert_eq!(a.count("waiting_connections"), 0);
    assert_eq!(a.terminate(), Some(0));
    assert_eq!(a.logged(TURNED_AWAY).len(), 1);
}

#[test]
fn leader_without_a_proxy_is_named_as_the_reason() {
    let rig = slow_rig();
    let _a = crate::leader(&rig, "a");
    let b = pod(&rig, "b", &["--proxy-wait=300ms"]);
    b.wait_to_follow("a");

    b.assert_turns_away("the leader has no --proxy");
}
