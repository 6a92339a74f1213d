//! The API server and etcd, as far as one Lease goes.

use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;

use crate::election::{
    Answer, Call, Draft, Entry, Lease, Notes, RequestId, Spec, Version, WatchEvent,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    Well,
    /// Requests wait, and are all served when it ends.
    Frozen,
    Down,
    WritesFail,
    /// Writes commit, and are answered with an error all the same.
    WritesTimeOut,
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
    Switchover(Arc<str>),
}

impl Edit {
    pub(crate) fn keeps_the_spec(&self) -> bool {
        matches!(self, Self::Label | Self::Switchover(_))
    }
}

/// What becomes of the API server's watch cache when etcd is restored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cache {
    /// It keeps the changes that were undone, and takes no new one until etcd has passed them.
    Kept,
    /// The API server is restarted.
    Emptied,
}

/// The other end of a request.
#[derive(Clone)]
pub struct Caller {
    pub pod: usize,
    pub process: u64,
    pub identity: Arc<str>,
    pub keeps_roster: bool,
    pub id: RequestId,
    pub sent: Duration,
}

/// A candidate's write that was stored.
pub struct Commit {
    pub writer: Caller,
    pub stored: Lease,
    pub replaced: Option<Lease>,
    /// `None` for an editor.
    pub replaced_writer: Option<Caller>,
    /// What it replaced had the version of its base, and was another record. Or a roster write of
    /// that kind had put back a record that this writer may take at once.
    pub reused_version: bool,
    /// That of the last Lease that was deleted.
    pub previous_generation: Option<usize>,
}

#[derive(Clone)]
struct Etcd {
    lease: Option<Lease>,
    /// Who wrote the spec. `None` for an editor.
    writer: Option<Caller>,
    /// A roster write has put an undone spec back.
    revived: bool,
    last_deleted: Option<usize>,
    version: Version,
}

pub struct Server {
    pub health: Health,
    etcd: Etcd,
    snapshot: Option<Etcd>,
    /// The watch cache: changes, by rising version.
    pub cache: Vec<(Version, WatchEvent)>,
    /// No watch can start before this.
    cached_from: Version,
    /// The cache takes no change up to this version.
    stale_until: Version,
    undone: Vec<(Version, WatchEvent)>,
    /// A Lease's uid is the number of those before it.
    leases_created: usize,
    random: Rng,
}

pub fn generation(lease: &Lease) -> usize {
    lease.uid.parse().expect("the server makes numeric uids")
}

/// What is still valid once somebody who keeps no roster has written the spec.
fn left_behind(notes: Notes) -> Notes {
    Notes {
        roster: notes.roster,
        history: notes.history,
        switchover: notes.switchover,
        ..Notes::default()
    }
}

impl Server {
    pub fn new(seed: u64) -> Self {
        Self {
            health: Health::Well,
            etcd: Etcd {
                lease: None,
                writer: None,
                revived: false,
                last_deleted: None,
                version: 100,
            },
            snapshot: None,
            cache: Vec::new(),
            cached_from: 0,
            stale_until: 0,
            undone: Vec::new(),
            leases_created: 0,
            random: Rng::with_seed(seed),
        }
    }

    pub fn lease(&self) -> Option<&Lease> {
        self.etcd.lease.as_ref()
    }

    pub fn last_writer(&self) -> Option<&Caller> {
        self.etcd.writer.as_ref()
    }

    pub fn serve(&mut self, caller: &Caller, call: &Call) -> (Answer, Option<Commit>) {
        let failed = |may_commit, retry_after| Answer::Failed {
            may_commit,
            retry_after,
        };
        let answer = match (self.health, call) {
            (Health::Down, _) => failed(false, None),
            (Health::Throttling, _) => failed(false, Some(Duration::from_secs(1))),
            (Health::WritesFail, Call::Write(_) | Call::DryRun(_) | Call::Roster { .. }) => {
                failed(true, None)
            }
            (_, Call::Read) => self.lease().cloned().map_or(Answer::Missing, Answer::Found),
            (_, Call::Write(draft) | Call::DryRun(draft)) if !self.accepts(draft.base.as_ref()) => {
                Answer::Conflict
            }
            (health, Call::Write(draft)) => {
                let commit = self.commit(caller, draft);
                let answer = match health {
                    Health::WritesTimeOut => failed(true, None),
                    _ => Answer::Found(commit.stored.clone()),
                };
                return (answer, Some(commit));
            }
            (health, Call::Roster { base, roster }) => {
                let stored = self.list(base, roster);
                match health {
                    Health::WritesTimeOut => failed(true, None),
                    _ => stored.map_or(Answer::Conflict, Answer::Found),
                }
            }
            (_, Call::DryRun(_) | Call::Ping | Call::Watch(_)) => Answer::Passed,
        };
        (answer, None)
    }

    fn accepts(&self, base: Option<&Lease>) -> bool {
        match (base, self.lease()) {
            (Some(base), Some(lease)) => base.version == lease.version && base.uid == lease.uid,
            (base, lease) => base.is_none() && lease.is_none(),
        }
    }

