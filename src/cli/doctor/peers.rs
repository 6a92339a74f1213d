//! Whether the peer ports can be reached from here. Only a listed candidate gets an answer on one,
//! so this connects and says nothing.

use futures_util::future::join_all;

use super::{Doctor, note, ok};
use crate::cli::flags::Config;
use crate::election::{Lease, Peer};
use crate::net;
use crate::sidecar::PEER_FIX;
use crate::status::Cause;
use crate::util::text::clip;

pub(super) async fn examine(doctor: &mut Doctor, config: &Config, lease: Option<&Lease>) {
    let roster = lease.and_then(|lease| lease.notes.roster.as_deref());
    let holder = lease.and_then(|lease| lease.spec.holder.as_ref());
    // A proxy dials only the holder.
    let dialled =
        (roster.into_iter().flatten()).filter(|it| it.grace || Some(&it.identity) == holder);
    let members = Vec::from_iter(dialled.filter_map(|it| Some((it, it.peer.as_ref()?))));
    let is_member = (members.iter()).any(|(it, _)| it.identity == config.elections[0].me.identity);
    // From outside the cluster, no pod can be reached.
    if config.peers.is_none() && !is_member {
        return;
    }
    if members.is_empty() {
        return note("peers", "the Lease lists no peer port to try yet");
    }
    let attempts = (members.iter()).map(|(_, peer)| net::within(doctor.patience, connect(peer)));
    for ((entry, peer), outcome) in members.iter().zip(join_all(attempts).await) {
        let who = clip(&format!("{} at {}", entry.id, peer.address));
        match outcome {
            Ok(()) => ok("peers", &format!("{who} takes a connection")),
            Err(why) => {
                let message = format!("cannot connect to {who}: {why}; {PEER_FIX}");
                doctor.fail_with("peers", Cause::PeerUnreachable.because(message));
            }
        }
    }
}

async fn connect(peer: &Peer) -> Result<(), tower::BoxError> {
    net::connect(&peer.address.parse()?).await.map(drop)
}
