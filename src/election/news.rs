//! Rules 3 to 6: which news of the Lease we believe, and what a change of it means for us.

use std::time::Duration;

use super::contention;
use super::role::Tenure;
use super::view::{Access, View};
use super::writes::Meaning;
use super::{Election, Lease, Moment, Reason, RequestId, Rewind, Spec, Version, WatchEvent};

/// Who made a new record.
enum Author {
    Us { sent: Moment },
    UsBeforeRestart,
    Nobody,
    Releaser,
    Rival,
    Editor,
}

impl Election {
    /// Rule 3, for what a request brought. `current`: it was sent after our latest news.
    pub(super) fn hear_answer(&mut self, now: Moment, lease: Option<Lease>, current: bool) {
        let version = lease.as_ref().map(|lease| lease.version);
        let Some(view) = &mut self.view else {
            // Or the write that follows would seem late by the time that this read took.
            if self.pace.is_slow() {
                self.pace.set_overdue(now, false);
            }
            return self.learn(now, lease, version.unwrap_or_default(), None);
        };
        let known = view.version;
        let newer = version.is_some_and(|version| version > known);
        if !current && (!newer || self.watch.is_distrusted()) {
            return;
        }
        if view.has_record_of(lease.as_ref()) && version.is_none_or(|version| version == known) {
            view.checked = now;
            return;
        }
        let silence = view.silence(&self.timings, self.pace.usual_wait());
        let (seen, from, to) = (now, known, version.unwrap_or(known));
        // A current answer cannot be older than what we knew, unless etcd was restored.
        let rewind = (version.is_some() && !newer).then_some(Rewind { seen, from, to });
        self.watch.missed_news(now, silence, self.pace.is_slow());
        self.learn(now, lease, to, rewind);
        self.review_the_watch();
    }

    /// Rule 3, for what the watch brought.
    pub(super) fn hear_event(&mut self, now: Moment, id: RequestId, event: WatchEvent) {
        let (version, lease) = match event {
            WatchEvent::Stored(lease) => (lease.version, Some(lease)),
            WatchEvent::Deleted(version) => (version, None),
            WatchEvent::Ended(end) => return self.watch.ended(now, id, end),
        };
        self.watch.heard(now, id, lease.as_ref());
        let newer = self.view.as_ref().is_some_and(|it| version > it.version);
        if newer && !self.watch.is_distrusted() {
            self.learn(now, lease, version, None);
        }
        self.review_the_watch();
    }

    /// The restored record itself proves nothing, as it comes before all that was undone.
    fn review_the_watch(&mut self) {
        let lease = self.view.as_ref().and_then(|view| view.lease.as_ref());
        let restored = self.rewind.map_or(Version::MAX, |rewind| rewind.to);
        if let Some(lease) = lease.filter(|lease| lease.version > restored) {
            self.watch.compare(lease);
        }
    }

    fn learn(&mut self, now: Moment, lease: Option<Lease>, version: Version, back: Option<Rewind>) {
        self.in_flight.outdate();
        self.pace.settle();
        self.roster.observe(now, lease.as_ref());
        let mut author = self.author_of(lease.as_ref());
        if let Some(rewind) = back {
            self.start_over_after(rewind);
            // A restored record does not tell who leads now, so even a release is waited out.
            // But the restore may have taken the Lease away, and this be our new one.
            if !matches!(author, Author::Us { .. }) {
                author = Author::Editor;
            }
        } else if let Some(view) = &mut self.view
            && view.has_record_of(lease.as_ref())
        {
            return view.refresh(now, lease, version);
        }

        let spec = lease.as_ref().map(|lease| &lease.spec);
        self.writes.void_all(spec.and_then(|spec| spec.renewed));
        self.takeover = Default::default();
        self.record_changed();
        self.state.start_following();
        let access = self.react(now, author, lease.as_ref());

        let duration = lease.as_ref().and_then(|lease| self.duration_of(lease));
        let held = spec.filter(|spec| spec.holder.is_some()).cloned();
        let held = held.map(|spec| Spec { duration, ..spec });
        let before = self.view.take();
        self.view = Some(View {
            lease,
            version,
            access,
            asked_wait: duration.unwrap_or_default(),
            since: now,
            checked: now,
            outdated: false,
            previous_stood: now.since(before.as_ref().map_or(now, |view| view.since)),
            last_held: held.or(before.and_then(|view| view.last_held)),
        });
        if self.record_is_ours() && self.must_not_lead(now) {
            self.state.begin_handover(now, Reason::NotStanding);
        }
    }

    fn start_over_after(&mut self, rewind: Rewind) {
        self.rewind = Some(rewind);
        self.led_until = self.led_until.min(rewind.seen);
        self.watch.distrust();
        // A token from before may be above all that the next leaders can get.
        self.state.end_tenure();
    }

