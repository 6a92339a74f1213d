//! Rule 16: the holder finds the entries of dead candidates, and drops them.

use super::{Change, Entry};
use crate::election::{Election, Moment};

impl Election {
    /// It counts unused invitations and not time, since many may be waiting for their turn.
    pub(super) fn pruned_roster(&self, now: Moment, takeover: Option<&Change>) -> Vec<Entry> {
        let patience = (self.timings.lease_duration).div_duration_f64(self.timings.retry_period);
        let unused = self.own_notes().is_some_and(|notes| notes.invitation);
        let suspects = match takeover {
            Some(change) => self.suspects_at_takeover(change),
            None => self.suspects_at_renewal(now),
        };
        let review = |entry: &Entry| {
            let doubt = match entry.doubt {
                Some(count) => Some(count.saturating_add(unused.into())),
                None => suspects.contains(&entry).then_some(0),
            };
            let stays = doubt.is_none_or(|count| f64::from(count) < patience);
            let kept = Entry {
                doubt,
                ..entry.clone()
            };
            (stays || entry.identity == self.me.identity).then_some(kept)
        };
        self.roster.entries.iter().filter_map(review).collect()
    }

    /// Who should have come before us, and a last holder that is unlikely to be there still.
    fn suspects_at_takeover(&self, change: &Change) -> Vec<&Entry> {
        let entries = self.roster.entries.iter();
        if !self.is_listed() {
            return entries.collect();
        }
        let is_gone = [Change::EXPIRED, Change::POD_STOPPING].contains(&&*change.reason);
        let gone = entries.filter(|entry| is_gone && self.roster.is_last_holder(entry));
        // A named successor comes before the line, so those ahead of it were right to wait.
        let ahead = self.ahead_in_line().filter(|_| !self.is_named_successor());
        gone.chain(ahead).collect()
    }

    fn suspects_at_renewal(&self, now: Moment) -> Vec<&Entry> {
        let others = || (self.roster.entries.iter()).filter(|it| it.identity != self.me.identity);
        let is_due = |entry: &&Entry| {
            let sighting = self.roster.sightings.get(&entry.identity);
            sighting.is_some_and(|it| it.next_doubt <= now)
        };
        // One at a time, so that they do not race for an invitation.
        let is_quiet = others().all(|entry| entry.doubt.is_none());
        let routine = others().find(is_due).filter(|_| is_quiet);
        let challenger = self.challenger(now).map(|(entry, _)| entry);
        let is_silent = |entry: &&Entry| {
            let sighting = self.roster.sightings.get(&entry.identity);
            sighting.is_some_and(|it| self.is_silent_after(&entry.identity, it.answered))
        };
        let silent = others().filter(is_silent);
        silent.chain(routine).chain(challenger).collect()
    }
}
