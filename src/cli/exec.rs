//! `leasehold exec`.

use std::ffi::OsString;
use std::time::Duration;

use clap::Args;

use super::Exit;
use super::flags::{ClientFlags, LogFlags};
use crate::util::{duration, logging};
use crate::wrapper::{exec, init};

#[derive(Args)]
pub struct Flags {
    #[command(flatten)]
    client: ClientFlags,

    /// How long the command gets between SIGTERM and SIGKILL. It must fit in the lease
    #[arg(long, value_name = "DURATION", default_value = "5s")]
    #[arg(value_parser = duration::parse, allow_hyphen_values = true)]
    stop_timeout: Duration,

    /// The command and its arguments. It finds its token in LEASEHOLD_FENCING_TOKEN, and with
    /// --slots its slot in LEASEHOLD_SLOT
    #[arg(value_name = "CMD", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,

    #[command(flatten)]
    log: LogFlags,
}

pub async fn run(flags: Flags) -> Exit {
    if init::is_needed() {
        return Ok(init::run(&Vec::from_iter(std::env::args_os().skip(1))).await?);
    }
    let _log = logging::start(flags.log.into())?;
    let settings = exec::Settings {
        sidecar: flags.client.client(&flags.command),
        stop_timeout: flags.stop_timeout,
        command: flags.command,
    };
    exec::run(settings).await
}
