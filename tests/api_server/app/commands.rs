//! `status`, `step-down` and `install`.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use rig::Value;

use super::leasehold;
use super::server::Server;
use crate::{follower, leader, rig};

#[test]
fn status_tells_leader_follower_and_silence_apart() {
    let rig = rig();
    let a = leader(&rig, "a");
    let b = follower(&rig, "b", &a);

    let text = rig.run(&mut leasehold(&a, "status"));
    assert_eq!(text.code, Some(0));
    assert!(
        text.stdout.starts_with("state          leader\n"),
        "{text:?}"
    );

    let json = rig.run(leasehold(&b, "status").arg("--json"));
    assert_eq!(json.code, Some(1));
    assert_eq!(
        serde_json::from_str::<Value>(&json.stdout).unwrap()["name"],
        "a"
    );

    b.freeze();
    assert_eq!(rig.run(&mut leasehold(&b, "status")).code, Some(3));
    b.kill();
    for subcommand in ["status", "step-down"] {
        let silence = rig.run(&mut leasehold(&b, subcommand));
        assert_eq!(silence.code, Some(3));
        assert!(silence.stderr.contains(&b.api().address().to_string()));
    }
}

#[test]
fn commands_find_the_sidecar_by_its_own_variable_unless_told_otherwise() {
    let (rig, other) = (rig(), Server::start());
    let a = leader(&rig, "a");
    let (moved, other) = (a.api().address(), other.address().to_string());
    let run = |subcommand: &str, variables: &[(&str, &str)]| {
        let variables = variables.iter().copied();
        rig.run(rig.command().arg(subcommand).envs(variables)).code
    };
    let listen = ("LEASEHOLD_LISTEN", &*format!(":{}", moved.port()));
    assert_eq!(run("status", &[listen]), Some(0));
    assert_eq!(
        run("status", &[listen, ("LEASEHOLD_SIDECAR", &other)]),
        Some(3)
    );
    assert_eq!(run("step-down", &[listen]), Some(0));
    assert_eq!(rig.holder(), "");
}

#[test]
fn status_does_not_take_another_server_for_a_leader() {
    let (rig, other) = (rig(), Server::start());
    let address = other.address().to_string();
    let output = rig.run(rig.command().args(["status", "--sidecar", &address]));
    assert_eq!(output.code, Some(3));
    assert_eq!(other.calls()[0].answer, Some(200));
}

#[test]
fn a_closed_stderr_changes_no_exit_code() {
    let (rig, other) = (rig(), Server::start());
    let sidecar = format!("--sidecar={}", other.address());
    for (arguments, code) in [
        (["status", &sidecar], 3),
        (["step-down", &sidecar], 3),
        (["--lease=web", "--retry-period=0s"], 2),
    ] {
        let (_, closed) = std::io::pipe().unwrap();
        let status = rig.command().args(arguments).stderr(closed).status();
        assert_eq!(status.unwrap().code(), Some(code), "{arguments:?}");
    }
}

#[test]
fn step_down_returns_once_the_lease_is_released_to_the_successor() {
    let rig = rig();
    let a = leader(&rig, "a");
    let output = rig.run(leasehold(&a, "step-down").args(["--for=forever", "--to=b&c d"]));
    assert_eq!(output.code, Some(0));
    assert_eq!(rig.holder(), "");
    assert_eq!(
        rig.lease()["metadata"]["annotations"]["leasehold/successor"],
        "b&c d"
    );
    assert_eq!(
        rig.run(leasehold(&a, "step-down").arg("--for=soon")).code,
        Some(2)
    );
}

#[test]
fn install_leaves_one_program_that_anyone_can_run() {
    let rig = rig();
    let folder = rig.folder().join("shared/bin");
    for _ in 0..2 {
        assert_eq!(
            rig.run(rig.command().arg("install").arg(&folder)).code,
            Some(0)
        );
    }
    let copy = folder.join("leasehold");
    assert_eq!(folder.read_dir().unwrap().count(), 1);
    assert_eq!(copy.metadata().unwrap().permissions().mode() & 0o777, 0o755);
    assert!(
        rig.run(Command::new(&copy).arg("--version"))
            .stdout
            .starts_with("leasehold ")
    );

    let refused = rig.run(rig.command().arg("install").arg(&copy));
    assert_eq!(refused.code, Some(2));
    assert!(refused.stderr.contains("writable folder"));
}

#[test]
fn a_bad_flag_is_named_and_its_secret_is_not() {
    let rig = rig();
    let a = rig.sidecar("a").build();
    let folder = rig.folder().display();
    for argument in [
        "--webhook=ftp://me:hunter2@localhost/",
        "--webhook=localhost/?key=hunter2",
        "--webhook=tcp://localhost:1",
        "--app-health=tcp://localhost",
        "--app-health-interval=0s",
        "--app-health-timeout=-1s",
        "--app-health-threshold=0",
        &format!("--leader-file={folder}"),
        &format!("--leader-file={folder}/missing/leader"),
    ] {
        let output = rig.run(a.command().arg(argument));
        let flag = argument.split('=').next().unwrap();
        assert_eq!(output.code, Some(2), "{argument}");
        assert!(
            output.stderr.contains(flag) && !output.stderr.contains("hunter2"),
            "{output:?}"
        );
    }
}
