//! `leasehold step-down`.

use std::time::Duration;

use clap::Args;
use futures_util::future::join_all;
use http::Method;
use serde::Deserialize;
use tokio::time::{sleep, timeout};

use super::flags::{ClientFlags, candidate};
use super::status::{NO_ANSWER, describe_all};
use super::{print, remark};
use crate::status::{Candidates, State, Status, Statuses};
use crate::util::duration;
use crate::util::text::reveal;
use crate::wrapper::client::{CallError, PATIENCE, RETRY, SidecarClient};

const REFUSED: u8 = 1;
/// For each thing that only informs. It is short, as a preStop hook may be waiting.
const BRIEFLY: Duration = Duration::from_secs(2);
/// A long lease makes the head start of `--to` minutes long, which is not worth waiting for.
const LONGEST_HEAD_START: Duration = Duration::from_secs(10);

#[derive(Args)]
pub struct Flags {
    #[command(flatten)]
    client: ClientFlags,

    /// How long this pod may then not lead: a duration, or forever. 0s ends that pause [default: 5s]
    #[arg(long = "for", value_name = "DURATION", value_parser = pause, allow_hyphen_values = true)]
    pause: Option<String>,

    /// The candidate, as an id or as pod/NAME, that gets a head start of two retry periods
    #[arg(long, value_name = "ID", value_parser = candidate)]
    to: Option<String>,
}

fn pause(text: &str) -> Result<String, String> {
    duration::parse_or("forever", text).map(|_| text.to_owned())
}

pub async fn run(flags: Flags) -> u8 {
    let outcome = step_down(flags).await;
    match outcome.inspect_err(|error| remark(&format!("error: {error}"))) {
        Ok(statuses) => print(&describe_all(&statuses)),
        Err(CallError::Refused(..)) => return REFUSED,
        Err(CallError::NoAnswer(..)) => return NO_ANSWER,
    }
    0
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Answer {
    One(Box<Status<String>>),
    Several(Statuses<String>),
}

async fn step_down(flags: Flags) -> Result<Vec<Status<String>>, CallError> {
    let sidecar = flags.client.client(&[]);
    let timings = sidecar.timings().await?;
    let limit = timings.drain_timeout + timings.two_periods() + PATIENCE;
    let before = sidecar.statuses(BRIEFLY).await.unwrap_or_default();
    // Afterwards the plain routes no longer tell of a slot.
    let about = |status: &Status<String>| match before.len() > 1 || status.slot.is_some() {
        true => sidecar.about(status),
        false => sidecar.clone(),
    };
    let example = before.iter().find(|it| holds(it)).or(before.first());
    if let Some((to, before)) = flags.to.as_ref().zip(example)
        && let Some(doubt) = doubt(&about(before), before, to).await
    {
        remark(&format!("warning: --to {}: {doubt}", reveal(to)));
    }
    // If the named pod does not take the Lease, nobody does until its head start is over.
    let head_start = flags.to.as_ref().map(|_| timings.two_periods());
    let for_successor = BRIEFLY + head_start.unwrap_or_default().min(LONGEST_HEAD_START);
    let query = form_urlencoded::Serializer::new(String::new())
        .extend_pairs(flags.pause.map(|pause| ("for", pause)))
        .extend_pairs(flags.to.map(|id| ("to", id)))
        .finish();
    let after = match sidecar
        .ask(Method::POST, &format!("/step-down?{query}"), limit)
        .await?
    {
        Answer::One(status) => vec![*status],
        Answer::Several(all) => all.leases,
    };
    let with_successor = async |(index, after): (usize, Status<String>)| {
        let Some(held) = before
            .get(index)
            .filter(|it| holds(it) && after.trouble.is_none())
        else {
            return after;
        };
        let next = timeout(for_successor, successor(&about(held), &after.id)).await;
        next.ok().flatten().unwrap_or(after)
    };
    Ok(join_all(after.into_iter().enumerate().map(with_successor)).await)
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
    let fault = candidates(sidecar).await.and_then(|all| fault_of(&all, to));
    let begun = "a handover has begun already; a switchover's target, if any, goes first";
    match (fault, status.state == State::Draining) {
        (None, is_draining) => is_draining.then(|| begun.into()),
        (Some(fault), true) => Some(format!("{fault}, and {begun}")),
        (Some(fault), false) => Some(format!(
            "{fault}; the others wait two retry periods for it all the same"
        )),
    }
}

fn fault_of(all: &Candidates, to: &str) -> Option<&'static str> {
    match all.candidates.iter().find(|it| it.id == to) {
        Some(listed) if listed.is_leader => Some("that is this pod"),
        Some(listed) if listed.eligible => None,
        Some(_) => Some("that candidate is not eligible"),
        None => Some("no such candidate is listed"),
    }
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
