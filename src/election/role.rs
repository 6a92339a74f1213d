//! What a candidate is at present. Every change of role is one of the functions here.

use std::sync::Arc;
use std::time::Duration;

use super::{Moment, Reason, Spec, Timings, Version};

/// The role, with all that it needs. [`Role`] is what others see of it.
#[derive(Debug)]
pub enum RoleState {
    Starting,
    Follower,
    Holder(Tenure),
    /// A tenure goes on meanwhile, for the sake of the holds.
    GivingUp(Handover, Option<Tenure>),
    Stopped,
}

/// An unbroken time in which nobody else has led. It outlasts a lapse of the claim.
#[derive(Debug)]
pub struct Tenure {
    pub token: Version,
    pub claim_until: Moment,
    pub renew_at: Moment,
    /// Our last confirmed write, from which an edit is undone.
    pub spec: Spec,
}

#[derive(Debug)]
pub struct Handover {
    pub reason: Reason,
    pub began: Moment,
    pub stage: Stage,
    pub successor: Option<Arc<str>>,
    /// Counted from the end, so that a long drain does not use it up.
    pub pause: Option<Duration>,
    pub then_stop: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Draining,
    Releasing {
        until: Moment,
    },
    /// Rule 15: on the way out, and waiting for an invitation to leave the roster.
    Unlisting {
        until: Moment,
    },
}

impl RoleState {
    /// The first read was answered.
    pub fn start_following(&mut self) {
        if let Self::Starting = self {
            *self = Self::Follower;
        }
    }

    /// A write of ours came back. Nothing else begins a claim.
    pub fn confirm(&mut self, confirmed: Tenure) {
        match self {
            Self::Starting | Self::Follower | Self::Holder(_) => *self = Self::Holder(confirmed),
            Self::GivingUp(_, tenure) => *tenure = Some(confirmed),
            Self::Stopped => {}
        }
    }

    /// Rule 21: every member has promised.
    pub fn extend_claim(&mut self, until: Moment) {
        if let Self::Holder(tenure) | Self::GivingUp(_, Some(tenure)) = self {
            tenure.claim_until = tenure.claim_until.max(until);
        }
    }

    /// Another may lead, or may have led.
    pub fn end_tenure(&mut self) {
        match self {
            Self::Holder(_) => *self = Self::Follower,
            Self::GivingUp(_, tenure) => *tenure = None,
            Self::Starting | Self::Follower | Self::Stopped => {}
        }
    }

    /// Gives the handover, which keeps its reason if it had begun already.
    pub fn begin_handover(&mut self, now: Moment, reason: Reason) -> Option<&mut Handover> {
        let handover = Handover {
            reason,
            began: now,
            stage: Stage::Draining,
            successor: None,
            pause: None,
            then_stop: false,
        };
        *self = match std::mem::replace(self, Self::Stopped) {
            Self::Starting | Self::Follower => Self::GivingUp(handover, None),
            Self::Holder(tenure) => Self::GivingUp(handover, Some(tenure)),
            unchanged @ (Self::GivingUp(..) | Self::Stopped) => unchanged,
        };
        match self {
            Self::GivingUp(handover, _) => Some(handover),
            _ => None,
        }
    }

    pub fn enter(&mut self, stage: Stage) {
        if let Self::GivingUp(handover, _) = self {
            handover.stage = stage;
        }
    }

    pub fn end_handover(&mut self, has_read: bool) {
        *self = match self.handover() {
            None => return,
            Some(handover) if handover.then_stop => Self::Stopped,
            Some(_) if has_read => Self::Follower,
            Some(_) => Self::Starting,
        };
    }

    pub fn tenure(&self) -> Option<&Tenure> {
        match self {
            Self::Holder(tenure) | Self::GivingUp(_, Some(tenure)) => Some(tenure),
            _ => None,
        }
    }

    /// The tenure, while its claim runs.
    pub fn claim(&self, now: Moment) -> Option<&Tenure> {
        self.tenure().filter(|tenure| now < tenure.claim_until)
    }

    pub fn handover(&self) -> Option<&Handover> {
        match self {
            Self::GivingUp(handover, _) => Some(handover),
            _ => None,
        }
    }

    pub fn is_exiting(&self) -> bool {
        matches!(self, Self::Stopped) || self.handover().is_some_and(|it| it.then_stop)
    }

    pub fn role(&self) -> Role {
        match self {
            Self::Starting => Role::Starting,
            Self::Follower => Role::Follower,
            Self::Holder(tenure) => Role::Holder {
                token: tenure.token,
                claim_until: tenure.claim_until,
            },
            Self::GivingUp(handover, _) => Role::GivingUp(handover.reason),
            Self::Stopped => Role::Stopped,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Starting,
    Follower,
    /// The leader before `claim_until`, and unconfirmed from then on.
    Holder {
        token: Version,
        claim_until: Moment,
    },
    GivingUp(Reason),
    /// The process may exit.
    Stopped,
}

impl Role {
    /// The fencing token, if we lead at that moment.
    pub fn leading(self, now: Moment) -> Option<Version> {
        match self {
            Self::Holder { token, claim_until } if now < claim_until => Some(token),
            _ => None,
        }
    }

    /// When a holder's claim ends or ended, if renewals are so late that it is at risk.
    pub fn claim_at_risk(self, now: Moment, timings: &Timings) -> Option<Moment> {
        let Self::Holder { claim_until, .. } = self else {
            return None;
        };
        timings.is_at_risk(claim_until, now).then_some(claim_until)
    }
}
