//! What the election writes to the log. Text from outside goes only into fields, which are quoted.

use std::time::Duration;

use tracing::{debug, error, info, warn};

use super::requests::Outcome;
use super::snapshot::Snapshot;
use super::transitions::{Ending, Transition};
use crate::cluster::Failure;
use crate::election::Moment;
use crate::status::{Cause, Trouble, millis};
use crate::util::text::clip;

const ERROR_REPEAT: Duration = Duration::from_secs(10 * 60);

#[derive(Default)]
pub struct Log {
    /// `None` unless the process has several.
    lease: Option<String>,
    last_error: Option<(Cause, Moment)>,
    refused_since: Option<Moment>,
    last_refusal: Moment,
    untold_outage: bool,
    told_of_polling: bool,
}

impl Log {
    pub fn new(lease: Option<String>) -> Self {
        Self {
            lease,
            ..Self::default()
        }
    }

    pub fn transition(&mut self, transition: &Transition) {
        let lease = self.lease.as_deref();
        match transition {
            Transition::BecameLeader {
                token,
                resumed,
                takeover,
            } => {
                let fencing_token_str = token.to_string();
                let predecessor = takeover
                    .as_ref()
                    .and_then(|it| it.from.as_deref())
                    .map(clip);
                let reason = takeover.as_ref().map(|change| clip(&change.reason));
                info!(
                    lease,
                    fencing_token = token,
                    fencing_token_str,
                    resumed,
                    predecessor,
                    reason,
                    "became leader"
                )
            }
            Transition::Following(name) => info!(lease, leader = name, "following"),
            Transition::CommandFailed(Some(status)) => warn!(lease, status, "the command failed"),
            Transition::CommandFailed(None) => warn!(lease, "the command's wrapper died"),
            Transition::SteppedDown(reason) => info!(lease, reason = reason.name(), "stepped down"),
            Transition::HandedOver(Ending::Released) => info!(lease, "released the Lease"),
            Transition::HandedOver(Ending::Succeeded) => {
                info!(lease, "another pod holds the Lease now")
            }
            Transition::HandedOver(Ending::Unconfirmed) => {
                info!(
                    lease,
                    "no release was confirmed, so the Lease may have to expire"
                )
            }
            Transition::AtRisk(left, Trouble { cause, message }) => {
                let (cause, expires_in_ms) = (cause.name(), millis(*left));
                warn!(
                    lease,
                    cause,
                    expires_in_ms,
                    detail = message,
                    "claim at risk"
                );
            }
            Transition::RestsOnPeers(left, Trouble { cause, message }) => {
                let (cause, grace_remaining_ms) = (cause.name(), millis(*left));
                warn!(
                    lease,
                    cause,
                    grace_remaining_ms,
                    detail = message,
                    "the lead rests on the peers"
                );
            }
            Transition::Lost(loss) => {
                let (cause, detail) = loss.cause_and_detail();
                warn!(lease, cause, detail, "lost the lead");
            }
            Transition::Warning(headline, Trouble { cause, message }) => {
                warn!(lease, cause = cause.name(), detail = message, "{headline}");
            }
            Transition::RefusedSwitchover(to) => {
                warn!(
                    lease,
                    to, "refused a switchover: no other eligible candidate has that id"
                )
            }
            Transition::Vacant => {}
            // `review` tells of it, as a warning or as an error.
            Transition::CannotTakePart => self.untold_outage = true,
            Transition::Recovered(outage) => info!(lease, outage_ms = millis(*outage), "recovered"),
        }
    }

    /// Tells of lasting conditions.
    pub fn review(&mut self, snapshot: &Snapshot, now: Moment) {
        let lease = self.lease.as_deref();
        // A token that is being replaced, a Role that is being applied and an API server that has
        // not loaded its Roles yet all refuse for a moment, the last at the end of a longer outage.
        let trouble = snapshot.trouble.as_ref();
        let is_refused =
            trouble.is_some_and(|it| matches!(it.cause, Cause::Unauthorized | Cause::Forbidden));
        self.refused_since = is_refused.then(|| self.refused_since.unwrap_or(now));
        // Up to the last refusal, not to now: a pause between attempts shows nothing.
        let refused_for = self.last_refusal.since(self.refused_since.unwrap_or(now));
        let needs_a_person = refused_for >= snapshot.settings.timings.beat() * 2;
        let warns = (!is_refused || needs_a_person) && std::mem::take(&mut self.untold_outage);
        if let Some(trouble) = trouble {
            let (cause, detail) = (trouble.cause.name(), &trouble.message);
            let was_told = |(told, at)| told == trouble.cause && now.since(at) < ERROR_REPEAT;
            if needs_a_person && !self.last_error.is_some_and(was_told) {
                self.last_error = Some((trouble.cause, now));
                error!(
                    lease,
                    cause, detail, "the election cannot go on until this is fixed"
                );
            } else if warns && !needs_a_person {
                warn!(lease, cause, detail, "cannot take part in the election");
            }
        }
        if snapshot.report.watch_forbidden && !std::mem::replace(&mut self.told_of_polling, true) {
            info!(
                lease,
                "polling, as the Role lacks the watch verb; with it, handovers are faster"
            );
        }
    }

    pub fn request(&mut self, outcome: &Outcome) {
        let lease = self.lease.as_deref();
        if let Some(Failure::Refused(_) | Failure::Credentials(_)) = outcome.failure {
            self.last_refusal = outcome.ended;
        }
        debug!(
            lease,
            verb = outcome.verb.name(),
            took_ms = millis(outcome.took()),
            conflict = outcome.conflict,
            failure = outcome.failure.as_ref().map(ToString::to_string),
            "request"
        );
    }
}
