//! What a holder with grace exchanges with the members.

use std::sync::Arc;
use std::time::Duration;

use crate::election::{Key, Peer, Version};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Question {
    /// Are you there?
    Ping,
    /// Will you leave the Lease alone for `duration`?
    Promise {
        duration: Duration,
        period: Duration,
        /// The newest that the asker knows.
        version: Version,
    },
}

/// A question to sign and send. It is sent once, and may be lost, late or repeated.
#[derive(Clone, Debug)]
pub struct Ask {
    /// An identity.
    pub to: Arc<str>,
    pub peer: Peer,
    /// Random. The reply repeats it.
    pub number: u64,
    pub question: Question,
}

/// Who a message is from. Its signature has been checked with this key, and it was meant for us.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signer {
    pub identity: Arc<str>,
    pub key: Key,
}

#[derive(Clone, Debug)]
pub struct Reply {
    pub from: Signer,
    pub number: u64,
    pub yes: bool,
}
