//! What passes through a connection, directly and over a hop.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener};

use super::app::pattern;
use super::*;

#[test]
fn every_pod_reaches_the_leaders_app_which_may_speak_first() {
    let rig = slow_rig();
    let pods = pods(&rig, ["a", "b", "c"], &[]);

    let clients = pods.each_ref().map(|pod| pod.reach("a"));

    let open = pods.each_ref().map(|pod| pod.count("open_connections"));
    assert_eq!(open, [3, 1, 1]);
    clients.into_iter().for_each(|mut it| it.assert_works());
    assert_eq!([pods[1].app.accepted(), pods[2].app.accepted()], [0, 0]);
    pods.iter().for_each(|pod| pod.assert_quiet());
}

#[test]
fn client_that_has_finished_still_gets_its_answer_and_a_clean_end() {
    let rig = slow_rig();
    for pod in &pods(&rig, ["a", "b"], &[]) {
        let (mut client, mut answer) = (pod.connect(), String::new());
        client.send("last");

        client.stream().shutdown(Shutdown::Write).unwrap();

        client.0.read_to_string(&mut answer).unwrap();
        assert_eq!(answer, "a\nlast\nbye\n");
        pod.wait_for_count("open_connections", 0);
    }
}

#[test]
fn app_that_has_finished_still_hears_its_client_and_a_reset_stays_a_reset() {
    let rig = slow_rig();
    let a = Pod::build(rig.sidecar("a"), "a");
    let app = TcpListener::bind(a.app.address()).unwrap();
    a.start();
    a.wait_to_lead();
    for pod in [&a, &pod(&rig, "b", &[])] {
        let (mut client, mut heard) = (pod.connect(), String::new());
        let mut server = app.accept().unwrap().0;
        server.shutdown(Shutdown::Write).unwrap();
        assert_eq!(client.0.read(&mut [0]).unwrap(), 0);
        client.send("still here");
        drop(client);
        server.read_to_string(&mut heard).unwrap();
        assert_eq!(heard, "still here\n");

        let mut client = pod.connect();
        let mut server = app.accept().unwrap().0;
        client.send("unread, so the close is a reset");
        server.peek(&mut [0]).unwrap();
        server.write_all(b"go away\n").unwrap();
        drop(server);
        assert_eq!(client.line(), "go away");
        client.assert_reset();
    }
}

#[test]
fn client_that_does_not_read_is_held_back_and_loses_nothing() {
    let rig = slow_rig();
    for pod in &pods(&rig, ["a", "b"], &[]) {
        let (mut client, mut echo) = (pod.reach("a"), Vec::new());

        let sent = client.fill();

        pod.reach("a").assert_works();
        client.stream().shutdown(Shutdown::Write).unwrap();
        client.0.read_to_end(&mut echo).unwrap();
        let is_whole = echo == [pattern(sent), b"bye\n".into()].concat();
        assert!(is_whole, "{sent} bytes came back as {}", echo.len());
    }
}

#[test]
fn each_mapping_reaches_its_own_target() {
    let rig = slow_rig();
    let (ports, admin) = ([Port::reserve(), Port::reserve()], App::new("admin"));
    admin.start();
    let second = |port: &Port, target| format!("--proxy={}={target}", port.address());
    let a = pod(&rig, "a", &[&second(&ports[0], admin.address())]);
    a.wait_to_lead();
    let unused = Port::reserve();
    let b = pod(&rig, "b", &[&second(&ports[1], unused.address())]);

    b.reach("a");
    for port in ports {
        assert_eq!(Client::of(port.address()).line(), "admin");
    }
    pod(&rig, "c", &["--proxy-wait=10s"]).assert_turns_away("no --proxy for this port");
}
