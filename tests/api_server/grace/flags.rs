//! The flags, and the addresses that they lead to.

use std::net::{TcpListener, TcpStream};

use rig::Port;

use super::*;
use crate::checks::keeps_the_lead;

#[test]
fn settings_that_cannot_work_are_refused_before_the_lease_is_touched() {
    let rig = crate::rig();
    let a = rig.sidecar("a").env("POD_IP", "127.0.0.1").build();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let in_use = format!("--peer-listen={}", taken.local_addr().unwrap());
    for (flag, variable, words) in [
        (
            "--outage-grace=15s",
            None,
            "above the lease duration of 15s",
        ),
        ("--outage-grace=90500ms", None, "whole seconds"),
        ("--outage-grace=25h", None, "at most 24h"),
        ("--outage-grace=-1", None, "'--outage-grace"),
        (
            "--retry-period=5201ms",
            None,
            "'--retry-period' to 5.2s or less",
        ),
        ("--id=a", Some(("POD_UID", "")), "set POD_UID"),
        ("--id=a", Some(("POD_IP", "")), "set POD_IP"),
        ("--id=a", Some(("POD_IP", "web-0")), "no IP address"),
        ("--peer-advertise=web-0", None, "host:port"),
        ("--peer-advertise=:4042", None, "other pods can reach"),
        ("--peer-advertise=[::]:4042", None, "other pods can reach"),
        ("--peer-advertise=web-0:0", None, "other pods can reach"),
        ("--peer-advertise=$(POD_IP):4042", None, "did not expand"),
        (&in_use, None, "'--peer-listen': cannot listen there"),
    ] {
        let mut command = a.command();
        command.env("LEASEHOLD_PEER_LISTEN", "127.0.0.1:0");
        command.args(["--outage-grace=5m", flag]).envs(variable);
        let output = rig.run(&mut command);
        assert_eq!(output.code, Some(2), "{flag}: {output:?}");
        assert!(output.stderr.contains(words), "{flag}: {output:?}");
    }
    assert!(a.proxy().requests().is_empty());
}

#[test]
fn peers_are_reached_by_ipv4_by_ipv6_and_by_name() {
    let rig = rig();
    let port = Port::reserve();
    let named = format!("localhost:{}", port.number());
    let direct = |id, ip: &str| {
        let flags = ["--outage-grace=10m", "--peer-listen=localhost:0"];
        rig.sidecar(id).args(flags).env("POD_IP", ip)
    };
    let by_name = direct("name", "").args(["--peer-listen", &named, "--peer-advertise", &named]);
    let pods = [
        pod(&rig, "a"),
        direct("v4", "127.0.0.1"),
        direct("v6", "::1"),
        by_name,
    ];
    let (pods, token) = start_members(&rig, pods);
    let roster = annotation(&rig, "leasehold/roster").to_string();
    assert!(
        roster.contains(r#""peer":"[::1]:"#) && roster.contains(&named),
        "{roster}"
    );

    cut_off(&pods);

    keeps_the_lead(&pods[0], token, lease() * 5 / 4);
}

#[test]
fn shortest_renew_deadline_leads_through_an_outage_with_one_warning() {
    let rig = crate::rig();
    let timings = ["--renew-deadline=10s", "--retry-period=4s"];
    let (pods, token) = start_members(&rig, ["a", "b"].map(|id| pod(&rig, id).args(timings)));

    let began = cut_off(&pods);

    keeps_the_lead(&pods[0], token, secs(17));
    assert_eq!(warnings(&pods[0], began), [RESTS]);
}

#[test]
fn without_grace_no_peer_port_is_open() {
    let (rig, port) = (rig(), Port::reserve());
    let listen = format!("--peer-listen={}", port.address());
    let a = rig.sidecar("a").args([listen]).start();
    a.wait_to_lead();

    assert!(TcpStream::connect(port.address()).is_err());
    assert_eq!(grace_left(&a), None);
}
