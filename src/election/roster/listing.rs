//! Rules 15 and 23: getting on the roster and off it, without ever starving a renewal.

use std::sync::Arc;

use super::{Change, Entry, MOST_ENTRIES, place};
use crate::election::role::Stage;
use crate::election::view::Access;
use crate::election::{Call, Election, Lease, Moment, Notes, Stamp};

impl Election {
    fn own_entry(&self, now: Moment) -> Entry {
        // Or nothing in the Lease would show a handover that starts no pause.
        let drains = (self.state.handover()).is_some_and(|it| matches!(it.stage, Stage::Draining));
        let eligible = self.ineligibility(now).is_none() && !(drains && self.record_is_ours());
        self.me.entry(self.priority(), eligible)
    }

    fn is_listed_rightly(&self, now: Moment) -> bool {
        match self.roster.entry(&self.me.identity) {
            listed if self.state.is_exiting() => listed.is_none(),
            Some(listed) => *listed == self.own_entry(now),
            None => self.roster.entries.len() >= MOST_ENTRIES,
        }
    }

    /// With our own entry put right, or taken off if we exit.
    fn corrected_roster(&self, now: Moment) -> Arc<[Entry]> {
        let mut entries = self.roster.entries.to_vec();
        if self.state.is_exiting() {
            entries.retain(|entry| entry.identity != self.me.identity);
        } else {
            place(&mut entries, self.own_entry(now));
        }
        entries.into()
    }

    /// The Lease, while another holder that keeps the roster may be leading.
    fn kept_by_another(&self, now: Moment) -> Option<&Lease> {
        let view = self.view.as_ref()?;
        let runs = matches!(view.access, Access::Taken { until } if now < until);
        let lease = view.lease.as_ref().filter(|_| runs)?;
        let another = lease.spec.holder.as_ref()? != &self.me.identity;
        (another && lease.notes.keeps_roster).then_some(lease)
    }

    pub(in crate::election) fn next_listing(&self, now: Moment) -> Moment {
        let answered = self.roster.answered.map(|(stamp, _)| stamp);
        let is_invited = self
            .kept_by_another(now)
            .is_some_and(|lease| lease.notes.invitation && lease.spec.renewed != answered);
        if !is_invited || !self.permission.is_proven() || self.is_listed_rightly(now) {
            return Moment::NEVER;
        }
        // A watch that catches up brings many invitations at once, all but the last of them stale.
        // And a health or a priority that flaps must leave turns for those who come and go.
        let listed = self.roster.entry(&self.me.identity);
        let is_correction = listed.is_some_and(|it| it.doubt.is_none()) && !self.state.is_exiting();
        let gap = self.timings.beat() / if is_correction { 2 } else { 8 };
        let last = self.roster.answered.map(|(_, at)| at + gap);
        self.roster.not_before.max(last.unwrap_or(Moment::AT_ONCE))
    }

    /// Once for each invitation, whatever comes of it.
    pub(in crate::election) fn answer_invitation(&mut self, now: Moment) -> Option<Call> {
        let base = self.kept_by_another(now)?.clone();
        self.roster.answered = base.spec.renewed.map(|stamp| (stamp, now));
        let roster = self.corrected_roster(now);
        Some(Call::Roster { base, roster })
    }

    pub(in crate::election) fn put_off_listing(&mut self, until: Moment) {
        self.roster.not_before = until;
    }

    pub(in crate::election) fn time_invitations(&mut self, now: Moment, sent: Moment) {
        let (took, beat) = (now.since(sent), self.timings.beat());
        let is_quick = took <= self.timings.renew_deadline / 4;
        self.roster.may_invite_from = is_quick.then_some(sent + (took * 8).clamp(beat / 8, beat));
    }

    /// When a holder renews early, so that pods which come and go together all get their turn.
    pub(in crate::election) fn next_invitation(&self, now: Moment) -> Moment {
        let is_wanted = self.own_notes().is_some_and(|notes| {
            let is_refusing = self.refused_switchover().is_some();
            let is_wrong = !self.state.is_exiting() && !self.is_listed_rightly(now);
            notes.keeps_roster && (!notes.invitation || is_refusing || is_wrong)
        });
        let from = self.roster.may_invite_from.filter(|_| is_wanted);
        from.unwrap_or(Moment::NEVER)
    }

    /// Whether a candidate that exits is listed, and can hope for an invitation.
    pub(in crate::election) fn may_get_unlisted(&self, now: Moment) -> bool {
        let lease = self.lease();
        let is_released = lease.is_some_and(|it| it.spec.is_release() && it.notes.keeps_roster);
        let has_successor = is_released && self.others_in_line().next().is_some();
        !self.is_listed_rightly(now) && (has_successor || self.kept_by_another(now).is_some())
    }

    /// Rule 23: until when readiness waits for the holder to know us, if it does.
    pub(in crate::election) fn awaits_listing(&self, now: Moment) -> Option<Moment> {
        let until = self.roster.first_sight? + self.timings.lease_duration;
        let lease = self.kept_by_another(now).filter(|_| now < until)?;
        let listed = self.roster.entry(&self.me.identity);
        let note = lease.notes.grace.as_ref();
        let is_left_out = note.is_some_and(|note| !note.members.contains(&self.me.identity));
        let awaits_note = is_left_out && listed.is_some_and(|entry| entry.grace);
        (awaits_note || !self.is_listed_rightly(now)).then_some(until)
    }

    pub(in crate::election) fn roster_notes_for_hold(&self, now: Moment, stamp: Stamp) -> Notes {
        let has_tenure = self.state.tenure().is_some();
        let takeover = (!has_tenure && !self.record_is_ours()).then(|| self.change_to_us(stamp));
        Notes {
            keeps_roster: true,
            invitation: !has_tenure || self.roster.may_invite_from.is_some(),
            roster: Some(self.roster_for_hold(now, takeover.as_ref())),
            history: Some(self.history_with(takeover)),
            switchover: self.switchover_in_progress(),
            ..Notes::default()
        }
    }

    /// A release invites nobody: a roster write would make the successor's conflict.
    pub(in crate::election) fn roster_notes_for_release(&self, now: Moment) -> Notes {
        Notes {
            keeps_roster: true,
            reason: self.reason_for_release().map(Into::into),
            roster: Some(self.corrected_roster(now)),
            history: Some(self.history_with(None)),
            ..Notes::default()
        }
    }

    /// The holder is always listed, as the others need its key.
    fn roster_for_hold(&self, now: Moment, takeover: Option<&Change>) -> Arc<[Entry]> {
        let mut entries = self.pruned_roster(now, takeover);
        if !place(&mut entries, self.own_entry(now)) {
            entries.remove(0);
            entries.push(self.own_entry(now));
        }
        entries.into()
    }

    pub(in crate::election) fn own_notes(&self) -> Option<&Notes> {
        self.view.as_ref().filter(|view| view.is_ours())?.notes()
    }
}
