//! Rule 11: looking before taking a Lease that has expired.

use super::plan::{Need, Plan};
use super::{Moment, Timings};

/// What we have found out about the present record.
#[derive(Debug, Default)]
pub struct Lookout {
    dry_run_passed: Option<Moment>,
    /// When requests last worked again after failing.
    recovered: Option<Moment>,
    /// The end of the holder's one chance to get back first.
    reprieve: Option<Moment>,
}

impl Lookout {
    pub fn reset(&mut self) {
        *self = Self::default();
    }

    pub fn recovered(&mut self, now: Moment) {
        self.recovered = Some(now);
    }

    pub fn dry_run_passed(&mut self, now: Moment, expiry: Moment, timings: &Timings) {
        self.dry_run_passed = Some(now);
        // An outage that ended long before the expiry does not use up the chance.
        let offer = self.recovered.map(|at| at + timings.grace());
        self.reprieve = self
            .reprieve
            .or(offer.filter(|until| *until > expiry.max(now)));
    }

    pub fn plan(&self, now: Moment, expiry: Moment, timings: &Timings) -> Plan {
        let take_at = expiry.max(self.reprieve.unwrap_or(expiry));
        let fresh_from = take_at.max(now) - timings.retry_period;
        if self.dry_run_passed.is_some_and(|at| at >= fresh_from) {
            Plan {
                at: take_at,
                need: Need::Take,
            }
        } else {
            Plan {
                at: take_at - timings.retry_period / 2,
                need: Need::DryRun,
            }
        }
    }
}
