//! What the election tells the rest of the process. It holds deadlines, never "is leader".

use std::sync::Arc;
use std::time::Duration;

use super::view::{Access, View};
use super::{Election, Moment, Reason, Version};

#[derive(Clone, Debug, Default)]
pub struct Report {
    pub role: Role,
    /// Another holder, if the record names one.
    pub rival: Option<Rival>,
    /// The record is from before a restart, and we may be about to lead again.
    pub resuming: bool,
    /// The record is a release.
    pub released: bool,
    /// The Lease was read, and the API server has shown that we may write it.
    pub ready: bool,
    /// Since when a request has been due without having its effect.
    pub overdue_since: Option<Moment>,
    /// When a request about the Lease was last answered.
    pub answered: Moment,
    /// The wait that a silent holder's record asks for, if that is beyond reason.
    pub blocked_for: Option<Duration>,
    pub watch_forbidden: bool,
    pub hold_ends: Vec<Moment>,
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

#[derive(Clone, Debug)]
pub struct Rival {
    pub identity: Arc<str>,
    pub name: Arc<str>,
    pub address: Option<Arc<str>>,
    /// When what we know of it expires.
    pub until: Moment,
}

impl Role {
    /// The fencing token, if we lead at that moment.
    pub fn leading(self, now: Moment) -> Option<Version> {
        match self {
            Self::Holder { token, claim_until } if now < claim_until => Some(token),
            _ => None,
        }
    }
}

impl Election {
    pub fn role(&self) -> Role {
        match (&self.handover, &self.tenure) {
            (Some(handover), _) => Role::GivingUp(handover.reason),
            (None, Some(tenure)) => Role::Holder {
                token: tenure.token,
                claim_until: tenure.claim_until,
            },
            (None, None) if self.candidacy.stopped => Role::Stopped,
            (None, None) if self.view.is_none() => Role::Starting,
            (None, None) => Role::Follower,
        }
    }

    pub fn report(&self, now: Moment) -> Report {
        let view = self.view.as_ref();
        Report {
            role: self.role(),
            rival: view.filter(|_| self.tenure.is_none()).and_then(rival),
            resuming: view.is_some_and(|view| view.access == Access::Inherited),
            released: view
                .and_then(View::spec)
                .is_some_and(|spec| spec.is_release()),
            ready: view.is_some() && self.permission.is_proven(),
            overdue_since: self.pace.overdue_since(),
            answered: self.pace.last_answer(),
            blocked_for: view.and_then(|view| self.blocked_for(now, view)),
            watch_forbidden: self.watch.is_forbidden(),
            hold_ends: self.holds.ends(),
        }
    }

    fn blocked_for(&self, now: Moment, view: &View) -> Option<Duration> {
        let silent = now.since(view.since) >= self.timings.lease_duration.max(view.rhythm * 2);
        let waiting = matches!(view.access, Access::Taken { .. });
        Some(view.asked_wait())
            .filter(|wait| waiting && silent && *wait > self.timings.longest_sane_wait())
    }

    /// The next moment at which a reader's answer changes with no input.
    pub(super) fn next_change(&self, now: Moment) -> Moment {
        let claim_until = self
            .tenure
            .as_ref()
            .map_or(Moment::NEVER, |tenure| tenure.claim_until);
        let expiry = match self.view.as_ref().map(|view| view.access) {
            Some(Access::Taken { until }) => until,
            _ => Moment::NEVER,
        };
        let moments = [
            claim_until - self.timings.risky_remainder(),
            claim_until,
            expiry,
        ];
        moments
            .into_iter()
            .filter(|at| *at > now)
            .min()
            .unwrap_or(Moment::NEVER)
    }
}

fn rival(view: &View) -> Option<Rival> {
    let (Access::Taken { until }, Some(lease)) = (view.access, &view.lease) else {
        return None;
    };
    let identity = lease.spec.holder.clone()?;
    Some(Rival {
        name: lease.notes.id.clone().unwrap_or_else(|| identity.clone()),
        identity,
        address: lease.notes.address.clone(),
        until,
    })
}
