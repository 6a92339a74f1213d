//! One run of a hook, in a session of its own.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::process::{Command, Stdio};

use rustix::process::{self, Pid, Signal, WaitStatus};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;

use crate::election::Moment;
use crate::util::text::clip;
use crate::wrapper::{group, orphans};

/// Of each stream. The rest is read and dropped.
const MOST_OUTPUT: usize = 4 << 10;

/// What it printed on stdout, or one line on why it failed.
pub type Outcome = Result<String, String>;

#[derive(Default)]
pub struct Variables {
    pub token: Option<u64>,
    pub leader: Leader,
}

#[derive(Clone, Default, PartialEq)]
pub struct Leader {
    pub name: String,
    pub address: String,
}

/// Dropping it kills what is left of it, and waits for nothing.
pub struct Hook {
    pid: Pid,
    status: Option<u8>,
    pub deadline: Moment,
    stdout: Capture,
    stderr: Capture,
}

impl Hook {
    pub fn start(script: &OsStr, variables: &Variables, deadline: Moment) -> io::Result<Self> {
        let token = variables.token.map(|it| it.to_string());
        let ((stdout, out), (stderr, err)) = (io::pipe()?, io::pipe()?);
        let (stdout, stderr) = (Capture::new(stdout.into())?, Capture::new(stderr.into())?);
        let mut command = Command::new("sh");
        command
            .args([OsStr::new("-c"), script])
            .env(group::TOKEN_VARIABLE, token.unwrap_or_default())
            .env("LEASEHOLD_LEADER", &variables.leader.name)
            .env("LEASEHOLD_LEADER_ADDRESS", &variables.leader.address)
            .stdin(Stdio::null())
            .stdout(out)
            .stderr(err);
        Ok(Self {
            pid: group::spawn_in_session(&mut command)?,
            status: None,
            deadline,
            stdout,
            stderr,
        })
    }

    pub fn note_end_of(&mut self, pid: Pid, status: WaitStatus) {
        if pid == self.pid {
            self.status = Some(group::shell_status(status));
        }
    }

    pub fn is_over(&self, now: Moment) -> bool {
        self.status.is_some() || now >= self.deadline
    }

    /// Never returns. Safe to cancel.
    pub async fn read_output(&mut self) {
        tokio::join!(self.stdout.fill(), self.stderr.fill());
        std::future::pending().await
    }

    pub fn finish(mut self) -> Outcome {
        let (stdout, stderr) = (self.stdout.text(), self.stderr.text());
        let how = match self.status {
            Some(0) => return Ok(stdout),
            Some(status) => format!("it ended with {status}"),
            None => "it ran out of time".to_owned(),
        };
        Err(match clip(&format!("{stderr} {stdout}")) {
            output if output.is_empty() => how,
            output => format!("{how}: {output}"),
        })
    }
}

impl Drop for Hook {
    fn drop(&mut self) {
        // Such as `timeout` leave the group, and must not promote after a demotion.
        let escaped = match self.status {
            Some(0) => Vec::new(),
            Some(_) => orphans::in_session(self.pid),
            None => [
                orphans::find(self.pid, self.pid, None),
                orphans::in_session(self.pid),
            ]
            .concat(),
        };
        let _ = process::kill_process_group(self.pid, Signal::KILL);
        for orphan in escaped {
            let _ = process::kill_process_group(orphan, Signal::KILL);
            let _ = process::kill_process(orphan, Signal::KILL);
        }
    }
}

struct Capture {
    /// `None` after its end.
    pipe: Option<Receiver>,
    kept: Vec<u8>,
}

impl Capture {
    fn new(pipe: OwnedFd) -> io::Result<Self> {
        let pipe = Some(Receiver::from_owned_fd(pipe)?);
        let kept = Vec::new();
        Ok(Self { pipe, kept })
    }

    async fn fill(&mut self) {
        let mut chunk = [0; MOST_OUTPUT];
        while let Some(pipe) = &mut self.pipe {
            match pipe.read(&mut chunk).await {
                Ok(0) | Err(_) => self.pipe = None,
                Ok(read) => {
                    let room = MOST_OUTPUT - self.kept.len();
                    self.kept.extend(&chunk[..read.min(room)]);
                }
            }
        }
    }

    /// With what is still in the pipe, whose end something may keep open for ever.
    fn text(&mut self) -> String {
        if let Some(Ok(pipe)) = self.pipe.take().map(Receiver::into_nonblocking_fd) {
            let room = MOST_OUTPUT - self.kept.len();
            let _ = (File::from(pipe).take(room as u64)).read_to_end(&mut self.kept);
        }
        String::from_utf8_lossy(&self.kept).into_owned()
    }
}
