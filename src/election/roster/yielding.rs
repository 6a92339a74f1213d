//! Rules 25 and 26: a holder hands over to a better candidate, or because it was asked to.

use std::sync::Arc;

use super::Entry;
use crate::election::{Election, Moment, Reason};

/// In a switchover, the first other in line.
pub const ANYONE: &str = "any";

impl Election {
    pub(in crate::election) fn consider_yielding(&mut self, now: Moment) {
        self.time_challengers(now);
        let challenger = self
            .challenger(now)
            .filter(|(_, has_answered)| *has_answered);
        let (reason, successor) = match (self.switchover_target(), challenger) {
            (Some(target), _) => (Reason::Switchover, target.id.clone()),
            (None, Some((better, _))) => (Reason::Preempted, better.id.clone()),
            (None, None) => return,
        };
        if let Some(handover) = self.state.begin_handover(now, reason) {
            handover.successor = Some(successor);
        }
    }

    fn time_challengers(&mut self, now: Moment) {
        if self.me.preempt_after.is_none() {
            return;
        }
        let (holds, ours) = (self.state.tenure().is_some(), self.own_rank());
        let advice = &self.siblings.advice;
        for entry in self.roster.entries.iter() {
            if let Some(sighting) = self.roster.sightings.get_mut(&entry.identity) {
                let is_another = entry.identity != self.me.identity;
                let is_better =
                    holds && is_another && advice.stands(entry) && advice.rank(entry) > ours;
                sighting.better_since = is_better.then(|| sighting.better_since.unwrap_or(now));
            }
        }
    }

    /// The first in line that has been better for long enough, and whether it has answered a doubt
    /// since. A dead one must not cost the lead.
    pub(super) fn challenger(&self, now: Moment) -> Option<(&Entry, bool)> {
        let patience = self.me.preempt_after?;
        let mut others = self.others_in_line();
        let ripe = others.find_map(|entry| {
            let sighting = self.roster.sightings.get(&entry.identity)?;
            let mut due = sighting.better_since? + patience;
            if self.siblings.advice.takes_turns(entry, self.priority()) {
                due = due.max(self.siblings.may_move_since(entry)?);
            }
            (due <= now).then_some((entry, sighting.answered >= due && entry.doubt.is_none()))
        });
        ripe.filter(|_| self.state.handover().is_none())
    }

    fn switchover_request(&self) -> Option<&Arc<str>> {
        self.state.tenure()?;
        self.own_notes()?.switchover.as_ref()
    }

    fn switchover_target(&self) -> Option<&Entry> {
        let asked = self.switchover_request()?;
        // A release names its successor by id, so a namesake's head start would be ours too.
        let can_be_named = |entry: &&Entry| entry.id != self.me.id;
        let named = self.others_in_line().find(|entry| entry.id == *asked);
        named.filter(can_be_named).or_else(|| {
            let anyone = self.others_in_line().filter(|_| **asked == *ANYONE);
            // Everyone waits 2 P for a successor, and one that is doubted may well be dead.
            (anyone.filter(can_be_named)).min_by_key(|entry| entry.doubt.is_some())
        })
    }

    /// A renewal keeps the request while the holds end, so that whoever asked can tell a drain
    /// from a refusal.
    pub(super) fn switchover_in_progress(&self) -> Option<Arc<str>> {
        let request = self.switchover_request().cloned();
        request.filter(|_| self.refused_switchover().is_none())
    }

    /// The request that our next renewal removes unanswered. A handover that has begun goes on
    /// whatever becomes of the target, so it refuses none.
    pub(in crate::election) fn refused_switchover(&self) -> Option<Arc<str>> {
        let request = self.switchover_request().cloned();
        request.filter(|_| self.state.handover().is_none() && self.switchover_target().is_none())
    }

    /// One that we chose gets no head start if it has stopped standing during the drain.
    pub(in crate::election) fn successor(&self) -> Option<Arc<str>> {
        let handover = self.state.handover()?;
        let we_chose = matches!(handover.reason, Reason::Switchover | Reason::Preempted);
        let stands = |id: &Arc<str>| self.others_in_line().any(|entry| entry.id == *id);
        (handover.successor.clone()).filter(|id| !we_chose || stands(id))
    }
}
