//! `leasehold supervise`.

use std::ffi::OsString;
use std::time::Duration;

use clap::Args;

use super::Exit;
use super::flags::{ClientFlags, LogFlags};
use crate::util::{duration, logging};
use crate::wrapper::{init, supervise};

const HOOKS: &str = "\
Hooks run through sh -c, one at a time, with LEASEHOLD_FENCING_TOKEN, LEASEHOLD_LEADER and
LEASEHOLD_LEADER_ADDRESS set. The server must start as a replica that takes no writes, and the
sidecar needs --app-health supervised.";

#[derive(Args)]
#[command(after_help = HOOKS)]
pub struct Flags {
    #[command(flatten)]
    client: ClientFlags,

    /// Makes the server the primary. Traffic comes only after it has succeeded
    #[arg(long, value_name = "CMD", value_parser = hook)]
    promote: OsString,

    /// Makes it stop taking writes. If this fails, the server is killed
    #[arg(long, value_name = "CMD", value_parser = hook)]
    demote: OsString,

    /// Makes it a replica of another pod's. It is run again until it succeeds
    #[arg(long, value_name = "CMD", value_parser = hook)]
    follow: Option<OsString>,

    /// The pod may lead while this exits with 0. A number that it prints is the pod's priority
    #[arg(long, value_name = "CMD", value_parser = hook)]
    check: Option<OsString>,

    /// The time between checks, and between tries of --follow
    #[arg(long, value_name = "DURATION", default_value = "1s")]
    #[arg(value_parser = duration::positive, allow_hyphen_values = true)]
    check_interval: Duration,

    /// How long --promote, --follow and --check may take
    #[arg(long, value_name = "DURATION", default_value = "30s")]
    #[arg(value_parser = duration::positive, allow_hyphen_values = true)]
    hook_timeout: Duration,

    /// How long --demote may take. It must fit in the lease
    #[arg(long, value_name = "DURATION", default_value = "5s")]
    #[arg(value_parser = duration::positive, allow_hyphen_values = true)]
    stop_timeout: Duration,

    /// The server and its arguments. It must stay in the foreground
    #[arg(value_name = "SERVER", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,

    #[command(flatten)]
    log: LogFlags,
}

/// An unset variable in a script must not pass for a demotion that always succeeds.
fn hook(text: &str) -> Result<OsString, &'static str> {
    let script = Some(text).filter(|it| !it.trim().is_empty());
    (script.map(Into::into)).ok_or("give a command; for one that does nothing, write true")
}

pub async fn run(flags: Flags) -> Exit {
    if init::is_needed() {
        return Ok(init::run(&Vec::from_iter(std::env::args_os().skip(1))).await?);
    }
    let _log = logging::start(flags.log.into())?;
    let settings = supervise::Settings {
        sidecar: flags.client.client(&flags.command),
        promote: flags.promote,
        demote: flags.demote,
        follow: flags.follow,
        check: flags.check,
        check_interval: flags.check_interval,
        hook_timeout: flags.hook_timeout,
        stop_timeout: flags.stop_timeout,
        command: flags.command,
    };
    supervise::run(settings).await
}
