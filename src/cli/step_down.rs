//! `leasehold step-down`.

use std::time::Duration;

use clap::Args;
use http::Method;
use tokio::time::{sleep, timeout};

use super::flags::ClientFlags;
use super::status::{NO_ANSWER, describe};
use super::{print, remark};
use crate::status::{Candidates, State, Status};
use crate::util::text::reveal;
use crate::util::{duration, names};
use crate::wrapper::client::{CallError, PATIENCE, RETRY, SidecarClient};

const REFUSED: u8 = 1;
/// For each thing that only informs. It is short, as a preStop hook may be waiting.
const BRIEFLY: Duration = Duration::from_secs(2);

#[derive(Args)]
pub struct Flags {
    #[command(flatten)]
    client: ClientFlags,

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

pub async fn run(flags: Flags) -> u8 {
    let outcome = step_down(flags).await;
    match outcome.inspect_err(|error| eprintln!("error: {error}")) {
        Ok(status) => print(&describe(&status)),
        Err(CallError::Refused(..)) => return REFUSED,
        Err(CallError::NoAnswer(..)) => return NO_ANSWER,
    }
    0
}

async fn step_down(flags: Flags) -> Result<Status<String>, CallError> {
    let sidecar = SidecarClient::new(flags.client.sidecar);
    let timings = sidecar.timings().await?;
    let limit = timings.drain_timeout + timings.two_periods() + PATIENCE;
    let before: Option<Status<String>> = sidecar.ask(Method::GET, "/leader", BRIEFLY).await.ok();
    if let Some((to, before)) = flags.to.as_ref().zip(before.as_ref())
        && let Some(doubt) = doubt(&sidecar, before, to).await
    {
        remark(&format!("warning: --to {}: {doubt}", reveal(to)));
    }
    let query = form_urlencoded::Serializer::new(String::new())
        .extend_pairs(flags.pause.map(|pause| ("for", pause)))
        .extend_pairs(flags.to.map(|id| ("to", id)))
        .finish();
    let target = format!("/step-down?{query}");
    let after: Status<String> = sidecar.ask(Method::POST, &target, limit).await?;
    if !before.as_ref().is_some_and(holds) || after.trouble.is_some() {
        return Ok(after);
    }
    let next = timeout(BRIEFLY, successor(&sidecar, &after.id)).await;
    Ok(next.ok().flatten().unwrap_or(after))
}

fn holds(status: &Status<String>) -> bool {
    !matches!(status.state, State::Follower | State::Starting)
}

/// Why `to` is unlikely to lead next.
async fn doubt(sidecar: &SidecarClient, status: &Status<String>, to: &str) -> Option<String> {
    if !holds(status) {
        let way = "run this on the leader, or use `leasehold switchover`";
        return Some(format!(
            "this pod does not lead, so the lead does not move; {way}"
        ));
    }
    let all = candidates(sidecar).await?;
    let fault = match all.candidates.iter().find(|it| it.id == to) {
        Some(listed) if listed.is_leader => "that is this pod",
        Some(listed) if listed.eligible => return None,
        Some(_) => "that candidate is not eligible",
        None => "no such candidate is listed",
    };
    Some(format!(
        "{fault}; the others wait two retry periods for it all the same"
    ))
}

/// The status once it names a leader. `None` at once if no other pod is known to be eligible.
async fn successor(sidecar: &SidecarClient, own_id: &str) -> Option<Status<String>> {
    let all = candidates(sidecar).await?.candidates;
    all.iter().find(|it| it.eligible && it.id != own_id)?;
    loop {
        let status: Status<String> = sidecar.ask(Method::GET, "/leader", BRIEFLY).await.ok()?;
        if !status.name.is_empty() {
            return Some(status);
        }
        sleep(RETRY).await;
    }
}

/// 0.1.0 has no such route.
async fn candidates(sidecar: &SidecarClient) -> Option<Candidates> {
    sidecar.ask(Method::GET, "/candidates", BRIEFLY).await.ok()
}
