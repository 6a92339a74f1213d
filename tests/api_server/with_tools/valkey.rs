//! deploy/examples/valkey, with real servers. Each pod has a loopback address of its own.
//!
//! Needs: valkey-server valkey-cli

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Instant;

use rig::{PATIENCE, Process, Rig, Sidecar, Signal, Value, secs, stays, tool, wait, wait_for};
use rustix::process::{Pid, kill_process};

use crate::app::supervise::{SUPERVISED, wait_to_serve};
use crate::rig;

const HOOKS: [&str; 4] = ["promote", "demote", "follow", "check"];

fn example() -> Value {
    serde_saphyr::from_str(include_str!("../../../deploy/examples/valkey/values.yaml")).unwrap()
}

fn hook(name: &str) -> String {
    example()["leasehold"]["supervise"][name]
        .as_str()
        .unwrap()
        .to_owned()
}

struct Pod {
    sidecar: Sidecar,
    ip: Ipv4Addr,
    container: Process,
}

impl Pod {
    fn start(rig: &Rig, id: &str) -> Self {
        let ip = Ipv4Addr::new(
            127,
            fastrand::u8(1..),
            fastrand::u8(..),
            fastrand::u8(1..255),
        );
        let sidecar = rig
            .sidecar(id)
            .args([SUPERVISED])
            .env("POD_IP", ip.to_string())
            .start();
        let container = supervise(rig, &sidecar, ip);
        wait("it is ready", || sidecar.probe("/readyz") == 200);
        Self {
            sidecar,
            ip,
            container,
        }
    }

    fn ask(&self, command: &str) -> Option<String> {
        Connection::to(self.ip)?.ask(command)
    }

    fn signal_server(&self, signal: Signal) {
        let info = self.ask("INFO server").unwrap();
        let pid = info
            .lines()
            .find_map(|line| line.strip_prefix("process_id:"));
        kill_process(
            Pid::from_raw(pid.unwrap().parse().unwrap()).unwrap(),
            signal,
        )
        .unwrap();
    }

    /// As the kubelet does.
    fn restart_container(&mut self, rig: &Rig) {
        assert_eq!(self.container.finish().code, Some(137));
        self.container = supervise(rig, &self.sidecar, self.ip);
    }
}

fn supervise(rig: &Rig, sidecar: &Sidecar, ip: Ipv4Addr) -> Process {
    // In a pod, plain `valkey-cli` reaches the pod's own server.
    let folder = rig.folder().join(sidecar.id());
    let (cli, real) = (folder.join("valkey-cli"), tool("valkey-cli"));
    fs::create_dir_all(&folder).unwrap();
    fs::write(
        &cli,
        format!("#!/bin/sh\nexec '{}' -h {ip} \"$@\"\n", real.display()),
    )
    .unwrap();
    fs::set_permissions(&cli, fs::Permissions::from_mode(0o755)).unwrap();

    let mut command = sidecar.command();
    command
        .arg("supervise")
        .args(HOOKS.map(|name| format!("--{name}={}", hook(name))));
    let server = example()["command"].as_array().unwrap().clone();
    let mut server = server.iter().map(|word| word.as_str().unwrap());
    command
        .arg("--")
        .arg(tool(server.next().unwrap()))
        .args(server);
    command.args(["--bind", &ip.to_string(), "--loglevel", "nothing"]);
    command.env(
        "PATH",
        format!("{}:{}", folder.display(), std::env::var("PATH").unwrap()),
    );
    rig.spawn(
        &format!("{}-app", sidecar.id()),
        command.current_dir(folder),
    )
}

struct Connection(BufReader<TcpStream>);

impl Connection {
    fn to(ip: Ipv4Addr) -> Option<Self> {
        let stream = TcpStream::connect((ip, 6379)).ok()?;
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        Some(Self(BufReader::new(stream)))
    }

    /// `None` if it is closed.
    fn ask(&mut self, command: &str) -> Option<String> {
        self.0
            .get_mut()
            .write_all(format!("{command}\r\n").as_bytes())
            .ok()?;
        let mut answer = String::new();
        self.0
            .read_line(&mut answer)
            .ok()
            .filter(|read| *read > 0)?;
        let length = answer
            .strip_prefix('$')
            .and_then(|it| it.trim().parse::<usize>().ok());
        let end = answer.len() + length.map_or(0, |it| it + 2);
        while answer.len() < end {
            self.0
                .read_line(&mut answer)
                .ok()
                .filter(|read| *read > 0)?;
        }
        Some(answer.trim_end().to_owned())
    }
}

fn three(rig: &Rig) -> [Pod; 3] {
    ["a", "b", "c"].map(|id| Pod::start(rig, id))
}

fn serving(pods: &[Pod]) -> Option<&Pod> {
    pods.iter()
        .find(|it| it.sidecar.probe("/readyz/leader") == 200)
}

