//! Rules 3 to 6: what we believe about the Lease, and what a change of it means for us.

use std::time::Duration;

use super::writes::Meaning;
use super::{Election, Lease, Moment, Reason, Spec, Tenure, Version};

#[derive(Debug)]
pub struct View {
    /// `None` while the Lease is missing.
    pub lease: Option<Lease>,
    pub version: Version,
    pub access: Access,
    /// When we received the present record.
    pub since: Moment,
    /// When we last knew it to be current.
    pub checked: Moment,
    /// A write was refused as stale, so there is news to fetch.
    pub outdated: bool,
    /// How long the record before it stood.
    pub rhythm: Duration,
    /// The newest spec that named a holder: the present one, or one that was edited away.
    pub last_held: Option<Spec>,
}

/// When the record lets us write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// It is our own write, so nobody else has led since.
    Ours,
    /// The same, but written before this process started.
    Inherited,
    /// Nobody leads.
    Free { from: Moment },
    /// Somebody may lead until then.
    Taken { until: Moment },
}

/// Who made a new record.
enum Author {
    Us { sent: Moment },
    UsBeforeRestart,
    Nobody,
    Releaser,
    Rival,
    Editor,
}

impl View {
    pub fn spec(&self) -> Option<&Spec> {
        self.lease.as_ref().map(|lease| &lease.spec)
    }

    pub fn is_ours(&self) -> bool {
        matches!(self.access, Access::Ours | Access::Inherited)
    }

    pub fn asked_wait(&self) -> Duration {
        self.spec()
            .and_then(|spec| spec.duration)
            .unwrap_or_default()
    }
}

impl Election {
    /// Rule 3, for what a request brought. `current`: it was sent after our latest news.
    pub(super) fn hear_answer(&mut self, now: Moment, lease: Option<Lease>, current: bool) {
        let version = lease.as_ref().map(|lease| lease.version);
        let Some(view) = &mut self.view else {
            return self.learn(now, lease, version.unwrap_or_default());
        };
        if !current && version.is_none_or(|version| version <= view.version) {
            return;
        }
        if version == view.lease.as_ref().map(|lease| lease.version) {
            view.checked = now;
            return;
        }
        let known = view.version;
        let version = version.unwrap_or(known);
        // A lower version means that etcd was restored, and the watch waits for a far future.
        let silence = if version < known {
            Duration::ZERO
        } else {
            self.silence()
        };
        self.watch.missed_news(now, silence);
        self.learn(now, lease, version);
    }

    /// Rule 3, for what the watch brought.
    pub(super) fn hear_event(&mut self, now: Moment, lease: Option<Lease>, version: Version) {
        if self
            .view
            .as_ref()
            .is_some_and(|view| version > view.version)
        {
            self.learn(now, lease, version);
        }
    }

    fn learn(&mut self, now: Moment, lease: Option<Lease>, version: Version) {
        self.flights.news();
        self.pace.settled();
        if let Some(view) = &mut self.view
            && same_record(view.lease.as_ref(), lease.as_ref())
        {
            (view.lease, view.version) = (lease, version);
            (view.checked, view.outdated) = (now, false);
            return;
        }

        let spec = lease.as_ref().map(|lease| &lease.spec);
        let author = self.author_of(lease.as_ref());
        self.writes.void_all(spec.and_then(|spec| spec.renewed));
        self.lookout.reset();
        let was_free = self
            .view
            .as_ref()
            .is_some_and(|view| matches!(view.access, Access::Free { .. }));
        match author {
            Author::Rival if was_free && self.candidacy.stands_from() <= now => self.crowd.lost(),
            Author::Us { .. } => self.crowd.won(),
            _ => {}
        }
        let access = self.react(now, author, lease.as_ref());

        let held = spec.filter(|spec| spec.holder.is_some()).cloned();
        let before = self.view.take();
        self.view = Some(View {
            lease,
            version,
            access,
            since: now,
            checked: now,
            outdated: false,
            rhythm: before
                .as_ref()
                .map_or(Duration::ZERO, |view| now.since(view.since)),
            last_held: held.or(before.and_then(|view| view.last_held)),
        });
        if self.record_is_ours() && !self.candidacy.may_keep(now) {
            self.begin_handover(now, Reason::NotStanding);
        }
    }

    fn author_of(&self, lease: Option<&Lease>) -> Author {
        let Some(lease) = lease else {
            return if self.view.is_none() {
                Author::Nobody
            } else {
                Author::Editor
            };
        };
        match &lease.spec.holder {
            None if lease.spec.is_release() => Author::Releaser,
            None => Author::Editor,
            Some(holder) if *holder != self.me.identity => Author::Rival,
            Some(_) => match lease
                .spec
                .renewed
                .and_then(|stamp| self.writes.meaning_of(stamp))
            {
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
            view.access == Access::Inherited
                && view
                    .lease
                    .as_ref()
                    .is_some_and(|known| known.uid == lease.uid)
        })
    }

    fn react(&mut self, now: Moment, author: Author, lease: Option<&Lease>) -> Access {
        match (author, lease) {
            (Author::Us { sent }, Some(lease)) => {
                self.pace.timed(now.since(sent));
                self.confirm(sent, lease);
                Access::Ours
            }
            (Author::UsBeforeRestart, _) => {
                self.holds
                    .assume(self.started + self.timings.longest_hold());
                Access::Inherited
            }
            (Author::Nobody, _) => Access::Free { from: now },
            (Author::Releaser, Some(lease)) => {
                self.tenure = None;
                let delay = match &lease.notes.successor {
                    Some(id) if *id == self.me.id => Duration::ZERO,
                    Some(_) => self.timings.grace(),
                    None => self.crowd.hesitation(&self.timings, self.random.f64()),
                };
                Access::Free { from: now + delay }
            }
            // While our claim runs, an edit cannot hide another's tenure.
            (Author::Editor, _) if self.claim_runs(now) => self.wait_for(now, lease),
            _ => {
                self.tenure = None;
                self.wait_for(now, lease)
            }
        }
    }

    /// Rules 4, 7, 9 and 13.
    fn confirm(&mut self, sent: Moment, lease: &Lease) {
        let period = self.timings.retry_period;
        let (token, renew_after) = match &self.tenure {
            Some(tenure) => (tenure.token, period),
            // Pods that start together must not renew together for ever.
            None => (lease.version, period.mul_f64(self.random.f64())),
        };
        self.tenure = Some(Tenure {
            token,
            claim_until: sent + self.timings.renew_deadline,
            renew_at: sent + renew_after,
            spec: lease.spec.clone(),
        });
        self.permission.prove();
    }

    /// Rule 5.
    fn wait_for(&self, now: Moment, lease: Option<&Lease>) -> Access {
        let asked = lease.and_then(|lease| lease.spec.duration);
        let last_held = self
            .view
            .as_ref()
            .and_then(|view| view.last_held.as_ref()?.duration);
        let wait = (self.timings.lease_duration)
            .max(asked.unwrap_or_default())
            .max(
                last_held
                    .unwrap_or_default()
                    .min(self.timings.longest_sane_wait()),
            );
        Access::Taken { until: now + wait }
    }
}

fn same_record(known: Option<&Lease>, heard: Option<&Lease>) -> bool {
    match (known, heard) {
        (Some(known), Some(heard)) => known.same_record(heard),
        (None, None) => true,
        _ => false,
    }
}
