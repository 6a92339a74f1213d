//! What an election's siblings need to know of it.

use std::sync::Arc;

use crate::election::view::Access;
use crate::election::{Election, Entry, Moment};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Position {
    pub(super) has_read: bool,
    /// We lead, or may yet with no further takeover, or have promised that nobody else will.
    pub(super) is_engaged: bool,
    /// Also if that is an edit, or a late write of the process before this one.
    pub(super) names_us: bool,
    pub(super) is_handing_over: bool,
    /// Whose lead it counts as. A takeover counts from when it is sent.
    pub(super) holder: Option<Arc<str>>,
    pub(super) roster: Arc<[Entry]>,
}

impl Election {
    pub fn position(&self, now: Moment) -> Position {
        let named = self.lease().and_then(|lease| lease.spec.holder.as_ref());
        let runs = matches!(self.access(), Some(Access::Taken { until }) if now < until);
        let may_hold = self.may_hold(now) || self.state.tenure().is_some();
        Position {
            has_read: self.view.is_some(),
            is_engaged: may_hold || now < self.holds.all_end(),
            names_us: named == Some(&self.me.identity),
            is_handing_over: may_hold && self.state.handover().is_some(),
            holder: match may_hold {
                true => Some(self.me.identity.clone()),
                false => named.filter(|_| runs).cloned(),
            },
            roster: self.roster.entries.clone(),
        }
    }
}
