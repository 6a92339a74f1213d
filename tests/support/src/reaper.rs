//! Ends every child and removes every temporary file when this process ends, even by SIGKILL.
//!
//! All children join one process group. A shell outside it reads a pipe from this process, and
//! kills the group when the pipe closes. Unlike a parent-death signal, this works on macOS too and
//! does not depend on which thread started a child.

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tempfile::TempDir;

struct Reaper {
    folder: PathBuf,
    group_leader: Child,
    _watchdog: Child,
}

static REAPER: LazyLock<Reaper> = LazyLock::new(|| {
    allow_many_descriptors();
    let folder = TempDir::with_prefix("leasehold-")
        .expect("create a temporary folder")
        .keep();
    let group_leader = shell("read -r _", &[]);
    let watchdog = shell(
        r#"read -r _; kill -s KILL -- "-$1"; rm -rf "$2" || { sleep 1; rm -rf "$2"; }"#,
        &[&group_leader.id().to_string(), &folder.to_string_lossy()],
    );
    Reaper {
        folder,
        group_leader,
        _watchdog: watchdog,
    }
});

/// Makes sure that the process which `command` starts cannot outlive this one.
pub fn adopt(command: &mut Command) {
    command.process_group(REAPER.group_leader.id().cast_signed());
}

pub fn temporary_folder() -> TempDir {
    TempDir::new_in(&REAPER.folder).expect("create a temporary folder")
}

/// In a group of its own, out of the reach of Ctrl-C.
fn shell(script: &str, args: &[&str]) -> Child {
    Command::new("/bin/sh")
        .args(["-c", script, "leasehold-reaper"])
        .args(args)
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .expect("start /bin/sh")
}

/// Dozens of tests at once need more than the usual soft limit of 256 or 1,024.
fn allow_many_descriptors() {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    for wanted in [65_536, 10_240] {
        let wanted = maximum.map_or(wanted, |maximum| maximum.min(wanted));
        let raised = Rlimit {
            current: Some(wanted),
            maximum,
        };
        if current.is_none_or(|now| now >= wanted) || setrlimit(Resource::Nofile, raised).is_ok() {
            return;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader};
    use std::{env, thread};

    use rustix::process::{Pid, Signal, kill_process};

    use super::*;
    use crate::{PATIENCE, wait};

    const NAME: &str = "reaper::tests::sigkill_leaves_no_child_and_no_file";

    #[test]
    fn sigkill_leaves_no_child_and_no_file() {
        if env::var_os("PLAY_THE_VICTIM").is_some() {
            return play_the_victim();
        }
        let mut victim = Command::new(env::current_exe().unwrap())
            .args(["--exact", NAME, "--nocapture"])
            .env("PLAY_THE_VICTIM", "1")
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(victim.stderr.take().unwrap()).lines();
        let folder = PathBuf::from(lines.next().unwrap().unwrap());
        assert!(folder.exists());

        victim.kill().unwrap();
        victim.wait().unwrap();

        // The victim's child holds the same pipe, which therefore ends only with that child.
        let reader = thread::spawn(move || lines.count());
        wait("the child is gone", || reader.is_finished());
        wait("the folder is gone", || !folder.exists());
    }

    fn play_the_victim() {
        let mut command = Command::new("sleep");
        adopt(command.arg("1000"));
        let mut child = command.spawn().unwrap();
        kill_process(Pid::from_child(&child), Signal::STOP).unwrap();
        let folder = temporary_folder();
        eprintln!("{}", folder.path().display());
        thread::sleep(PATIENCE);
        child.kill().unwrap();
        child.wait().unwrap();
    }
}
