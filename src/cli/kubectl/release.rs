//! `leasehold release`: the way out when a dead holder's Lease would stand for long.

use std::time::Duration;

use clap::Args;
use serde_json::{Value, json};

use super::api::{Api, BETWEEN_READS, Error};
use super::flags::{KubectlFlags, lease_name};
use super::group;
use super::output::{age, print_json};
use super::sighting::{Sighting, USUAL_DURATION};
use crate::cli::{print, remark};
use crate::cluster::{self, Failure, LeaseName};
use crate::election::{Draft, Entry, Lease, Notes, Spec};
use crate::util::text::reveal;
use crate::util::{clock, duration};

#[derive(Args)]
pub struct Flags {
    /// The Lease's name
    #[arg(value_parser = lease_name)]
    lease: String,

    /// Do it. If the holder is alive but cut off, two pods will lead at once
    #[arg(long)]
    force: bool,

    /// How long to watch for a renewal first. It must be above the holder's retry period
    /// [default: by the lease duration]
    #[arg(long, value_name = "DURATION")]
    #[arg(value_parser = duration::positive, allow_hyphen_values = true)]
    watch_for: Option<Duration>,

    #[command(flatten)]
    kubectl: KubectlFlags,
}

pub async fn run(flags: Flags) -> Result<(), Error> {
    let api = flags.kubectl.connect().await?;
    let seen = group::get_one(&api, &flags.lease).await?;
    let name = LeaseName {
        namespace: api.namespace.clone(),
        name: flags.lease.clone(),
    };
    let from = seen.leader().map(str::to_owned);
    let is_free = seen.lease.spec.is_release();
    if !is_free {
        release(&api, &name, seen, &flags).await?;
    }
    match flags.kubectl.output {
        Some(_) => print_json(
            &json!({"namespace": name.namespace, "lease": name.name, "from": from, "released": !is_free}),
        ),
        None if is_free => print(&format!("{name} is already released.")),
        None => print(&format!(
            "Released {name}. The first eligible candidate takes it."
        )),
    }
    Ok(())
}

async fn release(api: &Api, name: &LeaseName, seen: Sighting, flags: &Flags) -> Result<(), Error> {
    let holder = reveal(seen.leader().unwrap_or("its last holder"));
    let longest = age(seen.lease.spec.duration.unwrap_or(USUAL_DURATION));
    let span = flags.watch_for.unwrap_or_else(|| long_enough(&seen));
    remark(&format!(
        "A release lets another pod lead at once. If {holder} is alive but cut off from the API \
         server, it does not learn of that, and both lead for up to {longest}.\n\
         Be sure that its process is gone: a pod's deletion does not show that if its node is out \
         of reach. To move the lead from a live holder, use switchover."
    ));
    let shown = duration::show(span);
    if seen.lease.notes.id.is_none() && seen.leader().is_some() && span < seen.duration() {
        remark(&format!(
            "warning: {holder} is another elector, which may renew less often than every {shown}; \
             '--watch-for' must be above its retry period"
        ));
    }
    if !flags.force {
        return Err(Error::Declined(format!(
            "nothing was changed; '--force' watches for {shown}, and releases {name} if {holder} has not renewed it"
        )));
    }
    remark(&format!("Watching for {shown}, in case {holder} renews."));
    let last = watch(api, &name.name, seen, span).await?;
    match api.update(&name.name, &released(name, &last)).await {
        Ok(_) => Ok(()),
        Err(error) if error.is_conflict() => Err(spared("the Lease changed at the last moment")),
        Err(error) if error.failure().is_some_and(Failure::may_commit) => Err(Error::Declined(
            format!("{error}; it may be released all the same"),
        )),
        Err(error) => Err(error),
    }
}

/// A retry period of ours is below half of the lease duration. The whole of a long one is not waited for,
/// as that is the wait to be saved, unless a grace note tells that others wait longer still.
fn long_enough(seen: &Sighting) -> Duration {
    let whole = seen.duration();
    match seen.lease.notes.grace {
        Some(_) => whole,
        None => (whole / 2)
            .max(whole.min(USUAL_DURATION))
            .max(BETWEEN_READS),
    }
}

/// Counts only the pauses between reads, and ends at the first that fails: while the API server
/// does not answer, a live holder cannot renew either.
async fn watch(
    api: &Api,
    name: &str,
    mut last: Sighting,
    span: Duration,
) -> Result<Sighting, Error> {
    let pause = (span / 60).max(BETWEEN_READS).min(Duration::from_secs(2));
    for _ in 0..span.as_millis().div_ceil(pause.as_millis()) {
        tokio::time::sleep(pause).await;
        let seen = (api.get(name).await).map_err(|error| spared(&error.to_string()))?;
        if !seen.lease.same_record(&last.lease) {
            let is_same = seen.lease.spec.holder == last.lease.spec.holder;
            return Err(spared(&match seen.leader().map(reveal) {
                Some(holder) if is_same => format!("{holder} is alive: it has just renewed"),
                Some(holder) => format!("{holder} has just taken the Lease"),
                None => "somebody else has just changed the Lease".into(),
            }));
        }
        last = seen;
    }
    Ok(last)
}

/// As the holder would have written it on its way out.
fn released(name: &LeaseName, seen: &Sighting) -> Value {
    let Lease { spec, notes, .. } = &seen.lease;
    let lives = |entry: &&Entry| Some(&entry.identity) != spec.holder.as_ref();
    let draft = Draft {
        base: Some(seen.lease.clone()),
        spec: Spec::released(clock::wall(), spec.transitions.unwrap_or(0)),
        notes: Notes {
            id: notes.id.clone(),
            keeps_roster: notes.id.is_some(),
            roster: (notes.roster.as_ref()).map(|all| all.iter().filter(lives).cloned().collect()),
            history: notes.history.clone(),
            group: notes.group.clone(),
            slots: notes.slots,
            ..Notes::default()
        },
    };
    let rendered = cluster::render_lease(name, &draft);
    let mut object: Value = serde_json::from_slice(&rendered).unwrap_or_default();
    // Another elector's Lease must not get the label of our elections.
    object["metadata"]["labels"] = seen.object["metadata"]["labels"].clone();
    object
}

fn spared(why: &str) -> Error {
    Error::Declined(format!("{why}; nothing was released"))
}
