//! `GET /leader` under wrk, beside nginx.

use std::fs;
use std::net::{SocketAddr, TcpStream};
use std::process::Command;

use rig::{Client, Port, Process, Rig, tool, wait};

use super::succession::candidates;
use crate::figures::Figures;
use crate::lease_watch::LeaseWatch;
use crate::stage::{Stage, ms};

const RETRY_PERIOD_MS: f64 = 2000.0;

pub fn under_load(stage: &Stage) -> Figures {
    let mut figures = Figures::default();
    let (rig, port) = (stage.rig(), Port::reserve());
    let pod = candidates(&rig, 1).remove(0);
    let body = pod.api().get("/leader").body;
    let _nginx = nginx(&rig, port.address(), &body);
    let watch = LeaseWatch::of(&rig);
    watch.next();

    let (rounds, seconds) = stage.pick((3, 10), (1, 5));
    for round in 1..=rounds {
        stage.say(&format!("round {round} of {rounds}"));
        figures.add("http.nginx", wrk(&rig, port.address(), seconds));
        figures.add("http.leasehold", wrk(&rig, pod.api().address(), seconds));
    }
    // One more, so that a renewal which the load held back to the end counts too.
    let mut renewals = watch.so_far();
    renewals.push(watch.next());
    let late = renewals.windows(2).map(|pair| pair[1].at - pair[0].at);
    figures.add_all("http.late", late.map(|gap| ms(gap) - RETRY_PERIOD_MS));
    let memory = pod.process().memory().expect("the sidecar is running");
    figures.add("http.memory", memory.peak as f64 / 1024.0);
    figures
}

/// Requests a second.
fn wrk(rig: &Rig, address: SocketAddr, seconds: u32) -> f64 {
    let mut command = Command::new(tool("wrk"));
    command.args(["-t1", "-c32", &format!("-d{seconds}s")]);
    let output = rig.run(command.arg(format!("http://{address}/leader")));
    let clean = !output.stdout.contains("Non-2xx") && !output.stdout.contains("Socket errors");
    let rate = (output.stdout.lines()).find_map(|line| line.strip_prefix("Requests/sec:"));
    match rate.and_then(|rate| rate.trim().parse().ok()) {
        Some(rate) if clean => rate,
        _ => panic!("wrk had errors: {output:?}"),
    }
}

/// One process, which is then its own worker.
fn nginx(rig: &Rig, address: SocketAddr, body: &str) -> Process {
    let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
    let temporary = temporary.map(|kind| format!("{kind}_temp_path {kind};"));
    let temporary = temporary.join(" ");
    let config = format!(
        "daemon off; master_process off; pid nginx.pid; error_log stderr;
        events {{}}
        http {{
            access_log off; server_tokens off; keepalive_requests 1000000000; {temporary}
            server {{
                listen {address};
                default_type application/json;
                add_header Cache-Control no-store;
                location = /leader {{ return 200 '{body}'; }}
            }}
        }}"
    );
    let file = rig.folder().join("nginx.conf");
    fs::write(&file, config).expect("write to a temporary folder");
    let mut command = Command::new(tool("nginx"));
    command.args(["-e", "stderr", "-p"]).arg(rig.folder());
    let nginx = rig.spawn("nginx", command.arg("-c").arg(file));
    wait("nginx listens", || {
        assert!(nginx.is_running(), "nginx exited: {}", nginx.stderr());
        TcpStream::connect(address).is_ok()
    });
    assert_eq!(Client::new(address).get("/leader").body, body);
    nginx
}
