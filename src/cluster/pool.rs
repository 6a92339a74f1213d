//! Idle connections to the API server.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::credentials::Session;
use crate::net::Sender;

const MOST_IDLE: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reuse {
    /// The connection that worked last.
    Newest,
    /// The one that the server would close first. Watches take turns on the idle connections in
    /// this way, so that a follower has a warm one when the Lease is released.
    Oldest,
    /// A new one, beside the idle ones.
    New,
    /// A new one, and the idle ones are dropped: they may be just as dead.
    Never,
}

/// A connection keeps the client certificate that it was opened with, so each session has its own.
#[derive(Clone, Default)]
pub struct Pools(Arc<Mutex<(Weak<Session>, Pool)>>);

impl Pools {
    pub fn of(&self, session: &Arc<Session>) -> Pool {
        let mut latest = self.0.lock();
        if latest.0.as_ptr() != Arc::as_ptr(session) {
            *latest = (Arc::downgrade(session), Pool::default());
        }
        latest.1.clone()
    }
}

#[derive(Clone, Default)]
pub struct Pool(Arc<Mutex<VecDeque<Sender>>>);

impl Pool {
    pub async fn take(&self, reuse: Reuse) -> Option<Sender> {
        loop {
            let mut sender = match reuse {
                Reuse::Newest => self.0.lock().pop_back()?,
                Reuse::Oldest => self.0.lock().pop_front()?,
                Reuse::New => return None,
                Reuse::Never => {
                    self.0.lock().clear();
                    return None;
                }
            };
            if sender.ready().await.is_ok() {
                return Some(sender);
            }
        }
    }

    pub fn keep(&self, sender: Sender) {
        let mut idle = self.0.lock();
        idle.push_back(sender);
        if idle.len() > MOST_IDLE {
            idle.pop_front();
        }
    }
}
