//! The candidates that the Lease lists, their priorities, and the history.

mod history;
mod listing;
mod priorities;

use rig::{Rig, Sidecar, Value, wait};

pub fn candidates(sidecar: &Sidecar) -> Vec<Value> {
    let answer = sidecar.api().get("/candidates").ok();
    answer["candidates"].as_array().unwrap().clone()
}

/// The ids on `/candidates`, with `!` after each that is not eligible.
#[track_caller]
pub fn wait_for_line(sidecar: &Sidecar, line: &str) {
    wait(&format!("{} lists {line}", sidecar.id()), || {
        let show = |it: &Value| {
            let mark = if it["eligible"] == true { "" } else { "!" };
            format!("{}{mark}", it["id"].as_str().unwrap())
        };
        Vec::from_iter(candidates(sidecar).iter().map(show)).join(" ") == line
    });
}

/// The annotation `leasehold/{name}`, which is a JSON array.
pub fn stored(rig: &Rig, name: &str) -> Vec<Value> {
    let text = &rig.lease()["metadata"]["annotations"][format!("leasehold/{name}")];
    serde_json::from_str(text.as_str().unwrap_or_default()).unwrap_or_default()
}

pub fn annotate(rig: &Rig, name: &str, value: &str) {
    rig.edit_lease(|lease| lease["metadata"]["annotations"][name] = value.into());
}

/// Starts a follower, and waits until the Lease lists it.
#[track_caller]
pub fn join(rig: &Rig, id: &str, args: &[&str]) -> Sidecar {
    let sidecar = rig.sidecar(id).args(args).start();
    wait(&format!("{id} is listed"), || {
        stored(rig, "roster").iter().any(|entry| entry["id"] == id)
    });
    sidecar
}
