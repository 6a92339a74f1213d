//! What the two listeners answer about the election.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use rig::{Client, Port, json, wait};

use crate::{follower, leader, rig, slow_rig};

#[test]
fn status_is_the_same_on_both_listeners() {
    let rig = slow_rig();
    let a = rig.sidecar("a").env("POD_IP", "10.98.0.7").start();
    let token = a.wait_to_lead();
    let b = follower(&rig, "b", &a);
    let lease = format!("{}/web", rig.namespace());

    for listener in [a.api(), a.probes()] {
        let answer = listener.get("/leader");
        assert_eq!(answer.header("content-type"), Some("application/json"));
        let mut status = answer.ok();
        assert!(status["expires_in_ms"].take().is_u64());
        let expected = json!({
            "name": "a", "is_leader": true, "state": "leader", "id": "a", "lease": lease,
            "serving": true, "leader_serving": true,
            "address": "10.98.0.7", "fencing_token": token, "fencing_token_str": token.to_string(),
            "expires_in_ms": null, "grace_remaining_ms": null, "trouble": null, "slot": null,
            "priority": 100, "eligible": true, "ineligible_reason": null,
        });
        assert_eq!(status, expected);
    }
    for listener in [b.api(), b.probes()] {
        let expected = json!({
            "name": "a", "is_leader": false, "state": "follower", "id": "b", "lease": lease,
            "serving": false, "leader_serving": true,
            "address": "10.98.0.7", "fencing_token": null, "fencing_token_str": null,
            "expires_in_ms": null, "grace_remaining_ms": null, "trouble": null, "slot": null,
            "priority": 100, "eligible": true, "ineligible_reason": null,
        });
        assert_eq!(listener.get("/leader").ok(), expected);
    }
}

#[test]
fn expiry_is_computed_when_asked() {
    let rig = slow_rig();
    let a = leader(&rig, "a");
    a.proxy().cut_off();

    let first = a.status().expires_in_ms;
    a.wait_until("has less time left", |status| {
        status.is_leader && status.expires_in_ms < first
    });
}

#[test]
fn only_the_leader_passes_the_leader_probes() {
    let rig = rig();
    let a = leader(&rig, "a");
    let b = follower(&rig, "b", &a);
    wait("b is ready", || b.probe("/readyz") == 200);

    for (path, of_leader, of_follower) in [
        ("/readyz/leader", 200, 503),
        ("/readyz/holder", 200, 503),
        ("/readyz", 200, 200),
        ("/healthz", 200, 200),
        ("/metrics", 200, 200),
        ("/leader", 200, 200),
    ] {
        for (listener, expected) in [
            (a.api(), of_leader),
            (a.probes(), of_leader),
            (b.api(), of_follower),
            (b.probes(), of_follower),
        ] {
            let answer = listener.get(path);
            assert_eq!(answer.status, expected, "{path}");
            assert_eq!(answer.header("cache-control"), Some("no-store"), "{path}");
        }
    }
}

#[test]
fn wrong_requests_get_json_errors() {
    let rig = rig();
    let a = leader(&rig, "a");
    for listener in [a.api(), a.probes()] {
        for (method, path, expected) in [
            ("GET", "/leaders", 404),
            ("POST", "/leader", 405),
            ("DELETE", "/healthz", 405),
            ("GET", "/leader?wiat=leader", 400),
            ("GET", "/readyz/leader?verbose=1", 400),
        ] {
            let answer = listener.call(method, path);
            assert_eq!(answer.status, expected, "{method} {path}");
            assert!(answer.json()["error"].is_string(), "{answer:?}");
            assert_eq!(answer.header("cache-control"), Some("no-store"));
        }
    }
}

#[test]
fn localhost_and_a_bare_port_listen_on_both_ip_families() {
    let rig = rig();
    let ports = [Port::reserve(), Port::reserve()];
    let [api, probes] = ports.each_ref().map(Port::number);
    let a = rig
        .sidecar("a")
        .args([
            "--listen",
            &format!("localhost:{api}"),
            "--probe-listen",
            &format!(":{probes}"),
        ])
        .build();
    a.spawn();
    a.wait_for_log("listening");

    for ip in [
        IpAddr::from(Ipv4Addr::LOCALHOST),
        Ipv6Addr::LOCALHOST.into(),
    ] {
        for port in [api, probes] {
            assert_eq!(
                Client::new((ip, port).into()).get("/leader").ok()["id"],
                "a"
            );
        }
    }
}

#[test]
fn port_0_is_reported_in_the_log() {
    let rig = rig();
    let a = rig
        .sidecar("a")
        .args(["--listen", "127.0.0.1:0", "--probe-listen", "[::1]:0"])
        .start();

    assert!(a.probes().address().is_ipv6());
    a.wait_to_lead();
    assert_eq!(a.probe("/readyz/leader"), 200);
}
