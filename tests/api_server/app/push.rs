//! Long poll, server-sent events, the webhook and the leader file.

use std::fs;
use std::path::Path;
use std::time::{Instant, SystemTime, UNIX_EPOCH};

use rig::{Sidecar, Stream, Value, millis, wait, wait_for};

use super::server::Server;
use super::{Sent, step_down};
use crate::{follower, leader, quick_rig, rig};

/// Reads on until an event has this state, and gives it.
fn event_with(events: &Stream, state: &str) -> Value {
    let lines = std::iter::from_fn(|| events.next_line());
    lines
        .filter_map(|(_, line)| serde_json::from_str::<Value>(line.strip_prefix("data: ")?).ok())
        .find(|status| status["state"] == state)
        .expect("the stream ended first")
}

fn lose_and_regain(sidecar: &Sidecar) -> u64 {
    step_down(sidecar, "for=0s").ok();
    sidecar.wait_to_lead()
}

#[test]
fn a_long_poll_ends_with_the_change_or_the_timeout() {
    let rig = rig();
    let a = leader(&rig, "a");
    let b = follower(&rig, "b", &a);
    assert_eq!(
        b.api().get("/leader?wait=follower&timeout=0s").ok()["name"],
        "a"
    );

    let asked = Instant::now();
    let timed_out = b.api().get("/leader?wait=leader&timeout=300ms");
    assert!(asked.elapsed() >= millis(300));
    assert_eq!(
        (timed_out.status, timed_out.json()["name"].as_str()),
        (503, Some("a"))
    );

    let waiting = Sent::to(b.api().address(), "GET /leader?wait=leader&timeout=1h");
    a.terminate();
    let (code, status) = waiting.answer();
    assert_eq!((code, status["is_leader"].as_bool()), (200, Some(true)));
}

#[test]
fn a_lapse_is_pushed_every_way_though_nothing_arrives() {
    let (rig, app) = (quick_rig(), Server::start());
    let file = rig.folder().join("leader");
    let push = [
        "--webhook",
        &app.url(),
        "--leader-file",
        file.to_str().unwrap(),
    ];
    let a = rig.sidecar("a").args(push).start();
    let events = a.api().stream("/leader/events");
    event_with(&events, "leader");
    wait("the file exists", || file.exists());
    let waiting = Sent::to(a.api().address(), "GET /leader?wait=follower");

    a.proxy().cut_off();
    assert_eq!(waiting.answer().1["state"], "unconfirmed");
    event_with(&events, "unconfirmed");
    wait("the file is gone", || !file.exists());
    wait("the webhook tells", || {
        app.calls()
            .iter()
            .any(|call| call.body["state"] == "unconfirmed")
    });
}

#[test]
fn events_tell_of_a_loss_however_brief_and_end_after_the_last() {
    let rig = rig();
    let a = leader(&rig, "a");
    let events = a.api().stream("/leader/events");
    assert_eq!(events.headers["content-type"], "text/event-stream");
    event_with(&events, "leader");

    let token = lose_and_regain(&a);
    event_with(&events, "draining");
    assert_eq!(event_with(&events, "leader")["fencing_token"], token);

    a.terminate();
    event_with(&events, "follower");
}

#[test]
fn a_quiet_stream_has_heartbeats_and_no_event_for_a_renewal() {
    let rig = rig();
    let a = leader(&rig, "a");
    let events = a.api().stream("/leader/events");
    event_with(&events, "leader");
    let mut lines = std::iter::from_fn(|| events.next_line()).map(|(_, line)| line);
    assert!(
        lines
            .find(|line| !line.trim().is_empty())
            .unwrap()
            .starts_with(':')
    );
}

#[test]
fn a_webhook_that_was_down_hears_of_the_loss_and_then_the_latest() {
    let (rig, app) = (rig(), Server::start());
    let url = format!("http://me:hunter2@{}/hook?key=hunter2", app.address());
    let a = rig.sidecar("a").args(["--webhook", &url]).start();
    let has_heard = |token: u64| {
        let last = app.calls().pop();
        last.is_some_and(|call| call.answer == Some(200) && call.body["fencing_token"] == token)
    };
    let first = a.wait_to_lead();
    wait("the app hears of the lead", || has_heard(first));

    app.answer(&[500]);
    let before = app.calls().len();
    let latest = [(); 3].map(|()| lose_and_regain(&a))[2];
    a.wait_for_log("the webhook fails");
    app.answer(&[200]);
    wait("the app hears of the latest", || has_heard(latest));

    let calls = app.calls().split_off(before);
    let taken: Vec<_> = calls
        .iter()
        .filter(|call| call.answer == Some(200))
        .collect();
    let (_, losses) = taken.split_last().unwrap();
    assert!(!losses.is_empty() && losses.iter().all(|call| call.body["is_leader"] == false));
    assert_eq!(taken[0].line, "POST /hook?key=hunter2 HTTP/1.1");
    assert_eq!(taken[0].headers["authorization"], "Basic bWU6aHVudGVyMg==");
    assert!(!a.process().stderr().contains("hunter2"));

    a.terminate();
    assert_eq!(app.calls().pop().unwrap().body["is_leader"], false);
}

