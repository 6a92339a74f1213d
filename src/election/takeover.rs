//! Rule 11: checking that writes work before taking a Lease that has expired.

use super::{Moment, Timings};

/// What we have found out about the present record.
#[derive(Debug, Default)]
pub struct TakeoverCheck {
    dry_run_passed: Option<Moment>,
    /// When requests last worked again after failing or being slow.
    recovered: Option<Moment>,
    /// The end of the holder's one chance to get back first.
    head_start: Option<Moment>,
}

impl TakeoverCheck {
    pub fn requests_recovered(&mut self, now: Moment) {
        self.recovered = Some(now);
    }

    pub fn recovered(&self) -> Option<Moment> {
        self.recovered
    }

    pub fn dry_run_passed(&mut self, now: Moment, expiry: Moment, timings: &Timings) {
        self.dry_run_passed = Some(now);
        // An outage that ended long before the expiry does not use up the chance.
        let offer = self.recovered.map(|at| at + timings.two_periods());
        let offer = offer.filter(|until| *until > expiry.max(now));
        self.head_start = self.head_start.or(offer);
    }

    pub fn take_at(&self, expiry: Moment) -> Moment {
        expiry.max(self.head_start.unwrap_or(expiry))
    }

    pub fn last_passed(&self) -> Option<Moment> {
        self.dry_run_passed
    }

    pub fn passed_since(&self, since: Moment) -> bool {
        self.dry_run_passed.is_some_and(|at| at >= since)
    }
}