/// `a` is the primary, and is listed ahead of the replicas, which have its data.
fn three_with_data(rig: &Rig) -> [Pod; 3] {
    let pods = three(rig);
    assert_eq!(pods[0].ask("SET precious data").unwrap(), "+OK");
    wait("all are listed as having data", || {
        let all = pods[0].sidecar.api().get("/candidates").ok();
        let has_data = |it: &&Value| it["priority"] == 100 && it["eligible"] == true;
        all["candidates"]
            .as_array()
            .unwrap()
            .iter()
            .filter(has_data)
            .count()
            == 3
    });
    wait_until_all_have_the_data(&pods);
    pods
}

#[track_caller]
fn wait_until_all_have_the_data(pods: &[Pod]) {
    let has_data = |pod: &Pod| {
        pod.ask("GET precious")
            .is_some_and(|it| it.ends_with("data"))
    };
    wait("all have the data", || pods.iter().all(has_data));
}

#[test]
fn the_hooks_take_at_most_15_lines() {
    assert!(
        HOOKS
            .iter()
            .map(|it| hook(it).lines().count())
            .sum::<usize>()
            <= 15
    );
}

/// Writes on one connection until it is closed, and then on one to the pod that serves.
fn keep_writing(pods: &[Pod], acknowledged: &AtomicU32, is_over: &AtomicBool) {
    while !is_over.load(Relaxed) {
        let mut connection = wait_for("a pod serves", || Connection::to(serving(pods)?.ip));
        while !is_over.load(Relaxed)
            && let Some(answer) = connection.ask("INCR writes")
        {
            if let Some(count) = answer.strip_prefix(':') {
                let (count, before) = (count.parse().unwrap(), acknowledged.load(Relaxed));
                assert!(
                    count > before,
                    "{before} writes were acknowledged, and then {count}"
                );
                acknowledged.store(count, Relaxed);
            }
            std::thread::sleep(rig::millis(1));
        }
    }
}

/// The successor applies no write until the primary waits for it, or has gone without waiting.
fn switch_to_a_lagging_replica(from: &Pod, to: &Pod, more_writes: impl Fn()) {
    wait("both replicas are online, and the successor stands", || {
        let replication = from.ask("INFO replication").unwrap();
        replication.matches("state=online").count() == 2
            && to.sidecar.status().json["eligible"] == true
    });
    assert_eq!(to.ask("CLIENT PAUSE 600000 WRITE").unwrap(), "+OK");
    more_writes();
    std::thread::scope(|scope| {
        let step_down = format!("/step-down?for=1s&to={}", to.sidecar.id());
        scope.spawn(move || from.sidecar.api().call("POST", &step_down).ok());
        wait("the primary waits, or is replaced", || {
            let clients = from.ask("INFO clients").unwrap_or_default();
            clients.contains("\nblocked_clients:1") || to.sidecar.probe("/readyz/leader") == 200
        });
        assert_eq!(to.ask("CLIENT UNPAUSE").unwrap(), "+OK");
    });
    wait_to_serve(&to.sidecar);
    more_writes();
}

#[test]
fn a_switchover_loses_no_acknowledged_write_even_to_a_replica_that_lags() {
    let rig = rig();
    let pods = three_with_data(&rig);
    let (acknowledged, is_over) = (AtomicU32::new(0), AtomicBool::new(false));
    let more_writes = || {
        let before = acknowledged.load(Relaxed);
        wait("writes go on", || acknowledged.load(Relaxed) > before + 50);
    };
    std::thread::scope(|scope| {
        scope.spawn(|| keep_writing(&pods, &acknowledged, &is_over));
        let switches = scope.spawn(|| {
            for (from, to) in [(0, 1), (1, 2), (2, 0)] {
                switch_to_a_lagging_replica(&pods[from], &pods[to], more_writes);
            }
        });
        let outcome = switches.join();
        is_over.store(true, Relaxed);
        outcome.unwrap();
    });
}

#[test]
fn after_sigkill_of_the_primary_the_empty_server_follows_a_replica() {
    let rig = rig();
    let mut pods = three_with_data(&rig);
    pods[0].signal_server(Signal::KILL);
    let killed = Instant::now();
    wait("a replica serves", || serving(&pods[1..]).is_some());
    println!("a replica served {:?} after the kill", killed.elapsed());
    pods[0].restart_container(&rig);
    wait_until_all_have_the_data(&pods);
}

#[test]
fn the_same_while_the_api_server_is_cut_off() {
    let rig = rig();
    let mut pods = three_with_data(&rig);
    pods.iter().for_each(|it| it.sidecar.proxy().refuse());
    pods[0].signal_server(Signal::KILL);
    pods[0].restart_container(&rig);
    pods[0].sidecar.wait_until("is empty and stands", |it| {
        it.json["priority"] == 1 && it.json["eligible"] == true
    });

    pods[0].sidecar.proxy().heal();
    wait("it gives up its record", || rig.holder().is_empty());
    stays(secs(2), "nobody serves", || serving(&pods).is_none());
    pods[1..].iter().for_each(|it| it.sidecar.proxy().heal());
    wait("a replica serves", || serving(&pods[1..]).is_some());
    wait_until_all_have_the_data(&pods);
}
