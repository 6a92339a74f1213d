//! The Lease, as far as the election reads it.

use std::sync::Arc;
use std::time::Duration;

use super::{Change, Entry, Stamp};

/// A resourceVersion.
pub type Version = u64;

#[derive(Clone, Debug, PartialEq)]
pub struct Lease {
    pub uid: Arc<str>,
    pub version: Version,
    pub spec: Spec,
    pub notes: Arc<Notes>,
    /// The whole object, so that a write keeps what we do not understand.
    pub as_found: Arc<str>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Spec {
    /// Never the empty string.
    pub holder: Option<Arc<str>>,
    pub duration: Option<Duration>,
    pub acquired: Option<Stamp>,
    pub renewed: Option<Stamp>,
    pub transitions: Option<i32>,
}

/// Our annotations, as far as they are valid for the spec beside them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Notes {
    /// Of the holder, or of the candidate that released.
    pub id: Option<Arc<str>>,
    pub address: Option<Arc<str>>,
    pub successor: Option<Arc<str>>,
    /// This spec was written by a candidate that keeps the roster. The next four depend on it.
    pub keeps_roster: bool,
    /// Rule 15: one roster write may follow.
    pub invitation: bool,
    /// The holder's server is not promoted, so no other should follow it.
    pub unpromoted: bool,
    /// For a release.
    pub reason: Option<Arc<str>>,
    pub grace: Option<Arc<GraceNote>>,
    /// In the order of joining. Like the next two, it is valid whoever wrote the spec.
    pub roster: Option<Arc<[Entry]>>,
    /// Oldest first.
    pub history: Option<Arc<[Change]>>,
    /// Rule 26: the id that somebody has asked the holder to hand over to.
    pub switchover: Option<Arc<str>>,
    /// Only for people: see [`Candidate`](super::Candidate).
    pub group: Option<Arc<str>>,
    pub slots: Option<usize>,
}

/// Rule 17: who may take over sooner than the record's duration says, and when.
#[derive(Clone, Debug, PartialEq)]
pub struct GraceNote {
    /// The holder's D.
    pub duration: Duration,
    /// The holder's P.
    pub period: Duration,
    /// Identities, the holder's own too.
    pub members: Vec<Arc<str>>,
}

const RELEASED_DURATION: Duration = Duration::from_secs(1);

impl Spec {
    /// The two times always differ, so that no edit of the holder and duration makes a release.
    pub fn held(
        holder: Arc<str>,
        duration: Duration,
        acquired: Option<Stamp>,
        renewed: Stamp,
        transitions: i32,
    ) -> Self {
        let just_before = Stamp(renewed.0.saturating_sub(1));
        Self {
            holder: Some(holder),
            duration: Some(duration),
            acquired: acquired.filter(|at| *at != renewed).or(Some(just_before)),
            renewed: Some(renewed),
            transitions: Some(transitions),
        }
    }

    /// The form that client-go writes and takes at once.
    pub fn released(at: Stamp, transitions: i32) -> Self {
        Self {
            holder: None,
            duration: Some(RELEASED_DURATION),
            acquired: Some(at),
            renewed: Some(at),
            transitions: Some(transitions),
        }
    }

    pub fn is_release(&self) -> bool {
        self.holder.is_none()
            && self.duration == Some(RELEASED_DURATION)
            && self.renewed.is_some()
            && self.acquired == self.renewed
    }
}

impl Lease {
    /// Whether only metadata can have changed between the two. A spec with no `renewTime` proves
    /// nothing by being equal: it may have been reset twice, with a whole tenure in between.
    pub fn same_record(&self, other: &Self) -> bool {
        self.uid == other.uid
            && self.spec == other.spec
            && (self.spec.renewed.is_some() || self.version == other.version)
    }
}
