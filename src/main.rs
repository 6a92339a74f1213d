use std::process::ExitCode;

use leasehold::commands;
use leasehold::config::{Cli, Command};

const USAGE_ERROR: u8 = 2;

fn main() -> ExitCode {
    let cli = Cli::from_environment();
    let outcome = match cli.command {
        None => commands::run::run(cli.sidecar),
        Some(Command::Doctor(flags)) => commands::doctor::run(*flags),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::from(USAGE_ERROR)
    })
}
