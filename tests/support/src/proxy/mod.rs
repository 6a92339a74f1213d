//! A proxy that ends TLS, reads HTTP/1.1, and breaks things on request.

mod connection;
mod fault;
mod forward;
mod long_versions;
mod request;

use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::sync::{broadcast, watch};
use tokio::task::JoinHandle;

use self::fault::Rule;
pub use self::fault::{Fault, Trap, WatchFault, fraction};
pub use self::request::Request;
use crate::journal::Journal;
use crate::pki::Pki;
use crate::{Client, Port, RUNTIME, lock, wait, wait_for};

pub type RequestLog = Arc<Mutex<Vec<Request>>>;

/// One candidate's way to the API server.
pub struct Proxy {
    address: SocketAddr,
    shared: Arc<Shared>,
    listener: Mutex<Option<JoinHandle<()>>>,
    _port: Port,
}

struct Shared {
    candidate: String,
    upstream: Client,
    journal: Journal,
    requests: RequestLog,
    state: Mutex<State>,
    connection_faults: broadcast::Sender<ConnectionFault>,
    watch_faults: broadcast::Sender<WatchFault>,
}

struct State {
    rules: Vec<Rule>,
    lag: Duration,
    cut_off: bool,
    long_versions: bool,
    pki: Pki,
    connections: Vec<Instant>,
    journaled: fn(&Request) -> bool,
}

#[derive(Clone, Copy)]
enum ConnectionFault {
    Silence,
    Close,
}

impl Shared {
    fn note(&self, text: impl std::fmt::Display) {
        self.journal
            .note(&format!("{}:proxy", self.candidate), text);
    }
}

