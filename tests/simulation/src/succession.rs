//! Who the docs say leads next, worked out from the stored Lease and never by the election.

use std::time::Duration;

use crate::World;
use crate::election::{Entry, Lease};

impl World {
    pub fn roster(&self) -> &[Entry] {
        let roster = self.lease().and_then(|lease| lease.notes.roster.as_deref());
        roster.unwrap_or_default()
    }

    pub fn entry(&self, pod: usize) -> Option<&Entry> {
        let identity = self.identity(pod);
        self.roster().iter().find(|it| it.identity == identity)
    }

    /// Whether the stored note names the pod.
    pub fn is_member(&self, pod: usize) -> bool {
        let note = self.lease().and_then(|lease| lease.notes.grace.as_ref());
        let is_named = note.is_some_and(|note| note.members.contains(&self.identity(pod)));
        is_named && self.spec(pod).grace.is_some()
    }

    /// The leader lists every pod rightly, has answered every switchover, and has no better to give way to.
    pub(crate) fn is_at_rest(&self, leader: usize) -> bool {
        let its = self.spec(leader);
        let is_right = |pod: usize| {
            let own = self.spec(pod);
            let is_better = its.preempt_after.is_some() && own.priority > its.priority;
            let is_listed =
                (self.entry(pod)).is_some_and(|it| it.eligible && it.priority == own.priority);
            let is_left_out = its.grace.and(own.grace).is_some() && !self.is_member(pod);
            !own.keeps_roster || is_listed && !is_better && !is_left_out
        };
        let notes = self.lease().map(|lease| &lease.notes);
        notes.is_some_and(|it| it.invitation && it.switchover.is_none())
            && self.roster().iter().all(|entry| entry.doubt.is_none())
            && self.all().all(is_right)
    }

    /// Those that rule 16 finds without waiting for their turn: a namesake, and a silent member.
    pub(crate) fn lists_the_dead(&self, leader: usize) -> bool {
        let is_found = |entry: &Entry| {
            let keepers = || self.all().filter(|pod| self.spec(*pod).keeps_roster);
            let lives = keepers().any(|pod| self.identity(pod) == entry.identity);
            let has_namesake =
                keepers().any(|pod| self.entry(pod).is_some_and(|it| it.id == entry.id));
            !lives && (has_namesake || entry.grace && self.spec(leader).grace.is_some())
        };
        self.roster().iter().any(is_found)
    }

    /// Rules 5 and 17: how long the pod lets the holder be silent.
    pub(crate) fn expiry_for(&self, pod: usize) -> Duration {
        let asked = |lease: &Lease| match &lease.notes.grace {
            Some(note) if self.is_member(pod) => Some(note.duration),
            _ => lease.spec.duration,
        };
        let asked = self.lease().and_then(asked).unwrap_or_default();
        asked.max(self.spec(pod).timings.lease_duration)
    }

    /// Rules 14 and 24: the longest that the pod lets others go first once `leader` has gone.
    pub(crate) fn turn_of(&self, pod: usize, leader: usize) -> Duration {
        let (spec, identity) = (self.spec(pod), self.identity(pod));
        let beat = spec.timings.beat();
        if !spec.keeps_roster {
            return beat / 20;
        }
        // It may remember a roster that a deletion or a reset has taken away.
        if self.roster().is_empty() {
            return beat * 2 + beat / 20;
        }
        let (mut wait, mut joined_later) = (Duration::ZERO, false);
        for entry in self.roster() {
            if entry.identity == identity {
                joined_later = true;
            } else if entry.eligible && entry.identity != self.identity(leader) {
                if entry.priority > spec.priority {
                    wait += beat / 2;
                } else if entry.priority == spec.priority && joined_later {
                    wait += beat / 20;
                }
            }
        }
        // Under an older holder, its entry may have kept a priority that it no longer has.
        if !wait.is_zero()
            && self
                .entry(pod)
                .is_some_and(|it| it.priority > spec.priority)
        {
            wait += beat / 2;
        }
        let contention = if joined_later {
            Duration::ZERO
        } else {
            beat / 20
        };
        wait.min(beat * 2) + contention
    }
}
