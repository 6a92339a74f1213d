//! The renewals of many elections, with no elector: what the machine can carry at best.

use std::thread::sleep;
use std::time::{Duration, Instant};

use rig::{Client, Rig, election_rule};

use super::crowd::RETRY_PERIOD;
use crate::stage::{side_by_side, sleep_up_to};

/// One writer for each Lease, under a service account like a sidecar's.
pub struct BareLoop<'a>(Vec<(&'a Rig, Client)>);

impl<'a> BareLoop<'a> {
    /// The sidecars must have gone.
    pub fn on(rigs: &'a [Rig]) -> Self {
        let writer = |rig: &'a Rig| {
            let account = rig.account(&[election_rule(rig::LEASE)]);
            (rig, rig.admin().with_token(&account.token()))
        };
        Self(rigs.iter().map(writer).collect())
    }

    /// How long each write took.
    pub fn run(&self, length: Duration) -> Vec<Duration> {
        let end = Instant::now() + length;
        let each = side_by_side(&self.0, |(rig, client)| {
            sleep_up_to(RETRY_PERIOD);
            let (path, mut lease, mut times) = (rig.lease_path(rig::LEASE), rig.lease(), vec![]);
            while Instant::now() < end {
                // The API server stores nothing for a write that changes nothing.
                let stamp = format!("2000-01-01T00:00:00.{:06}Z", times.len());
                lease["spec"]["renewTime"] = stamp.into();
                let sent = Instant::now();
                lease = client.put(&path, &lease).ok();
                times.push(sent.elapsed());
                sleep((sent + RETRY_PERIOD).min(end) - Instant::now());
            }
            times
        });
        each.concat()
    }
}
