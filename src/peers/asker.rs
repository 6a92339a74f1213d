//! Putting one election's questions to the members, on a warm connection to each.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::task::{AbortHandle, JoinSet};
use tower::BoxError;
use tracing::debug;

use super::keys::KeyPair;
use super::message::{self, Body, Message, Unverified};
use crate::election::{Ask, Moment, Peer, Reply, Timings};
use crate::net::{self, Address};

/// For one member. Beyond this, the oldest is given up.
const MOST_UNANSWERED: usize = 3;

/// Dropping it closes every connection.
pub struct Asker {
    me: Arc<Me>,
    timings: Timings,
    /// By identity.
    members: BTreeMap<Arc<str>, Member>,
    exchanges: JoinSet<Option<Reply>>,
}

struct Me {
    lease: String,
    identity: Arc<str>,
    keys: KeyPair,
}

struct Member {
    peer: Peer,
    asked: Moment,
    idle: Idle,
    /// Oldest first.
    unanswered: VecDeque<AbortHandle>,
}

/// A question takes the connection out, and only its reply puts it back. So no question ever
/// waits behind another.
type Idle = Arc<Mutex<Option<TcpStream>>>;

impl Asker {
    /// `lease` is `namespace/name`.
    pub fn new(lease: String, identity: Arc<str>, keys: KeyPair, timings: Timings) -> Self {
        Self {
            me: Arc::new(Me {
                lease,
                identity,
                keys,
            }),
            timings,
            members: BTreeMap::new(),
            exchanges: JoinSet::new(),
        }
    }

    /// Also hangs up on those who are no longer asked. A holder pings its members far more often.
    pub fn send(&mut self, now: Moment, asks: Vec<Ask>) {
        let longest_idle = self.timings.lease_duration;
        (self.members).retain(|_, member| now.since(member.asked) < longest_idle);
        for ask in asks {
            let member = self.members.entry(ask.to.clone());
            let member = member.or_insert_with(|| Member {
                peer: ask.peer.clone(),
                asked: now,
                idle: Idle::default(),
                unanswered: VecDeque::new(),
            });
            if member.peer != ask.peer {
                (member.peer, member.idle) = (ask.peer.clone(), Idle::default());
            }
            member.asked = now;
            member.unanswered.retain(|it| !it.is_finished());
            if member.unanswered.len() == MOST_UNANSWERED {
                member.unanswered.pop_front().inspect(AbortHandle::abort);
            }
            let (me, idle) = (self.me.clone(), member.idle.clone());
            let exchange = exchange(me, ask, idle, self.timings.renew_deadline);
            member.unanswered.push_back(self.exchanges.spawn(exchange));
        }
    }

    /// `None` while no question is open. Safe to cancel.
    pub async fn next_reply(&mut self) -> Option<Reply> {
        loop {
            if let Ok(Some(reply)) = self.exchanges.join_next().await? {
                return Some(reply);
            }
        }
    }
}

async fn exchange(me: Arc<Me>, ask: Ask, idle: Idle, patience: Duration) -> Option<Reply> {
    let by_any_connection = async {
        // A member may close an idle connection, and that shows only when it is used.
        let warm = idle.lock().take();
        if let Some(stream) = warm
            && let Ok(answered) = me.ask(&ask, stream).await
        {
            return Ok(answered);
        }
        let address: Address = ask.peer.address.parse()?;
        me.ask(&ask, net::connect(&address).await?).await
    };
    let outcome = net::within(patience, by_any_connection).await;
    let failure = outcome.as_ref().err();
    debug!(peer = &*ask.to, failure, "question");
    let (reply, stream) = outcome.ok()?;
    *idle.lock() = Some(stream);
    Some(reply)
}

impl Me {
    async fn ask(&self, ask: &Ask, mut stream: TcpStream) -> Result<(Reply, TcpStream), BoxError> {
        let question = Message {
            lease: &self.lease,
            from: &self.identity,
            to: &ask.to,
            key: self.keys.public,
            number: ask.number,
            body: Body::Question(ask.question),
        };
        stream.write_all(&question.sign(&self.keys)).await?;
        let bytes = message::read(&mut stream).await?;
        let reply = Unverified::parse(&bytes).ok_or("a malformed reply")?;
        let is_reply = |yes: &bool| reply.claims == question.reply(ask.peer.key, *yes);
        let yes = [true, false].into_iter().find(is_reply);
        let yes = yes.filter(|_| reply.verifies());
        let reply = Reply {
            from: reply.claims.signer(),
            number: ask.number,
            yes: yes.ok_or("not that member's reply to this question")?,
        };
        Ok((reply, stream))
    }
}
