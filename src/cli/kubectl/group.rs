//! The Leases that one sidecar's `--leases` or `--slots` name.

use std::cmp::Reverse;

use kube::core::params::ListParams;

use super::api::{Api, Error};
use super::sighting::Sighting;
use crate::cli::remark;
use crate::cluster::{ELECTION_LABEL, Failure};
use crate::status::{CandidateStatus, Candidates};
use crate::util::text::reveal;

/// Slots in their order. It is empty for someone who may not list Leases.
pub async fn members(api: &Api, group: &str) -> Vec<Sighting> {
    let (ours, mut members) = (format!("{ELECTION_LABEL}=true"), Vec::new());
    let take = |seen: Sighting| {
        if seen.lease.notes.group.as_deref() == Some(group) {
            members.push(seen);
        }
    };
    let listed = api.list(false, ListParams::default().labels(&ours), take);
    if let Err(error) = listed.await
        && error.failure().and_then(Failure::code) != Some(403)
    {
        remark(&format!(
            "warning: slots or other Leases of {} may be missed, as {error}",
            reveal(group)
        ));
    }
    members.sort_by_key(Sighting::slot);
    members
}

/// The slots that go by that name, if the error is that no Lease does.
pub async fn slots_instead(api: &Api, name: &str, error: &Error) -> Vec<Sighting> {
    if !error.is_missing() {
        return Vec::new();
    }
    let mut slots = members(api, name).await;
    slots.retain(|it| it.slot().is_some());
    slots
}

/// For a command that acts on one Lease.
pub async fn get_one(api: &Api, name: &str) -> Result<Sighting, Error> {
    let error = match api.get(name).await {
        Ok(seen) => return Ok(seen),
        Err(error) => error,
    };
    let slots = slots_instead(api, name, &error).await;
    let names = Vec::from_iter(slots.iter().map(|it| it.summary().lease)).join(", ");
    Err(match slots.is_empty() {
        true => error,
        false => Error::Declined(format!("{name} has slots; name one of them: {names}")),
    })
}

/// In the order that the sidecars go by: among equal priorities, who leads fewest is first.
pub fn candidates(seen: &Sighting, members: &[Sighting]) -> Candidates {
    let leads = |id: &str| members.iter().filter(|it| it.leader() == Some(id)).count();
    let mut all = seen.candidates();
    let in_line = |it: &CandidateStatus| (Reverse(it.priority), leads(&it.id));
    (all.candidates).sort_by_key(|it| {
        (
            !it.is_leader,
            !it.eligible,
            it.eligible.then(|| in_line(it)),
        )
    });
    all
}
