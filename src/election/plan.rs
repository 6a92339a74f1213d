//! The one request that the election needs next, and its content.

use super::role::Stage;
use super::view::{Access, View};
use super::{Call, Draft, Election, Moment, Notes, Spec, Stamp};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    Read,
    DryRun,
    Take,
    Renew,
    Release,
}

#[derive(Clone, Copy, Debug)]
pub struct Plan {
    pub at: Moment,
    pub need: Need,
}

impl Need {
    fn at(self, at: Moment) -> Plan {
        Plan { at, need: self }
    }
}

impl Election {
    pub(super) fn plan(&self, now: Moment) -> Plan {
        let Some(view) = self.view.as_ref().filter(|view| !view.outdated) else {
            return Need::Read.at(Moment::AT_ONCE);
        };
        let stage = self.state.handover().map(|handover| handover.stage);
        let releasing = matches!(stage, Some(Stage::Releasing { .. }));
        match (self.state.tenure(), view.is_ours()) {
            (_, true) if releasing => Need::Release.at(Moment::AT_ONCE),
            // Rules 7 and 9: a record of ours is renewed, whether or not the claim has lapsed.
            (Some(tenure), true) => {
                let due = tenure.renew_at.min(self.next_invitation(now));
                Need::Renew.at(due.min(self.next_word_of_promotion()))
            }
            // Rule 5: only a running claim may undo an edit or a deletion.
            (Some(_), false) if self.claim_runs(now) => Need::Renew.at(Moment::AT_ONCE),
            // Rule 12: an assumed hold is kept like any other.
            (None, true) if stage.is_some() => Need::Renew.at(Moment::AT_ONCE),
            // A write of ours may be about to commit, and there is little time to find out.
            _ if releasing => Need::Read.at(view.checked + self.timings.retry_period / 2),
            _ if stage.is_some() => self.plan_read(view),
            _ => self.plan_as_follower(now, view),
        }
    }

    fn plan_as_follower(&self, now: Moment, view: &View) -> Plan {
        let (read, stands_from) = (self.plan_read(view), self.stands_from());
        let disowns = self.disowns();
        let bid = match view.access {
            Access::Ours | Access::Inherited if disowns => Need::Release.at(self.holds.all_end()),
            Access::Ours | Access::Inherited => Need::Take.at(stands_from),
            Access::Free { from } => Need::Take.at(stands_from.max(from + self.wait_in_line())),
            Access::Taken { until } => self.plan_takeover(now, until, stands_from),
        };
        let check = Need::DryRun.at(self.next_yield_check(now, view));
        let bid = if bid.at <= now.max(check.at) {
            bid
        } else {
            check
        };
        if bid.at > now && !self.permission.is_proven() {
            Need::DryRun.at(self.room_for_follower_at().min(bid.at))
        } else if bid.at <= now.max(read.at) {
            bid
        } else {
            read
        }
    }

    /// Rule 10.
    fn plan_read(&self, view: &View) -> Plan {
        let silence = view.silence(&self.timings, self.pace.usual_wait());
        let patience = self.watch.is_working().then_some(silence);
        let at = view.checked + patience.unwrap_or(self.timings.retry_period);
        Need::Read.at(at.max(self.pace.calm_at()))
    }

    /// Rule 11.
    fn plan_takeover(&self, now: Moment, expiry: Moment, not_before: Moment) -> Plan {
        let at = not_before.max(self.takeover.take_at(expiry) + self.wait_in_line());
        let period = self.timings.retry_period;
        if self.takeover.passed_since(at.max(now) - period) {
            Need::Take.at(at)
        } else {
            Need::DryRun.at(at - period / 2)
        }
    }

    pub(super) fn call_for(&self, now: Moment, need: Need, stamp: Stamp) -> Call {
        match need {
            Need::Read => Call::Read,
            Need::DryRun => Call::DryRun(self.draft_hold(now, stamp)),
            Need::Take | Need::Renew => Call::Write(self.draft_hold(now, stamp)),
            Need::Release => Call::Write(self.draft_release(now, stamp)),
        }
    }

    fn draft_release(&self, now: Moment, stamp: Stamp) -> Draft {
        let notes = Notes {
            id: Some(self.me.id.clone()),
            successor: self.successor(),
            ..self.roster_notes_for_release(now)
        };
        let transitions = self.known_transitions().unwrap_or(0);
        self.draft(Spec::released(stamp, transitions), notes)
    }

    fn draft_hold(&self, now: Moment, stamp: Stamp) -> Draft {
        let confirmed = self.state.tenure().map(|tenure| &tenure.spec);
        let own_view = self.view.as_ref().filter(|view| view.is_ours());
        let (acquired, transitions) = match confirmed.or(own_view.and_then(View::spec)) {
            Some(spec) => (spec.acquired, spec.transitions),
            None => (None, self.known_transitions().map(|n| n.saturating_add(1))),
        };
        let (identity, duration) = (self.me.identity.clone(), self.duration_to_write());
        let transitions = transitions.unwrap_or(0);
        let spec = Spec::held(identity, duration, acquired, stamp, transitions);
        let notes = self.roster_notes_for_hold(now, stamp);
        let notes = Notes {
            id: Some(self.me.id.clone()),
            address: self.me.address.clone(),
            unpromoted: self.is_unpromoted(),
            grace: self.note_for(notes.roster.as_deref().unwrap_or_default()),
            ..notes
        };
        self.draft(spec, notes)
    }

    /// Rule 2.
    fn draft(&self, spec: Spec, notes: Notes) -> Draft {
        let base = self.lease().cloned();
        let notes = Notes {
            group: self.me.group.clone(),
            slots: self.me.slots,
            ..notes
        };
        Draft { base, spec, notes }
    }

    fn known_transitions(&self) -> Option<i32> {
        let view = self.view.as_ref()?;
        let mut specs = view.spec().into_iter().chain(&view.last_held);
        specs.find_map(|spec| spec.transitions)
    }
}
