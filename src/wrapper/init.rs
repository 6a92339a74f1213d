//! Keeps a wrapper apart from processes that it did not start.
//!
//! An adopted orphan does not show where it came from. So a wrapper that could adopt a stranger
//! runs itself again as a child, below which all is its own, and only relays signals and reaps.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::CommandExt;

use rustix::process::{self, Pid, Signal};

use super::group::{self, TAKEN_SIGNALS};
use super::watchdog;
use crate::util::signals::Signals;

/// PID 1 also adopts what `kubectl exec` and lifecycle hooks leave behind.
pub fn is_needed() -> bool {
    process::getpid().is_init() || group::has_children()
}

/// Gives the child's exit status.
pub async fn run(arguments: &[OsString]) -> io::Result<u8> {
    let mut signals = Signals::new(TAKEN_SIGNALS)?;
    let mut child = start(arguments)?;
    loop {
        let signal = signals.next().await;
        if signal != Signal::CHILD {
            let _ = process::kill_process(child, signal);
        }
        while let Some((pid, status)) = group::reap_one() {
            match status.terminating_signal().and_then(Signal::from_named_raw) {
                _ if pid != child => {}
                // These end it only while it starts, before it has its handlers or a command.
                Some(Signal::TERM | Signal::INT | Signal::QUIT) => return Ok(0),
                Some(signal) if TAKEN_SIGNALS.contains(&signal) => child = start(arguments)?,
                _ => return Ok(group::shell_status(status)),
            }
        }
    }
}

fn start(arguments: &[OsString]) -> io::Result<Pid> {
    // In our group, it would get Ctrl-C twice.
    group::spawn_bound_to_us(watchdog::this_program()?.args(arguments).process_group(0))
}
