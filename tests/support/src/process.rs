//! A child process with its output captured.

use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Instant;
use std::{fs, io};

use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};
use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};
use tokio::process::{ChildStderr, ChildStdout};

use crate::journal::Journal;
use crate::{RUNTIME, lock, reaper, wait, wait_for};

/// A running program. Dropping it kills it.
pub struct Process {
    name: String,
    child: Mutex<Child>,
    stdout: Arc<Lines>,
    stderr: Arc<Lines>,
    open_pipes: Arc<AtomicUsize>,
    journal: Journal,
}

type Lines = Mutex<Vec<(Instant, String)>>;

/// What a finished program left behind.
#[derive(Debug)]
pub struct Output {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// Resident memory in KiB, as Linux reports it.
#[derive(Clone, Copy, Debug)]
pub struct Memory {
    pub peak: u64,
    pub resident: u64,
    pub anonymous: u64,
}

impl Process {
    #[track_caller]
    pub(crate) fn spawn(name: &str, command: &mut Command, journal: &Journal) -> Self {
        Self::spawn_with_reader(name, command, journal, |_| ())
    }

    /// `read` gets each line of stderr as it arrives.
    #[track_caller]
    pub(crate) fn spawn_with_reader(
        name: &str,
        command: &mut Command,
        journal: &Journal,
        read: impl FnMut(&str) + Send + 'static,
    ) -> Self {
        reaper::adopt(command);
        command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = match command.spawn() {
            Ok(child) => child,
            Err(error) => panic!("cannot start {:?}: {error}", command.get_program()),
        };
        journal.note(
            name,
            format_args!(
                "** started with {:?}",
                command.get_args().collect::<Vec<_>>()
            ),
        );
        let _runtime = RUNTIME.enter();
        let stdout = ChildStdout::from_std(child.stdout.take().expect("piped"));
        let stderr = ChildStderr::from_std(child.stderr.take().expect("piped"));
        let process = Self {
            name: name.to_owned(),
            child: Mutex::new(child),
            stdout: Arc::default(),
            stderr: Arc::default(),
            open_pipes: Arc::new(AtomicUsize::new(2)),
            journal: journal.clone(),
        };
        process.capture(stdout, process.stdout.clone(), |_| ());
        process.capture(stderr, process.stderr.clone(), read);
        process
    }

    fn capture(
        &self,
        pipe: io::Result<impl AsyncRead + Send + Unpin + 'static>,
        lines: Arc<Lines>,
        mut read: impl FnMut(&str) + Send + 'static,
    ) {
        let mut pipe = BufReader::new(pipe.expect("read a pipe")).split(b'\n');
        let (name, journal) = (self.name.clone(), self.journal.clone());
        let open_pipes = self.open_pipes.clone();
        RUNTIME.spawn(async move {
            while let Ok(Some(line)) = pipe.next_segment().await {
                let line = String::from_utf8_lossy(&line).into_owned();
                read(&line);
                journal.note(&name, &line);
                lock(&lines).push((Instant::now(), line));
            }
            open_pipes.fetch_sub(1, Ordering::SeqCst);
        });
    }

    pub fn pid(&self) -> u32 {
        lock(&self.child).id()
    }

    /// Does nothing once the process has ended, as its id may be another's by then.
    pub fn signal(&self, signal: Signal) {
        let mut child = lock(&self.child);
        if matches!(child.try_wait(), Ok(None)) {
            self.journal.note(&self.name, format_args!("** {signal:?}"));
            let pid = Pid::from_child(&child);
            kill_process(pid, signal).expect("signal our own child");
            // On a busy machine its threads can run on for a while.
            if signal == Signal::STOP {
                let until = WaitIdOptions::STOPPED | WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
                retry_on_intr(|| waitid(WaitId::Pid(pid), until)).expect("wait for our own child");
            }
        }
    }

    pub fn is_running(&self) -> bool {
        self.exit_status().is_none()
    }

    fn exit_status(&self) -> Option<ExitStatus> {
        lock(&self.child)
            .try_wait()
            .expect("ask after our own child")
    }

    /// Waits for the exit, and gives the code: `None` if a signal ended it.
    #[track_caller]
    pub fn wait_for_exit(&self) -> Option<i32> {
        wait_for(&format!("{} exits", self.name), || self.exit_status()).code()
    }

    /// Waits for the exit and for the end of the output, which the program's children can prolong.
    #[track_caller]
    pub fn finish(&self) -> Output {
        let code = self.wait_for_exit();
        let closed = || self.open_pipes.load(Ordering::SeqCst) == 0;
        wait(&format!("{}'s output ends", self.name), closed);
        Output {
            code,
            stdout: self.stdout(),
            stderr: self.stderr(),
        }
    }

    /// Sends SIGKILL and waits for it to work.
    pub fn kill(&self) {
        self.signal(Signal::KILL);
        let _ = lock(&self.child).wait();
    }

    pub fn stdout(&self) -> String {
        text(&self.stdout)
    }

    pub fn stderr(&self) -> String {
        text(&self.stderr)
    }

    /// Each line so far, with when it was read.
    pub fn stderr_lines(&self) -> Vec<(Instant, String)> {
        lock(&self.stderr).clone()
    }

    /// How many descriptors it has open. `None` without Linux's /proc.
    pub fn descriptors(&self) -> Option<usize> {
        Some(
            fs::read_dir(format!("/proc/{}/fd", self.pid()))
                .ok()?
                .count(),
        )
    }

    /// `None` without Linux's /proc, or after the exit.
    pub fn memory(&self) -> Option<Memory> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.pid())).ok()?;
        let field = |name: &str| {
            let value = status.lines().find_map(|line| line.strip_prefix(name))?;
            value.split_whitespace().next()?.parse().ok()
        };
        Some(Memory {
            peak: field("VmHWM:")?,
            resident: field("VmRSS:")?,
            anonymous: field("RssAnon:")?,
        })
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let mut child = lock(&self.child);
        let _ = child.kill();
        let _ = child.wait();
    }
}

fn text(lines: &Lines) -> String {
    lock(lines)
        .iter()
        .flat_map(|(_, line)| [line, "\n"])
        .collect()
}
