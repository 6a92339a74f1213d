//! The API server and etcd, as far as one Lease goes.

use std::sync::Arc;
use std::time::Duration;

use crate::election::{Answer, Call, Draft, Lease, Notes, Spec, Version, WatchEvent};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    Well,
    /// Requests wait, and are all served when it ends.
    Frozen,
    Down,
    WritesFail,
    Throttling,
}

/// What people and deploy tools do to a Lease.
#[derive(Clone, Debug)]
pub enum Edit {
    Delete,
    /// Applies an empty spec, creating the Lease if need be.
    Reset,
    Label,
    Holder(Option<Arc<str>>),
    Duration(Duration),
}

pub struct Server {
    pub health: Health,
    pub lease: Option<Lease>,
    /// Every change so far.
    pub log: Vec<(Version, WatchEvent)>,
    /// Who created each Lease, in order; a Lease's uid is its place here. `None` is an editor.
    pub creators: Vec<Option<Arc<str>>>,
    version: Version,
}

pub fn generation(lease: &Lease) -> usize {
    lease.uid.parse().expect("the server makes numeric uids")
}

impl Server {
    pub fn new() -> Self {
        Self {
            health: Health::Well,
            lease: None,
            log: Vec::new(),
            creators: Vec::new(),
            version: 100,
        }
    }

    pub fn serve(&mut self, call: &Call) -> Answer {
        let failed = |may_commit, retry_after| Answer::Failed {
            may_commit,
            retry_after,
        };
        match (self.health, call) {
            (Health::Down, _) => failed(false, None),
            (Health::Throttling, _) => failed(false, Some(Duration::from_secs(1))),
            (Health::WritesFail, Call::Write(_) | Call::DryRun(_)) => failed(true, None),
            (_, Call::Read) => self.lease.clone().map_or(Answer::Missing, Answer::Found),
            (_, Call::Write(draft) | Call::DryRun(draft)) if !self.accepts(draft) => {
                Answer::Conflict
            }
            (_, Call::Write(draft)) => {
                let creator = draft.spec.holder.clone();
                Answer::Found(self.store(draft.spec.clone(), draft.notes.clone(), creator))
            }
            (_, Call::DryRun(_) | Call::Ping | Call::Watch(_)) => Answer::Passed,
        }
    }

    fn accepts(&self, draft: &Draft) -> bool {
        let key = |lease: &Option<Lease>| lease.as_ref().map(|lease| lease.version);
        key(&draft.base) == key(&self.lease)
    }

    pub fn edit(&mut self, edit: Edit) {
        let Some(Lease {
            mut spec,
            mut notes,
            ..
        }) = self.lease.clone()
        else {
            if let Edit::Reset = edit {
                self.store(Spec::default(), Notes::default(), None);
            }
            return;
        };
        match edit {
            Edit::Delete => {
                (self.lease, self.version) = (None, self.version + 1);
                return self
                    .log
                    .push((self.version, WatchEvent::Deleted(self.version)));
            }
            Edit::Reset => (spec, notes) = Default::default(),
            Edit::Label => {}
            Edit::Holder(holder) => (spec.holder, notes) = (holder, Notes::default()),
            Edit::Duration(duration) => spec.duration = Some(duration),
        }
        self.store(spec, notes, None);
    }

    fn store(&mut self, spec: Spec, notes: Notes, creator: Option<Arc<str>>) -> Lease {
        // Other objects share the counter.
        self.version += 3;
        let lease = match self.lease.take() {
            Some(before) => Lease {
                version: self.version,
                spec,
                notes,
                ..before
            },
            None => {
                let uid = self.creators.len().to_string().into();
                self.creators.push(creator);
                Lease {
                    uid,
                    version: self.version,
                    spec,
                    notes,
                    as_found: "".into(),
                }
            }
        };
        self.log
            .push((self.version, WatchEvent::Stored(lease.clone())));
        self.lease.insert(lease).clone()
    }

    /// Where in the log a watch begins. From 0 that is a cache's state, `lag` changes behind.
    pub fn watch_start(&self, from: Version, lag: usize) -> usize {
        if from > 0 {
            return self.log.partition_point(|(version, _)| *version <= from);
        }
        let cached = self.log.len().saturating_sub(1 + lag);
        cached
            + usize::from(matches!(
                self.log.get(cached),
                Some((_, WatchEvent::Deleted(_)))
            ))
    }
}
