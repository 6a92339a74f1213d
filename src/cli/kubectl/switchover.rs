//! `leasehold switchover`.

use std::time::Duration;

use clap::Args;
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::api::{Api, BETWEEN_READS, Error};
use super::flags::{KubectlFlags, lease_name};
use super::group;
use super::output::print_json;
use super::request::Request;
use super::sighting::Sighting;
use crate::cli::flags::candidate;
use crate::cli::print;
use crate::election::ANYONE;
use crate::util::duration;
use crate::util::text::reveal;

#[derive(Args)]
pub struct Flags {
    /// The Lease's name
    #[arg(value_parser = lease_name)]
    lease: String,

    /// The pod to hand over to, as an id or as pod/NAME [default: the best eligible candidate]
    #[arg(long, value_name = "ID", value_parser = candidate)]
    to: Option<String>,

    /// How long to wait for the leader to finish its work and the next one to take over
    #[arg(long, value_name = "DURATION", default_value = "2m")]
    #[arg(value_parser = duration::positive, allow_hyphen_values = true)]
    timeout: Duration,

    #[command(flatten)]
    kubectl: KubectlFlags,
}

pub async fn run(flags: Flags) -> Result<(), Error> {
    let api = flags.kubectl.connect().await?;
    let seen = group::get_one(&api, &flags.lease).await?;
    let to = flags.to.as_deref().unwrap_or(ANYONE);
    let began = Instant::now();
    let before = once_known_to_live(&api, &flags, began, to, seen).await?;
    let report = |after: &Sighting, text: String| match flags.kubectl.output {
        Some(_) => print_json(&json!({
            "namespace": api.namespace, "lease": flags.lease,
            "from": before.leader(), "to": after.leader(), "leader": after.leader(),
        })),
        None => print(&text),
    };
    if before.leader() == Some(to) && stays(&before) {
        report(&before, format!("{} already leads.", reveal(to)));
        return Ok(());
    }

    let request = Request::new(&api, &flags.lease, to, &before);
    let after = request.carry_out(began, flags.timeout).await?;
    let leader = reveal(after.leader().unwrap_or_default());
    report(&after, format!("{leader} leads now."));
    let miss = if after.lease.spec.holder == before.lease.spec.holder {
        format!("nobody else took the Lease, so {leader} took it back")
    } else if to != ANYONE && after.leader() != Some(to) {
        format!("{} did not take the Lease, and {leader} did", reveal(to))
    } else {
        return Ok(());
    };
    Err(Error::Declined(miss))
}

/// A live pod answers a doubt at once. A dead one would cost two retry periods with no leader.
async fn once_known_to_live(
    api: &Api,
    flags: &Flags,
    began: Instant,
    to: &str,
    mut seen: Sighting,
) -> Result<Sighting, Error> {
    let may_be_gone = |seen: &Sighting| {
        let all = seen.candidates();
        let named = all.successors().filter(|it| it.id == to);
        let can_be_asked = seen.lease.notes.keeps_roster && seen.stopped_renewing() == Some(false);
        can_be_asked
            && seen.leader() != Some(to)
            && named.map(|it| it.is_doubted).min() == Some(true)
    };
    let patience = seen.patience();
    while may_be_gone(&seen) {
        sleep(BETWEEN_READS).await;
        seen = api.get(&flags.lease).await?;
        // Past the timeout, a request would be withdrawn at once, and still move the lead.
        let waited = began.elapsed();
        if waited >= flags.timeout || waited >= patience && may_be_gone(&seen) {
            let to = reveal(to);
            let why = format!("{to} may be gone: it has not answered the leader in time");
            return Err(Error::Declined(why));
        }
    }
    Ok(seen)
}

/// Whether the holder is neither dead nor handing over, as far as the Lease shows.
fn stays(seen: &Sighting) -> bool {
    let notes = &seen.lease.notes;
    let is_asked = (notes.switchover.as_deref()).is_some_and(|to| Some(to) != seen.leader());
    let all = seen.candidates().candidates;
    let steps_down = all.iter().any(|it| it.is_leader && !it.eligible);
    let hands_over = notes.keeps_roster && (is_asked || steps_down);
    !hands_over && seen.stopped_renewing() != Some(true)
}
