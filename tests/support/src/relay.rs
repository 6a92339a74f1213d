//! A TCP relay in front of one pod's peer port: the pod network, as far as it leads to that pod.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use tokio::net::{TcpListener, TcpStream};
use tokio::sync::broadcast;
use tokio::task::JoinHandle;

use crate::journal::Journal;
use crate::{Port, RUNTIME, lock, wait_for};

/// Only the holder asks, so cutting off every other pod's relay cuts off the holder.
pub struct Relay {
    shared: Arc<Shared>,
    listener: Mutex<Option<JoinHandle<()>>>,
    name: String,
    journal: Journal,
    port: Port,
}

struct Shared {
    target: Port,
    cut_off: AtomicBool,
    accepted: AtomicUsize,
    faults: broadcast::Sender<Fault>,
}

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    Silence,
    Close,
}

impl Relay {
    pub(crate) fn start(pod: &str, journal: &Journal) -> Self {
        let relay = Self {
            shared: Arc::new(Shared {
                target: Port::reserve(),
                cut_off: AtomicBool::new(false),
                accepted: AtomicUsize::new(0),
                faults: broadcast::Sender::new(64),
            }),
            listener: Mutex::default(),
            name: format!("{pod}:relay"),
            journal: journal.clone(),
            port: Port::reserve(),
        };
        relay.listen();
        relay
    }

    /// The pod's `--peer-advertise`.
    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    /// The pod's `--peer-listen`.
    pub fn target(&self) -> SocketAddr {
        self.shared.target.address()
    }

    /// How many it has accepted so far.
    pub fn connections(&self) -> usize {
        self.shared.accepted.load(SeqCst)
    }

    /// The connections that are open now carry nothing more, for good. New ones work.
    pub fn silence_connections(&self) {
        self.journal
            .note(&self.name, "** open connections go silent");
        let _ = self.shared.faults.send(Fault::Silence);
    }

    /// Closes the connections that are open now. New ones work.
    pub fn close_connections(&self) {
        self.journal.note(&self.name, "** open connections close");
        let _ = self.shared.faults.send(Fault::Close);
    }

    /// A network that swallows everything: open connections go silent, and so do new ones.
    pub fn cut_off(&self) {
        self.journal.note(&self.name, "** cut off");
        self.shared.cut_off.store(true, SeqCst);
        self.silence_connections();
    }

    /// A firewall that rejects: open connections close, and new ones are refused.
    pub fn refuse(&self) {
        self.journal.note(&self.name, "** refusing connections");
        if let Some(listener) = lock(&self.listener).take() {
            listener.abort();
            let _ = RUNTIME.block_on(listener);
        }
        self.close_connections();
    }

    /// New connections work again.
    pub fn heal(&self) {
        self.journal.note(&self.name, "** healed");
        self.shared.cut_off.store(false, SeqCst);
        self.listen();
    }

    fn listen(&self) {
        lock(&self.listener).get_or_insert_with(|| {
            // A child that another thread is starting can hold our last listener for a moment.
            let bind = || RUNTIME.block_on(TcpListener::bind(self.address())).ok();
            let (listener, shared) = (wait_for("the relay is bound", bind), self.shared.clone());
            RUNTIME.spawn(async move {
                loop {
                    if let Ok((client, _)) = listener.accept().await {
                        shared.accepted.fetch_add(1, SeqCst);
                        tokio::spawn(carry(client, shared.faults.subscribe(), shared.clone()));
                    }
                }
            })
        });
    }
}

async fn carry(mut client: TcpStream, mut faults: broadcast::Receiver<Fault>, shared: Arc<Shared>) {
    // It stays open through a silence, so that the pod learns nothing either.
    let Ok(mut pod) = TcpStream::connect(shared.target.address()).await else {
        return;
    };
    if !shared.cut_off.load(SeqCst) {
        tokio::select! {
            biased;
            fault = faults.recv() => if fault != Ok(Fault::Silence) {
                return;
            },
            outcome = tokio::io::copy_bidirectional(&mut client, &mut pod) => {
                // A reset stays a reset.
                if outcome.is_err() {
                    let _ = [client, pod].map(|stream| stream.set_zero_linger());
                }
                return;
            }
        }
    }
    let _ = tokio::io::copy(&mut client, &mut tokio::io::sink()).await;
}

impl Drop for Relay {
    fn drop(&mut self) {
        lock(&self.listener).take().inspect(JoinHandle::abort);
        let _ = self.shared.faults.send(Fault::Close);
    }
}
