//! What outage grace adds to `trouble`, in words. No I/O.

use std::time::Duration;

use crate::cluster::LeaseName;
use crate::election::{GraceReport, Moment};
use crate::status::{Cause, Trouble};
use crate::util::duration::show;
use crate::util::text::clip;

pub const PEER_FIX: &str =
    "unless that pod has just died, look for a NetworkPolicy or a wrong --peer-advertise";

fn silent_members(grace: &GraceReport) -> Option<String> {
    let members = grace.unreachable.iter().map(|(id, address)| match address {
        Some(address) => format!("{id} at {address}"),
        None => id.to_string(),
    });
    let members = Vec::from_iter(members).join(", ");
    (!members.is_empty()).then(|| clip(&members))
}

pub fn peer_unreachable(grace: &GraceReport) -> Option<Trouble> {
    Some(Cause::PeerUnreachable.because(format!(
        "no answer from {}, so the lead would not outlast an outage; {PEER_FIX}",
        silent_members(grace)?
    )))
}

/// An outage's trouble, with why the peers do not make up for it.
pub fn with_silent_members(mut outage: Trouble, grace: &GraceReport) -> Trouble {
    if let Some(members) = silent_members(grace) {
        outage.message +=
            &format!("; the lead cannot rest on the peers, with no answer from {members}");
    }
    outage
}

pub fn waiting_out(grace: &GraceReport, lease: &LeaseName, now: Moment) -> Option<Trouble> {
    let left = Duration::from_secs(grace.waiting_until?.since(now).as_secs() + 1);
    let (LeaseName { namespace, name }, left) = (lease, show(left));
    Some(Cause::WaitingOutGrace.because(format!(
        "the Lease's holder is silent, but may be leading on its outage grace, so this pod waits {left} \
         more; if the holder is dead, run: leasehold release {name} --namespace {namespace} --force"
    )))
}
