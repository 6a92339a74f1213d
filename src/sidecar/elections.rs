//! Some elections of this process, read as one: a single Lease, or the slots.

use std::ops::Deref;
use std::sync::Arc;

use futures_util::future::{join_all, select_all};
use tokio::sync::watch;

use super::handle::Handle;
use super::metrics;
use super::snapshot::Snapshot;
use super::status_feed::{History, StatusFeed};
use crate::election::{Moment, Role};
use crate::status::{Candidates, Cause, State, Status};
use crate::util::clock;

/// Never empty.
#[derive(Clone)]
pub struct Elections(Arc<[Handle]>);

impl Deref for Elections {
    type Target = [Handle];

    fn deref(&self) -> &[Handle] {
        &self.0
    }
}

impl Elections {
    pub fn of(handles: impl Into<Arc<[Handle]>>) -> Self {
        Self(handles.into())
    }

    pub fn first(&self) -> &Handle {
        &self.0[0]
    }

    pub fn are_slots(&self) -> bool {
        self.first().settings.slot().is_some()
    }

    /// The parts of which each has one status.
    pub fn split(&self) -> Vec<Self> {
        match self.are_slots() {
            true => vec![self.clone()],
            false => Vec::from_iter(self.iter().map(|it| Self::of([it.clone()]))),
        }
    }

    /// The one that speaks for this pod. A spare has none.
    pub fn own(&self) -> Option<&Handle> {
        if let [only] = &**self {
            return Some(only);
        }
        let leads = |it: &&Handle| matches!(it.snapshot().report.role, Role::Holder { .. });
        let drains = || self.iter().find(|it| it.snapshot().report.is_holder);
        self.iter().find(leads).or_else(drains)
    }

    pub fn status(&self) -> Status {
        match self.own() {
            Some(own) => self.with_others(own.status()),
            None => self.as_spare(),
        }
    }

    /// Read again if the pod changed slots meanwhile, so that it never seems to hold two.
    fn snapshots(&self) -> (Vec<Snapshot>, Moment) {
        loop {
            let all = Vec::from_iter(self.iter().map(|it| it.snapshot().clone()));
            let now = clock::now();
            let led = all.iter().filter_map(|it| it.claim_left(now));
            if !self.are_slots() || led.count() <= 1 {
                return (all, now);
            }
        }
    }

    pub fn statuses(&self) -> Vec<Status> {
        let (all, now) = self.snapshots();
        Vec::from_iter(all.iter().map(|it| it.status(now)))
    }

    /// The trouble and the failures of any slot are the pod's.
    fn with_others(&self, mut status: Status) -> Status {
        for other in self.iter().filter(|_| self.len() > 1) {
            let other = other.status();
            // A slot is often free because of what is wrong with another.
            let troubles = status.trouble.into_iter().chain(other.trouble);
            status.trouble = troubles.min_by_key(|it| it.cause == Cause::SlotUnfilled);
            let failures = status
                .command_failures
                .into_iter()
                .chain(other.command_failures);
            status.command_failures = failures.min_by_key(|it| it.last_ago_ms);
        }
        status
    }

    fn as_spare(&self) -> Status {
        let all = self.statuses();
        if let Some(active) = all.iter().find(|it| it.is_leader) {
            return self.with_others(active.clone());
        }
        let mut states = [State::Starting, State::Draining].into_iter();
        let state = states.find(|state| all.iter().any(|it| it.state == *state));
        let keenest = all.iter().find(|it| it.eligible == Some(true));
        self.without_slot(Status {
            state: state.unwrap_or(State::Follower),
            ..keenest.unwrap_or(&all[0]).clone()
        })
    }

    fn without_slot(&self, status: Status) -> Status {
        let settings = &self.first().settings;
        let name = settings.group.as_ref().map_or("", |group| &group.name);
        self.with_others(Status {
            name: String::new(),
            address: None,
            leader_serving: false,
            lease: format!("{}/{name}", settings.lease.namespace),
            ..status
        })
    }

    /// A spare gives the leaders of all slots, and then the others.
    pub fn candidates(&self) -> Candidates {
        if let Some(own) = self.own() {
            return own.candidates();
        }
        let mut all = Vec::from_iter(self.iter().flat_map(|it| it.candidates().candidates));
        all.sort_by_key(|it| (!it.is_leader, !it.eligible));
        let mut seen = std::collections::BTreeSet::new();
        all.retain(|it| seen.insert(it.id.clone()));
        Candidates { candidates: all }
    }

    pub fn metrics(&self) -> Vec<String> {
        let (snapshots, now) = self.snapshots();
        let counters = self.iter().map(|it| &*it.counters);
        let parts = metrics::render(counters.zip(&snapshots), now);
        parts.unwrap_or_else(|error| vec![format!("# {error}\n")])
    }

    pub fn status_feed(&self) -> Feed {
        Feed {
            histories: Changes(Vec::from_iter(self.iter().map(|it| it.history.clone()))),
            elections: self.clone(),
            own: None,
            told: None,
        }
    }

    /// Wakes at every step of any of them.
    pub fn steps(&self) -> Changes<Snapshot> {
        Changes(Vec::from_iter(self.iter().map(Handle::snapshots)))
    }

    pub async fn ended(&self) {
        join_all(self.iter().map(Handle::ended)).await;
    }
}

/// A [`StatusFeed`] that goes from slot to slot with the pod.
pub struct Feed {
    elections: Elections,
    histories: Changes<History>,
    /// It is followed until it has told of the loss.
    own: Option<StatusFeed>,
    told: Option<Status>,
}

impl Feed {
    /// Safe to cancel.
    pub async fn next(&mut self) -> Option<Status> {
        loop {
            self.histories
                .0
                .iter_mut()
                .for_each(watch::Receiver::mark_unchanged);
            if self.own.is_none() {
                self.own = self.elections.own().map(Handle::status_feed);
            }
            let was_spare = self.own.is_none();
            let status = match &mut self.own {
                Some(only) if self.elections.len() == 1 => return only.next().await,
                Some(own) => match own.next().await? {
                    status if status.state != State::Follower => self.elections.with_others(status),
                    // Also if the pod has another slot by now.
                    lost => {
                        self.own = None;
                        self.elections.without_slot(lost)
                    }
                },
                None => match self.elections.as_spare() {
                    // Only its slot's feed would tell of the loss.
                    status if status.is_leader => continue,
                    status => status,
                },
            };
            if !self
                .told
                .as_ref()
                .is_some_and(|told| told.same_standing(&status))
            {
                return Some(self.told.insert(status).clone());
            }
            if was_spare {
                self.histories.next().await?;
            }
        }
    }
}

pub struct Changes<T>(Vec<watch::Receiver<T>>);

impl<T> Changes<T> {
    /// `None` once all the elections have ended.
    pub async fn next(&mut self) -> Option<()> {
        (!self.0.is_empty()).then_some(())?;
        let (change, index, _) =
            select_all(self.0.iter_mut().map(|it| Box::pin(it.changed()))).await;
        if change.is_err() {
            self.0.swap_remove(index);
        }
        Some(())
    }
}
