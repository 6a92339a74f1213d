//! The limit on connections, what they cost, and what load does to the rest.

use std::io::{self, Write};
use std::net::TcpStream;
use std::path::Path;
use std::thread;

use rig::secs;

use super::*;
use crate::checks::keeps_the_lead;
use crate::{BINARY, SHORT_LEASE};

/// The reset can come before `connect` has returned.
#[track_caller]
fn assert_refuses(pod: &Pod) {
    let outcome = TcpStream::connect(pod.port.address()).and_then(|it| it.peek(&mut [0]));
    assert_eq!(outcome.unwrap_err().kind(), io::ErrorKind::ConnectionReset);
}

#[test]
fn past_the_limit_a_client_is_closed_and_counted_and_a_hop_waits() {
    let rig = slow_rig();
    let [a, b] = pods(&rig, ["a", "b"], &["--proxy-max-connections=2"]);
    let (first, mut second) = (a.reach("a"), b.reach("a"));

    assert_refuses(&a);
    let (hops, mut third) = (a.relay().connections(), b.connect());
    wait("a has refused hops", || a.relay().connections() > hops + 3);
    assert_refuses(&b);

    for pod in [&a, &b] {
        assert_eq!(pod.count("refused_connections_total"), 1);
        assert!(
            pod.wait_for_log(TURNED_AWAY)
                .text
                .contains("max-connections")
        );
    }
    second.assert_works();
    drop(first);
    assert_eq!(third.line(), "a");
}

#[test]
fn full_and_busy_proxy_leaves_the_election_and_the_api_alone() {
    let rig = quick_rig();
    let limited =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/api_server/app/with-1024-descriptors");
    let a = Pod::build(rig.sidecar("a").binary(&limited).env("BINARY", BINARY), "a").started();
    let token = a.wait_to_lead();
    assert_eq!(a.count("max_connections"), 64);
    let clients = Vec::from_iter((0..64).map(|_| a.reach("a")));
    (0..50).for_each(|_| assert_refuses(&a));

    thread::scope(|scope| {
        for mut stream in clients[..2].iter().map(Client::stream) {
            scope.spawn(move || while stream.write_all(&[0; 64 << 10]).is_ok() {});
            scope.spawn(move || io::copy(&mut stream, &mut io::sink()));
        }
        // Ends the load even if the test fails.
        let a = a;
        keeps_the_lead(&a, token, secs(SHORT_LEASE));
        assert_eq!(a.count("open_connections"), 64);
        assert!(a.app.received() > 10 << 20);
    });
}

#[cfg(target_os = "linux")]
#[test]
fn idle_connection_takes_under_8_kib_and_leaves_no_descriptor() {
    const COUNT: u64 = 200;
    let rig = slow_rig();
    let pods = pods(&rig, ["a", "b"], &[]);
    let cost = |pod: &Pod| {
        (
            pod.process().memory().unwrap().anonymous,
            pod.process().descriptors(),
        )
    };
    let before = pods.each_ref().map(cost);

    let clients = Vec::from_iter((0..COUNT).map(|_| {
        let mut client = pods[1].reach("a");
        client.send(&"x".repeat(32 << 10));
        assert_eq!(client.line().len(), 32 << 10);
        client
    }));

    for (pod, (memory, _)) in pods.iter().zip(before) {
        let each = cost(pod).0.saturating_sub(memory) * 1024 / COUNT;
        println!("{}: {each} bytes for each", pod.id());
        assert!(each <= 8 << 10, "{each}");
    }
    drop(clients);
    for (pod, (_, descriptors)) in pods.iter().zip(before) {
        wait("the descriptors are back", || {
            cost(pod).1 <= descriptors.map(|it| it + 4)
        });
    }
}

#[cfg(target_os = "linux")]
#[test]
fn only_a_proxy_brings_a_thread_metrics_and_a_higher_descriptor_limit() {
    let rig = slow_rig();
    let lowered = r#"ulimit -Sn 1000 && ulimit -Hn 4000 && exec "$0" "$@""#;
    let under_limit = |id| {
        rig.sidecar(id)
            .binary(Path::new("bash"))
            .args(["-c", lowered, BINARY])
    };
    let a = Pod::build(under_limit("a"), "a").started();
    a.reach("a");
    let b = under_limit("b").start();
    let has = |pod: &Sidecar| {
        let (metrics, pid) = (pod.metrics(), pod.process().pid());
        let mut threads = std::fs::read_dir(format!("/proc/{pid}/task"))
            .unwrap()
            .flatten();
        let name = |path: std::path::PathBuf| std::fs::read_to_string(path.join("comm"));
        let has_thread = threads.any(|it| name(it.path()).is_ok_and(|it| it == "proxy\n"));
        let has_metrics = metrics.text.contains("leasehold_proxy");
        (has_thread, has_metrics, metrics.total("process_max_fds"))
    };

    assert_eq!(
        [has(&a), has(&b)],
        [(true, true, 4000.0), (false, false, 1000.0)]
    );
    assert_eq!(a.count("max_connections"), 1459);
}
