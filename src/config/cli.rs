//! The command line, and the variables that stand in for flags.

use clap::{Arg, CommandFactory, FromArgMatches, Parser, Subcommand};

use super::{SidecarFlags, variable};

const EXAMPLES: &str = "\
Every flag is also a variable: --lease-duration is LEASEHOLD_LEASE_DURATION. An empty one counts
as unset. Durations are written as 15s, 1m30s, 1.5s or 500ms; a bare number is seconds.

To try it with your kubeconfig, run this in two terminals, with different ports:

  leasehold --lease demo --id one --listen localhost:4040 --probe-listen :4041
  curl localhost:4040/leader

It needs get, watch, update and create on that Lease; `leasehold doctor --lease demo` checks.";

/// Holds a Kubernetes Lease for the app beside it, and tells it who leads on
/// http://localhost:4040/leader. Losing the Lease never ends this process or the app.
#[derive(Parser)]
#[command(name = "leasehold", version, after_help = EXAMPLES, next_line_help = true)]
#[command(override_usage = "leasehold --lease <NAME> [OPTIONS]\n       leasehold <COMMAND>")]
#[command(args_conflicts_with_subcommands = true, args_override_self = true)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub sidecar: SidecarFlags,
}

#[derive(Subcommand)]
pub enum Command {
    /// Check the connection, permissions, latency and timings, and print the fix. Changes nothing
    Doctor(Box<SidecarFlags>),
}

impl Cli {
    /// Exits with 2 on a usage error, and with 0 after `--help` or `--version`.
    pub fn from_environment() -> Self {
        let command = Self::command();
        let first = std::env::args_os().nth(1).unwrap_or_default();
        // Only for the command in use: a sidecar's variables are no concern of `status`.
        let command = match command
            .find_subcommand(first)
            .map(|found| found.get_name().to_owned())
        {
            Some(name) => command.mut_subcommand(name, |command| command.mut_args(with_variable)),
            None => command.mut_args(with_variable),
        };
        Self::from_arg_matches(&command.get_matches()).unwrap_or_else(|error| error.exit())
    }
}

fn with_variable(flag: Arg) -> Arg {
    let names = flag
        .get_long()
        .into_iter()
        .chain(flag.get_all_aliases().unwrap_or_default());
    let mut variables =
        names.map(|name| format!("LEASEHOLD_{}", name.to_uppercase().replace('-', "_")));
    match variables.find(|name| variable(name).is_some()) {
        // clap wants a name that lives for ever, and this runs once.
        Some(name) => {
            let name: &'static str = name.leak();
            flag.env(name).hide_env(true)
        }
        None => flag,
    }
}
