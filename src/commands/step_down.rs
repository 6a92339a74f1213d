//! `leasehold step-down`.

use std::process::ExitCode;

use clap::Args;
use http::Method;

use super::print;
use super::remote::{Failure, PATIENCE, Remote};
use super::status::{NO_ANSWER, describe};
use crate::config::{ConfigError, duration, names};
use crate::status::Status;

const REFUSED: u8 = 1;

#[derive(Args)]
pub struct Flags {
    #[command(flatten)]
    remote: Remote,

    /// How long this pod then does not stand: a duration, or forever. 0s ends a pause [default: 5s]
    #[arg(long = "for", value_name = "DURATION", value_parser = pause, allow_hyphen_values = true)]
    pause: Option<String>,

    /// The id of a candidate that gets a head start of two retry periods
    #[arg(long, value_name = "ID", value_parser = names::label_text)]
    to: Option<String>,
}

fn pause(text: &str) -> Result<String, String> {
    duration::parse_or("forever", text).map(|_| text.to_owned())
}

pub fn run(flags: Flags) -> Result<ExitCode, ConfigError> {
    Ok(match super::block_on(step_down(flags))? {
        Ok(status) => {
            print(&describe(&status));
            ExitCode::SUCCESS
        }
        Err(failure @ Failure::Refused(..)) => failure.report(REFUSED),
        Err(failure @ Failure::NoAnswer(_)) => failure.report(NO_ANSWER),
    })
}

async fn step_down(flags: Flags) -> Result<Status, Failure> {
    let timings = flags.remote.timings().await?;
    let longest_handover = timings.drain_timeout + timings.grace();
    let given = [("for", flags.pause), ("to", flags.to)];
    let query = form_urlencoded::Serializer::new(String::new())
        .extend_pairs(
            given
                .into_iter()
                .filter_map(|(name, value)| Some((name, value?))),
        )
        .finish();
    let target = format!("/step-down?{query}");
    flags
        .remote
        .ask(Method::POST, target, longest_handover + PATIENCE)
        .await
}
