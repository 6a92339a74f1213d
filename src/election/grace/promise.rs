//! Rules 19 and 20: what a member answers when it is asked to leave the Lease alone.

use std::time::Duration;

use super::{Question, Signer};
use crate::election::view::{Access, View};
use crate::election::{Election, Moment, Version};

#[derive(Debug, Default)]
pub struct Promises {
    until: Moment,
    /// The asker's P, if we were asked while the present record stood.
    asked: Option<Duration>,
    /// On the present record.
    has_sent_takeover: bool,
}

impl Election {
    /// `None` if it is to be ignored. `now` must be read after the question arrived.
    pub fn reply_to(&mut self, now: Moment, from: &Signer, question: Question) -> Option<bool> {
        self.me.outage_grace?;
        let listed = self.roster.entry(&from.identity)?.peer.as_ref()?;
        if listed.key != from.key || from.identity == self.me.identity {
            return None;
        }
        let Question::Promise {
            duration,
            period,
            version,
        } = question
        else {
            return Some(true);
        };
        self.grace.promises.asked = Some(period);
        let view = self.view.as_ref()?;
        if !self.can_promise(view, &from.identity, version) || self.could_take_over(now, period) {
            return Some(false);
        }
        let promised = self.grace.promises.until.max(now + duration);
        self.grace.promises.until = promised;
        self.led_until = self.led_until.max(now);
        // Any other record is older than the asker's, so no takeover on it can commit.
        if let Some(view) = self
            .view
            .as_mut()
            .filter(|it| is_held_by(it, &from.identity))
            && let Access::Taken { until } = &mut view.access
        {
            *until = promised.max(*until);
        }
        Some(true)
    }

    /// Whether, for all we know, nobody has replaced the asker, and no write of ours can yet.
    fn can_promise(&self, view: &View, asker: &str, version: Version) -> bool {
        // A missing Lease has no version to compare, and a create has no base that could go stale.
        let is_old_news = view.version < version && view.lease.is_some() && self.rewind.is_none();
        // An edit voids the note, and outsiders may then wait for less than G.
        let has_note = view.notes().is_some_and(|notes| notes.grace.is_some());
        is_old_news || is_held_by(view, asker) && has_note && !self.grace.promises.has_sent_takeover
    }

    /// Rule 20: the API server is there, so it is the asker that is cut off.
    fn could_take_over(&self, now: Moment, period: Duration) -> bool {
        self.would_replace_the_asker(now) && self.takeover.passed_since(now - period * 2)
    }

    fn would_replace_the_asker(&self, now: Moment) -> bool {
        let is_member = self.lease().is_some_and(|it| self.membership(it).is_some());
        self.ineligibility(now).is_none() && is_member
    }

    /// Rule 20: when the next dry run is due, whatever we have promised.
    pub(in crate::election) fn next_yield_check(&self, now: Moment, view: &View) -> Moment {
        match self.grace.promises.asked {
            Some(period) if self.would_replace_the_asker(now) => {
                let again = self.takeover.last_passed().map(|passed| passed + period);
                (view.since + period * 2).max(again.unwrap_or(Moment::AT_ONCE))
            }
            _ => Moment::NEVER,
        }
    }

    pub(in crate::election) fn promised_for(&self, now: Moment) -> Duration {
        self.grace.promises.until.since(now)
    }

    pub(in crate::election) fn takeover_sent(&mut self) {
        self.grace.promises.has_sent_takeover = true;
    }

    pub(in crate::election) fn record_changed(&mut self) {
        self.grace.promises.asked = None;
        self.grace.promises.has_sent_takeover = false;
    }
}

fn is_held_by(view: &View, asker: &str) -> bool {
    view.spec().and_then(|spec| spec.holder.as_deref()) == Some(asker)
}
