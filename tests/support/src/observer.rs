//! Judges from the sidecars' own answers whether two of them led at once.
//!
//! An answer was true at some unknown moment between asking and hearing, so two that merely overlap
//! prove nothing. The observer reports only what no delay can explain:
//!
//! - two candidates with one fencing token;
//! - a `true` that was asked for after a `true` with a higher token had been heard;
//! - a new leader within the time that the last one's `expires_in_ms` promised, though that one
//!   neither took it back nor sent a release. This also covers a leader that is frozen or dead.

use std::collections::BTreeMap;
use std::time::Instant;

use crate::{Status, millis};

#[derive(Default)]
pub struct Observer {
    /// By Lease, token and candidate.
    tenures: BTreeMap<(String, u64, usize), Tenure>,
}

struct Tenure {
    id: String,
    first_heard: Instant,
    last_asked: Instant,
    promised_until: Option<Instant>,
}

impl Observer {
    pub fn record(&mut self, candidate: usize, asked: Instant, heard: Instant, status: &Status) {
        let (Some(token), Some(expires_in)) = (status.fencing_token, status.expires_in_ms) else {
            for ((_, _, owner), tenure) in &mut self.tenures {
                if *owner == candidate && tenure.last_asked < heard {
                    tenure.promised_until = None;
                }
            }
            return;
        };
        let key = (status.lease.clone(), token, candidate);
        let tenure = self.tenures.entry(key).or_insert_with(|| Tenure {
            id: status.id.clone(),
            first_heard: heard,
            last_asked: asked,
            promised_until: None,
        });
        tenure.first_heard = tenure.first_heard.min(heard);
        if asked >= tenure.last_asked {
            tenure.last_asked = asked;
            // Less a millisecond, in case it was rounded up.
            tenure.promised_until = Some(asked + millis(expires_in.saturating_sub(1)));
        }
    }

    pub fn tenures(&self) -> usize {
        self.tenures.len()
    }

    /// `may_have_released(candidate, since)` tells whether a release could have ended a promise.
    pub fn violation(&self, may_have_released: impl Fn(usize, Instant) -> bool) -> Option<String> {
        for (index, ((lease, old_token, old_candidate), old)) in self.tenures.iter().enumerate() {
            let later = self.tenures.iter().skip(index + 1);
            for ((_, new_token, new_candidate), new) in later.take_while(|(key, _)| key.0 == *lease)
            {
                let offence = if old_token == new_token {
                    "shared its token with"
                } else if old.last_asked > new.first_heard {
                    "still led after the start of"
                } else if old_candidate != new_candidate
                    && old
                        .promised_until
                        .is_some_and(|until| new.first_heard < until)
                    && !may_have_released(*old_candidate, old.last_asked)
                {
                    "had a running claim at the start of"
                } else {
                    continue;
                };
                let (old, new) = (&old.id, &new.id);
                return Some(format!(
                    "two leaders of {lease}: {old} (token {old_token}) {offence} {new} (token {new_token})"
                ));
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Candidate, when asked and heard in milliseconds, and the token if it leads for 1 s more.
    type Answer = (usize, u64, u64, Option<u64>);

    fn verdict(answers: &[Answer], released: bool) -> Option<String> {
        let start = Instant::now();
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
        observer.violation(|_, _| released)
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
