//! What the election tells the rest of the process. It holds deadlines, never "is leader".

use std::sync::Arc;
use std::time::Duration;

use super::view::{Access, View};
use super::{
    Advice, Change, Election, Entry, GraceReport, Ineligibility, Moment, Priority, Rewind, Role,
    Spec,
};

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
    /// When requests last worked again after failing or being slow, on the present record.
    pub recovered: Option<Moment>,
    /// The wait that a silent holder's record asks for, if that is beyond reason.
    pub blocked_for: Option<Duration>,
    /// Since when we have had no sign of any leader, once that is 2 D ago.
    pub leaderless_since: Option<Moment>,
    /// The latest sign that etcd was restored.
    pub rewind: Option<Rewind>,
    /// When we received the present record.
    pub record_since: Moment,
    /// Since when the record has been a release or expired, with no grace left to its holder.
    pub vacant_since: Option<Moment>,
    pub watch_forbidden: bool,
    pub hold_ends: Vec<Moment>,

    /// The last roster that we saw.
    pub roster: Arc<[Entry]>,
    /// Readiness waits for the holder to list us.
    pub awaits_listing: bool,
    /// The Lease has been free for a while, and neither we nor any other that is listed would take it.
    pub nobody_stands: bool,
    pub priority: Priority,
    pub ineligible: Option<Ineligibility>,
    /// Whom we have just replaced and why, until our first renewal.
    pub takeover: Option<Change>,
    /// The target of a switchover that we, as the holder, refuse.
    pub refused_switchover: Option<Arc<str>>,

    pub grace: GraceReport,
    pub advice: Advice,
    /// We hold the Lease, or are still giving it up.
    pub is_holder: bool,
}

#[derive(Clone, Debug)]
pub struct Rival {
    pub identity: Arc<str>,
    pub name: Arc<str>,
    pub address: Option<Arc<str>>,
    pub unpromoted: bool,
    /// When what we know of it expires.
    pub until: Moment,
}

impl Election {
    pub fn report(&self, now: Moment) -> Report {
        let (view, has_tenure) = (self.view.as_ref(), self.state.tenure().is_some());
        let grace_ends = self.rivals_grace_ends().unwrap_or(Moment::AT_ONCE);
        Report {
            role: self.role(),
            rival: view.filter(|_| !has_tenure).and_then(rival),
            resuming: self.access() == Some(Access::Inherited),
            released: view.and_then(View::spec).is_some_and(Spec::is_release),
            ready: view.is_some() && self.permission.is_proven(),
            overdue_since: self.pace.overdue_since(),
            answered: self.pace.last_answer(),
            recovered: self.takeover.recovered(),
            blocked_for: view.and_then(|view| self.blocked_for(now, view)),
            leaderless_since: (now >= self.leaderless_at()).then_some(self.led_until),
            rewind: self.rewind,
            record_since: view.map_or(Moment::AT_ONCE, |view| view.since),
            vacant_since: Some(self.vacant_at().max(grace_ends)).filter(|at| *at <= now),
            watch_forbidden: self.watch.is_forbidden(),
            hold_ends: self.holds.ends().collect(),
            roster: self.roster.entries.clone(),
            awaits_listing: self.awaits_listing(now).is_some(),
            nobody_stands: now >= self.long_vacant_at()
                && self.ineligibility(now).is_some()
                && (self.siblings.advice.is_slot() || self.others_in_line().next().is_none()),
            priority: self.priority(),
            ineligible: self.ineligibility(now),
            takeover: self.our_takeover(),
            refused_switchover: self.refused_switchover(),
            grace: self.grace_report(now),
            advice: self.siblings.advice.clone(),
            is_holder: has_tenure || self.state.handover().is_some() && self.record_is_ours(),
        }
    }

    fn blocked_for(&self, now: Moment, view: &View) -> Option<Duration> {
        let usual = self.timings.lease_duration.max(view.previous_stood * 2);
        let waiting =
            matches!(view.access, Access::Taken { .. }) && self.rivals_grace_ends().is_none();
        let absurd = view.asked_wait > self.timings.longest_sane_wait();
        (waiting && absurd && now.since(view.since) >= usual).then_some(view.asked_wait)
    }

    /// From when the record is a release or has expired.
    fn vacant_at(&self) -> Moment {
        match self.access() {
            Some(Access::Free { from: at } | Access::Taken { until: at }) => at,
            _ => Moment::NEVER,
        }
    }

    /// Later than the usual pause after a step-down, and than a candidate that is not listed bids.
    pub(super) fn long_vacant_at(&self) -> Moment {
        self.vacant_at() + self.timings.beat() * 3
    }

    /// When a time with no leader has become too long to be an ordinary takeover.
    pub(super) fn leaderless_at(&self) -> Moment {
        self.led_until + self.timings.lease_duration * 2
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
        unpromoted: lease.notes.unpromoted,
        until,
    })
}
