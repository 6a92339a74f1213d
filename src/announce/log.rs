//! What the election writes to the log. Text from outside goes only into fields, which are quoted.

use std::time::Duration;

use tracing::{debug, error, info, warn};

use super::story::{Ending, Happening};
use crate::cluster::diagnosis::Outcome;
use crate::election::Moment;
use crate::sidecar::Snapshot;
use crate::status::{Cause, Trouble, millis};

const ERROR_REPEAT: Duration = Duration::from_secs(10 * 60);

#[derive(Default)]
pub struct Journal {
    last_error: Option<(Cause, Moment)>,
    refused_since: Option<Moment>,
    untold_outage: bool,
    told_of_polling: bool,
}

impl Journal {
    pub fn tell(&mut self, happening: &Happening) {
        match happening {
            Happening::BecameLeader { token, resumed } => {
                info!(fencing_token = token, resumed, "became leader")
            }
            Happening::Following { name } => info!(leader = name, "following"),
            Happening::SteppedDown(reason) => info!(reason = reason.name(), "stepped down"),
            Happening::HandedOver(Ending::Released) => info!("released the Lease"),
            Happening::HandedOver(Ending::Succeeded) => info!("another pod holds the Lease now"),
            Happening::HandedOver(Ending::Unconfirmed) => {
                info!("no release was confirmed, so the Lease may have to expire")
            }
            Happening::AtRisk { left, trouble } => {
                warn!(
                    cause = trouble.cause.name(),
                    expires_in_ms = millis(*left),
                    detail = trouble.message,
                    "claim at risk"
                );
            }
            Happening::Lost { cause, message } => warn!(cause, detail = message, "lost the lead"),
            // `review` tells of it, as a warning or as an error.
            Happening::CannotTakePart(_) => self.untold_outage = true,
            Happening::Recovered { outage } => info!(outage_ms = millis(*outage), "recovered"),
        }
    }

    /// Tells of lasting conditions.
    pub fn review(&mut self, snapshot: &Snapshot, now: Moment) {
        // A token that is being replaced, a Role that is being applied and an API server that has
        // not loaded its Roles yet all refuse for a moment, the last at the end of a longer outage.
        let refusal = snapshot
            .trouble
            .as_ref()
            .filter(|trouble| needs_a_person(trouble));
        self.refused_since = refusal.map(|_| self.refused_since.unwrap_or(now));
        let lasting = self
            .refused_since
            .is_some_and(|since| now.since(since) >= snapshot.who.timings.beat() * 2);
        if (refusal.is_none() || lasting)
            && std::mem::take(&mut self.untold_outage)
            && let Some(trouble) = snapshot.trouble.as_ref().filter(|_| !lasting)
        {
            warn!(
                cause = trouble.cause.name(),
                detail = trouble.message,
                "cannot take part in the election"
            );
        }
        if let Some(trouble) = refusal.filter(|_| lasting)
            && self
                .last_error
                .is_none_or(|(cause, at)| cause != trouble.cause || now.since(at) >= ERROR_REPEAT)
        {
            self.last_error = Some((trouble.cause, now));
            error!(
                cause = trouble.cause.name(),
                detail = trouble.message,
                "the election cannot go on until this is fixed"
            );
        }
        if snapshot.report.watch_forbidden && !std::mem::replace(&mut self.told_of_polling, true) {
            info!("polling, as the Role lacks the watch verb; with it, handovers are faster");
        }
    }

    pub fn note_request(&self, outcome: &Outcome, conflict: bool) {
        let (verb, took_ms) = (
            outcome.verb.name(),
            millis(outcome.ended.since(outcome.sent)),
        );
        debug!(
            verb,
            took_ms,
            conflict,
            failure = outcome.failure.as_ref().map(ToString::to_string),
            "request"
        );
    }
}

fn needs_a_person(trouble: &Trouble) -> bool {
    matches!(trouble.cause, Cause::Unauthorized | Cause::Forbidden)
}
