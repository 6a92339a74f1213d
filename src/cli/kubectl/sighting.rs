//! A Lease as one answer showed it, and what can be told from that.

use std::time::Duration;

use serde::Serialize;
use serde_json::Value;

use crate::cluster::{self, Failure};
use crate::election::{Lease, Stamp};
use crate::status::{Candidates, Leader};

/// For a record that gives none: the default of client-go, and ours.
pub const USUAL_DURATION: Duration = Duration::from_secs(15);

pub struct Sighting {
    pub lease: Lease,
    pub object: Value,
    /// On the API server's clock. This machine's is never compared with a time in a Lease.
    now: Option<Stamp>,
}

/// What `list` and `describe` both tell.
#[derive(Serialize)]
pub struct Summary {
    pub namespace: String,
    pub lease: String,
    pub leader: Option<String>,
    pub since: Option<String>,
    pub stopped_renewing: Option<bool>,
    pub renewed_seconds_ago: Option<u64>,
    pub group: Option<String>,
    pub slot: Option<usize>,
    pub slots: Option<usize>,
}

/// The history has it only once somebody has taken over.
pub struct Release<'a> {
    pub at: Stamp,
    /// The last holder, which may have been dead if the release was forced.
    pub from: Option<&'a str>,
    pub reason: &'a str,
}

impl Sighting {
    pub fn new(object: Value, now: Option<Stamp>) -> Result<Self, Failure> {
        let lease = cluster::parse_lease(&object.to_string())?;
        Ok(Self { lease, object, now })
    }

    /// An id, or the `holderIdentity` of another elector.
    pub fn leader(&self) -> Option<&str> {
        let identity = self.lease.spec.holder.as_deref()?;
        Some(self.lease.notes.id.as_deref().unwrap_or(identity))
    }

    pub fn release(&self) -> Option<Release<'_>> {
        let Lease { spec, notes, .. } = &self.lease;
        Some(Release {
            at: spec.renewed.filter(|_| spec.is_release())?,
            from: notes.id.as_deref(),
            reason: notes.reason.as_deref().unwrap_or("released"),
        })
    }

    /// How long a live holder may take to renew: above any retry period of ours.
    pub fn patience(&self) -> Duration {
        self.duration() / 2 + Duration::from_secs(1)
    }

    pub fn candidates(&self) -> Candidates {
        let Lease { spec, notes, .. } = &self.lease;
        let holder = spec.holder.as_deref().zip(self.leader());
        let leader = holder.map(|(identity, id)| Leader {
            identity,
            id,
            address: notes.address.as_deref(),
        });
        Candidates::of(notes.roster.as_deref().unwrap_or_default(), leader)
    }

    /// The holder's own lease duration. With grace, the spec has the grace in its place.
    pub fn duration(&self) -> Duration {
        let noted = self.lease.notes.grace.as_ref().map(|note| note.duration);
        noted.or(self.lease.spec.duration).unwrap_or(USUAL_DURATION)
    }

    pub fn age(&self, at: Stamp) -> Option<Duration> {
        let micros = self.now?.0.saturating_sub(at.0);
        Some(Duration::from_micros(micros.try_into().unwrap_or(0)))
    }

    /// Since when the holder has led.
    pub fn since(&self) -> Option<Stamp> {
        self.leader().and(self.lease.spec.acquired)
    }

    /// The time since the last renewal. `renewTime` is by the holder's clock, so it only stands in
    /// for the time that the API server noted for the writer of that field.
    pub fn silence(&self) -> Option<Duration> {
        self.leader()?;
        let writers = self.object["metadata"]["managedFields"].as_array();
        let noted = (writers.into_iter().flatten())
            .filter(|writer| writer["fieldsV1"]["f:spec"]["f:renewTime"].is_object())
            .filter_map(|writer| cluster::parse_time(writer["time"].as_str()?))
            .max_by_key(|at| at.0);
        self.age(noted.or(self.lease.spec.renewed)?)
    }

    pub fn stopped_renewing(&self) -> Option<bool> {
        Some(self.silence()? > self.duration())
    }

    pub fn summary(&self) -> Summary {
        let text = |key| self.object["metadata"][key].as_str().unwrap_or_default();
        Summary {
            namespace: text("namespace").to_owned(),
            lease: text("name").to_owned(),
            leader: self.leader().map(str::to_owned),
            since: self.since().map(cluster::render_time),
            stopped_renewing: self.stopped_renewing(),
            renewed_seconds_ago: self.silence().map(|it| it.as_secs()),
            group: self.lease.notes.group.as_deref().map(str::to_owned),
            slot: self.slot(),
            slots: self.lease.notes.slots,
        }
    }

    pub fn slot(&self) -> Option<usize> {
        self.lease.notes.slots?;
        let (_, number) = self.object["metadata"]["name"].as_str()?.rsplit_once('-')?;
        number.parse().ok()
    }

    pub fn place_in_group(&self) -> Option<String> {
        let group = self.lease.notes.group.as_ref()?;
        Some(match self.slot().zip(self.lease.notes.slots) {
            Some((slot, count)) => format!("{group}: slot {slot} of {count}"),
            None => group.to_string(),
        })
    }

    pub fn state(&self) -> &'static str {
        match (self.leader(), self.stopped_renewing()) {
            (None, _) => "no leader",
            (_, Some(true)) => "stopped renewing",
            (_, Some(false)) => "renewing",
            (_, None) => "unknown",
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn seen(writers: Value, now: Option<&str>) -> Sighting {
        let object = json!({
            "kind": "Lease",
            "metadata": {"uid": "u", "resourceVersion": "1", "managedFields": writers},
            "spec": {"holderIdentity": "a", "leaseDurationSeconds": 15, "renewTime": "2030-01-01T00:00:00Z"},
        });
        Sighting::new(object, now.and_then(cluster::parse_time)).unwrap()
    }

    #[test]
    fn without_the_servers_record_of_writes_the_holders_time_stands_in() {
        let state = |now| seen(Value::Null, Some(now)).state();
        assert_eq!(state("2030-01-01T00:00:15Z"), "renewing");
        assert_eq!(state("2030-01-01T00:00:16Z"), "stopped renewing");
    }

    #[test]
    fn without_the_servers_time_nothing_is_claimed() {
        assert_eq!(seen(Value::Null, None).state(), "unknown");
    }

    #[test]
    fn a_write_of_other_fields_is_no_renewal() {
        let writers = json!([
            {"time": "2030-01-01T00:00:00Z", "fieldsV1": {"f:spec": {"f:renewTime": {}}}},
            {"time": "2030-01-01T00:01:00Z", "fieldsV1": {"f:metadata": {}}},
        ]);
        let silence = seen(writers, Some("2030-01-01T00:01:00Z")).silence();
        assert_eq!(silence, Some(Duration::from_secs(60)));
    }
}
