//! Rule 24: after a release or an expiry, each candidate lets those ahead of it go first.

use std::cmp::Reverse;
use std::time::Duration;

use super::{Entry, Priority, line};
use crate::election::Election;

impl Election {
    pub(in crate::election) fn priority(&self) -> Priority {
        self.priority_override.unwrap_or(self.me.priority)
    }

    pub(in crate::election) fn is_listed(&self) -> bool {
        self.roster.entry(&self.me.identity).is_some()
    }

    pub(in crate::election) fn others_in_line(&self) -> impl Iterator<Item = &Entry> {
        let (mut line, advice) = (line(&self.roster.entries), &self.siblings.advice);
        line.retain(|entry| entry.identity != self.me.identity && advice.stands(entry));
        line.sort_by_key(|entry| Reverse(advice.rank(entry)));
        line.into_iter()
    }

    /// By our present priority, not by our entry. One that is not listed counts as the latest to join.
    pub(in crate::election) fn ahead_in_line(&self) -> impl Iterator<Item = &Entry> {
        let (entries, advice) = (&self.roster.entries, &self.siblings.advice);
        let ours = self.own_rank();
        let joined = (entries.iter()).position(|entry| entry.identity == self.me.identity);
        // Nobody waits for the last holder, so it stands behind them all.
        let we_held_last = joined.is_some_and(|index| self.roster.is_last_holder(&entries[index]));
        let is_ahead = move |(index, entry): &(usize, &Entry)| {
            let stands = advice.stands(entry) && !self.roster.is_last_holder(entry);
            let before = (advice.rank(entry), *index) > (ours, joined.unwrap_or(usize::MAX));
            stands && (before || we_held_last) && Some(*index) != joined
        };
        let ahead = entries.iter().enumerate().filter(is_ahead);
        ahead.map(|(_, entry)| entry)
    }

    pub(super) fn is_named_successor(&self) -> bool {
        self.lease().and_then(|it| it.notes.successor.as_ref()) == Some(&self.me.id)
    }

    pub(in crate::election) fn wait_in_line(&self) -> Duration {
        if self.is_named_successor() {
            return Duration::ZERO;
        }
        let beat = self.timings.beat();
        let turn = |entry: &Entry| match self.siblings.advice.rank(entry) > self.own_rank() {
            true => beat / 2,
            false => beat / 20,
        };
        let wait: Duration = self.ahead_in_line().map(turn).sum();
        // Those ahead may be waiting for us, if our entry has yet to show that we fell behind them.
        let own = self
            .roster
            .entry(&self.me.identity)
            .filter(|_| !wait.is_zero());
        let is_overrated = own.is_some_and(|it| it.eligible && it.priority > self.priority());
        let turns = wait + beat / 2 * u32::from(is_overrated) + self.wait_for_unknown_pods();
        turns.min(beat * 2).max(self.wait_for_better_servers())
    }
}
