//! The command's process group, and every other child that a wrapper has to reap.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use rustix::io::Errno;
use rustix::process::{self, Pid, Signal, WaitId, WaitIdOptions, WaitOptions, WaitStatus};
use tracing::{error, warn};

use super::orphans;
use super::watchdog::{self, Watchdog};
use crate::election::Moment;
use crate::util::clock;

/// As a shell has them.
pub const CANNOT_RUN: u8 = 126;
const NOT_FOUND: u8 = 127;
/// No signal tells of the end of a process that is not our child.
pub const POLL: Duration = Duration::from_millis(20);
/// How long after SIGKILL a process may take to be gone, as one with much memory does.
const LONGEST_DEATH: Duration = Duration::from_secs(10);
pub const TOKEN_VARIABLE: &str = "LEASEHOLD_FENCING_TOKEN";

pub const TAKEN_SIGNALS: &[Signal] = &[
    Signal::TERM,
    Signal::INT,
    Signal::QUIT,
    Signal::HUP,
    Signal::USR1,
    Signal::USR2,
    Signal::ALARM,
    Signal::WINCH,
    Signal::CHILD,
];

pub struct Group {
    leader: Pid,
    /// The command's status as a shell would give it, once it has ended.
    status: Option<u8>,
    watchdog: Watchdog,
    kill_at: Moment,
    first_killed: Option<Moment>,
}

impl Group {
    /// Fails with `TimedOut` if we were held up until `kill_at`.
    pub fn start(
        program: &OsStr,
        arguments: &[OsString],
        variables: &[(&str, String)],
        watchdog: Watchdog,
        kill_at: Moment,
    ) -> io::Result<Self> {
        let (orders, parent) = (watchdog.orders.try_clone()?, process::getpid());
        let last_steps = move || {
            // For when the watchdog is killed together with us.
            die_with(parent)?;
            // The child reports itself, so that it is never unwatched.
            watchdog::order(&orders, process::getpid(), kill_at)?;
            if clock::now() >= kill_at {
                return Err(Errno::TIMEDOUT.into());
            }
            Ok(())
        };
        let mut command = Command::new(program);
        command
            .args(arguments)
            .envs(variables.iter().cloned())
            .process_group(0);
        #[allow(unsafe_code)]
        // SAFETY: the closure makes only async-signal-safe system calls, and neither locks nor allocates.
        unsafe {
            command.pre_exec(last_steps)
        };
        Ok(Self {
            leader: Pid::from_child(&command.spawn()?),
            status: None,
            watchdog,
            kill_at,
            first_killed: None,
        })
    }

    pub fn pid(&self) -> i32 {
        self.leader.as_raw_pid()
    }

    pub fn forward(&self, signal: Signal) {
        let _ = process::kill_process_group(self.leader, signal);
    }

    /// Signals everything that the command has started. False if that was not permitted.
    pub fn signal_all(&self, signal: Signal) -> bool {
        let mut permitted = process::kill_process_group(self.leader, signal) != Err(Errno::PERM);
        for orphan in self.orphans() {
            permitted &= process::kill_process(orphan, signal) != Err(Errno::PERM);
        }
        // The group's signal succeeds if it reaches any one member.
        permitted
            && (self.status.is_some()
                || process::test_kill_process(self.leader) != Err(Errno::PERM))
    }

    /// Call it again until the group is empty, for what was forked while the signal was on its way.
    /// False if that is hopeless.
    pub fn kill(&mut self, now: Moment) -> bool {
        if !self.signal_all(Signal::KILL) {
            error!("exiting, as the command runs as a user whom we may not kill; add CAP_KILL");
        } else if now >= *self.first_killed.get_or_insert(now) + LONGEST_DEATH {
            error!("exiting, as something that the command started has outlived SIGKILL");
        } else {
            return true;
        }
        false
    }

    fn orphans(&self) -> Vec<Pid> {
        orphans::find(process::getpid(), self.leader, self.watchdog.pid)
    }

