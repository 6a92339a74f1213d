//! Judges from the sidecars' own answers and logs whether two of them led at once.
//!
//! An answer was true at some unknown moment between asking and hearing, so two that merely overlap
//! prove nothing. The observer reports only what no delay can explain:
//!
//! - two candidates with one fencing token;
//! - a new leader before the last one logged the end of its lead, and within its claim;
//! - a `true` that was asked for after a `true` with a higher token had been heard;
//! - a new leader within the time that the last one's `expires_in_ms` promised, though that one
//!   neither took it back nor sent a release. This also covers a leader that is frozen or dead.
//!
//! A lead starts when it is logged, and the sidecar logs its end before any answer tells of that.
//! So with a JSON log at `info`, an overlap is seen however short it is. With any other log, only
//! the answers count, and an overlap between two of them can be missed.

use std::collections::BTreeMap;
use std::time::Instant;

use crate::{Status, millis};

#[derive(Default)]
pub struct Observer {
    /// By token and candidate.
    tenures: BTreeMap<(u64, usize), Tenure>,
    /// Each candidate's Lease and id, once it has answered.
    names: BTreeMap<usize, (String, String)>,
    /// Added to the tokens of tenures that begin after a restore, which keeps them in order.
    token_offset: u64,
}

#[derive(Default)]
struct Tenure {
    /// It had begun by then.
    logged_start: Option<Instant>,
    /// It went on until then, unless its claim ran out first.
    logged_end: Option<Instant>,
    answers: Option<Answers>,
}

/// What a tenure's `true` answers prove.
struct Answers {
    first_heard: Instant,
    last_asked: Instant,
    promised_until: Instant,
    taken_back: bool,
}

/// One for each Lease of sidecars that have several, and one under no name for all others.
#[derive(Default)]
pub struct Observers {
    by_lease: BTreeMap<String, Observer>,
    pub two_slots: Option<String>,
}

impl Observers {
    pub fn of(&mut self, lease: &str) -> &mut Observer {
        self.by_lease.entry(lease.into()).or_default()
    }

    pub fn tenures(&self) -> usize {
        self.by_lease.values().map(Observer::tenures).sum()
    }

    pub fn violation(&self, may_have_released: impl Fn(usize, Instant) -> bool) -> Option<String> {
        let in_one = |it: &Observer| it.violation(&may_have_released);
        (self.two_slots.clone()).or_else(|| self.by_lease.values().find_map(in_one))
    }
}

impl Observer {
    pub fn record(&mut self, candidate: usize, asked: Instant, heard: Instant, status: &Status) {
        let names = || (status.lease.clone(), status.id.clone());
        self.names.entry(candidate).or_insert_with(names);
        let (Some(token), Some(expires_in)) = (status.fencing_token, status.expires_in_ms) else {
            let own = self
                .tenures
                .iter_mut()
                .filter(|(key, _)| key.1 == candidate);
            for answers in own.filter_map(|(_, tenure)| tenure.answers.as_mut()) {
                answers.taken_back |= answers.last_asked < heard;
            }
            return;
        };
        let latest = Answers {
            first_heard: heard,
            last_asked: asked,
            // Less a millisecond, in case it was rounded up.
            promised_until: asked + millis(expires_in.saturating_sub(1)),
            taken_back: false,
        };
        let answers = &mut self.tenure(candidate, token).answers;
        let first_heard = answers
            .as_ref()
            .map_or(heard, |it| it.first_heard.min(heard));
        let newer = answers.take().filter(|it| it.last_asked > asked);
        *answers = Some(Answers {
            first_heard,
            ..newer.unwrap_or(latest)
        });
    }

    /// `by` is no earlier than the line was written.
    pub fn record_start(&mut self, candidate: usize, token: u64, by: Instant) {
        self.tenure(candidate, token).logged_start.get_or_insert(by);
    }

    /// `after` is no later than the line was written.
    pub fn record_end(&mut self, candidate: usize, token: u64, after: Instant) {
        self.tenure(candidate, token).logged_end = Some(after);
    }

    fn tenure(&mut self, candidate: usize, token: u64) -> &mut Tenure {
        let known = self.tenures.contains_key(&(token, candidate));
        let token = token + if known { 0 } else { self.token_offset };
        self.tenures.entry((token, candidate)).or_default()
    }

    pub fn expect_lower_tokens(&mut self) {
        self.token_offset = self.tenures.keys().map(|key| key.0).max().unwrap_or(0);
    }

    pub fn tenures(&self) -> usize {
        self.tenures.len()
    }

