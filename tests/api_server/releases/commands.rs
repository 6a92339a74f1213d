//! The commands of one version against the sidecar of another: an app's image keeps its own copy.

use std::fs;
use std::path::Path;
use std::process::Command;

use rig::{Rig, Sidecar, Value, wait};

use super::both_ways;
use crate::slow_rig;

fn command(binary: &Path, subcommand: &str, sidecar: &Sidecar) -> Command {
    let mut command = Command::new(binary);
    command.args([subcommand, "--sidecar"]);
    command.arg(sidecar.api().address().to_string());
    command
}

fn leader(rig: &Rig, binary: &Path) -> Sidecar {
    let a = rig.sidecar("a").binary(binary);
    let a = a.args(["--drain-timeout=600s"]).start();
    a.wait_to_lead();
    a
}

#[test]
fn status_and_step_down_work() {
    both_ways(|client, sidecar| {
        let rig = slow_rig();
        let a = leader(&rig, sidecar);
        let text = rig.run(&mut command(client, "status", &a));
        assert_eq!(text.code, Some(0), "{text:?}");
        assert!(text.stdout.starts_with("state          leader\n"));

        let stepped = rig.run(command(client, "step-down", &a).args(["--for=forever", "--to=b"]));
        assert_eq!(stepped.code, Some(0), "{stepped:?}");
        let annotations = &rig.lease()["metadata"]["annotations"];
        assert_eq!(annotations["leasehold/successor"], "b");

        let json = rig.run(command(client, "status", &a).arg("--json"));
        assert_eq!(json.code, Some(1), "{json:?}");
        let printed: Value = serde_json::from_str(&json.stdout).unwrap();
        assert_eq!(printed["is_leader"], false);
        assert_eq!(printed["id"], "a");
    });
}

#[test]
fn exec_runs_under_a_hold_and_again_with_the_next_token() {
    const WORK: &str = r#"trap 'echo stopping; until [ -e "$0" ]; do sleep 0.1; done; exit' TERM
        echo "token $LEASEHOLD_FENCING_TOKEN."; while :; do sleep 0.1; done"#;
    both_ways(|client, sidecar| {
        let rig = slow_rig();
        let a = leader(&rig, sidecar);
        let go_on = rig.folder().join("go-on");
        let mut exec = command(client, "exec", &a);
        exec.args(["--stop-timeout=200s", "--", "sh", "-c", WORK]);
        let worker = rig.spawn("exec", exec.arg(&go_on));
        let wait_for_output = |text: &str| {
            wait(&format!("the command prints {text}"), || {
                worker.stdout().contains(text)
            });
        };
        let token = a.wait_to_lead();
        wait_for_output(&format!("token {token}."));

        let stepping_down = rig.spawn(
            "step-down",
            command(client, "step-down", &a).arg("--for=0s"),
        );
        wait_for_output("stopping");
        assert_eq!(a.status().state, "draining");
        assert_eq!(rig.holder(), a.identity());

        fs::write(go_on, "").unwrap();
        assert_eq!(stepping_down.finish().code, Some(0));
        let next = a.wait_to_lead();
        assert!(next > token);
        wait_for_output(&format!("token {next}."));
    });
}

#[test]
fn exec_exits_with_the_status_of_a_command_that_fails() {
    both_ways(|client, sidecar| {
        let rig = slow_rig();
        let a = leader(&rig, sidecar);
        let failed = rig.run(command(client, "exec", &a).args(["--", "sh", "-c", "exit 7"]));
        assert_eq!(failed.code, Some(7), "{failed:?}");
        assert_eq!(a.metrics().value("leasehold_holds", &[]), 0.0);
        a.assert_quiet();
    });
}

#[test]
fn a_released_status_reads_one_that_tells_of_a_failed_command() {
    let rig = slow_rig();
    let a = rig.sidecar("a").args(["--app-health=attached"]).start();
    rig.run(command(Path::new(crate::BINARY), "exec", &a).args(["--", "false"]));
    for release in super::Release::all() {
        let status = rig.run(&mut command(&release.binary(), "status", &a));
        assert!(
            status.stdout.contains("no wrapper is attached"),
            "{status:?}"
        );
    }
}

#[test]
fn released_commands_work_while_the_trouble_has_a_cause_that_they_do_not_know() {
    let rig = crate::quick_rig();
    let a = leader(&rig, Path::new(crate::BINARY));
    a.api().call("POST", "/step-down?for=forever").ok();
    a.wait_for_trouble("no_leader");
    for release in super::Release::all() {
        let run = |args: &[&str]| rig.run(command(&release.binary(), args[0], &a).args(&args[1..]));
        let (status, stepped) = (run(&["status"]), run(&["step-down", "--for=forever"]));
        assert_eq!((status.code, stepped.code), (Some(1), Some(0)));
        assert!(status.stdout.contains("blocked: nobody"), "{status:?}");
    }
}

#[test]
fn a_released_holder_is_shown_by_its_id_and_cannot_be_asked_to_switch_over() {
    for release in super::Release::all() {
        let rig = slow_rig();
        let a = leader(&rig, &release.binary());
        let _b = crate::follower(&rig, "b", &a);
        let person = crate::kubectl::Person::with(&rig, &["get", "list", "update"]);
        assert_eq!(person.json("describe web")["leader"], "a");
        assert_eq!(
            person.json("list --all-electors")["items"][0]["leader"],
            "a"
        );
        if release.version == "0.1.0" {
            person.fails("switchover web --to b", "a cannot be asked");
            assert_eq!(crate::kubectl::request(&rig), Value::Null);
            assert!(a.leads());
        }
    }
}