    /// Moves the moment at which the watchdog kills the group, and replaces one that is gone.
    pub fn allow_until(&mut self, kill_at: Moment) {
        self.kill_at = kill_at;
        if self.watchdog.pid.is_none() {
            match Watchdog::start() {
                Ok(watchdog) => self.watchdog = watchdog,
                Err(error) => warn!(detail = error.to_string(), "cannot replace the watchdog"),
            }
        }
        let _ = watchdog::order(&self.watchdog.orders, self.leader, kill_at);
    }

    /// Gives the command's status, once it has ended.
    pub fn reap(&mut self) -> Option<u8> {
        self.reap_and_tell(|_, _| ())
    }

    /// Tells of every child that has ended.
    pub fn reap_and_tell(&mut self, mut tell: impl FnMut(Pid, WaitStatus)) -> Option<u8> {
        while let Some((pid, status)) = reap_one() {
            tell(pid, status);
            if pid == self.leader {
                self.status = Some(shell_status(status));
            } else if Some(pid) == self.watchdog.pid {
                self.watchdog.pid = None;
                if status.signaled() {
                    self.allow_until(self.kill_at);
                } else if status.exit_status() != Some(0) {
                    warn!("the watchdog failed, so the command would outlive a frozen wrapper");
                }
            }
        }
        self.status
    }

    /// Whether all that the command started is gone. Then the watchdog is too.
    pub fn is_empty(&mut self) -> bool {
        if process::test_kill_process_group(self.leader) != Err(Errno::SRCH)
            || !self.orphans().is_empty()
        {
            return false;
        }
        // /proc can hide another user's process, and a walk through it can miss one that forks.
        self.watchdog.dismiss();
        reap_orphans();
        !has_children()
    }
}

/// Logs why it did not start, and gives the exit status for that.
pub fn cannot_run(program: &OsStr, problem: &io::Error) -> u8 {
    let detail = format!("{}: {problem}", program.display());
    error!(detail, "cannot run the command");
    match problem.kind() {
        io::ErrorKind::NotFound => NOT_FOUND,
        _ => CANNOT_RUN,
    }
}

/// Starts a child that dies when we do.
pub fn spawn_bound_to_us(command: &mut Command) -> io::Result<Pid> {
    let parent = process::getpid();
    #[allow(unsafe_code)]
    // SAFETY: the closure makes only async-signal-safe system calls, and neither locks nor allocates.
    unsafe {
        command.pre_exec(move || die_with(parent))
    };
    Ok(Pid::from_child(&command.spawn()?))
}

/// The same, as the leader of a new session, and so of a process group.
pub fn spawn_in_session(command: &mut Command) -> io::Result<Pid> {
    #[allow(unsafe_code)]
    // SAFETY: the closure makes only an async-signal-safe system call.
    unsafe {
        command.pre_exec(|| Ok(process::setsid().map(drop)?))
    };
    spawn_bound_to_us(command)
}

/// May be called between fork and exec.
fn die_with(parent: Pid) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    process::set_parent_process_death_signal(Some(Signal::KILL))?;
    let is_alive = process::getppid() == Some(parent);
    is_alive.then_some(()).ok_or(Errno::SRCH.into())
}

pub fn shell_status(status: WaitStatus) -> u8 {
    let by_signal = status.terminating_signal().map(|signal| 128 + signal);
    status.exit_status().or(by_signal).unwrap_or(1) as u8
}

pub fn has_children() -> bool {
    let only_look = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    process::waitid(WaitId::All, only_look).is_ok()
}

/// Makes orphans our children even when we are not PID 1. Left to an init that does not reap,
/// they would stay in the group as zombies, and delay every handover.
pub fn adopt_orphans() {
    #[cfg(target_os = "linux")]
    let _ = process::set_child_subreaper(Some(process::getpid()));
}

pub fn reap_orphans() {
    while reap_one().is_some() {}
}

pub fn reap_one() -> Option<(Pid, WaitStatus)> {
    process::wait(WaitOptions::NOHANG).ok()?
}
