//! The peer port. It faces the pod network, so it has a thread of its own, and an election hears
//! only of questions that a listed candidate has signed. Anything else ends its connection.

use std::io;
use std::sync::Arc;

use rustix::net::sockopt::set_socket_keepalive;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::runtime::Runtime;
use tokio::sync::mpsc;
use tower::BoxError;
use tracing::debug;

use super::hop::{HopRequest, IncomingHop, unpredictable};
use super::keys::KeyPair;
use super::message::{self, Body, KNOCK, Unverified};
use crate::election::{Peer, Question, Signer};
use crate::net::{Address, Limits, Listener, Share, Slot};
use crate::util::{self, ConfigError};

pub struct Settings {
    pub listen: Address,
    /// Port 0 stands for the port that was bound.
    pub advertise: Address,
}

/// One election of this process, as the port sees it.
pub trait Recipient: Send + Sync + 'static {
    /// `lease` is `namespace/name`.
    fn is(&self, lease: &str, identity: &str) -> bool;

    /// Whether the roster has that identity with that key.
    fn lists(&self, signer: &Signer) -> bool;

    /// `None` ignores the question. An answer is given only once it binds the election.
    fn answer(&self, from: Signer, question: Question)
    -> impl Future<Output = Option<bool>> + Send;
}

pub struct PeerPort {
    pub listener: Listener,
    pub keys: KeyPair,
    /// With `--proxy`: where hops go once their request is verified.
    pub hops: Option<mpsc::Sender<IncomingHop>>,
    advertise: Address,
    runtime: Runtime,
}

impl PeerPort {
    /// Does all that can fail, so that a bad start never touches the Lease.
    pub fn open(settings: Settings) -> Result<Self, ConfigError> {
        let (runtime, mut advertise) = (util::runtime()?, settings.advertise);
        let listener = {
            let _inside = runtime.enter();
            Listener::bind_for("--peer-listen", &settings.listen)?
        };
        if advertise.port == 0 {
            advertise.port = listener.port_for(&advertise.host);
        }
        Ok(Self {
            listener,
            keys: KeyPair::generate()?,
            hops: None,
            advertise,
            runtime,
        })
    }

    /// For the roster.
    pub fn peer(&self) -> Peer {
        Peer {
            address: self.advertise.to_string().into(),
            key: self.keys.public,
        }
    }

    /// Serves until the process ends.
    pub fn start(self, elections: Vec<impl Recipient>) -> io::Result<()> {
        let shared = Arc::new((self.keys, elections, self.hops));
        let serve = move |stream, slot: Arc<Slot>| {
            let shared = shared.clone();
            async move {
                tokio::select! {
                    biased;
                    outcome = converse(stream, &slot, &shared.0, &shared.1, shared.2.as_ref()) => {
                        let _ = outcome.inspect_err(|why| debug!(%why, "a connection to the peer port ended"));
                    }
                    () = slot.lost() => {}
                }
            }
        };
        let run = async move {
            let limits = Limits::new(Share::PEERS, false);
            self.listener.serve_with(limits, serve);
            std::future::pending::<()>().await
        };
        let thread = std::thread::Builder::new().name("peers".into());
        thread.spawn(move || self.runtime.block_on(run)).map(drop)
    }
}

async fn converse(
    mut stream: TcpStream,
    slot: &Slot,
    keys: &KeyPair,
    elections: &[impl Recipient],
    hops: Option<&mpsc::Sender<IncomingHop>>,
) -> Result<(), BoxError> {
    let mut challenged = None;
    loop {
        let bytes = message::read(&mut stream).await?;
        if bytes == KNOCK && hops.is_some() && challenged.is_none() {
            stream
                .write_u64(*challenged.insert(unpredictable()?))
                .await?;
            continue;
        }
        let message = Unverified::parse(&bytes).ok_or("a malformed message")?;
        let (claims, signer) = (message.claims, message.claims.signer());
        let election = elections.iter().find(|it| it.is(claims.lease, claims.to));
        let election = election.ok_or("a message for another Lease or candidate")?;
        if !election.lists(&signer) || !message.verifies() {
            return Err("a message that no listed candidate has signed".into());
        }
        // Only this finds out that a trusted connection's node has gone.
        set_socket_keepalive(&stream, true)?;
        let question = match (claims.body, hops) {
            (Body::Question(question), _) => question,
            (Body::Hop { challenge, wanted }, Some(hops)) if challenged == Some(challenge) => {
                let (from, number) = (signer, claims.number);
                let request = HopRequest {
                    wanted,
                    from,
                    number,
                };
                return Ok(hops.send((stream.into_std()?, request)).await?);
            }
            (Body::Hop { .. }, _) => {
                return Err("a hop that was signed for another connection".into());
            }
            _ => return Err("a reply with no question".into()),
        };
        slot.trust();
        let yes = election.answer(signer, question).await;
        let reply = claims.reply(keys.public, yes.ok_or("the election ignored a question")?);
        stream.write_all(&reply.sign(keys)).await?;
    }
}
