//! Whether this candidate wants the lead.

use super::{Election, Fitness, Moment};

/// Why a candidate would not take the Lease now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ineligibility {
    PriorityZero,
    AppUnhealthy,
    /// It is pausing after a handover, or it exits.
    SteppedDown,
    OtherSlot,
    SlotsUnread,
}

impl Ineligibility {
    pub fn name(self) -> &'static str {
        match self {
            Self::PriorityZero => "priority_zero",
            Self::AppUnhealthy => "app_unhealthy",
            Self::SteppedDown => "stepped_down",
            Self::OtherSlot => "other_slot",
            Self::SlotsUnread => "slots_unread",
        }
    }
}

impl Election {
    /// From when we want the lead.
    pub(super) fn stands_from(&self) -> Moment {
        match (self.fitness, self.siblings.advice.bar) {
            (Fitness::Fit, None) if self.priority() > 0 => self.paused_until,
            _ => Moment::NEVER,
        }
    }

    /// Unlike one that merely does not stand, such a candidate gives up a record of its own.
    pub(super) fn must_not_lead(&self, now: Moment) -> bool {
        let is_out = self.fitness == Fitness::Unfit || self.priority() == 0;
        is_out || now < self.paused_until || self.disowns()
    }

    /// A record of ours is only released: an earlier server won it, or we have another slot.
    pub(super) fn disowns(&self) -> bool {
        self.supervision.disowns || self.siblings.advice.has_other_slot
    }

    pub(super) fn ineligibility(&self, now: Moment) -> Option<Ineligibility> {
        let pause = self.state.handover().and_then(|handover| handover.pause);
        let pauses = pause.map_or(now < self.paused_until, |pause| !pause.is_zero());
        if self.priority() == 0 {
            Some(Ineligibility::PriorityZero)
        } else if self.fitness != Fitness::Fit {
            Some(Ineligibility::AppUnhealthy)
        } else if pauses || self.state.is_exiting() {
            Some(Ineligibility::SteppedDown)
        } else {
            self.siblings.advice.bar
        }
    }
}
