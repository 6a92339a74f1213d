//! Rules 15, 16 and 23 to 26: the candidates that the Lease lists, and who of them goes next.
//!
//! Nothing here lets anyone lead. It only puts off a takeover, or gives up a lead.

mod change;
mod entry;
mod history;
mod listing;
mod pruning;
mod turns;
mod yielding;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

pub use change::{Change, MOST_CHANGES};
pub use entry::{Entry, HIGHEST_PRIORITY, Key, MOST_ENTRIES, Peer, Priority, USUAL_PRIORITY};
pub use entry::{line, place};
pub use yielding::ANYONE;

use super::{Lease, Moment, Stamp};

/// Rule 16: how often a candidate must show that it lives.
const BETWEEN_DOUBTS: Duration = Duration::from_secs(10 * 60);

/// The last that we saw of each annotation, which outlives a deletion or a reset.
#[derive(Debug, Default)]
pub struct Roster {
    pub entries: Arc<[Entry]>,
    history: Arc<[Change]>,
    /// Its id.
    last_holder: Option<Arc<str>>,
    /// Its identity, unless we saw only its release.
    last_identity: Option<Arc<str>>,
    /// By identity. Followers keep them too, so that doubts go on across changes of leader.
    sightings: BTreeMap<Arc<str>, Sighting>,
    first_sight: Option<Moment>,
    /// The stamp of the last invitation that we answered, and when.
    answered: Option<(Stamp, Moment)>,
    /// From a `Retry-After`.
    not_before: Moment,
    /// `None` unless our last write was confirmed soon enough for the next to risk a conflict.
    may_invite_from: Option<Moment>,
}

#[derive(Debug)]
struct Sighting {
    next_doubt: Moment,
    /// When we last saw it answer a doubt.
    answered: Moment,
    /// Since when it has been eligible with a higher priority than ours, while we hold the Lease.
    better_since: Option<Moment>,
}

impl Roster {
    pub fn observe(&mut self, now: Moment, lease: Option<&Lease>) {
        self.first_sight.get_or_insert(now);
        let Some(Lease { spec, notes, .. }) = lease else {
            return;
        };
        if let Some(name) = notes.id.as_ref().or(spec.holder.as_ref()) {
            if spec.holder.is_some() || self.last_holder.as_ref() != Some(name) {
                self.last_identity.clone_from(&spec.holder);
            }
            self.last_holder = Some(name.clone());
        }
        if let Some(history) = &notes.history {
            self.history = history.clone();
        }
        if let Some(entries) = notes.roster.as_ref().filter(|it| **it != self.entries) {
            self.compare(now, entries);
            self.entries = entries.clone();
        }
    }

    fn compare(&mut self, now: Moment, entries: &[Entry]) {
        let listed = |identity: &str| entries.iter().any(|entry| *entry.identity == *identity);
        self.sightings.retain(|identity, _| listed(identity));
        for (index, entry) in entries.iter().enumerate() {
            let was_doubted = self.entry(&entry.identity).map(|it| it.doubt.is_some());
            let fresh = Sighting {
                next_doubt: now + BETWEEN_DOUBTS,
                answered: Moment::AT_ONCE,
                better_since: None,
            };
            match (was_doubted, self.sightings.get_mut(&entry.identity)) {
                (Some(true), Some(known)) if entry.doubt.is_none() => {
                    (known.answered, known.next_doubt) = (now, now + BETWEEN_DOUBTS);
                }
                (_, Some(_)) => {}
                (_, None) => {
                    self.sightings.insert(entry.identity.clone(), fresh);
                    // A pod that comes under a listed name has most likely replaced that one.
                    for namesake in entries[..index].iter().filter(|it| it.id == entry.id) {
                        let sighting = self.sightings.get_mut(&namesake.identity);
                        sighting.into_iter().for_each(|it| it.next_doubt = now);
                    }
                }
            }
        }
    }

    /// A new pod of the same name is not.
    fn is_last_holder(&self, entry: &Entry) -> bool {
        let identity = self.last_identity.as_ref();
        self.last_holder.as_ref() == Some(&entry.id)
            && identity.is_none_or(|it| *it == entry.identity)
    }

    pub fn entry(&self, identity: &str) -> Option<&Entry> {
        self.entries.iter().find(|it| *it.identity == *identity)
    }
}
