//! `leasehold supervise`, and the sidecar's side of it.

mod fencing;
mod hooks;
mod over_http;
mod pod;
mod restarts;
mod roles;

use rig::{Sidecar, Status};

pub const SUPERVISED: &str = "--app-health=supervised";

fn serves(status: &Status) -> bool {
    status.json["serving"].as_bool().unwrap()
}

/// Gives the token.
#[track_caller]
pub fn wait_to_serve(sidecar: &Sidecar) -> u64 {
    sidecar.wait_until("serves", serves).fencing_token.unwrap()
}

#[track_caller]
fn assert_does_not_serve(sidecar: &Sidecar) {
    let probes = ["/readyz/leader", "/readyz/holder"].map(|path| sidecar.probe(path));
    assert_eq!((serves(&sidecar.status()), probes), (false, [503; 2]));
}