#[test]
fn a_webhook_that_hangs_holds_up_neither_a_handover_nor_the_exit() {
    let (rig, app) = (rig(), Server::start());
    app.hang();
    let a = rig.sidecar("a").args(["--webhook", &app.url()]).start();
    a.wait_to_lead();
    wait("the call is tried again", || app.calls().len() > 1);
    assert_eq!(a.terminate(), Some(0));
    assert_eq!(rig.holder(), "");
}

#[cfg(target_os = "linux")]
#[test]
fn an_https_webhook_is_called_only_with_a_trusted_certificate() {
    let rig = rig();
    // A proxy is the rig's HTTPS server. These sidecars never start.
    let (server, other) = (rig.sidecar("x").build(), rig.sidecar("y").build());
    server
        .proxy()
        .always(rig::Request::any, rig::Fault::html(200));
    let url = format!("https://{}/hook", server.proxy().address());
    let trusting = |id: &str, ca: String| {
        let file = rig.folder().join(id);
        fs::write(&file, ca).unwrap();
        rig.sidecar(id)
            .env("SSL_CERT_FILE", file)
            .args(["--webhook", &url])
            .start()
    };
    let a = trusting("a", other.proxy().rotate_ca());
    assert!(
        a.wait_for_log("the webhook fails")
            .text
            .contains("certificate")
    );
    let _b = trusting("b", server.proxy().ca());
    let first = wait_for("a call", || server.proxy().requests().into_iter().next());
    assert_eq!(first.body["id"], "b");
}

#[cfg(target_os = "linux")]
#[test]
fn a_webhook_that_is_slow_to_connect_gets_no_more_time_than_is_left() {
    let rig = rig();
    let (server, ca) = (rig.sidecar("x").build(), rig.folder().join("ca"));
    let app = server.proxy();
    app.always(rig::Request::any, rig::Fault::html(200));
    fs::write(&ca, app.ca()).unwrap();
    let gate = super::gate::Gate::before(app.address(), b"");
    let a = rig.sidecar("a").env("SSL_CERT_FILE", ca);
    let hook = format!("--webhook=https://{}/hook", gate.address);
    let a = a.args(["--lease-duration=600s", &hook]).start();
    a.wait_to_lead();
    a.proxy().cut_off();
    let at_first = a.status().expires_in_ms.unwrap();
    let left = wait_for("a second has passed", || {
        a.status().expires_in_ms.filter(|it| it + 1000 < at_first)
    });
    gate.open();
    let is_of_the_lead = |it: &rig::Request| it.body["is_leader"] == true;
    let call = wait_for("a call", || app.requests().into_iter().find(is_of_the_lead));
    assert!(call.body["expires_in_ms"].as_u64().unwrap() <= left);
}

/// Fails on a file that is half written.
fn read(file: &Path) -> Option<Value> {
    Some(serde_json::from_str(&fs::read_to_string(file).ok()?).unwrap())
}

#[test]
fn the_leader_file_is_refreshed_and_removed_at_exit() {
    let rig = rig();
    let file = rig.folder().join("leader");
    let a = rig.sidecar("a").env("LEASEHOLD_LEADER_FILE", &file).start();
    let first = wait_for("the file exists", || read(&file));
    assert_eq!(first["fencing_token"], a.wait_to_lead());
    let expiry = |content: &Value| content["expires_at_unix_ms"].as_u64().unwrap();
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap();
    assert!(millis(expiry(&first)) <= now + millis(13_000));
    let written: k8s_openapi::jiff::Timestamp =
        first["expires_at"].as_str().unwrap().parse().unwrap();
    assert_eq!(written.as_millisecond().cast_unsigned(), expiry(&first));

    wait("the expiry moves", || {
        expiry(&read(&file).unwrap()) > expiry(&first) + 1000
    });
    a.terminate();
    assert_eq!(rig.folder().read_dir().unwrap().count(), 0);
}

#[test]
fn a_killed_sidecars_file_is_removed_at_the_next_start() {
    let rig = rig();
    let file = rig.folder().join("leader");
    let a = rig.sidecar("a").env("LEASEHOLD_LEADER_FILE", &file).start();
    wait("the file exists", || file.exists());
    a.kill();
    a.proxy().cut_off();
    a.start();
    a.status();
    assert!(!file.exists());
}

#[test]
fn a_leader_file_that_cannot_be_written_costs_one_warning_and_comes_back() {
    let rig = rig();
    let (folder, away) = (rig.folder().join("run"), rig.folder().join("away"));
    fs::create_dir(&folder).unwrap();
    let file = folder.join("leader");
    let a = rig.sidecar("a").env("LEASEHOLD_LEADER_FILE", &file).start();
    let token = a.wait_to_lead();
    fs::rename(&folder, away).unwrap();
    a.wait_for_log("cannot update the leader file");
    a.proxy().wait_for_commits(2);
    fs::create_dir(&folder).unwrap();
    assert_eq!(
        wait_for("the file is back", || read(&file))["fencing_token"],
        token
    );
    assert_eq!(a.logged("cannot update the leader file").len(), 1);
}
