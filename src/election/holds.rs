//! Promises to the app that no other pod will lead before a given time.

use std::collections::BTreeMap;
use std::time::Duration;

use super::{Election, Moment, Version};

pub const MOST_HOLDS: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grant {
    pub token: Version,
    pub until: Moment,
    pub draining: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Denial {
    NotLeader,
    /// Only holds that are running can be extended.
    Draining,
    TooLong {
        longest: Duration,
    },
    TooMany,
}

#[derive(Debug, Default)]
pub struct Holds {
    named: BTreeMap<String, Moment>,
    /// What the process before this one may have promised.
    assumed: Moment,
}

impl Holds {
    pub fn assume(&mut self, until: Moment) {
        self.assumed = until;
    }

    pub fn all_end(&self) -> Moment {
        self.named.values().copied().fold(self.assumed, Moment::max)
    }

    pub fn ends(&self) -> Vec<Moment> {
        self.named.values().copied().collect()
    }
}

impl Election {
    /// Starts or extends a hold; it never shortens one. A hold fits in the claim, so it is kept
    /// even if this process dies the next instant. `Duration::MAX` asks for all that fits.
    pub fn hold(&mut self, now: Moment, name: &str, length: Duration) -> Result<Grant, Denial> {
        self.holds.named.retain(|_, until| *until > now);
        let tenure = self
            .tenure
            .as_ref()
            .filter(|_| self.claim_runs(now))
            .ok_or(Denial::NotLeader)?;
        let running = self.holds.named.get(name).copied();
        let drain_ends = match (&self.handover, running) {
            (None, _) => now + self.timings.drain_timeout,
            (Some(handover), Some(_)) => handover.began + self.timings.drain_timeout,
            (Some(_), None) => return Err(Denial::Draining),
        };
        let longest = tenure.claim_until.min(drain_ends).since(now);
        let length = if length == Duration::MAX {
            longest
        } else {
            length
        };
        if length > longest {
            return Err(Denial::TooLong { longest });
        }
        if running.is_none() && self.holds.named.len() >= MOST_HOLDS {
            return Err(Denial::TooMany);
        }
        let until = (now + length).max(running.unwrap_or(now));
        self.holds.named.insert(name.to_owned(), until);
        Ok(Grant {
            token: tenure.token,
            until,
            draining: self.handover.is_some(),
        })
    }

    pub fn end_hold(&mut self, name: &str) {
        self.holds.named.remove(name);
    }
}
