//! The sidecar's life, from its flags to its last signal.

use rustix::process::Signal;
use tokio::runtime::Runtime;
use tracing::{info, warn};

use super::flags::SidecarFlags;
use super::{Cli, Exit, environment};
use crate::app::App;
use crate::cluster::Client;
use crate::peers::PeerPort;
use crate::routing::{self, proxy::Proxy};
use crate::sidecar::ElectionThread;
use crate::util::duration::show;
use crate::util::logging;
use crate::util::signals::Signals;

pub fn run(flags: SidecarFlags, runtime: &Runtime) -> Exit {
    let _inside = runtime.enter();
    let mut signals = Signals::new(&[Signal::TERM, Signal::INT])?;
    let config = flags.check()?;
    let proxy = config.proxy.map(Proxy::open).transpose()?;
    let (app, mut election) = (App::prepare(config.app)?, config.election);
    let peer_port = config.peers.map(PeerPort::open).transpose()?;
    election.me.peer = peer_port.as_ref().map(PeerPort::peer);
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
    info!(
        api = app.api.addresses(),
        probes = app.probes.addresses(),
        peers = peer_port.as_ref().map(|port| port.listener.addresses()),
        lease = election.lease.to_string(),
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
    for detail in environment::overridden::<Cli>() {
        warn!(detail, "a flag is given twice, and only the last counts");
    }

    let keys = peer_port.as_ref().map(|port| port.keys.clone());
    let mut thread = ElectionThread::new(config.credentials.clone(), keys)?;
    let handle = thread.add(election, app.first_fitness())?;
    let client = Client::new(config.credentials);
    let routing = (config.routing).map(|it| routing::start(it, client, handle.clone()));
    let app = app.start(handle.clone());
    if let Some(mut port) = peer_port {
        if let Some(proxy) = proxy {
            proxy.start(handle.clone(), &mut port)?;
        }
        port.start(vec![handle.clone()])?;
    }
    thread.start()?;

    runtime.block_on(async {
        signals.next().await;
        let stop = async {
            handle.stop().await;
            tokio::join!(app, futures_util::future::OptionFuture::from(routing));
        };
        tokio::select! {
            () = stop => info!("stopped"),
            _ = signals.next() => info!("stopped at once, on a second signal"),
        }
    });
    Ok(0)
}
