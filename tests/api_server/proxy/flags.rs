//! The flags, and the page that describes the proxy.

use std::collections::BTreeSet;

use super::*;

#[test]
fn loops_clashes_and_bad_forms_are_refused_before_the_lease_is_touched() {
    let rig = crate::rig();
    let a = rig.sidecar("a").peer_port().build();
    let (api, peers, taken) = (a.api().address(), a.relay().target(), a.relay().address());
    let too_many = Vec::from_iter((1..=17).map(|port| format!("localhost:{port}=localhost:80")));
    for (value, words) in [
        (":6380", "write LISTEN=TARGET"),
        ("6380=6379", "host:port"),
        (":6380=:6379", "the target a host"),
        (":0=localhost:6379", "both need a port"),
        (":6380=localhost:6380", "a loop"),
        ("localhost:6380=[::1]:6380", "a loop"),
        ("127.0.0.1:6380=my-service:6380", "a loop"),
        (":6380=localhost:6381,:6381=localhost:6380", "a loop"),
        (
            ":6380=localhost:1,[::1]:6380=localhost:2",
            "another '--proxy'",
        ),
        (
            &format!(":{}=localhost:1", api.port()),
            "'--listen' has that port",
        ),
        (
            &format!("{peers}=localhost:1"),
            "'--peer-listen' has that port",
        ),
        (&format!(":6380={peers}"), "own '--peer-listen'"),
        (&format!(":6380={api}"), "own '--listen'"),
        (
            &format!("{taken}=localhost:1"),
            "'--proxy': cannot listen there",
        ),
        (&too_many.join(","), "16 times at most"),
    ] {
        let output = rig.run(a.command().env("LEASEHOLD_PROXY", value));
        assert_eq!(output.code, Some(2), "{value}: {output:?}");
        assert!(output.stderr.contains(words), "{value}: {output:?}");
    }
    for (name, value, words) in [
        ("LEASEHOLD_PEER_ADVERTISE", "", "with '--proxy', the other"),
        ("LEASEHOLD_PROXY_WAIT", "0s", "'--proxy-wait"),
        ("LEASEHOLD_PROXY_MAX_CONNECTIONS", "0", "'--proxy-max"),
    ] {
        let output = rig.run(a.command().arg("--proxy=:1=localhost:2").env(name, value));
        assert_eq!(output.code, Some(2), "{name}: {output:?}");
        assert!(output.stderr.contains(words), "{name}: {output:?}");
    }
    assert!(a.proxy().requests().is_empty());
}

#[test]
fn proxy_may_have_the_apps_port_on_another_address() {
    let (rig, app) = (slow_rig(), App::new("app"));
    app.start();
    let listen = format!("[::1]:{}", app.address().port());
    let mapping = format!("--proxy={listen}={}", app.address());
    let _a = rig.sidecar("a").peer_port().args([mapping]).start();

    assert_eq!(Client::of(listen.parse().unwrap()).line(), "app");
}

#[test]
fn doctor_tells_why_connections_would_wait() {
    let rig = slow_rig();
    let (old, app) = (crate::leader(&rig, "old"), App::new("b"));
    let b = rig.sidecar("b").peer_port().build();
    let assert_says = |code, lines: &[&str]| {
        let mapping = format!("--proxy=:1={}", app.address());
        let output = rig.run(b.command().args(["doctor", &mapping]));
        let says_all = lines.iter().all(|line| output.stdout.contains(line));
        assert!(output.code == Some(code) && says_all, "{output:?}");
    };
    assert_says(
        1,
        &[
            "FAIL  proxy       the Lease's holder has no",
            "note  proxy       cannot connect",
        ],
    );

    old.terminate();
    app.start();
    let [a] = pods(&rig, ["a"], &[]);
    assert_says(
        0,
        &["ok    peers       a at", "ok    proxy       the app at"],
    );

    a.relay().refuse();
    fill_roster(&rig);
    assert_says(
        1,
        &[
            "cannot connect to a at",
            "FAIL  proxy       the candidate list is full",
        ],
    );
}

#[test]
fn every_metric_of_the_proxy_is_on_its_page_with_its_type() {
    let rig = slow_rig();
    let text = pod(&rig, "a", &[]).metrics().text;
    let names = |text: &str, prefix: &str| {
        let lines = text.lines().filter_map(|line| line.strip_prefix(prefix));
        let words = lines.map(|line| line.split([' ', '`', '|']).filter(|it| !it.is_empty()));
        BTreeSet::from_iter(words.map(|words| Vec::from_iter(words.take(2)).join(" ")))
    };

    let actual = names(&text, "# TYPE leasehold_proxy_");

    let page = include_str!("../../../docs/reference.md");
    assert!(!actual.is_empty());
    assert_eq!(actual, names(page, "| `leasehold_proxy_"));
}
