//! One file for each thing that the binary can be asked to do.

pub mod doctor;
pub mod exec;
pub mod install;
mod remote;
pub mod run;
pub mod status;
pub mod step_down;

use std::io::{self, Write};

/// Runs a command on this thread, and then waits for no task that it left behind.
fn block_on<T>(command: impl Future<Output = T>) -> io::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let outcome = runtime.block_on(command);
    runtime.shutdown_background();
    Ok(outcome)
}

/// Unlike `println!`, this lets no closed pipe change the exit code.
fn print(text: &str) {
    let _ = writeln!(io::stdout(), "{text}");
}
