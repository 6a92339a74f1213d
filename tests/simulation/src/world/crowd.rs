//! Many elections of two pods each, on one API server of finite capacity.

use std::cell::Ref;
use std::collections::BTreeSet;
use std::time::Duration;

use super::capacity::{Capacity, Shared};
use super::{Act, World};
use crate::pod::PodSpec;

const LEASE_SECONDS: u64 = 15;

pub struct Crowd {
    worlds: Vec<World>,
    capacity: Shared,
    pub time: Duration,
    pub lapses: usize,
}

impl Crowd {
    /// They have started one by one, and are at rest.
    pub fn new(leases: usize) -> Self {
        let capacity = Shared::default();
        let world = |seed| World {
            capacity: Some(capacity.clone()),
            ..World::new(seed as u64, &[PodSpec::with_duration(LEASE_SECONDS); 2])
        };
        let mut crowd = Self {
            worlds: (0..leases).map(world).collect(),
            time: Duration::ZERO,
            lapses: 0,
            capacity,
        };
        for (lease, pod) in (0..leases).flat_map(|it| [(it, 0), (it, 1)]) {
            crowd.worlds[lease].act(pod, Act::Start);
            crowd.run_for(Duration::from_millis(50));
        }
        crowd.run_for(Duration::from_secs(LEASE_SECONDS));
        crowd
    }

    pub fn capacity(&self) -> Ref<'_, Capacity> {
        self.capacity.borrow()
    }

    pub fn changes_of_leader(&self) -> usize {
        let each = self.worlds.iter().map(|it| it.referee.changes_of_leader);
        each.sum::<usize>() - self.worlds.len()
    }

    pub fn violation(&self) -> Option<&str> {
        (self.worlds.iter()).find_map(|it| it.referee.violation.as_deref())
    }

    pub fn restart_all(&mut self) {
        for act in [Act::Crash, Act::Start] {
            for (index, world) in self.worlds.iter_mut().enumerate() {
                // So that leaders are not always ahead of their followers.
                (0..2).for_each(|pod| world.act((pod + index) % 2, act.clone()));
            }
        }
    }

    pub fn stall(&mut self, length: Duration) {
        self.capacity.borrow_mut().busy_until = self.time + length;
    }

    /// Until every leader renews on time and every pod is ready. Gives how long that took.
    pub fn settle(&mut self, limit: Duration) -> Option<Duration> {
        let start = self.time;
        let is_settled = |world: &World| {
            let is_ready = |pod| world.report(pod).is_some_and(|it| it.ready);
            let fresh = world.time.saturating_sub(Duration::from_secs(3));
            world.all().all(is_ready) && world.leader_renewed_since(fresh)
        };
        while !self.worlds.iter().all(is_settled) {
            (self.time - start < limit).then_some(())?;
            self.run_for(Duration::from_millis(100));
        }
        Some(self.time - start)
    }

    pub fn run_for(&mut self, span: Duration) {
        self.time += span;
        let next = |index, world: &World| Some((world.next_event()?, index));
        let all = self.worlds.iter().enumerate();
        let mut due = BTreeSet::from_iter(all.filter_map(|(index, it)| next(index, it)));
        while let Some((at, index)) = due.pop_first().filter(|(at, _)| *at <= self.time) {
            let world = &mut self.worlds[index];
            let led = world.leader();
            world.time = at.max(world.time);
            self.lapses += usize::from(led.is_some() && world.leader().is_none());
            world.take_event();
            due.extend(next(index, world));
        }
        for world in &mut self.worlds {
            let led = world.leader();
            world.time = self.time;
            self.lapses += usize::from(led.is_some() && world.leader().is_none());
        }
    }
}
