use std::process::ExitCode;

use leasehold::commands;
use leasehold::config::{Cli, Command};

const USAGE_ERROR: u8 = 2;

fn main() -> ExitCode {
    let cli = Cli::from_environment();
    let outcome = match cli.command {
        None => commands::run::run(cli.sidecar),
        Some(Command::Status(flags)) => commands::status::run(flags),
        Some(Command::StepDown(flags)) => commands::step_down::run(flags),
        Some(Command::Exec(flags)) => commands::exec::run(flags),
        Some(Command::Watchdog) => commands::exec::watchdog::run(),
        Some(Command::Install(flags)) => commands::install::run(flags),
        Some(Command::Doctor(flags)) => commands::doctor::run(*flags),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::from(USAGE_ERROR)
    })
}
