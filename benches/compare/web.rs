//! wrk and nginx.

use std::fs;
use std::net::{SocketAddr, TcpStream};
use std::process::Command;

use rig::{Client, Process, Rig, tool, wait};

/// Each a second.
pub struct Rate {
    pub requests: f64,
    pub gib: f64,
}

pub fn wrk(rig: &Rig, url: &str, seconds: u32, flags: &[&str]) -> Rate {
    let mut command = Command::new(tool("wrk"));
    command.args(["-t1", &format!("-d{seconds}s")]).args(flags);
    let output = rig.run(command.arg(url));
    let clean = !output.stdout.contains("Non-2xx") && !output.stdout.contains("Socket errors");
    let figure = |name: &str| {
        let text = (output.stdout.lines()).find_map(|line| line.strip_prefix(name))?;
        let number = text.trim().trim_end_matches(char::is_alphabetic);
        let power = ["KB", "MB", "GB"].iter().position(|it| text.ends_with(it));
        Some(number.parse::<f64>().ok()? * 1024_f64.powi(power.map_or(0, |it| it as i32 + 1)))
    };
    match figure("Requests/sec:").zip(figure("Transfer/sec:")) {
        Some((requests, bytes)) if clean => Rate {
            requests,
            gib: bytes / f64::from(1 << 30),
        },
        _ => panic!("wrk had errors: {output:?}"),
    }
}

/// One process, which is then its own worker. It has `body` at /leader, and the rig's files.
pub fn nginx(rig: &Rig, address: SocketAddr, body: &str) -> Process {
    let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
    let temporary = temporary.map(|kind| format!("{kind}_temp_path {kind};"));
    let temporary = temporary.join(" ");
    let config = format!(
        "daemon off; master_process off; pid nginx.pid; error_log stderr;
        events {{ worker_connections 1000; }}
        http {{
            access_log off; server_tokens off; keepalive_requests 1000000000; {temporary}
            server {{
                listen {address}; root .; sendfile on;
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
    let nginx = spawn_server(rig, "nginx", command.arg("-c").arg(file), address);
    assert_eq!(Client::new(address).get("/leader").body, body);
    nginx
}

pub fn spawn_server(rig: &Rig, name: &str, command: &mut Command, address: SocketAddr) -> Process {
    let server = rig.spawn(name, command);
    wait(&format!("{name} listens"), || {
        assert!(server.is_running(), "{name} exited: {}", server.stderr());
        TcpStream::connect(address).is_ok()
    });
    server
}
