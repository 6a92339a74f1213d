//! Several elections in one sidecar: `--leases` and `--slots`.

mod flags;
mod leases;
mod slots;
mod tools;

use rig::{Process, Rig, Sidecar, wait};

use crate::app::leasehold;

/// The names of the Leases that it leads.
fn led(sidecar: &Sidecar) -> Vec<String> {
    let led = sidecar.statuses().into_iter().filter(|it| it.is_leader);
    Vec::from_iter(led.map(|it| it.lease.rsplit('/').next().unwrap().to_owned()))
}

/// Until they lead this many, in any order.
#[track_caller]
fn wait_for_spread(pods: &[&Sidecar], counts: &[usize]) {
    wait(&format!("the leads are {counts:?}"), || {
        let mut found = Vec::from_iter(pods.iter().map(|it| led(it).len()));
        found.sort();
        found == counts
    });
}

#[track_caller]
fn wait_until_ready(sidecar: &Sidecar) {
    let what = format!("{} is ready", sidecar.id());
    wait(&what, || sidecar.probe("/readyz") == 200);
}

/// It prints its slot and token, and runs until it is stopped.
fn worker(rig: &Rig, sidecar: &Sidecar, flags: &[&str]) -> Process {
    let script = r#"echo "${LEASEHOLD_SLOT-none} $LEASEHOLD_FENCING_TOKEN"; exec sleep 600"#;
    let mut command = leasehold(sidecar, "exec");
    command
        .args(flags)
        .args(["--stop-timeout=1s", "--", "sh", "-c", script]);
    rig.spawn(&format!("{}-exec", sidecar.id()), &mut command)
}

#[track_caller]
fn wait_for_runs(worker: &Process, runs: &[String]) {
    let what = format!("the runs are {runs:?}");
    wait(&what, || worker.stdout().lines().eq(runs));
}
