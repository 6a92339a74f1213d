//! One candidate, as the roster lists it.

use std::cmp::Reverse;
use std::sync::Arc;

/// 0 never leads.
pub type Priority = u16;

pub const USUAL_PRIORITY: Priority = 100;
pub const HIGHEST_PRIORITY: Priority = 1000;
pub const MOST_ENTRIES: usize = 32;

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    /// The id, `_`, and the pod's uid or a random text.
    pub identity: Arc<str>,
    pub id: Arc<str>,
    pub address: Option<Arc<str>>,
    pub priority: Priority,
    pub eligible: bool,
    pub peer: Option<Peer>,
    /// It has `--outage-grace`, and so a `peer`.
    pub grace: bool,
    /// The holder wants a sign of life, and this many invitations have gone unused since.
    pub doubt: Option<u32>,
}

/// How other candidates reach one process, and know that it is that one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Peer {
    pub address: Arc<str>,
    pub key: Key,
}

/// The public half of an Ed25519 pair that a process makes at its start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key(pub [u8; 32]);

/// Rule 24: the eligible, by priority. Among equals the latest to join is first, as in a rollout
/// that is a new pod.
pub fn line(entries: &[Entry]) -> Vec<&Entry> {
    let mut line = Vec::from_iter(entries.iter().rev().filter(|entry| entry.eligible));
    line.sort_by_key(|entry| Reverse(entry.priority));
    line
}

/// Puts an entry in its old place, or at the end. Tells whether there was room.
pub fn place(entries: &mut Vec<Entry>, entry: Entry) -> bool {
    match entries.iter().position(|it| it.identity == entry.identity) {
        Some(index) => entries[index] = entry,
        None if entries.len() < MOST_ENTRIES => entries.push(entry),
        None => return false,
    }
    true
}