    fn commit(&mut self, caller: &Caller, draft: &Draft) -> Commit {
        let replaced = self.etcd.lease.clone();
        let spec_of = |lease: &Option<Lease>| lease.as_ref().map(|it| it.spec.clone());
        let notes = match replaced
            .as_ref()
            .map(|it| (*it.notes).clone())
            .unwrap_or_default()
        {
            _ if caller.keeps_roster => draft.notes.clone(),
            found => Notes {
                id: draft
                    .notes
                    .id
                    .clone()
                    .filter(|_| draft.spec.holder.is_some()),
                successor: draft.notes.successor.clone(),
                ..left_behind(found)
            },
        };
        let is_free = |it: Spec| it.is_release() || it.holder.as_ref() == Some(&caller.identity);
        let is_revived = std::mem::take(&mut self.etcd.revived);
        Commit {
            writer: caller.clone(),
            reused_version: spec_of(&draft.base) != spec_of(&replaced)
                || is_revived && spec_of(&replaced).is_some_and(is_free),
            replaced,
            previous_generation: self.etcd.last_deleted,
            replaced_writer: self.etcd.writer.replace(caller.clone()),
            stored: self.store(draft.spec.clone(), notes),
        }
    }

    /// It is a PUT of the whole Lease, so on a reused version it brings an undone spec back.
    fn list(&mut self, base: &Lease, roster: &Arc<[Entry]>) -> Option<Lease> {
        self.accepts(Some(base)).then_some(())?;
        if self.lease().is_some_and(|stored| stored.spec != base.spec) {
            (self.etcd.writer, self.etcd.revived) = (None, true);
        }
        let notes = Notes {
            roster: Some(roster.clone()),
            invitation: false,
            ..(*base.notes).clone()
        };
        Some(self.store(base.spec.clone(), notes))
    }

    pub fn edit(&mut self, edit: Edit) {
        let (mut spec, mut notes) = match (self.lease(), &edit) {
            (Some(lease), _) => (lease.spec.clone(), (*lease.notes).clone()),
            (None, Edit::Reset) => Default::default(),
            (None, _) => return,
        };
        if !edit.keeps_the_spec() {
            (self.etcd.writer, self.etcd.revived) = (None, false);
        }
        match edit {
            Edit::Delete => {
                self.etcd.last_deleted = self.lease().map(generation);
                (self.etcd.lease, self.etcd.version) = (None, self.etcd.version + 1);
                return self.announce(WatchEvent::Deleted(self.etcd.version));
            }
            Edit::Reset => (spec, notes) = Default::default(),
            Edit::Label => {}
            Edit::Holder(holder) if holder == spec.holder => {}
            Edit::Holder(holder) => (spec.holder, notes) = (holder, left_behind(notes)),
            Edit::Duration(duration) if spec.duration == Some(duration) => {}
            Edit::Duration(duration) => (spec.duration, notes.grace) = (Some(duration), None),
            Edit::Switchover(to) => notes.switchover = Some(to),
        }
        self.store(spec, notes);
    }

    fn store(&mut self, spec: Spec, notes: Notes) -> Lease {
        // Other objects share the counter.
        self.etcd.version += self.random.u64(1..10);
        let (uid, as_found) = match self.etcd.lease.take() {
            Some(before) => (before.uid, before.as_found),
            None => {
                self.leases_created += 1;
                ((self.leases_created - 1).to_string().into(), "".into())
            }
        };
        let lease = Lease {
            uid,
            version: self.etcd.version,
            spec,
            notes: notes.into(),
            as_found,
        };
        self.announce(WatchEvent::Stored(lease.clone()));
        self.etcd.lease.insert(lease).clone()
    }

    fn announce(&mut self, change: WatchEvent) {
        if self.etcd.version > self.stale_until {
            self.cache.push((self.etcd.version, change));
        }
    }

    pub fn write_elsewhere(&mut self, count: u64) {
        self.etcd.version += count;
    }

    pub fn take_snapshot(&mut self) {
        self.snapshot = Some(self.etcd.clone());
    }

    /// Gives the version that etcd went back to.
    pub fn restore(&mut self, cache: Cache) -> Version {
        let snapshot = self.snapshot.clone().expect("a snapshot was taken");
        let undone = std::mem::replace(&mut self.etcd, snapshot);
        self.stale_until = self.stale_until.max(undone.version);
        let later = self.cache.iter().filter(|(at, _)| *at > self.etcd.version);
        self.undone.extend(later.cloned());
        if cache == Cache::Emptied {
            (self.cached_from, self.stale_until) = (self.etcd.version, 0);
            let listed = self.etcd.lease.iter().cloned();
            self.cache = listed
                .map(|it| (it.version, WatchEvent::Stored(it)))
                .collect();
        }
        self.etcd.version
    }

    /// Whether a restore undid this change, which is a deletion if it has no Lease.
    pub fn is_undone(&self, version: Version, lease: Option<&Lease>) -> bool {
        self.undone.iter().any(|(at, change)| match change {
            WatchEvent::Stored(stored) => *at == version && lease == Some(stored),
            _ => *at == version && lease.is_none(),
        })
    }

    /// Where in the cache a watch begins, if it can. From 0 that is the state `lag` changes ago.
    pub fn watch_start(&self, from: Version, lag: usize) -> Option<usize> {
        if from > 0 {
            let start = self.cache.partition_point(|(version, _)| *version <= from);
            return (from >= self.cached_from).then_some(start);
        }
        let state = self.cache.len().saturating_sub(1 + lag);
        let missing = matches!(self.cache.get(state), Some((_, WatchEvent::Deleted(_))));
        Some(state + usize::from(missing))
    }
}
