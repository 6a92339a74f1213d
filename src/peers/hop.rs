//! Opening a hop: a connection that a follower's proxy passes to the leader's.
//!
//! | From | |
//! |---|---|
//! | The follower | [`KNOCK`] |
//! | The leader | A challenge of 8 random bytes, so that a recorded request is of no use |
//! | The follower | A signed request with the challenge, and a random number of its own |
//! | The leader | A signed verdict with that number. After a yes, all bytes are the client's or the app's |

use std::sync::Arc;

use ring::rand::{self, SystemRandom};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tower::BoxError;

use super::keys::KeyPair;
use super::message::{self, Body, KNOCK, Message, Unverified};
use super::wanted::{Verdict, Wanted};
use crate::election::{Peer, Signer};
use crate::net;

/// This candidate, at either end of a hop.
pub struct HopEnd {
    /// `namespace/name`.
    pub lease: String,
    pub identity: Arc<str>,
    pub keys: KeyPair,
}

/// Signed by a listed candidate for this very connection, and not yet answered.
pub struct HopRequest {
    pub wanted: Wanted,
    pub(super) from: Signer,
    pub(super) number: u64,
}

/// The stream is in no runtime, as it changes threads.
pub type IncomingHop = (std::net::TcpStream, HopRequest);

pub(super) fn unpredictable() -> Result<u64, BoxError> {
    let bytes = rand::generate(&SystemRandom::new()).map_err(|_| "no random bytes")?;
    Ok(u64::from_be_bytes(bytes.expose()))
}

impl HopEnd {
    pub async fn ask(
        &self,
        (leader, peer): (&str, &Peer),
        wanted: Wanted,
    ) -> Result<(Verdict, TcpStream), BoxError> {
        let mut stream = net::connect(&peer.address.parse()?).await?;
        stream.write_all(&KNOCK).await?;
        let challenge = stream.read_u64().await;
        let challenge = challenge.map_err(|_| "it hung up, as it does without --proxy")?;
        let request = self.message(leader, unpredictable()?, Body::Hop { challenge, wanted });
        stream.write_all(&request.sign(&self.keys)).await?;
        let bytes = message::read(&mut stream).await;
        let bytes = bytes.map_err(|_| "it hung up, as it does on a pod that is not listed")?;
        let reply = Unverified::parse(&bytes).ok_or("a malformed reply")?;
        let expected = request.reply_with(peer.key, reply.claims.body);
        match reply.claims.body {
            Body::HopReply(verdict) if reply.claims == expected && reply.verifies() => {
                Ok((verdict, stream))
            }
            _ => Err("not the leader's reply to this request".into()),
        }
    }

    pub fn reply(&self, request: &HopRequest, verdict: Verdict) -> Vec<u8> {
        let (to, body) = (&request.from.identity, Body::HopReply(verdict));
        self.message(to, request.number, body).sign(&self.keys)
    }

    fn message<'a>(&'a self, to: &'a str, number: u64, body: Body) -> Message<'a> {
        Message {
            lease: &self.lease,
            from: &self.identity,
            to,
            key: self.keys.public,
            number,
            body,
        }
    }
}