    /// `may_have_released(candidate, since)` tells whether a release could have ended a promise.
    pub fn violation(&self, may_have_released: impl Fn(usize, Instant) -> bool) -> Option<String> {
        let named = self
            .tenures
            .iter()
            .filter_map(|(&(token, candidate), tenure)| {
                let (lease, id) = self.names.get(&candidate)?;
                Some((lease, token, candidate, id, tenure))
            });
        let mut named: Vec<_> = named.collect();
        named.sort_by_key(|&(lease, token, ..)| (lease, token));

        for (index, &(lease, old_token, old_candidate, old_id, old)) in named.iter().enumerate() {
            let later = named[index + 1..].iter().take_while(|it| it.0 == lease);
            for &(_, new_token, new_candidate, new_id, new) in later {
                let offence = if old_token == new_token {
                    Some("shared its token with".to_owned())
                } else if old_candidate == new_candidate {
                    old.answered_after(new)
                } else {
                    let released = |since| may_have_released(old_candidate, since);
                    (old.ended_after(new))
                        .or_else(|| old.answered_after(new))
                        .or_else(|| old.had_a_claim_at(new, released))
                };
                if let Some(offence) = offence {
                    return Some(format!(
                        "two leaders of {lease}: {old_id} (token {old_token}) {offence} {new_id} (token {new_token})"
                    ));
                }
            }
        }
        None
    }
}

impl Tenure {
    fn begun_by(&self) -> Option<Instant> {
        let heard = self.answers.as_ref().map(|answers| answers.first_heard);
        heard.into_iter().chain(self.logged_start).min()
    }

    fn ended_after(&self, new: &Self) -> Option<String> {
        let end = self.logged_end?.min(self.answers.as_ref()?.promised_until);
        let overlap = end.checked_duration_since(new.begun_by()?)?;
        (!overlap.is_zero()).then(|| format!("gave up its lead {overlap:.1?} after the start of"))
    }

    fn answered_after(&self, new: &Self) -> Option<String> {
        (self.answers.as_ref()?.last_asked > new.answers.as_ref()?.first_heard)
            .then(|| "still led after the start of".to_owned())
    }

    fn had_a_claim_at(&self, new: &Self, released: impl Fn(Instant) -> bool) -> Option<String> {
        let answers = self.answers.as_ref().filter(|it| !it.taken_back)?;
        (new.begun_by()? < answers.promised_until && !released(answers.last_asked))
            .then(|| "had a running claim at the start of".to_owned())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Candidate, when asked and heard in milliseconds, and the token if it leads for 1 s more.
    type Answer = (usize, u64, u64, Option<u64>);

    fn verdict(answers: &[Answer], released: bool) -> Option<String> {
        observe(Instant::now(), answers).violation(|_, _| released)
    }

    /// The old leader answers once, at 0. Neither is asked while the lead changes hands.
    fn verdict_on_logs(old_ends: u64, new_starts: u64) -> Option<String> {
        let start = Instant::now();
        let answers = [
            (0, 0, 1, Some(5)),
            (0, 5000, 5001, None),
            (1, 5000, 5001, None),
        ];
        let mut observer = observe(start, &answers);
        observer.record_end(0, 5, start + millis(old_ends));
        observer.record_start(1, 6, start + millis(new_starts));
        observer.violation(|_, _| true)
    }

    fn observe(start: Instant, answers: &[Answer]) -> Observer {
        let mut observer = Observer::default();
        for &(candidate, asked, heard, token) in answers {
            let status = Status::parse(json!({
                "name": "", "id": "pod", "lease": "ns/web", "state": "", "is_leader": token.is_some(),
                "fencing_token": token, "expires_in_ms": token.map(|_| 1000),
            }));
            let status = status.expect("a whole status");
            observer.record(
                candidate,
                start + millis(asked),
                start + millis(heard),
                &status,
            );
        }
        observer
    }

    #[test]
    fn overlap_of_a_millisecond_between_two_answers_is_caught() {
        assert!(verdict_on_logs(101, 100).unwrap().contains("1.0ms after"));
        assert_eq!(verdict_on_logs(100, 101), None);
    }

    #[test]
    fn loss_that_a_paused_leader_logs_late_is_no_violation() {
        assert_eq!(verdict_on_logs(4000, 1000), None);
    }

    #[test]
    fn old_leader_answering_after_the_new_one_is_caught() {
        let answers = [(0, 0, 1, Some(5)), (1, 2, 3, Some(6)), (0, 4, 5, Some(5))];
        assert!(verdict(&answers, true).unwrap().contains("still led"));
    }

    #[test]
    fn shared_token_is_caught() {
        let answers = [(0, 0, 1, Some(5)), (1, 5000, 5001, Some(5))];
        assert!(
            verdict(&answers, true)
                .unwrap()
                .contains("shared its token")
        );
    }

    #[test]
    fn takeover_within_a_silent_leaders_claim_is_caught() {
        let answers = [(0, 0, 1, Some(5)), (1, 900, 901, Some(6))];
        assert!(verdict(&answers, false).unwrap().contains("running claim"));
    }

    #[test]
    fn slow_answer_across_a_release_is_no_violation() {
        assert_eq!(
            verdict(&[(1, 2, 3, Some(6)), (0, 0, 50, Some(5))], true),
            None
        );
    }

    #[test]
    fn takeover_after_the_claim_ended_is_no_violation() {
        assert_eq!(
            verdict(&[(0, 0, 1, Some(5)), (1, 999, 1001, Some(6))], false),
            None
        );
        let taken_back = [(0, 0, 1, Some(5)), (0, 2, 3, None), (1, 4, 5, Some(6))];
        assert_eq!(verdict(&taken_back, false), None);
    }
}
