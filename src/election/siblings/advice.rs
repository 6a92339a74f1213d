//! What its siblings mean for one election. The default is that of one with none.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use crate::election::{Election, Entry, Ineligibility, Moment, Priority};

/// Rule 29: the greater goes first.
pub type Rank = (Priority, Reverse<usize>);

#[derive(Clone, Debug, Default)]
pub struct Advice {
    pub(super) is_slot: bool,
    /// Rule 27: why no takeover may be sent.
    pub(in crate::election) bar: Option<Ineligibility>,
    /// Rule 28: a record that turns out to be ours is given up.
    pub(in crate::election) has_other_slot: bool,
    pub(super) leads: Arc<BTreeMap<Arc<str>, usize>>,
    /// Whom `leads` counts for this election.
    pub(super) holder: Option<Arc<str>>,
    /// Rule 30: empty unless this is the next lead to move.
    pub(super) may_move_to: Vec<Arc<str>>,
}

/// The latest advice, as an election keeps it.
#[derive(Debug, Default)]
pub struct Advised {
    pub advice: Advice,
    /// Since when this has been the next lead to move.
    turn_since: Option<Moment>,
}

impl Advised {
    pub(in crate::election) fn may_move_since(&self, to: &Entry) -> Option<Moment> {
        (self.turn_since).filter(|_| self.advice.may_move_to.contains(&to.identity))
    }
}

impl Advice {
    pub fn other_leads(&self, identity: &str) -> usize {
        let all = self.leads.get(identity).copied().unwrap_or(0);
        all.saturating_sub((self.holder.as_deref() == Some(identity)).into())
    }

    pub fn rank(&self, entry: &Entry) -> Rank {
        (entry.priority, Reverse(self.other_leads(&entry.identity)))
    }

    /// An entry can be behind the times: a Lease that is free invites nobody to correct it.
    pub fn stands(&self, entry: &Entry) -> bool {
        entry.eligible && !(self.is_slot() && self.other_leads(&entry.identity) > 0)
    }

    /// Whether several holders could give way to this challenger, though one is enough.
    pub(in crate::election) fn takes_turns(&self, challenger: &Entry, holder: Priority) -> bool {
        self.is_slot() || challenger.priority == holder
    }

    pub fn is_slot(&self) -> bool {
        self.is_slot
    }
}

impl Election {
    pub fn advise(&mut self, now: Moment, advice: Advice) {
        let is_next = !advice.may_move_to.is_empty();
        let turn_since = is_next.then(|| self.siblings.turn_since.unwrap_or(now));
        self.siblings = Advised { advice, turn_since };
    }

    pub(in crate::election) fn own_rank(&self) -> Rank {
        let leads = self.siblings.advice.other_leads(&self.me.identity);
        (self.priority(), Reverse(leads))
    }

    /// Rule 29: with no roster yet, pods that start together know nothing of each other.
    pub(in crate::election) fn wait_for_unknown_pods(&self) -> Duration {
        let Reverse(leads) = self.own_rank().1;
        let leads = if self.is_listed() { 0 } else { leads };
        self.timings.beat() / 2 * leads.try_into().unwrap_or(0)
    }

    /// Holds can outlast a tenure, and keep the pod from other slots until they end.
    pub(in crate::election) fn slot_is_left_at(&self) -> Moment {
        match self.siblings.advice.is_slot() {
            true => self.holds.all_end(),
            false => Moment::NEVER,
        }
    }
}
