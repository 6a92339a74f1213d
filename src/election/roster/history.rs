//! The history of changes of leader, which each takeover adds to.

use std::sync::Arc;
use std::time::Duration;

use super::{Change, MOST_CHANGES};
use crate::election::{Election, Fitness, Moment, Reason, Stamp};

impl Election {
    pub(super) fn change_to_us(&self, at: Stamp) -> Change {
        let last_known = self.roster.history.last().map(|change| &change.to);
        let (from, reason) = match self.lease().filter(|lease| lease.spec.is_release()) {
            Some(release) => {
                let given = release.notes.reason.clone();
                let reason = given.unwrap_or_else(|| Change::RELEASED.into());
                (self.roster.last_holder.as_ref(), reason)
            }
            None => match self.roster.last_holder.as_ref().or(last_known) {
                Some(from) => (Some(from), Change::EXPIRED.into()),
                None => (None, Change::FIRST.into()),
            },
        };
        Change {
            at,
            from: from.cloned(),
            to: self.me.id.clone(),
            reason,
        }
    }

    pub(super) fn history_with(&self, change: Option<Change>) -> Arc<[Change]> {
        let history = &self.roster.history;
        if change.is_none() {
            return history.clone();
        }
        let kept = &history[history.len().saturating_sub(MOST_CHANGES - 1)..];
        kept.iter().cloned().chain(change).collect()
    }

    /// The change that the present record made, if that is our takeover.
    pub(in crate::election) fn our_takeover(&self) -> Option<Change> {
        let stamp = self.state.tenure()?.spec.renewed?;
        let last = self.roster.history.last();
        last.filter(|change| change.at == stamp).cloned()
    }

    pub(super) fn reason_for_release(&self) -> Option<&'static str> {
        let handover = self.state.handover()?;
        // That is what a preStop hook asks for, and it comes before any signal.
        let pause = handover.pause;
        let is_for_good =
            pause.map_or(self.paused_until == Moment::NEVER, |it| it == Duration::MAX);
        let is_stopping = is_for_good || handover.then_stop;
        Some(match handover.reason {
            Reason::Signal => Change::POD_STOPPING,
            Reason::Switchover => Change::SWITCHOVER,
            Reason::Preempted => Change::PREEMPTED,
            Reason::CommandFailed => Change::COMMAND_FAILED,
            Reason::AppUnhealthy => Change::APP_UNHEALTHY,
            Reason::StepDown if is_for_good => Change::POD_STOPPING,
            Reason::Detached | Reason::NotStanding if is_stopping => Change::POD_STOPPING,
            Reason::Detached => Change::APP_UNHEALTHY,
            Reason::NotStanding if self.fitness == Fitness::Unfit => Change::APP_UNHEALTHY,
            Reason::StepDown | Reason::NotStanding | Reason::PriorityZero => Change::STEPPED_DOWN,
        })
    }
}
