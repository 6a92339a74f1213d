//! The promises, and the stated limits within which they are not made.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use crate::election::{Lease, Stamp, Version};
use crate::pod::Pod;
use crate::server::{Server, generation};

#[derive(Default)]
pub struct Referee {
    /// The first promise that was broken.
    pub violation: Option<String>,
    /// Whether the run ever went beyond the limits.
    pub excused: bool,
    pub changes_of_leader: usize,
    pub holds_granted: usize,

    excused_until: Duration,
    last_leader: Option<(Arc<str>, Version)>,
    /// By identity and name, until a true time. They outlive the process that granted them.
    holds: BTreeMap<(Arc<str>, &'static str), Duration>,
    /// Which Leases each process has heard of.
    heard: BTreeSet<(u64, usize)>,
    /// Records into which an editor put a candidate's identity.
    forged: Vec<(Arc<str>, Option<Stamp>)>,
}

impl Referee {
    pub fn fail(&mut self, message: impl FnOnce() -> String) {
        self.violation.get_or_insert_with(message);
    }

    pub fn hold_granted(&mut self, identity: Arc<str>, name: &'static str, until: Duration) {
        self.holds_granted += 1;
        let end = self.holds.entry((identity, name)).or_default();
        *end = until.max(*end);
    }

    pub fn hold_ended(&mut self, identity: Arc<str>, name: &'static str) {
        self.holds.remove(&(identity, name));
    }

    pub fn identity_forged(&mut self, identity: Arc<str>, lease: &Lease) {
        self.forged.push((identity, lease.spec.renewed));
    }

    /// The limits that a run can reach: a pod created the Lease and never heard of the one before
    /// it, or a starting process finds its identity edited in. What follows from either is excused
    /// until the claims on both sides have run out, which takes two lease durations.
    pub fn heard(
        &mut self,
        time: Duration,
        pod: &Pod,
        process: u64,
        lease: &Lease,
        server: &Server,
    ) -> bool {
        let generation = generation(lease);
        let starting = self
            .heard
            .range((process, 0)..(process + 1, 0))
            .next()
            .is_none();
        if !self.heard.insert((process, generation)) {
            return false;
        }
        let created_blind = server.creators[generation].as_ref() == Some(&pod.me.identity)
            && generation > 0
            && !self.heard.contains(&(process, generation - 1));
        let forged = starting
            && lease.spec.holder.as_ref() == Some(&pod.me.identity)
            && self.forged.contains(&(pod.identity(), lease.spec.renewed));
        if created_blind || forged {
            self.excused = true;
            self.excused_until = time + pod.spec.timings.lease_duration * 2;
        }
        created_blind || forged
    }

    /// A lead can only begin at a step, so checking after each one leaves no gap.
    pub fn check(&mut self, time: Duration, pods: &[Pod]) {
        let mut leaders = pods
            .iter()
            .filter_map(|pod| Some((&pod.me.identity, pod.token(time)?)));
        let Some((leader, token)) = leaders.next() else {
            return;
        };
        if time < self.excused_until {
            self.last_leader = None;
            return;
        }
        if let Some((other, _)) = leaders.next() {
            return self.fail(|| format!("two leaders: {leader} and {other}"));
        }
        let held = self
            .holds
            .iter()
            .find(|((holder, _), until)| holder != leader && time < **until);
        if let Some(((holder, name), _)) = held {
            let message = format!("{leader} leads during {holder}'s hold '{name}'");
            return self.fail(|| message);
        }
        match self.last_leader.take() {
            Some((last, last_token))
                if token < last_token || token == last_token && last != *leader =>
            {
                self.fail(|| {
                    format!("the token did not rise: {last} had {last_token}, {leader} has {token}")
                });
            }
            Some((last, _)) if last == *leader => {}
            _ => self.changes_of_leader += 1,
        }
        self.last_leader = Some((leader.clone(), token));
    }
}
