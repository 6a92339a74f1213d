//! `/metrics` as Prometheus judges it.
//!
//! Needs: promtool

use std::fs;
use std::process::Command;

use rig::{Rig, Sidecar, tool};

use crate::quick_rig;

#[track_caller]
fn assert_promtool_accepts(rig: &Rig, sidecar: &Sidecar) {
    let answer = sidecar.probes().get("/metrics");
    assert!(
        answer
            .header("content-type")
            .unwrap()
            .starts_with("text/plain; version=0.0.4")
    );
    assert!(answer.body.contains("leader_election_master_status"));
    let file = rig.folder().join("metrics");
    fs::write(&file, answer.body).unwrap();

    let check = r#""$0" check metrics <"$1""#;
    let output = rig.run(
        Command::new("sh")
            .args(["-c", check])
            .arg(tool("promtool"))
            .arg(file),
    );
    assert_eq!(output.code, Some(0), "{output:?}");
}

#[test]
fn metrics_pass_promtool_in_every_phase() {
    let rig = quick_rig();
    let a = rig.sidecar("a").build();
    a.proxy().cut_off();
    a.start();
    assert_promtool_accepts(&rig, &a);

    a.proxy().heal();
    a.wait_to_lead();
    assert_promtool_accepts(&rig, &a);

    a.proxy().refuse();
    a.wait_for_log("lost the lead");
    assert_promtool_accepts(&rig, &a);
}
