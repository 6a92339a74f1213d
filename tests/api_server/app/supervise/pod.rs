//! A pod whose server and hooks only write down that they ran, and then do as a test says.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use rig::{Process, Rig, Sidecar, Signal, wait, wait_for};
use rustix::process::{Pid, kill_process, test_kill_process};

use super::{SUPERVISED, wait_to_serve};
use crate::app::leasehold;

const SERVER: &str = r#"trap 'echo "$POD_NAME stop" >>journal; exit 0' TERM
echo $$ >"$POD_NAME.pid"; sleep 600 & wait"#;

/// For a hook: it goes on when the test calls [`Pod::open_gate`].
pub const AT_THE_GATE: &str = r#"until [ -e "$POD_NAME.gate" ]; do sleep 0.1; done"#;

pub struct Pod<'a> {
    rig: &'a Rig,
    pub sidecar: Sidecar,
}

impl<'a> Pod<'a> {
    /// Starts only the sidecar. Its address is `ID.pods`.
    pub fn new(rig: &'a Rig, id: &str, flags: &[&str]) -> Self {
        let sidecar = rig
            .sidecar(id)
            .args([SUPERVISED, &format!("--advertise={id}.pods")]);
        Self::of(rig, sidecar.args(flags).start())
    }

    pub fn of(rig: &'a Rig, sidecar: Sidecar) -> Self {
        let pod = Self { rig, sidecar };
        for hook in ["promote", "demote", "follow", "check"] {
            pod.on(hook, "");
        }
        pod
    }

    pub fn file(&self, kind: &str) -> PathBuf {
        (self.rig.folder()).join(format!("{}.{kind}", self.sidecar.id()))
    }

    /// What that hook does from now on.
    pub fn on(&self, hook: &str, script: &str) {
        fs::write(self.file("new"), script).unwrap();
        fs::rename(self.file("new"), self.file(hook)).unwrap();
    }

    pub fn open_gate(&self) {
        fs::write(self.file("gate"), "").unwrap();
    }

    pub fn command(&self, flags: &[&str]) -> Command {
        let mut command = leasehold(&self.sidecar, "supervise");
        let leader = "$LEASEHOLD_LEADER@$LEASEHOLD_LEADER_ADDRESS";
        for (hook, detail) in [("promote", ""), ("demote", ""), ("follow", leader)] {
            let entry = format!(r#"printf '%s\n' "$POD_NAME {hook} {detail}" >>journal"#);
            command.arg(format!("--{hook}={entry}; . ./$POD_NAME.{hook}"));
        }
        command.args([
            "--check=. ./$POD_NAME.check",
            "--check-interval=300ms",
            "--stop-timeout=2s",
        ]);
        command
            .args(flags)
            .env("LEASEHOLD", crate::BINARY)
            .current_dir(self.rig.folder());
        command
    }

    /// Starts the app's container.
    pub fn supervise(&self, flags: &[&str]) -> Process {
        let _ = fs::remove_file(self.file("pid"));
        let name = format!("{}-app", self.sidecar.id());
        (self.rig).spawn(&name, self.command(flags).args(["--", "sh", "-c", SERVER]))
    }

    #[track_caller]
    pub fn pid_in(&self, kind: &str) -> Pid {
        wait_for(&format!("there is a {kind} file"), || {
            Pid::from_raw(
                fs::read_to_string(self.file(kind))
                    .ok()?
                    .trim()
                    .parse()
                    .ok()?,
            )
        })
    }

    /// A zombie does not.
    pub fn runs(&self, kind: &str) -> bool {
        let pid = self.pid_in(kind);
        let stat = fs::read_to_string(format!("/proc/{}/stat", pid.as_raw_pid()));
        test_kill_process(pid).is_ok() && !stat.is_ok_and(|it| it.contains(") Z "))
    }

    pub fn server_runs(&self) -> bool {
        self.runs("pid")
    }

    pub fn kill_server(&self) {
        kill_process(self.pid_in("pid"), Signal::KILL).unwrap();
    }

    /// Until the leader's own list shows it.
    #[track_caller]
    pub fn wait_to_stand_behind(&self, leader: &Self) {
        let id = self.sidecar.id();
        wait(&format!("{id} is ready and listed as eligible"), || {
            let all = leader.sidecar.api().get("/candidates").ok();
            let mut all = all["candidates"].as_array().unwrap().iter();
            all.any(|it| it["id"] == id && it["eligible"] == true)
                && self.sidecar.probe("/readyz") == 200
        });
    }
}

/// `a` serves and `b` follows it. With them come their containers.
pub fn pair<'a>(rig: &'a Rig, flags: &[&str]) -> ([Pod<'a>; 2], [Process; 2]) {
    started([Pod::new(rig, "a", &[]), Pod::new(rig, "b", &[])], flags)
}

pub fn started<'a>([a, b]: [Pod<'a>; 2], flags: &[&str]) -> ([Pod<'a>; 2], [Process; 2]) {
    let first = a.supervise(flags);
    wait_to_serve(&a.sidecar);
    let second = b.supervise(flags);
    b.wait_to_stand_behind(&a);
    ([a, b], [first, second])
}

/// Every promotion, demotion, follow and stop so far, in order.
pub fn journal(rig: &Rig) -> Vec<String> {
    let text = fs::read_to_string(rig.folder().join("journal")).unwrap_or_default();
    text.lines()
        .map(|line| line.trim_end().to_owned())
        .collect()
}

#[track_caller]
pub fn wait_for_entry(rig: &Rig, entry: &str) {
    wait(&format!("the journal has {entry:?}"), || {
        journal(rig).iter().any(|it| it == entry)
    });
}

/// What came after the two entries of a [`pair`], once there is as much.
#[track_caller]
pub fn assert_then(rig: &Rig, expected: &[&str]) {
    wait(&format!("the journal gets as far as {expected:?}"), || {
        journal(rig).len() >= 2 + expected.len()
    });
    assert_eq!(
        journal(rig),
        [&["a promote", "b follow a@a.pods"], expected].concat()
    );
}

#[track_caller]
pub fn wait_for_log(container: &Process, text: &str) {
    wait(&format!("it logs {text:?}"), || {
        container.stderr().contains(text)
    });
}