    fn author_of(&self, lease: Option<&Lease>) -> Author {
        let lease = match lease {
            Some(lease) => lease,
            None if self.view.is_none() => return Author::Nobody,
            None => return Author::Editor,
        };
        let stamp = lease.spec.renewed;
        match &lease.spec.holder {
            None if lease.spec.is_release() => Author::Releaser,
            None => Author::Editor,
            Some(holder) if *holder != self.me.identity => Author::Rival,
            Some(_) => match stamp.and_then(|stamp| self.writes.meaning_of(stamp)) {
                Some(Meaning::Claim { sent }) => Author::Us { sent },
                Some(Meaning::Void) => Author::Editor,
                None if self.may_inherit(lease) => Author::UsBeforeRestart,
                None => Author::Rival,
            },
        }
    }

    /// Rule 6: at first sight, and for the last process's writes that were still on their way.
    fn may_inherit(&self, lease: &Lease) -> bool {
        self.view.as_ref().is_none_or(|view| {
            let uid = view.lease.as_ref().map(|known| &known.uid);
            view.access == Access::Inherited && uid == Some(&lease.uid)
        })
    }

    fn react(&mut self, now: Moment, author: Author, lease: Option<&Lease>) -> Access {
        match (author, lease) {
            (Author::Us { sent }, Some(lease)) => {
                self.confirm(now, sent, lease);
                Access::Ours
            }
            (Author::UsBeforeRestart, _) => {
                let end = self.started + self.timings.longest_hold();
                self.holds.assume_one_until(end);
                Access::Inherited
            }
            (Author::Nobody, _) => Access::Free { from: now },
            (Author::Releaser, Some(lease)) => {
                self.state.end_tenure();
                self.led_until = now;
                let delay = match &lease.notes.successor {
                    Some(id) if *id == self.me.id => Duration::ZERO,
                    Some(_) => self.timings.two_periods(),
                    None if self.is_listed() => Duration::ZERO,
                    None => contention::back_off(self.races_lost, &self.timings, self.random.f64()),
                };
                // It may be an undone release that has committed again, under its successor.
                let restored = self.rewind.map(|it| it.seen + self.timings.lease_duration);
                let from = (now + delay).max(restored.unwrap_or(now));
                Access::Free { from }
            }
            (Author::Rival, _) => {
                self.state.end_tenure();
                if matches!(self.access(), Some(Access::Free { .. })) && self.stands_from() <= now {
                    self.races_lost = self.races_lost.saturating_add(1);
                }
                let until = now + self.wait_for(now, lease);
                // A holder with a longer lease than ours may be silent for that much longer.
                self.led_until = until - self.timings.lease_duration;
                Access::Taken { until }
            }
            _ => {
                // While our claim runs, an edit cannot hide another's tenure.
                if !self.claim_runs(now) {
                    self.state.end_tenure();
                }
                let until = now + self.wait_for(now, lease);
                Access::Taken { until }
            }
        }
    }

    /// Rules 4, 7, 9 and 13.
    fn confirm(&mut self, now: Moment, sent: Moment, lease: &Lease) {
        // A create has no base, so it can commit after a whole tenure of another's.
        if !self.record_is_ours() && !self.claim_runs(now) {
            self.state.end_tenure();
        }
        let period = self.timings.retry_period;
        // Pods that start together must not renew together for ever. So the first renewal comes at
        // random, and one that was early, as for the roster, does not move the next. The random
        // wait counts from the answer, so that a slow server is not asked again sooner than it must.
        let mut first_renewal = || (now + period.mul_f64(self.random.f64())).min(sent + period);
        let (token, renew_at) = match self.state.tenure() {
            Some(tenure) if sent < tenure.renew_at => (tenure.token, tenure.renew_at),
            Some(tenure) => (tenure.token, sent + period),
            None => (lease.version, first_renewal()),
        };
        let promised = self.state.tenure().map(|tenure| tenure.claim_until);
        let claim_until = (sent + self.timings.renew_deadline).max(promised.unwrap_or(sent));
        self.state.confirm(Tenure {
            token,
            claim_until,
            renew_at,
            spec: lease.spec.clone(),
        });
        self.led_until = claim_until;
        self.pace.raise_latency(now, sent);
        self.time_invitations(now, sent);
        self.restart_rounds(sent, lease);
        self.permission.write_passed();
        self.races_lost = 0;
    }

    /// Rule 5: how long a new record must stand.
    fn wait_for(&self, now: Moment, lease: Option<&Lease>) -> Duration {
        let asked = lease.and_then(|lease| self.duration_of(lease));
        // Rule 17: an edit voids a note, so a record that makes us a member hides no earlier claim.
        let is_member = lease.is_some_and(|lease| self.membership(lease).is_some());
        let before = self.view.as_ref().filter(|_| !is_member);
        let last_held = before.and_then(|view| view.last_held.as_ref());
        let earlier = last_held.and_then(|spec| spec.duration).unwrap_or_default();
        (self.timings.lease_duration)
            .max(asked.unwrap_or_default())
            .max(earlier.min(self.timings.longest_sane_wait()))
            .max(self.promised_for(now))
    }
}
