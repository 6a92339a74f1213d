//! The commands that work on Leases from outside the pods, which are also the kubectl plugin.

mod api;
mod describe;
mod flags;
mod group;
mod list;
mod output;
mod release;
mod request;
mod sighting;
mod switchover;

use std::ffi::OsString;

use clap::{CommandFactory, Parser, Subcommand};

use self::api::Error;
use super::{Exit, print, remark};

const EXAMPLES: &str = "\
-n, --context, --kubeconfig and -o json go before or after the command:

  kubectl leasehold list -A
  kubectl leasehold -n shop describe web
  kubectl leasehold -n shop switchover web --to web-2";

/// Shows who leads in leasehold's elections and why that changed, and moves the lead.
#[derive(Parser)]
#[command(name = "kubectl-leasehold", bin_name = "kubectl leasehold", version)]
#[command(after_help = EXAMPLES, args_override_self = true)]
pub struct Plugin {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
pub enum Command {
    /// List the elections in a namespace, and who leads each
    List(list::Flags),
    /// Show an election's leader, its candidates, and its last changes of leader
    Describe(describe::Flags),
    /// Ask the leader to hand over, through the Lease, and wait for the next
    Switchover(switchover::Flags),
    /// Free a Lease whose holder is known to be dead, so that nobody waits it out
    Release(release::Flags),
}

impl Plugin {
    pub async fn run(self) -> Exit {
        let Some(command) = self.command else {
            print(Self::command().render_help().to_string().trim_end());
            return Ok(0);
        };
        command.run().await
    }
}

impl Command {
    pub async fn run(self) -> Exit {
        let outcome = match self {
            Self::List(flags) => list::run(flags).await,
            Self::Describe(flags) => describe::run(flags).await,
            Self::Switchover(flags) => switchover::run(flags).await,
            Self::Release(flags) => release::run(flags).await,
        };
        match outcome {
            Ok(()) => Ok(0),
            Err(Error::Config(error)) => Err(error),
            Err(error) => {
                remark(&format!("error: {error}"));
                Ok(1)
            }
        }
    }
}

/// Moves one of these commands ahead of kubectl's flags. They cannot be clap's global flags, as
/// the sidecar has some of the same names.
pub fn command_first(mut arguments: Vec<OsString>) -> Vec<OsString> {
    let mut place = 1;
    while let Some(word) = arguments.get(place).map(|it| it.to_string_lossy()) {
        if Command::has_subcommand(&word) {
            arguments[1..=place].rotate_right(1);
            break;
        }
        let Some(length) = flags::length(&word) else {
            break;
        };
        place += length;
    }
    arguments
}

#[cfg(test)]
mod tests {
    fn reordered(line: &str) -> String {
        let words = super::command_first(line.split(' ').map(Into::into).collect());
        words.join(" ".as_ref()).into_string().unwrap()
    }

    #[test]
    fn the_command_moves_ahead_of_kubectls_flags() {
        assert_eq!(
            reordered("x -n list -A -ojson --context=c list --all-electors"),
            "x list -n list -A -ojson --context=c --all-electors"
        );
    }

    #[test]
    fn a_sidecars_value_is_never_taken_for_a_command() {
        for flag in ["--lease", "--namespace", "-namespace", "-n a --id", "exec"] {
            let line = format!("x {flag} release");
            assert_eq!(reordered(&line), line);
        }
    }
}