impl Proxy {
    pub(crate) fn start(candidate: &str, ip: IpAddr, upstream: &Client, journal: &Journal) -> Self {
        let state = State {
            rules: Vec::new(),
            lag: Duration::ZERO,
            cut_off: false,
            long_versions: false,
            pki: Pki::generate(),
            connections: Vec::new(),
            journaled: Request::any,
        };
        let shared = Shared {
            candidate: candidate.to_owned(),
            upstream: upstream.clone(),
            journal: journal.clone(),
            requests: RequestLog::default(),
            state: Mutex::new(state),
            connection_faults: broadcast::Sender::new(64),
            watch_faults: broadcast::Sender::new(64),
        };
        let port = Port::reserve();
        let proxy = Self {
            address: SocketAddr::new(ip, port.number()),
            shared: Arc::new(shared),
            listener: Mutex::default(),
            _port: port,
        };
        proxy.listen();
        proxy
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The CA of its present certificate, as PEM.
    pub fn ca(&self) -> String {
        lock(&self.shared.state).pki.ca.pem()
    }

    /// A client that goes through this proxy.
    pub fn client(&self, token: &str) -> Client {
        Client::with_tls(self.address, lock(&self.shared.state).pki.connector()).with_token(token)
    }

    /// Applies `fault` to the next request that `matches`, such as [`Request::is_write`].
    pub fn once(
        &self,
        matches: impl FnMut(&Request) -> bool + Send + 'static,
        fault: Fault,
    ) -> Trap {
        self.add_rule(Box::new(matches), true, fault)
    }

    /// Applies `fault` to every request that `matches`. Of several rules, the oldest wins.
    pub fn always(
        &self,
        matches: impl FnMut(&Request) -> bool + Send + 'static,
        fault: Fault,
    ) -> Trap {
        self.add_rule(Box::new(matches), false, fault)
    }

    fn add_rule(
        &self,
        matches: Box<dyn FnMut(&Request) -> bool + Send>,
        once: bool,
        fault: Fault,
    ) -> Trap {
        let trap = Trap {
            caught: Arc::default(),
            released: watch::Sender::new(false),
        };
        lock(&self.shared.state).rules.push(Rule {
            matches,
            once,
            fault,
            trap: trap.clone(),
        });
        trap
    }

    /// Delivers every answer this long after its request, and every watch event this much late.
    pub fn delay_answers(&self, lag: Duration) {
        self.shared
            .note(format_args!("** answers are {lag:?} late"));
        lock(&self.shared.state).lag = lag;
    }

    /// Shows the client resourceVersions above 2^53. Call it while no client runs.
    pub fn lengthen_versions(&self, long: bool) {
        lock(&self.shared.state).long_versions = long;
    }

    /// Applies `fault` to the watches that are open now.
    pub fn break_watches(&self, fault: WatchFault) {
        self.shared.note(format_args!("** watches: {fault:?}"));
        let _ = self.shared.watch_faults.send(fault);
    }

    /// Waits until a watch is open.
    #[track_caller]
    pub fn wait_for_watch(&self) {
        wait("a watch is open", || {
            self.shared.watch_faults.receiver_count() > 0
        });
    }

    /// The connections that are open now carry nothing more, for good. New ones work.
    pub fn silence_connections(&self) {
        self.shared.note("** open connections go silent");
        let _ = self.shared.connection_faults.send(ConnectionFault::Silence);
    }

    /// Closes the connections that are open now. New ones work.
    pub fn close_connections(&self) {
        self.shared.note("** open connections close");
        let _ = self.shared.connection_faults.send(ConnectionFault::Close);
    }

    /// A network that swallows everything: open connections go silent, and so do new ones.
    pub fn cut_off(&self) {
        self.shared.note("** cut off");
        lock(&self.shared.state).cut_off = true;
        self.silence_connections();
    }

    /// A server that is down: open connections close, and new ones are refused.
    pub fn refuse(&self) {
        self.shared.note("** refusing connections");
        self.stop_listening();
        self.close_connections();
    }

    /// New connections get a certificate from a new CA, which this returns as PEM.
    pub fn rotate_ca(&self) -> String {
        self.shared.note("** new CA");
        lock(&self.shared.state).pki = Pki::generate();
        self.ca()
    }

    /// Ends every fault for what comes next. What already hangs, is held or is silent stays so.
    pub fn heal(&self) {
        self.shared.note("** healed");
        let mut state = lock(&self.shared.state);
        state.rules.clear();
        (state.lag, state.cut_off) = (Duration::ZERO, false);
        drop(state);
        self.listen();
    }

    /// Every request so far, but for those lost in silent connections.
    pub fn requests(&self) -> Vec<Request> {
        lock(&self.shared.requests).clone()
    }

    pub fn requests_since(&self, since: Instant) -> Vec<Request> {
        lock(&self.shared.requests)
            .iter()
            .filter(|request| request.at >= since)
            .cloned()
            .collect()
    }

    /// The requests of this kind that were answered 200, once there is one. A write shows in a
    /// read or a watch before its own answer has passed here.
    #[track_caller]
    pub fn wait_for_successes(&self, kind: impl Fn(&Request) -> bool) -> Vec<Request> {
        wait_for("such a request has succeeded", || {
            let mut requests = self.requests();
            requests.retain(|request| kind(request) && request.status == Some(200));
            (!requests.is_empty()).then_some(requests)
        })
    }

    /// Waits until the API server has stored `count` writes that were sent from now on.
    #[track_caller]
    pub fn wait_for_commits(&self, count: usize) {
        let now = Instant::now();
        wait(
            &format!(
                "{count} more writes have passed the proxy of {}",
                self.shared.candidate
            ),
            || {
                self.requests_since(now)
                    .iter()
                    .filter(|request| request.is_committed())
                    .count()
                    >= count
            },
        );
    }

    /// Waits until a leader has renewed twice with nothing in between, so that the next write is
    /// a renewal and not some straggling hedge.
    #[track_caller]
    pub fn wait_for_calm(&self) {
        wait(
            &format!("{} sees only renewals", self.shared.candidate),
            || {
                let requests = lock(&self.shared.requests);
                let mut latest = requests.iter().rev().filter(|request| !request.is_watch());
                (0..2).all(|_| {
                    latest
                        .next()
                        .is_some_and(|request| request.is_write() && request.status == Some(200))
                })
            },
        );
    }

    /// When each connection was accepted, silent ones included.
    pub fn connections(&self) -> Vec<Instant> {
        lock(&self.shared.state).connections.clone()
    }

    pub(crate) fn request_log(&self) -> RequestLog {
        self.shared.requests.clone()
    }

    pub(crate) fn journal_only(&self, journaled: fn(&Request) -> bool) {
        lock(&self.shared.state).journaled = journaled;
    }

    fn listen(&self) {
        lock(&self.listener).get_or_insert_with(|| {
            // A child that another thread is starting can hold our last listener for a moment.
            let what = format!("{} can be bound", self.address);
            let bind = || {
                RUNTIME
                    .block_on(tokio::net::TcpListener::bind(self.address))
                    .ok()
            };
            RUNTIME.spawn(connection::accept(
                crate::wait_for(&what, bind),
                self.shared.clone(),
            ))
        });
    }

    fn stop_listening(&self) {
        if let Some(listener) = lock(&self.listener).take() {
            listener.abort();
            let _ = RUNTIME.block_on(listener);
        }
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.stop_listening();
        let _ = self.shared.connection_faults.send(ConnectionFault::Close);
    }
}
