//! A second process that kills the command's group if its wrapper cannot: when that is killed, and
//! so its pipe closes, or frozen, and so the last deadline that it sent passes.

use std::io::{self, PipeWriter};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use rustix::io::retry_on_intr;
use rustix::process::{
    Pid, Signal, WaitOptions, getpid, getppid, kill_process, kill_process_group, waitpid,
};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;

use super::orphans;
use crate::election::Moment;
use crate::util::clock::Alarm;

pub const COMMAND: &str = "exec-watchdog";

/// Dropping it dismisses the watchdog.
pub struct Watchdog {
    /// `None` once it has been reaped, as the id may then be another's.
    pub pid: Option<Pid>,
    pub orders: PipeWriter,
}

impl Watchdog {
    pub fn start() -> io::Result<Self> {
        let (reader, orders) = io::pipe()?;
        // A watchdog that does not read must not hold up the wrapper.
        rustix::io::ioctl_fionbio(&orders, true)?;
        let child = this_program()?
            .arg(COMMAND)
            // Out of reach of what is sent to the wrapper's group, such as Ctrl-Z.
            .process_group(0)
            .stdin(reader)
            .stdout(Stdio::null())
            .spawn()?;
        Ok(Self {
            pid: Some(Pid::from_child(&child)),
            orders,
        })
    }

    /// Returns when it is no longer among our children.
    pub fn dismiss(&mut self) {
        if let Some(pid) = self.pid.take() {
            let _ = kill_process(pid, Signal::KILL);
            let _ = retry_on_intr(|| waitpid(Some(pid), WaitOptions::empty()));
        }
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        self.dismiss();
    }
}

pub fn this_program() -> io::Result<Command> {
    // On Linux this name works even if the file has been replaced.
    let mut command = Command::new(if cfg!(target_os = "linux") {
        "/proc/self/exe".into()
    } else {
        std::env::current_exe()?
    });
    command.arg0("leasehold");
    Ok(command)
}

/// One atomic write and no allocation, so it may be called between fork and exec.
pub fn order(pipe: &PipeWriter, group: Pid, kill_at: Moment) -> io::Result<()> {
    let micros = kill_at.since(Moment::AT_ONCE).as_micros();
    let message = micros << 32 | u128::from(group.as_raw_pid().cast_unsigned());
    rustix::io::write(pipe, &message.to_ne_bytes())?;
    Ok(())
}

fn read_order(message: [u8; 16]) -> (Option<Pid>, Moment) {
    let message = u128::from_ne_bytes(message);
    // To kill(2), group 1 means every process.
    let group = Some(message as i32).filter(|group| *group > 1);
    let kill_at = Moment::after_boot(Duration::from_micros((message >> 32) as u64));
    (group.and_then(Pid::from_raw), kill_at)
}

pub async fn run() -> io::Result<()> {
    let mut orders = Receiver::from_owned_fd(io::stdin().as_fd().try_clone_to_owned()?)?;
    let mut alarm = Alarm::new()?;
    let (mut group, mut kill_at) = (None, Moment::NEVER);
    let mut message = [0; 16];
    let parent = getppid();
    let wrapper_is_gone = loop {
        tokio::select! {
            biased;
            read = orders.read_exact(&mut message) => match read {
                Ok(_) => (group, kill_at) = read_order(message),
                Err(_) => break true,
            },
            _ = alarm.sleep_until(kill_at) => break false,
        }
    };
    if let Some(group) = group {
        let _ = kill_process_group(group, Signal::KILL);
        // Once the wrapper is dead, the orphans are somebody else's children.
        if let Some(wrapper) = parent.filter(|_| !wrapper_is_gone && getppid() == parent) {
            for orphan in orphans::find(wrapper, group, Some(getpid())) {
                let _ = kill_process(orphan, Signal::KILL);
            }
        }
    }
    Ok(())
}
