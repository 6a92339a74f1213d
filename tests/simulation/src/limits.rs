//! The limits in `docs/guarantees.md` that a run can reach, judged from what the server stores and
//! each process is told, and never from what the election believes.
//!
//! Each is a *blind* write: one whose sender cannot know of a claim that is running. That claim is
//! then *stranded*. Only a stranded claim is excused, and only until it runs out.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use crate::election::{Lease, Version};
use crate::knowledge::Knowledge;
use crate::server::{Caller, Commit};

/// What a pod's last stored write allows it.
#[derive(Default)]
struct Claim {
    process: u64,
    until: Duration,
    version: Version,
    /// That of the first of its process's writes in a row.
    first_version: Version,
    undone: bool,
    created: bool,
    stranded: bool,
    /// The end of its last stranded claim. The holds in that outlast a new write.
    stranded_until: Duration,
    stranded_version: Version,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blind {
    /// It creates the Lease, or resumes on its last process's create, and never heard of the one before.
    Create,
    /// It is starting, and an editor has put in its identity.
    ForgedIdentity,
    /// It cannot see that a restore took the versions back.
    UnseenRestore,
    /// Since a restore, another record has the version on which the write was decided.
    ReusedVersion,
    /// Its own claim is stranded, and undoes an edit that hides the other.
    StrandedClaim,
}

#[derive(Default)]
pub struct Limits {
    processes: BTreeMap<u64, Knowledge>,
    claims: BTreeMap<Arc<str>, Claim>,
    writes: Vec<(Arc<str>, Version)>,
    undone_writes: Vec<(Arc<str>, Version)>,
}

impl Limits {
    pub fn knowledge(&mut self, process: u64) -> &mut Knowledge {
        self.processes.entry(process).or_default()
    }

    pub fn asked_wait(&self, process: u64) -> Duration {
        let known = self.processes.get(&process);
        known.map_or(Duration::ZERO, |known| known.asked_wait)
    }

    /// A token can be the version of an edit, if that is how the write came back.
    pub fn edited(&mut self, lease: &Lease) {
        let holder = lease.spec.holder.clone();
        self.writes.extend(holder.map(|it| (it, lease.version)));
    }

    pub fn restored(&mut self, to: Version) {
        self.processes.values_mut().for_each(Knowledge::restored);
        for claim in self.claims.values_mut() {
            claim.undone |= claim.version > to;
        }
        let undone = self.writes.extract_if(.., |(_, version)| *version > to);
        self.undone_writes.extend(undone);
    }

    /// Takes note of a write that allows a claim `until` then. Tells why, if it strands
    /// another or is a blind create.
    pub fn committed(&mut self, time: Duration, commit: &Commit, until: Duration) -> Option<Blind> {
        let (blind, writer) = (self.blindness(commit), &commit.writer.identity);
        let mut stranded_any = false;
        for claim in self.claims.values_mut() {
            let unknown = blind.is_some_and(|why| why != Blind::UnseenRestore || claim.undone);
            if unknown && claim.process != commit.writer.process && time < claim.until {
                (claim.stranded, claim.stranded_until) = (true, claim.until);
                claim.stranded_version = claim.version;
                stranded_any = true;
            }
        }
        let version = commit.stored.version;
        let claim = self.claims.entry(writer.clone()).or_default();
        let previous = commit.replaced_writer.as_ref().map(|it| it.process);
        let in_a_row = previous == Some(commit.writer.process) && !claim.undone;
        *claim = Claim {
            process: commit.writer.process,
            created: commit.replaced.is_none(),
            first_version: if in_a_row {
                claim.first_version
            } else {
                version
            },
            until: until.max(claim.until),
            version,
            stranded_until: claim.stranded_until,
            stranded_version: claim.stranded_version,
            ..Claim::default()
        };
        self.writes.push((writer.clone(), version));
        self.knowledge(commit.writer.process).resuming = Some(false);
        blind.filter(|_| stranded_any || commit.replaced.is_none())
    }

    fn blindness(&self, commit: &Commit) -> Option<Blind> {
        let nothing = Knowledge::default();
        let known = self.processes.get(&commit.writer.process);
        let (known, writer) = (known.unwrap_or(&nothing), &commit.writer);
        let edited = commit.replaced_writer.is_none();
        let own =
            (commit.replaced_writer.as_ref()).is_some_and(|it| it.identity == writer.identity);
        let claim = self.claims.get(&writer.identity);
        let stranded = claim.is_some_and(|claim| writer.sent < claim.stranded_until);
        let previous = commit.previous_generation;
        match &commit.replaced {
            _ if commit.reused_version => Some(Blind::ReusedVersion),
            _ if stranded && (edited || own) => Some(Blind::StrandedClaim),
            None if previous.is_none_or(|it| !known.generations.contains(&it)) => {
                Some(Blind::Create)
            }
            Some(_)
                if own && known.resuming == Some(true) && claim.is_some_and(|it| it.created) =>
            {
                Some(Blind::Create)
            }
            Some(before)
                if edited
                    && known.resuming == Some(true)
                    && before.spec.holder.as_ref() == Some(&writer.identity) =>
            {
                Some(Blind::ForgedIdentity)
            }
            Some(before) if known.rewound.is_none() && known.before_restore <= before.version => {
                Some(Blind::UnseenRestore)
            }
            _ => None,
        }
    }

    pub fn excuses_lead(&self, identity: &str, time: Duration) -> bool {
        let claim = self.claims.get(identity);
        claim.is_some_and(|claim| claim.stranded && time < claim.stranded_until)
    }

    pub fn excuses_hold(&self, identity: &str, until: Duration) -> bool {
        let claim = self.claims.get(identity);
        claim.is_some_and(|claim| until <= claim.stranded_until)
    }

    /// For the last writer: whether no change by anyone else is still news to it.
    pub fn knows_the_record_is_its_own(&self, writer: &Caller) -> bool {
        let (claim, known) = (
            &self.claims[&writer.identity],
            &self.processes[&writer.process],
        );
        !claim.undone && known.newest >= claim.first_version
    }

    /// Its holder may hear of such a write only after the other has led.
    pub fn token_is_stranded(&self, identity: &str, token: Version, time: Duration) -> bool {
        let claim = self.claims.get(identity);
        claim.is_some_and(|it| it.stranded_version == token && time < it.stranded_until)
    }

    pub fn token_was_undone(&self, identity: &Arc<str>, token: Version) -> bool {
        let mut undone = self.undone_writes.iter();
        undone.any(|(writer, version)| *version == token && writer == identity)
    }
}
