//! `--proxy`: every pod takes connections, and passes them to the leader's app. It has a thread of
//! its own, so that no renewal, call of the app's API or peer's question queues behind its load.

mod connection;
mod counts;
mod descriptors;
mod relay;
mod route;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use rustix::net::sockopt::set_socket_keepalive;
use tokio::net::TcpStream;
use tokio::runtime::Runtime;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep_until, timeout_at};
use tracing::info;

use self::connection::{Forwarder, Target};
use self::counts::Counts;
use self::route::{Route, Way};
use crate::net::{Address, Listener};
use crate::peers::{HopEnd, IncomingHop, PeerPort, Wanted};
use crate::sidecar::Handle;
use crate::util::{self, ConfigError};

/// Between the peer port's thread and ours.
const MOST_QUEUED_HOPS: usize = 16;
/// In a row, and spread over a renew deadline.
const MOST_UNANSWERED_CHECKS: u32 = 4;

#[derive(Clone)]
pub struct Mapping {
    pub listen: Address,
    pub target: Address,
}

pub struct Settings {
    pub mappings: Vec<Mapping>,
    pub wait: Duration,
    pub most_connections: u32,
}

pub struct Proxy {
    settings: Settings,
    listeners: Vec<Listener>,
    runtime: Runtime,
}

impl Proxy {
    /// Does all that can fail, so that a bad start never touches the Lease.
    pub fn open(mut settings: Settings) -> Result<Self, ConfigError> {
        settings.most_connections = descriptors::make_room(settings.most_connections);
        if settings.most_connections == 0 {
            let problem =
                "the limit on open files leaves '--proxy' no room; raise it to 1024 or more";
            return Err(ConfigError(problem.into()));
        }
        let runtime = util::runtime()?;
        let listeners = {
            let _inside = runtime.enter();
            let bind = |mapping: &Mapping| Listener::bind_for("--proxy", &mapping.listen);
            settings
                .mappings
                .iter()
                .map(bind)
                .collect::<Result<_, _>>()?
        };
        Ok(Self {
            settings,
            listeners,
            runtime,
        })
    }

    /// Serves until the process ends.
    pub fn start(self, handle: Handle, port: &mut PeerPort) -> io::Result<()> {
        let (mappings, max_connections) = (self.settings.mappings, self.settings.most_connections);
        let ports = Vec::from_iter(mappings.iter().map(|it| it.listen.port));
        let targets = mappings.into_iter().enumerate().map(|(index, mapping)| {
            let (listen, target) = (mapping.listen.to_string(), mapping.target.to_string());
            info!(listen, app = target, max_connections, "proxying");
            Target::new(mapping.target, Wanted::new(&ports, index))
        });
        let routes = watch::Sender::new(Route::of(&handle.snapshot()));
        let forwarder = Arc::new(Forwarder {
            me: HopEnd {
                lease: handle.settings.lease.to_string(),
                identity: handle.settings.me.identity.clone(),
                keys: port.keys.clone(),
            },
            targets: targets.collect(),
            wait: self.settings.wait,
            counts: Counts::new(&handle, max_connections).map_err(io::Error::other)?,
            routes,
            handle,
        });
        let (sender, hops) = mpsc::channel(MOST_QUEUED_HOPS);
        port.hops = Some(sender);
        let run = async move {
            for (mapping, listener) in self.listeners.into_iter().enumerate() {
                let forwarder = forwarder.clone();
                listener.accept_with(move |client| admit(&forwarder, client, mapping));
            }
            tokio::spawn(admit_hops(forwarder.clone(), hops));
            let _ = tokio::spawn(keep_routes(forwarder)).await;
        };
        let thread = std::thread::Builder::new().name("proxy".into());
        thread.spawn(move || self.runtime.block_on(run)).map(drop)
    }
}

fn admit(forwarder: &Arc<Forwarder>, client: TcpStream, mapping: usize) {
    relay::reset_on_close(&client);
    let Some(permit) = forwarder.counts.admit() else {
        let why = "it is at --proxy-max-connections, or at the limit on open files";
        return forwarder.counts.refused.count(why);
    };
    // Only this frees the permit of a client whose node has gone.
    let _ = set_socket_keepalive(&client, true);
    tokio::spawn(forwarder.clone().serve_client(client, mapping, permit));
}

async fn admit_hops(forwarder: Arc<Forwarder>, mut hops: mpsc::Receiver<IncomingHop>) {
    let mut batch = Vec::new();
    while hops.recv_many(&mut batch, MOST_QUEUED_HOPS).await > 0 {
        for (hop, request) in batch.drain(..) {
            if let Ok(hop) = TcpStream::from_std(hop) {
                tokio::spawn(forwarder.clone().serve_hop(hop, request));
            }
        }
        // Lets those that are refused close before more are taken.
        tokio::task::yield_now().await;
    }
}

async fn keep_routes(forwarder: Arc<Forwarder>) {
    let mut snapshots = forwarder.handle.snapshots();
    loop {
        let route = forwarder.routes.borrow().clone();
        tokio::select! {
            () = route.follow(&mut snapshots) => {}
            () = silence(&forwarder, &route.way) => info!("the leader's proxy is silent, so the connections to it are closed"),
        }
        let next = Route::of(&snapshots.borrow());
        forwarder.routes.send_replace(next);
    }
}

/// Returns when a leader to which hops are open has stopped answering. The Lease cannot tell: it
/// stands still in an outage, and moves on while the pod network is down.
async fn silence(forwarder: &Forwarder, way: &Way) {
    let Way::Leader(identity, peer) = way else {
        return std::future::pending().await;
    };
    let interval = forwarder.handle.settings.timings.renew_deadline / MOST_UNANSWERED_CHECKS;
    let mut unanswered = 0;
    while unanswered < MOST_UNANSWERED_CHECKS {
        let next = Instant::now() + interval;
        let check = timeout_at(next, forwarder.me.ask((identity, peer), Wanted::NOTHING));
        let is_well = forwarder.counts.open.get() == 0 || matches!(check.await, Ok(Ok(_)));
        unanswered = if is_well { 0 } else { unanswered + 1 };
        sleep_until(next).await;
    }
}
