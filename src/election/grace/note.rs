//! Rule 17: a record that holds members off for D, and everyone else for G.

use std::sync::Arc;
use std::time::Duration;

use crate::election::{Election, Entry, GraceNote, Lease};

impl Election {
    pub(in crate::election) fn duration_to_write(&self) -> Duration {
        self.me.outage_grace.unwrap_or(self.timings.lease_duration)
    }

    pub(in crate::election) fn note_for(&self, roster: &[Entry]) -> Option<Arc<GraceNote>> {
        self.me.outage_grace?;
        let with_grace = roster.iter().filter(|entry| entry.grace);
        let members = with_grace.map(|entry| entry.identity.clone());
        let members = members.filter(|identity| self.grace.members.has_room_for(identity));
        Some(Arc::new(GraceNote {
            duration: self.timings.lease_duration,
            period: self.timings.retry_period,
            members: members.collect(),
        }))
    }

    /// The record's note, if it makes us a member.
    pub(in crate::election) fn membership<'a>(&self, lease: &'a Lease) -> Option<&'a GraceNote> {
        self.me.outage_grace?;
        let note = lease.notes.grace.as_deref()?;
        note.members.contains(&self.me.identity).then_some(note)
    }

    /// What the record asks of us.
    pub(in crate::election) fn duration_of(&self, lease: &Lease) -> Option<Duration> {
        let as_member = self.membership(lease).map(|note| note.duration);
        as_member.or(lease.spec.duration)
    }
}
