//! Who we are, as the flags set it.

use std::sync::Arc;
use std::time::Duration;

use super::{Entry, Peer, Priority, USUAL_PRIORITY};

#[derive(Clone, Debug)]
pub struct Candidate {
    /// Our `holderIdentity`. No two running processes may share it.
    pub identity: Arc<str>,
    pub id: Arc<str>,
    pub address: Option<Arc<str>>,
    pub priority: Priority,
    /// How long a higher priority must have been eligible before we hand over to it.
    pub preempt_after: Option<Duration>,
    pub peer: Option<Peer>,
    /// G. It needs a `peer`.
    pub outage_grace: Option<Duration>,
    /// What marks the Leases of one process as belonging together, and how many slots they are.
    pub group: Option<Arc<str>>,
    pub slots: Option<usize>,
}

impl Candidate {
    /// With nothing optional. `incarnation` tells this pod or process from others of that id.
    pub fn new(id: &str, incarnation: &str) -> Self {
        Self {
            identity: format!("{id}_{incarnation}").into(),
            id: id.into(),
            address: None,
            priority: USUAL_PRIORITY,
            preempt_after: None,
            peer: None,
            outage_grace: None,
            group: None,
            slots: None,
        }
    }

    pub fn entry(&self, priority: Priority, eligible: bool) -> Entry {
        Entry {
            identity: self.identity.clone(),
            id: self.id.clone(),
            address: self.address.clone(),
            priority,
            eligible,
            peer: self.peer.clone(),
            grace: self.outage_grace.is_some(),
            doubt: None,
        }
    }
}
