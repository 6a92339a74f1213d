//! The life of one connection, from a client or from another pod's proxy.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::sync::{Semaphore, watch};
use tokio::time::{sleep, timeout};
use tower::BoxError;

use super::counts::{Counts, Permit};
use super::relay::{broken, relay, reset_on_close};
use super::route::{Route, Way};
use crate::net::{self, Address};
use crate::peers::{HopEnd, HopRequest, Verdict, Wanted};
use crate::sidecar::Handle;
use crate::util::duration::show;
use crate::util::text::clip;

/// For each mapping. The rest queue, so that those who have waited do not flood the leader.
const MOST_DIALLING: usize = 16;
const FIRST_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);
const PATIENCE_WITH_APP: Duration = Duration::from_secs(2);
/// Longer, as the leader answers only once it has tried its app.
const PATIENCE_WITH_LEADER: Duration = Duration::from_secs(3);

/// What all connections share.
pub struct Forwarder {
    pub handle: Handle,
    pub me: HopEnd,
    pub targets: Vec<Target>,
    pub wait: Duration,
    pub routes: watch::Sender<Arc<Route>>,
    pub counts: Counts,
}

pub struct Target {
    address: Address,
    wanted: Wanted,
    dialling: Semaphore,
    last_failure: Mutex<String>,
}

/// A connection to the app or the leader.
struct Upstream {
    stream: TcpStream,
    route: Arc<Route>,
    /// Its next change is the end of `route`.
    routes: watch::Receiver<Arc<Route>>,
}

impl Target {
    pub fn new(address: Address, wanted: Wanted) -> Self {
        Self {
            address,
            wanted,
            dialling: Semaphore::new(MOST_DIALLING),
            last_failure: Mutex::new("no answer yet".into()),
        }
    }

    async fn connect(&self) -> Result<TcpStream, BoxError> {
        let stream = net::connect(&self.address).await?;
        // Dialling a local port on which nobody listens can pick that very port to dial from.
        if stream.local_addr()? == stream.peer_addr()? {
            reset_on_close(&stream);
            return Err("nothing listens there".into());
        }
        Ok(stream)
    }
}

impl Forwarder {
    pub async fn serve_client(self: Arc<Self>, client: TcpStream, mapping: usize, permit: Permit) {
        let target = &self.targets[mapping];
        // Boxed, or every open connection would keep the room that dialling takes.
        let upstream = Box::pin(async {
            tokio::select! {
                upstream = timeout(self.wait, self.wait_for_upstream(target)) => Some(upstream),
                () = broken(&client) => None,
            }
        });
        match upstream.await {
            Some(Ok(upstream)) => self.carry(client, upstream, permit).await,
            Some(Err(_)) => {
                let (wait, why) = (show(self.wait), target.last_failure.lock());
                (self.counts.timed_out).count(&format!("it waited for {wait}: {why}"));
            }
            None => {}
        }
    }

    /// Reads nothing from the client, so it can try as often as it takes.
    async fn wait_for_upstream(&self, target: &Target) -> Upstream {
        let _turn = target.dialling.acquire().await;
        let mut routes = self.routes.subscribe();
        loop {
            let route = routes.borrow_and_update().clone();
            let stream = tokio::select! {
                biased;
                _ = routes.changed() => continue,
                stream = self.keep_dialling(&route, target) => stream,
            };
            return Upstream {
                stream,
                route,
                routes,
            };
        }
    }

    async fn keep_dialling(&self, route: &Route, target: &Target) -> TcpStream {
        let mut pause = FIRST_PAUSE;
        loop {
            match self.dial(route, target).await {
                Ok(stream) if route.may_pass(&self.handle) => return stream,
                Ok(_) => {}
                Err(why) => *target.last_failure.lock() = clip(&why),
            }
            sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    async fn dial(&self, route: &Route, target: &Target) -> Result<TcpStream, String> {
        match &route.way {
            Way::Nowhere(why) => Err((*why).into()),
            Way::App(_) => (net::within(PATIENCE_WITH_APP, target.connect()).await)
                .map_err(|why| format!("the app at {}: {why}", target.address)),
            Way::Leader(identity, peer) => {
                let hop = async {
                    Err(match self.me.ask((identity, peer), target.wanted).await? {
                        (Verdict::Accepted, stream) => return Ok(stream),
                        (Verdict::NotServing, _) => "it is not serving",
                        (Verdict::NoSuchMapping, _) => "it has no --proxy for this port",
                        (Verdict::Full, _) => "it is at its --proxy-max-connections",
                        (Verdict::AppUnreachable, _) => "it cannot connect to its app",
                    })?
                };
                (net::within(PATIENCE_WITH_LEADER, hop).await)
                    .map_err(|why| format!("the leader at {}: {why}", peer.address))
            }
        }
    }

    /// A hop goes to the app or nowhere, and is told which at once. The waiting is the follower's.
    pub async fn serve_hop(self: Arc<Self>, mut hop: TcpStream, request: HopRequest) {
        let outcome = Box::pin(self.reach_app(&request.wanted)).await;
        let verdict = *outcome.as_ref().err().unwrap_or(&Verdict::Accepted);
        let told = hop.write_all(&self.me.reply(&request, verdict)).await;
        if let (Ok(()), Ok((upstream, permit))) = (told, outcome) {
            reset_on_close(&hop);
            self.carry(hop, upstream, permit).await;
        }
    }

    async fn reach_app(&self, wanted: &Wanted) -> Result<(Upstream, Permit), Verdict> {
        let target = self.targets.iter().find(|it| it.wanted.is_same(wanted));
        let target = target.ok_or(Verdict::NoSuchMapping)?;
        let mut routes = self.routes.subscribe();
        let route = routes.borrow_and_update().clone();
        if !matches!(route.way, Way::App(_)) {
            return Err(Verdict::NotServing);
        }
        let permit = self.counts.admit().ok_or(Verdict::Full)?;
        let stream = tokio::select! {
            biased;
            _ = routes.changed() => return Err(Verdict::NotServing),
            stream = self.dial(&route, target) => stream.map_err(|_| Verdict::AppUnreachable)?,
        };
        if !route.may_pass(&self.handle) {
            return Err(Verdict::NotServing);
        }
        let upstream = Upstream {
            stream,
            route,
            routes,
        };
        Ok((upstream, permit))
    }

    async fn carry(&self, client: TcpStream, mut upstream: Upstream, waiting: Permit) {
        let _permit = self.counts.opened(waiting);
        let may_pass = || upstream.route.may_pass(&self.handle);
        relay(
            &client,
            &upstream.stream,
            may_pass,
            upstream.routes.changed(),
        )
        .await;
    }
}
