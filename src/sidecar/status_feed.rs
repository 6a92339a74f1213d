//! Following changes of state, leader, token or serving, at any pace, in bounded memory.

use std::collections::VecDeque;

use tokio::sync::watch;

use super::snapshot::Snapshot;
use crate::status::Status;
use crate::util::clock;

/// A reader that is further behind gets only the last loss of the lead from what it missed.
const MOST_KEPT: usize = 32;

#[derive(Default)]
pub(super) struct History {
    /// Numbered, oldest first.
    kept: VecDeque<(u64, Status)>,
    last_loss: Option<(u64, Status)>,
}

impl History {
    /// Tells whether that was a change.
    pub fn record(&mut self, status: &Status) -> bool {
        let last = self.kept.back();
        if last.is_some_and(|(_, last)| last.same_standing(status)) {
            return false;
        }
        let entry = (self.newest() + 1, status.clone());
        if last.is_some_and(|(_, last)| last.is_leader) && !status.is_leader {
            self.last_loss = Some(entry.clone());
        }
        if self.kept.len() == MOST_KEPT {
            self.kept.pop_front();
        }
        self.kept.push_back(entry);
        true
    }

    fn newest(&self) -> u64 {
        self.kept.back().map_or(0, |(number, _)| *number)
    }

    /// The first change after `seen` that is safe to tell late: "you lead" never is.
    fn missed_after(&self, seen: u64) -> Option<&(u64, Status)> {
        let missed = self.kept.iter().chain(&self.last_loss);
        let missed = missed.filter(|(number, status)| {
            *number > seen && *number < self.newest() && !status.is_leader
        });
        missed.min_by_key(|(number, _)| *number)
    }
}

pub struct StatusFeed {
    snapshots: watch::Receiver<Snapshot>,
    history: watch::Receiver<History>,
    /// The number of the last change that was looked at, and what the reader was last told.
    told: Option<(u64, Status)>,
}

impl StatusFeed {
    pub(super) fn new(
        snapshots: watch::Receiver<Snapshot>,
        history: watch::Receiver<History>,
    ) -> Self {
        Self {
            snapshots,
            history,
            told: None,
        }
    }

    /// The present status at first, and then each change in order. A status that says "leader" is
    /// true when it is returned, and no loss of the lead is skipped. `None` once the election has
    /// ended and all is told. Safe to cancel.
    pub async fn next(&mut self) -> Option<Status> {
        loop {
            let (number, status) = {
                let history = self.history.borrow_and_update();
                let seen = self.told.as_ref().map(|(seen, _)| *seen);
                let missed = seen.and_then(|seen| history.missed_after(seen).cloned());
                let present = || self.snapshots.borrow().status(clock::now());
                missed.unwrap_or_else(|| (history.newest(), present()))
            };
            match self.told.replace((number, status.clone())) {
                Some((seen, told)) if told.same_standing(&status) => {
                    if seen == number {
                        self.history.changed().await.ok()?;
                    }
                }
                _ => return Some(status),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::status::State;

    fn status(state: State, name: &str) -> Status {
        let is_leader = state == State::Leader;
        Status {
            name: name.into(),
            is_leader,
            serving: is_leader,
            leader_serving: !name.is_empty(),
            state,
            id: "a".into(),
            lease: "default/web".into(),
            slot: None,
            address: None,
            fencing_token: is_leader.then_some(7),
            fencing_token_str: None,
            expires_in_ms: None,
            grace_remaining_ms: None,
            trouble: None,
            priority: None,
            eligible: None,
            ineligible_reason: None,
            command_failures: None,
        }
    }

    #[test]
    fn a_reader_far_behind_still_learns_of_the_loss() {
        let mut history = History::default();
        history.record(&status(State::Leader, "a"));
        history.record(&status(State::Unconfirmed, ""));
        for other in 0..MOST_KEPT * 3 {
            history.record(&status(State::Follower, &other.to_string()));
        }
        assert_eq!(history.kept.len(), MOST_KEPT);
        assert_eq!(history.missed_after(1).unwrap().1.state, State::Unconfirmed);
    }

    #[test]
    fn a_lead_that_is_over_is_not_told_late() {
        let mut history = History::default();
        for state in [
            State::Starting,
            State::Leader,
            State::Draining,
            State::Follower,
        ] {
            history.record(&status(state, ""));
        }
        assert_eq!(history.missed_after(1).unwrap().1.state, State::Draining);
    }
}
