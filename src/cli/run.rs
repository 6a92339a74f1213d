//! The sidecar's life, from its flags to its last signal.

use futures_util::future::{OptionFuture, join_all};
use rustix::process::Signal;
use tokio::runtime::Runtime;
use tracing::{info, warn};

use super::flags::SidecarFlags;
use super::{Cli, Exit, arguments};
use crate::app::App;
use crate::cluster::Client;
use crate::peers::PeerPort;
use crate::routing::{self, proxy::Proxy};
use crate::sidecar::{ElectionThread, Handle};
use crate::util::duration::show;
use crate::util::signals::Signals;
use crate::util::{descriptors, logging};

/// Above what 64 elections of 32 pods use with grace, beside the listeners.
const DESCRIPTORS_FOR_SEVERAL: u64 = 8192;

pub fn run(flags: SidecarFlags, runtime: &Runtime) -> Exit {
    let _inside = runtime.enter();
    let mut signals = Signals::new(&[Signal::TERM, Signal::INT])?;
    let config = flags.check()?;
    let mut elections = config.elections;
    if elections.len() > 1 {
        // Each has its own connections, of which an outage makes more.
        descriptors::raise_limit(DESCRIPTORS_FOR_SEVERAL);
    }
    let proxy = config.proxy.map(Proxy::open).transpose()?;
    let app = App::prepare(config.app)?;
    let peer_port = config.peers.map(PeerPort::open).transpose()?;
    for election in &mut elections {
        election.me.peer = peer_port.as_ref().map(PeerPort::peer);
    }
    let _log = logging::start(config.log)?;
    let credentials = (config.credentials).start(|plugin| info!(plugin, "waiting for credentials"));
    let credentials = async {
        tokio::select! {
            started = credentials => started.map(Some),
            _ = signals.next() => Ok(None),
        }
    };
    if runtime.block_on(credentials)?.is_none() {
        info!("stopped");
        return Ok(0);
    }
    let (election, leases) = (
        &elections[0],
        elections.iter().map(|it| it.lease.to_string()),
    );
    info!(
        api = app.api.addresses(),
        probes = app.probes.addresses(),
        peers = peer_port.as_ref().map(|port| port.listener.addresses()),
        lease = Vec::from_iter(leases).join(","),
        identity = &*election.me.identity,
        lease_duration = show(election.timings.lease_duration),
        renew_deadline = show(election.timings.renew_deadline),
        retry_period = show(election.timings.retry_period),
        outage_grace = election.me.outage_grace.map(show),
        priority = election.me.priority,
        version = env!("CARGO_PKG_VERSION"),
        "listening"
    );
    for detail in config.warnings {
        warn!(detail, "a setting has no effect");
    }
    for detail in arguments::overridden::<Cli>() {
        warn!(detail, "a flag is given twice, and only the last counts");
    }

    let keys = peer_port.as_ref().map(|port| port.keys.clone());
    let thread = ElectionThread::new(elections, &config.credentials, keys, app.first_fitness())?;
    let all = thread.elections.clone();
    let client = Client::new(config.credentials);
    let routing = (config.routing).map(|it| routing::start(it, client, &all));
    let app = app.start(all.clone());
    if let Some(mut port) = peer_port {
        if let Some(proxy) = proxy {
            proxy.start(all.first().clone(), &mut port)?;
        }
        port.start(all.to_vec())?;
    }
    thread.start()?;

    runtime.block_on(async {
        signals.next().await;
        let stop = async {
            join_all(all.iter().map(Handle::stop)).await;
            tokio::join!(app, OptionFuture::from(routing));
        };
        tokio::select! {
            () = stop => info!("stopped"),
            _ = signals.next() => info!("stopped at once, on a second signal"),
        }
    });
    Ok(0)
}
