//! `--proxy` beside HAProxy in TCP mode on one thread, between wrk and nginx. A hop is compared
//! with two HAProxies in a row.

use std::fs;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::process::Command;
use std::sync::Arc;

use rig::{Port, Process, Rig, Sidecar, tool};

use crate::figures::Figures;
use crate::stage::Stage;
use crate::usage::cpu_time;
use crate::web::{nginx, spawn_server, wrk};

const BULK_BYTES: usize = 16 << 20;
/// For each path. All four stay under a limit of 1024 descriptors.
const IDLE_CONNECTIONS: usize = 200;

/// A name, what to ask nginx for, and wrk's flags.
const LOADS: [(&str, &str, &[&str]); 3] = [
    ("requests", "/leader", &["-c32"]),
    ("bulk", "/bulk", &["-c4", "--timeout=20s"]),
    ("connections", "/leader", &["-c8", "-HConnection: close"]),
];

/// A way to nginx.
struct Path {
    name: &'static str,
    entry: SocketAddr,
    processes: Vec<Arc<Process>>,
}

pub fn beside_haproxy(stage: &Stage) -> Figures {
    let (mut figures, rig) = (Figures::default(), stage.rig());
    let ports = [(); 7].map(|()| Port::reserve());
    let [app, near, far, leader, follower, peers @ ..] = ports.each_ref().map(Port::address);
    fs::write(rig.folder().join("bulk"), vec![7; BULK_BYTES]).expect("write to a temporary folder");
    let _nginx = nginx(&rig, app, "ok");
    let (one, two) = (haproxy(&rig, near, app), haproxy(&rig, far, near));
    let a = sidecar(&rig, "a", [leader, app, peers[0]]);
    a.wait_to_lead();
    let b = sidecar(&rig, "b", [follower, app, peers[1]]);
    let paths = [
        ("direct.haproxy", near, vec![one.clone()]),
        ("direct.leasehold", leader, vec![a.process()]),
        ("hop.haproxy", far, vec![two, one]),
        ("hop.leasehold", follower, vec![b.process(), a.process()]),
    ];
    let paths = paths.map(|(name, entry, processes)| Path {
        name,
        entry,
        processes,
    });

    // First, and all stay open: memory that was freed would be used again, and not show.
    let idle = paths.each_ref().map(|path| {
        let _warm = used_connection(path.entry);
        let before = path.kib();
        let open = Vec::from_iter((0..IDLE_CONNECTIONS).map(|_| used_connection(path.entry)));
        let each = (path.kib() - before) / (open.len() * path.processes.len()) as f64;
        figures.add(format!("proxy.{}.idle", path.name), each);
        open
    });
    drop(idle);

    // Short turns, as the speed of a shared machine drifts by more than the difference.
    let (rounds, seconds) = stage.pick((20, 1), (3, 1));
    for round in 1..=rounds {
        stage.say(&format!("round {round} of {rounds}"));
        for (load, file, flags) in LOADS {
            for path in &paths {
                let (before, url) = (path.cpu_seconds(), format!("http://{}{file}", path.entry));
                let rate = wrk(&rig, &url, seconds, flags);
                let cpu = (path.cpu_seconds() - before) / f64::from(seconds);
                let rate = if load == "bulk" {
                    rate.gib
                } else {
                    rate.requests
                };
                figures.add(format!("proxy.{}.{load}", path.name), rate);
                figures.add(format!("proxy.{}.{load}.cpu", path.name), cpu / rate);
            }
        }
    }
    figures
}

impl Path {
    fn cpu_seconds(&self) -> f64 {
        let each = self.processes.iter().map(|it| cpu_time(it.pid()));
        each.map(|used| used.as_secs_f64()).sum()
    }

    fn kib(&self) -> f64 {
        let each = self
            .processes
            .iter()
            .map(|it| it.memory().expect("it runs"));
        each.map(|memory| memory.anonymous as f64).sum()
    }
}

fn used_connection(address: SocketAddr) -> TcpStream {
    let mut stream = TcpStream::connect(address).expect("the proxy listens");
    let request = b"GET /leader HTTP/1.1\r\nHost: a\r\n\r\n";
    stream.write_all(request).expect("send a request");
    assert!(stream.read(&mut [0; 1024]).expect("an answer") > 0);
    stream
}

fn sidecar(rig: &Rig, id: &str, [listen, target, peers]: [SocketAddr; 3]) -> Sidecar {
    let flags = [
        format!("--proxy={listen}={target}"),
        format!("--peer-listen={peers}"),
        format!("--peer-advertise={peers}"),
    ];
    rig.sidecar(id).args(flags).start()
}

fn haproxy(rig: &Rig, listen: SocketAddr, target: SocketAddr) -> Arc<Process> {
    let config = format!(
        "global
            nbthread 1
            maxconn 1000
        listen proxy
            mode tcp
            timeout connect 5s
            timeout client 1h
            timeout server 1h
            bind {listen}
            server app {target}\n"
    );
    let file = rig.folder().join(format!("haproxy-{}.cfg", listen.port()));
    fs::write(&file, config).expect("write to a temporary folder");
    let mut command = Command::new(tool("haproxy"));
    spawn_server(
        rig,
        "haproxy",
        command.args(["-db", "-f"]).arg(file),
        listen,
    )
    .into()
}
