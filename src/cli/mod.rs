//! The command line, with one file for each command. Only this layer reads our variables.

mod arguments;
mod completion;
mod doctor;
mod environment;
mod exec;
mod flags;
mod install;
mod kubectl;
mod run;
mod status;
mod step_down;
mod supervise;

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use tokio::runtime::Runtime;

use self::flags::SidecarFlags;
use crate::util::{self, ConfigError};
use crate::wrapper::watchdog;

const USAGE_ERROR: u8 = 2;

const EXAMPLES: &str = "\
Every flag is also a variable: --lease-duration is LEASEHOLD_LEASE_DURATION. An empty one counts
as unset. Durations are written as 15s, 1m30s, 1.5s or 500ms; a bare number is seconds.

To try it with your kubeconfig, run this in two terminals, each with its own id and ports:

  leasehold --lease demo --id one --listen localhost:4040 --probe-listen :4041
  curl localhost:4040/leader

It needs get, watch, update and create on that Lease; `leasehold doctor --lease demo` checks.";

/// Holds a Kubernetes Lease for the app beside it, and tells it who leads on
/// http://localhost:4040/leader. Losing the Lease never ends this process or the app.
#[derive(Parser)]
#[command(name = "leasehold", version, after_help = EXAMPLES, next_line_help = true)]
#[command(override_usage = "leasehold --lease <NAME> [OPTIONS]\n       leasehold <COMMAND>")]
#[command(args_conflicts_with_subcommands = true, args_override_self = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    sidecar: SidecarFlags,
}

#[derive(Subcommand)]
enum Command {
    /// Ask the sidecar who leads. Exits with 0 on the leader, 1 elsewhere, and 3 with no answer
    Status(status::Flags),
    /// Ask the sidecar to hand over, and wait for that. Exits with 1 if refused, 3 with no answer
    StepDown(step_down::Flags),
    /// Run a command only while this pod leads
    Exec(exec::Flags),
    /// Run a server on every pod, and promote it while this pod leads
    Supervise(supervise::Flags),
    #[command(name = watchdog::COMMAND, hide = true)]
    Watchdog,
    /// Copy this program into a shared volume, for exec or supervise in the app's container
    Install(install::Flags),
    /// Check the connection, permissions, latency and timings, and print the fix. Changes nothing
    Doctor(Box<SidecarFlags>),
    #[command(flatten)]
    Kubectl(kubectl::Command),
    /// Print the script that completes this program's commands and flags in a shell
    Completion(completion::Flags),
}

/// A command's exit status.
type Exit = Result<u8, ConfigError>;

pub fn main() -> ExitCode {
    ExitCode::from(by_name().unwrap_or_else(|error| {
        remark(&format!("error: {error}"));
        USAGE_ERROR
    }))
}

/// kubectl finds a plugin, and what completes it, by the names of their files.
fn by_name() -> Exit {
    let arguments = Vec::from_iter(std::env::args_os());
    let name = arguments.first().and_then(|it| Path::new(it).file_name());
    let name = name.unwrap_or_default().to_string_lossy();
    if name == "kubectl_complete-leasehold" {
        completion::answer(kubectl::Plugin::command(), &arguments[1..])
    } else if name.starts_with("kubectl-") {
        let plugin: kubectl::Plugin = arguments::parse(kubectl::command_first(arguments));
        with_runtime(|runtime| runtime.block_on(plugin.run()))
    } else if arguments.get(1).is_some_and(|it| it == completion::ASK) {
        completion::answer(Cli::command(), &arguments[2..])
    } else {
        let cli = arguments::parse(kubectl::command_first(arguments));
        with_runtime(|runtime| run(cli, runtime))
    }
}

fn run(cli: Cli, runtime: &Runtime) -> Exit {
    match cli.command {
        None => run::run(cli.sidecar, runtime),
        Some(Command::Status(flags)) => Ok(runtime.block_on(status::run(flags))),
        Some(Command::StepDown(flags)) => Ok(runtime.block_on(step_down::run(flags))),
        Some(Command::Exec(flags)) => runtime.block_on(exec::run(flags)),
        Some(Command::Supervise(flags)) => runtime.block_on(supervise::run(flags)),
        Some(Command::Watchdog) => Ok(runtime.block_on(watchdog::run()).map(|()| 0)?),
        Some(Command::Install(flags)) => install::run(flags),
        Some(Command::Doctor(flags)) => runtime.block_on(doctor::run(*flags)),
        Some(Command::Kubectl(command)) => runtime.block_on(command.run()),
        Some(Command::Completion(flags)) => completion::run(flags),
    }
}

fn with_runtime(work: impl FnOnce(&Runtime) -> Exit) -> Exit {
    let runtime = util::runtime()?;
    let exit = work(&runtime);
    // A name look-up may never return.
    runtime.shutdown_background();
    exit
}

/// Unlike `println!`, this lets no closed pipe change the exit code.
fn print(text: &str) {
    let _ = writeln!(io::stdout(), "{text}");
}

/// The same for what is no result: progress, warnings and errors.
fn remark(text: &str) {
    let _ = writeln!(io::stderr(), "{text}");
}
