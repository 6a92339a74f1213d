//! What the app in the pod sees and does.

mod attached;
mod commands;
mod drop_in;
pub mod exec;
#[cfg(target_os = "linux")]
mod exec_beside_others;
mod failing_commands;
mod gate;
mod guards;
mod health_gate;
mod holds;
mod openapi;
mod push;
pub mod server;
mod step_down;
pub mod supervise;

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::process::Command;

use rig::{PATIENCE, Response, Rig, Sidecar, Value, wait_for};

/// A leader whose holds outlast any wait of a test, so that only ending them lets it hand over.
fn patient_leader(rig: &Rig) -> Sidecar {
    let timings = ["--lease-duration=600s", "--drain-timeout=600s"];
    let sidecar = rig.sidecar("a").args(timings).start();
    sidecar.wait_to_lead();
    sidecar
}

/// Asks until the claim has room for the hold, which on a busy machine it may not have at once.
#[track_caller]
fn hold(sidecar: &Sidecar, name: &str, length: &str) -> Value {
    let path = format!("/holds/{name}?for={length}");
    let granted = || Some(sidecar.api().call("PUT", &path)).filter(|answer| answer.status != 409);
    wait_for("the hold is granted", granted).ok()
}

fn step_down(sidecar: &Sidecar, query: &str) -> Response {
    sidecar.api().call("POST", &format!("/step-down?{query}"))
}

/// A subcommand, pointed at this sidecar.
pub fn leasehold(sidecar: &Sidecar, subcommand: &str) -> Command {
    let mut command = sidecar.command();
    command.args([
        subcommand,
        "--sidecar",
        &sidecar.api().address().to_string(),
    ]);
    command
}

/// A request that has been sent, on a connection of its own.
struct Sent(TcpStream);

impl Sent {
    fn to(listener: SocketAddr, request: &str) -> Self {
        Self::on(TcpStream::connect(listener).unwrap(), request)
    }

    fn on(mut stream: TcpStream, request: &str) -> Self {
        let head = format!("{request} HTTP/1.1\r\nhost: a\r\nconnection: close\r\n\r\n");
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.write_all(head.as_bytes()).unwrap();
        Self(stream)
    }

    /// Attached until it is dropped.
    #[track_caller]
    fn attach(sidecar: &Sidecar, name: &str) -> Self {
        let mut sent = Self::to(sidecar.api().address(), &format!("PUT /attachments/{name}"));
        let mut head = Vec::new();
        // All of it, so that dropping this closes the connection and does not reset it.
        while !head.ends_with(b"\r\n\r\n") {
            let mut byte = [0];
            sent.0.read_exact(&mut byte).unwrap();
            head.extend(byte);
        }
        assert!(head.starts_with(b"HTTP/1.1 200"), "{}", head.escape_ascii());
        sent
    }

    fn answer(mut self) -> (u16, Value) {
        let mut text = String::new();
        self.0.read_to_string(&mut text).unwrap();
        let (head, body) = text.split_once("\r\n\r\n").expect("an answer");
        let code = head.split(' ').nth(1).unwrap().parse().unwrap();
        (code, serde_json::from_str(body).unwrap_or_default())
    }
}
