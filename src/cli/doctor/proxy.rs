//! What would keep the proxy's connections waiting, a blocked peer port aside.

use std::time::Duration;

use super::{Doctor, note, ok};
use crate::cli::flags::Config;
use crate::election::{Lease, MOST_ENTRIES};
use crate::net;
use crate::routing::proxy::Mapping;

pub(super) async fn examine(doctor: &mut Doctor, config: &Config, lease: Option<&Lease>) {
    let Some(proxy) = &config.proxy else {
        return;
    };
    let roster = lease
        .and_then(|it| it.notes.roster.as_deref())
        .unwrap_or_default();
    let entry = |identity: &str| roster.iter().find(|it| *it.identity == *identity);
    let holder = lease.and_then(|lease| lease.spec.holder.as_deref());
    if holder.is_some_and(|holder| entry(holder).is_none_or(|it| it.peer.is_none())) {
        let why = "the Lease's holder has no peer port, so no other pod can reach its app; give every pod --proxy before you send traffic";
        doctor.fail("proxy", why);
    }
    if roster.len() >= MOST_ENTRIES && entry(&config.elections[0].me.identity).is_none() {
        let why = format!(
            "the candidate list is full, so this pod cannot reach the leader; run {MOST_ENTRIES} pods at most"
        );
        doctor.fail("proxy", &why);
    }
    for mapping in &proxy.mappings {
        try_app(mapping, doctor.patience).await;
    }
}

/// No failure: under `exec`, only the leader's app listens.
async fn try_app(Mapping { target, .. }: &Mapping, patience: Duration) {
    match net::within(patience, net::connect(target)).await {
        Ok(_) => ok("proxy", &format!("the app at {target} takes a connection")),
        Err(why) => {
            let message = format!(
                "cannot connect to the app at {target}: {why}; while this pod leads, clients would wait"
            );
            note("proxy", &message);
        }
    }
}
