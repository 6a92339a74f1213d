//! Several Leases among the same pods: a [`World`] for each, on one clock.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use super::{Act, World};
use crate::election::{Sharing, Siblings};
use crate::pod::PodSpec;
use crate::server::Edit;

/// One for each pod's process.
pub type Boards = Rc<RefCell<Vec<Board>>>;

pub struct Board {
    pub siblings: Siblings,
    pub has_news: bool,
}

pub struct Fleet {
    pub leases: Vec<World>,
    sharing: Sharing,
    boards: Boards,
    /// A stated limit: an edit can hide a slot's holds from a sidecar that restarts.
    was_edited: bool,
}

impl Board {
    fn new(sharing: Sharing, leases: usize) -> Self {
        Self {
            siblings: Siblings::new(sharing, leases),
            has_news: false,
        }
    }
}

impl Fleet {
    pub fn new(seed: u64, sharing: Sharing, count: usize, specs: &[PodSpec]) -> Self {
        let boards = specs.iter().map(|_| Board::new(sharing, count));
        let boards = Boards::new(RefCell::new(boards.collect()));
        let world = |lease| World {
            siblings: Some((boards.clone(), lease)),
            ..World::new(seed.wrapping_mul(100).wrapping_add(lease as u64), specs)
        };
        Self {
            leases: (0..count).map(world).collect(),
            sharing,
            boards,
            was_edited: false,
        }
    }

    pub fn time(&self) -> Duration {
        self.leases[0].time
    }

    pub fn violation(&self) -> Option<&str> {
        (self.leases.iter()).find_map(|it| it.referee.violation.as_deref())
    }

    /// Those of all Leases, merged by time.
    pub fn transcript(&self) -> String {
        let each = self.leases.iter().enumerate().flat_map(|(lease, world)| {
            let lines = world.transcript.iter().flatten();
            lines.map(move |line| format!("{} [{lease}]{}", &line[..9], &line[9..]))
        });
        let mut lines = Vec::from_iter(each);
        lines.sort_by(|one, other| one[..9].cmp(&other[..9]));
        lines.join("\n")
    }

    /// By Lease.
    pub fn leaders(&self) -> Vec<Option<usize>> {
        Vec::from_iter(self.leases.iter().map(|it| Some(it.leader()?.0)))
    }

    /// By pod.
    pub fn leads(&self) -> Vec<usize> {
        let count = |pod| self.led_by(pod).count();
        self.leases[0].all().map(count).collect()
    }

    pub fn changes_of_leader(&self) -> usize {
        (self.leases.iter().map(|it| it.referee.changes_of_leader)).sum()
    }

    fn led_by(&self, pod: usize) -> impl Iterator<Item = usize> {
        let leads = move |it: &World| it.pods[pod].token(it.time).is_some();
        (0..self.leases.len()).filter(move |lease| leads(&self.leases[*lease]))
    }

    /// In all its elections.
    pub fn act(&mut self, pod: usize, act: Act) {
        if let Act::Start = act {
            if self.leases.iter().any(|it| it.pods[pod].process.is_some()) {
                return;
            }
            self.boards.borrow_mut()[pod] = Board::new(self.sharing, self.leases.len());
        }
        self.leases
            .iter_mut()
            .for_each(|it| it.act(pod, act.clone()));
        let identity = self.leases[0].identity(pod);
        for lease in &mut self.leases {
            lease.pods[pod].me.identity = identity.clone();
        }
        self.spread_the_news();
    }

    pub fn act_in(&mut self, lease: usize, pod: usize, act: Act) {
        self.leases[lease].act(pod, act);
        self.spread_the_news();
    }

    pub fn edit(&mut self, lease: usize, edit: Edit) {
        self.was_edited |= !edit.keeps_the_spec();
        self.leases[lease].edit(edit);
    }

    pub fn run_for(&mut self, span: Duration) {
        self.run_until(span, |_| false);
    }

    pub fn run_until(&mut self, limit: Duration, condition: impl Fn(&Self) -> bool) -> bool {
        let end = self.time() + limit;
        while !condition(self) && self.violation().is_none() {
            let due = self.leases.iter().enumerate();
            let next = due
                .filter_map(|(lease, it)| Some((it.next_event()?, lease)))
                .min();
            let next = next.filter(|(at, _)| *at <= end);
            let time = next.map_or(end, |(at, _)| at).max(self.time());
            self.leases.iter_mut().for_each(|it| it.time = time);
            let Some((_, lease)) = next else { break };
            self.leases[lease].take_event();
            self.spread_the_news();
        }
        condition(self)
    }

    fn spread_the_news(&mut self) {
        for pod in self.leases[0].all() {
            self.check_one_slot(pod);
            while std::mem::take(&mut self.boards.borrow_mut()[pod].has_news) {
                self.leases.iter_mut().for_each(|it| it.step(pod, None));
            }
        }
    }

    fn check_one_slot(&mut self, pod: usize) {
        let Some(own) = self
            .led_by(pod)
            .next()
            .filter(|_| self.sharing == Sharing::Slots)
        else {
            return;
        };
        let (identity, time) = (self.leases[own].identity(pod), self.time());
        let mut others = (0..self.leases.len()).filter(|lease| *lease != own);
        let has_hold = |lease: usize| self.leases[lease].referee.has_hold(&identity, time);
        let fault = if self.led_by(pod).count() > 1 {
            "leads in two slots"
        } else if !self.was_edited && others.any(has_hold) {
            "leads during its hold on another slot"
        } else {
            return;
        };
        (self.leases[own].referee).fail(|| format!("{identity} {fault}"));
    }
}
