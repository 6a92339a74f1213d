//! Rules 16 and 18: whom the holder must ask, and who of them has stopped answering.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::{Ask, Question, Reply};
use crate::election::{Entry, GraceNote, MOST_ENTRIES, Moment, Peer};

/// Only edits of the roster could make so many. One that we leave out of a note waits G.
const MOST_MEMBERS: usize = 2 * MOST_ENTRIES;
const MISSES_FOR_SILENCE: usize = 2;

/// All others in the note of our last confirmed write, or in one that we have sent since. It is
/// kept apart from the open writes, which forget.
#[derive(Debug, Default)]
pub struct Members(BTreeMap<Arc<str>, Member>);

#[derive(Debug, Default)]
struct Member {
    /// Under the newest key that we have seen. Without one it cannot be asked, and no round succeeds.
    peer: Option<Peer>,
    /// The last pings and questions, by number and time.
    unanswered: VecDeque<(u64, Moment)>,
    /// When the first was sent of the last two that had their time and got no answer.
    silent_from: Option<Moment>,
}

impl Members {
    pub fn has_room_for(&self, identity: &str) -> bool {
        self.0.len() < MOST_MEMBERS || self.0.contains_key(identity)
    }

    pub fn add(&mut self, note: &GraceNote, us: &str) {
        for identity in note.members.iter().filter(|it| ***it != *us) {
            self.0.entry(identity.clone()).or_default();
        }
    }

    pub fn keep_only(&mut self, note: Option<&GraceNote>) {
        let is_named = |it: &Arc<str>| note.is_some_and(|note| note.members.contains(it));
        self.0.retain(|identity, _| is_named(identity));
    }

    pub fn learn_keys(&mut self, roster: &[Entry]) {
        for entry in roster.iter().filter(|entry| entry.peer.is_some()) {
            let member = self.0.get_mut(&entry.identity);
            if let Some(member) = member.filter(|member| member.peer != entry.peer) {
                *member = Member::default();
                member.peer.clone_from(&entry.peer);
            }
        }
    }

    pub fn identities(&self) -> Vec<Arc<str>> {
        self.0.keys().cloned().collect()
    }

    pub fn ask_all(&mut self, now: Moment, number: u64, question: Question) -> Vec<Ask> {
        let ask = |(identity, member): (&Arc<str>, &mut Member)| {
            if member.unanswered.len() == MISSES_FOR_SILENCE {
                member.silent_from = member.unanswered.pop_front().map(|(_, sent)| sent);
            }
            member.unanswered.push_back((number, now));
            Some(Ask {
                to: identity.clone(),
                peer: member.peer.clone()?,
                number,
                question,
            })
        };
        self.0.iter_mut().filter_map(ask).collect()
    }

    /// Rule 22: tells whether it is from a member's present process.
    pub fn hear(&mut self, reply: &Reply) -> bool {
        let has_signed =
            |it: &&mut Member| it.peer.as_ref().map(|it| it.key) == Some(reply.from.key);
        let Some(member) = self.0.get_mut(&reply.from.identity).filter(has_signed) else {
            return false;
        };
        if (member.unanswered.iter()).any(|(number, _)| *number == reply.number) {
            member.unanswered.clear();
            member.silent_from = None;
        }
        true
    }

    /// With their addresses, and since when.
    pub fn silent(&self) -> impl Iterator<Item = (&Arc<str>, Option<&Peer>, Moment)> {
        let members = self.0.iter();
        members.filter_map(|(identity, it)| Some((identity, it.peer.as_ref(), it.silent_from?)))
    }
}
