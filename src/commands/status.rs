//! `leasehold status`.

use std::process::ExitCode;
use std::time::Duration;

use clap::Args;
use http::Method;

use super::print;
use super::remote::{PATIENCE, Remote};
use crate::config::ConfigError;
use crate::config::duration::show;
use crate::status::Status;
use crate::text::clip;

pub(super) const NO_ANSWER: u8 = 3;

#[derive(Args)]
pub struct Flags {
    #[command(flatten)]
    remote: Remote,

    /// Print the answer of GET /leader
    #[arg(long)]
    json: bool,
}

pub fn run(flags: Flags) -> Result<ExitCode, ConfigError> {
    let question = flags.remote.ask(Method::GET, "/leader".into(), PATIENCE);
    let status: Status = match super::block_on(question)? {
        Ok(status) => status,
        Err(failure) => return Ok(failure.report(NO_ANSWER)),
    };
    if flags.json {
        print(&serde_json::to_string(&status).unwrap_or_default());
    } else {
        print(&describe(&status));
    }
    Ok(ExitCode::from(u8::from(!status.is_leader)))
}

pub(super) fn describe(status: &Status) -> String {
    let leader = match status.name.as_str() {
        "" => "none known",
        name => name,
    };
    let expires_in = status.expires_in_ms.map(Duration::from_millis);
    let trouble = (status.trouble.as_ref())
        .map(|trouble| format!("{}: {}", trouble.cause.name(), trouble.message));
    let rows = [
        ("state", Some(status.state.name().to_owned())),
        ("id", Some(status.id.clone())),
        ("lease", Some(status.lease.clone())),
        ("leader", Some(leader.to_owned())),
        ("address", status.address.clone()),
        (
            "fencing token",
            status.fencing_token.map(|token| token.to_string()),
        ),
        ("expires in", expires_in.map(show)),
        ("trouble", trouble),
    ];
    let lines = rows
        .into_iter()
        .filter_map(|(label, value)| Some(format!("{label:<15}{}", clip(&value?))));
    lines.collect::<Vec<_>>().join("\n")
}
