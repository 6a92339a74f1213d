//! What we believe about the Lease.

use std::time::Duration;

use super::{Lease, Moment, Notes, Spec, Timings, Version};

#[derive(Debug)]
pub struct View {
    /// `None` while the Lease is missing.
    pub lease: Option<Lease>,
    pub version: Version,
    pub access: Access,
    /// The record's duration, as it applies to us.
    pub asked_wait: Duration,
    /// When we received the present record.
    pub since: Moment,
    /// When we last knew it to be current.
    pub checked: Moment,
    /// A write was refused as stale, so there is news to fetch.
    pub outdated: bool,
    /// How long the record before it stood.
    pub previous_stood: Duration,
    /// The newest spec that named a holder: the present one, or one that was edited away. Its
    /// duration is the one that applied to us.
    pub last_held: Option<Spec>,
}

/// When the record lets us write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// It is our own write, so nobody else has led since.
    Ours,
    /// The same, but written before this process started.
    Inherited,
    /// Nobody leads.
    Free { from: Moment },
    /// Somebody may lead until then.
    Taken { until: Moment },
}

/// The resourceVersion went back, so etcd was restored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rewind {
    pub seen: Moment,
    pub from: Version,
    pub to: Version,
}

impl View {
    pub fn spec(&self) -> Option<&Spec> {
        self.lease.as_ref().map(|lease| &lease.spec)
    }

    pub fn notes(&self) -> Option<&Notes> {
        self.lease.as_ref().map(|lease| &*lease.notes)
    }

    pub fn is_ours(&self) -> bool {
        matches!(self.access, Access::Ours | Access::Inherited)
    }

    pub fn has_record_of(&self, lease: Option<&Lease>) -> bool {
        match (&self.lease, lease) {
            (Some(known), Some(heard)) => known.same_record(heard),
            (known, heard) => known.is_none() && heard.is_none(),
        }
    }

    /// Only the Lease's metadata has changed.
    pub fn refresh(&mut self, now: Moment, lease: Option<Lease>, version: Version) {
        self.lease = lease;
        self.version = version;
        self.checked = now;
        self.outdated = false;
    }

    /// Rule 10: how long a working watch can be silent. A holder renews less often if its lease
    /// is longer or the server is slow.
    pub fn silence(&self, timings: &Timings, usual_wait: Duration) -> Duration {
        let asked = self.asked_wait.min(timings.longest_sane_wait());
        let least = (timings.retry_period * 3 / 2).max(usual_wait);
        least.max(asked.max(timings.lease_duration) / 4)
    }
}
