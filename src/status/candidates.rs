//! The candidates as users see them, on `/candidates` and in kubectl.

use serde::{Deserialize, Serialize};

use crate::election::{Entry, Priority, line};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Candidates {
    /// The leader first, then the line, then those who are not eligible.
    pub candidates: Vec<CandidateStatus>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CandidateStatus {
    pub id: String,
    pub address: Option<String>,
    /// `None` for a leader that keeps no roster.
    pub priority: Option<Priority>,
    pub eligible: bool,
    pub is_leader: bool,
    /// The leader has asked it for a sign of life, and has had none yet.
    #[serde(skip)]
    pub is_doubted: bool,
}

/// What the record tells of its holder.
#[derive(Clone, Copy)]
pub struct Leader<'a> {
    pub identity: &'a str,
    pub id: &'a str,
    pub address: Option<&'a str>,
}

impl Candidates {
    pub fn of(roster: &[Entry], leader: Option<Leader>) -> Self {
        let leads = |entry: &Entry| leader.is_some_and(|it| *it.identity == *entry.identity);
        let listed = |entry: &Entry| CandidateStatus {
            id: entry.id.to_string(),
            address: entry.address.as_deref().map(str::to_owned),
            priority: Some(entry.priority),
            eligible: entry.eligible,
            is_leader: leads(entry),
            is_doubted: entry.doubt.is_some(),
        };
        let unlisted = |leader: Leader| CandidateStatus {
            id: leader.id.to_owned(),
            address: leader.address.map(str::to_owned),
            priority: None,
            eligible: true,
            is_leader: true,
            is_doubted: false,
        };
        let first = roster.iter().find(|it| leads(it)).map(listed);
        let first = first.or(leader.map(unlisted));
        let ineligible = roster.iter().filter(|entry| !entry.eligible);
        let others = line(roster).into_iter().chain(ineligible);
        let others = others.filter(|it| !leads(it)).map(listed);
        Self {
            candidates: first.into_iter().chain(others).collect(),
        }
    }

    /// The eligible that do not lead, the next first.
    pub fn successors(&self) -> impl Iterator<Item = &CandidateStatus> {
        (self.candidates.iter()).filter(|it| it.eligible && !it.is_leader)
    }
}
