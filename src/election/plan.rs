//! The one request that the election needs next, and its content.

use std::time::Duration;

use super::handover::Stage;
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

impl Plan {
    fn at_once(need: Need) -> Self {
        Self {
            at: Moment::AT_ONCE,
            need,
        }
    }
}

impl Election {
    pub(super) fn plan(&self, now: Moment) -> Plan {
        let Some(view) = self.view.as_ref().filter(|view| !view.outdated) else {
            return Plan::at_once(Need::Read);
        };
        let releasing = self
            .handover
            .as_ref()
            .is_some_and(|handover| handover.stage != Stage::Draining);
        match (&self.tenure, view.is_ours()) {
            (_, true) if releasing => Plan::at_once(Need::Release),
            // Rules 7 and 9: a record of ours is renewed, whether or not the claim has lapsed.
            (Some(tenure), true) => Plan {
                at: tenure.renew_at,
                need: Need::Renew,
            },
            // Rule 5: only a running claim may undo an edit or a deletion.
            (Some(_), false) if self.claim_runs(now) => Plan::at_once(Need::Renew),
            // Rule 12: an assumed hold is kept like any other.
            (None, true) if self.handover.is_some() => Plan::at_once(Need::Renew),
            _ => self.plan_as_follower(now, view, releasing),
        }
    }

    fn plan_as_follower(&self, now: Moment, view: &View, releasing: bool) -> Plan {
        let patience = match (releasing, self.watch.is_open()) {
            // A write of ours may be about to commit, and there is little time to find out.
            (true, _) => self.timings.retry_period / 2,
            (false, true) => self.silence(),
            (false, false) => self.timings.retry_period,
        };
        let read = Plan {
            at: view.checked + patience,
            need: Need::Read,
        };
        if self.handover.is_some() {
            return read;
        }
        let stands_from = self.candidacy.stands_from();
        let bid = match view.access {
            Access::Ours | Access::Inherited => Plan {
                at: stands_from,
                need: Need::Take,
            },
            Access::Free { from } => Plan {
                at: from.max(stands_from),
                need: Need::Take,
            },
            Access::Taken { until } => {
                self.lookout
                    .plan(now, until.max(stands_from), &self.timings)
            }
        };
        if bid.at <= now {
            bid
        } else if !self.permission.is_proven() {
            Plan::at_once(Need::DryRun)
        } else if bid.at <= read.at {
            bid
        } else {
            read
        }
    }

    /// Rule 10. A holder renews less often if its lease is longer or the server is slow.
    pub(super) fn silence(&self) -> Duration {
        let asked = self.view.as_ref().map_or(Duration::ZERO, View::asked_wait);
        let duration = asked.clamp(
            self.timings.lease_duration,
            self.timings.longest_sane_wait(),
        );
        (duration / 4)
            .max(self.timings.retry_period * 3 / 2)
            .max(self.pace.usual_wait())
    }

    pub(super) fn call_for(&self, need: Need, stamp: Stamp) -> Call {
        match need {
            Need::Read => Call::Read,
            Need::DryRun => Call::DryRun(self.draft_hold(stamp)),
            Need::Take | Need::Renew => Call::Write(self.draft_hold(stamp)),
            Need::Release => Call::Write(self.draft_release(stamp)),
        }
    }

    fn draft_release(&self, stamp: Stamp) -> Draft {
        let successor = self
            .handover
            .as_ref()
            .and_then(|handover| handover.successor.clone());
        let spec = Spec::released(stamp, self.known_transitions().unwrap_or(0));
        self.draft(
            spec,
            Notes {
                successor,
                ..Notes::default()
            },
        )
    }

    fn draft_hold(&self, stamp: Stamp) -> Draft {
        let own_record = self
            .view
            .as_ref()
            .filter(|view| view.is_ours())
            .and_then(View::spec);
        let (acquired, transitions) = match self
            .tenure
            .as_ref()
            .map(|tenure| &tenure.spec)
            .or(own_record)
        {
            Some(spec) => (spec.acquired, spec.transitions),
            None => (
                None,
                self.known_transitions()
                    .map(|count| count.saturating_add(1)),
            ),
        };
        let (identity, duration) = (self.me.identity.clone(), self.timings.lease_duration);
        let spec = Spec::held(
            identity,
            duration,
            acquired,
            stamp,
            transitions.unwrap_or(0),
        );
        let notes = Notes {
            id: Some(self.me.id.clone()),
            address: self.me.address.clone(),
            successor: None,
        };
        self.draft(spec, notes)
    }

    fn draft(&self, spec: Spec, notes: Notes) -> Draft {
        Draft {
            base: self.view.as_ref().and_then(|view| view.lease.clone()),
            spec,
            notes,
        }
    }

    fn known_transitions(&self) -> Option<i32> {
        let view = self.view.as_ref()?;
        view.spec()
            .into_iter()
            .chain(&view.last_held)
            .find_map(|spec| spec.transitions)
    }
}
