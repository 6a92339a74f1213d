//! For a candidate whose server keeps data, and must be promoted before it serves.
//!
//! Nothing here lets anyone lead. It only puts off a takeover, gives up a lead, or adds a note.

use std::time::Duration;

use super::{Election, Moment, Reason, Role, Version};

#[derive(Debug, Default)]
pub struct Supervision {
    is_on: bool,
    promoted_for: Option<Version>,
    /// What is ours, or may turn out to be, was won by an earlier server, and is only released.
    pub disowns: bool,
    /// When the server was new, unless somebody has led since.
    new_since: Option<Moment>,
}

impl Election {
    pub(super) fn set_promoted(&mut self, token: Option<Version>) {
        (self.supervision.is_on, self.supervision.promoted_for) = (true, token);
    }

    /// Whether a write of ours must tell the others not to follow our server.
    pub(super) fn is_unpromoted(&self) -> bool {
        let token = self.state.tenure().map(|tenure| tenure.token);
        self.supervision.is_on && token.is_none_or(|it| self.supervision.promoted_for != Some(it))
    }

    /// Followers wait for the renewal that takes the note away.
    pub(super) fn next_word_of_promotion(&self) -> Moment {
        match self.own_notes().is_some_and(|notes| notes.unpromoted) && !self.is_unpromoted() {
            true => Moment::AT_ONCE,
            false => Moment::NEVER,
        }
    }

    pub(super) fn start_afresh(&mut self, now: Moment) {
        (self.supervision.disowns, self.supervision.new_since) = (true, Some(now));
        if self.state.tenure().is_some() {
            self.state.begin_handover(now, Reason::NotStanding);
        }
    }

    pub(super) fn review_fresh_start(&mut self, now: Moment) {
        let (Some(view), Some(since)) = (&self.view, self.supervision.new_since) else {
            return;
        };
        self.supervision.disowns &= self.may_hold(now);
        let holder = view.spec().and_then(|spec| spec.holder.as_ref());
        let another_led = view.since > since && holder.is_some_and(|it| *it != self.me.identity);
        if !self.supervision.disowns && (another_led || matches!(self.role(), Role::Holder { .. }))
        {
            self.supervision.new_since = None;
        }
    }

    /// After an outage the others may be slow to hear of a release, and a turn in line too short.
    pub(super) fn wait_for_better_servers(&self) -> Duration {
        let is_new = self.supervision.new_since.is_some();
        match is_new && self.ahead_in_line().any(|it| it.priority > self.priority()) {
            true => self.timings.lease_duration,
            false => Duration::ZERO,
        }
    }
}
