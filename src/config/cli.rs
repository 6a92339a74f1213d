//! The command line, and the variables that stand in for flags.

use std::ffi::OsString;

use clap::{Arg, CommandFactory, FromArgMatches, Parser, Subcommand};

use super::{SidecarFlags, variable};
use crate::commands::{exec, install, status, step_down};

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
    /// Ask the sidecar who leads. Exits with 0 on the leader, 1 elsewhere, and 3 with no answer
    Status(status::Flags),
    /// Ask the sidecar to hand over, and wait for that. Exits with 1 if refused, 3 with no answer
    StepDown(step_down::Flags),
    /// Run a command only while this pod leads
    Exec(exec::Flags),
    #[command(name = exec::watchdog::COMMAND, hide = true)]
    Watchdog,
    /// Copy this program into a shared volume, for exec in the app's container
    Install(install::Flags),
    /// Check the connection, permissions, latency and timings, and print the fix. Changes nothing
    Doctor(Box<SidecarFlags>),
}

impl Cli {
    /// Exits with 2 on a usage error, and with 0 after `--help` or `--version`.
    pub fn from_environment() -> Self {
        let command = Self::command();
        let mut arguments: Vec<_> = std::env::args_os().collect();
        let first = arguments.get(1).cloned().unwrap_or_default();
        // Only for the command in use: a sidecar's variables are no concern of `status`.
        let command = match command
            .find_subcommand(first)
            .map(|found| found.get_name().to_owned())
        {
            Some(name) => command.mut_subcommand(name, |command| command.mut_args(with_variable)),
            None => {
                for argument in &mut arguments {
                    *argument = with_two_dashes(&command, std::mem::take(argument));
                }
                command.mut_args(with_variable)
            }
        };
        let matches = command.get_matches_from(arguments);
        Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
    }
}

/// Older electors, written in Go, take `-election=x` for `--election=x`.
fn with_two_dashes(command: &clap::Command, argument: OsString) -> OsString {
    let Some(flag) = argument.to_str().and_then(|text| text.strip_prefix('-')) else {
        return argument;
    };
    let name = flag.split_once('=').map_or(flag, |(name, _)| name);
    let mut known = command.get_arguments().flat_map(names);
    if known.any(|known| known == name) {
        format!("--{flag}").into()
    } else {
        argument
    }
}

fn names(flag: &Arg) -> impl Iterator<Item = &str> {
    let aliases = flag.get_all_aliases().unwrap_or_default();
    flag.get_long().into_iter().chain(aliases)
}

fn with_variable(flag: Arg) -> Arg {
    let set = names(&flag)
        .map(|name| format!("LEASEHOLD_{}", name.to_uppercase().replace('-', "_")))
        .find(|name| variable(name).is_some());
    match set {
        // clap wants a name that lives for ever, and this runs once.
        Some(name) => {
            let name: &'static str = name.leak();
            flag.env(name).hide_env(true)
        }
        None => flag,
    }
}
