//! What a wrapper asks of the sidecar.

use std::time::Duration;

use http::{Method, StatusCode};
use tokio::time::{Instant, sleep};
use tracing::warn;

use super::attachment::Attachment;
use super::client::{CallError, LONGEST_GOODBYE, LONGEST_RETRY, PATIENCE, RETRY, SidecarClient};
use super::schedule::{Budget, Schedule};
use crate::election::Moment;
use crate::status::{self, State, Status};
use crate::util::{ConfigError, clock, random_seed};

const LONG_POLL: Duration = Duration::from_secs(10 * 60);
/// The sidecar may start after us, or be restarting.
const LONGEST_QUIET_ABSENCE: Duration = Duration::from_secs(10);

pub struct Hold<'a> {
    sidecar: &'a SidecarClient,
    pub name: String,
    /// Its number, and the client for that slot alone: the pod may come to hold another.
    slot: Option<(usize, SidecarClient)>,
}

pub struct Grant {
    pub token: u64,
    pub until: Moment,
    pub draining: bool,
}

impl Grant {
    /// A token falls after a restore of etcd, and the old one would fence out the next leaders.
    pub fn ends_lead(&self, token: u64) -> bool {
        self.draining || self.token < token
    }
}

impl<'a> Hold<'a> {
    /// Each has a new name, so that a late DELETE of an earlier one cannot end it.
    pub fn new(sidecar: &'a SidecarClient) -> Self {
        let name = format!("exec-{:016x}", random_seed());
        let slot = None;
        Self {
            sidecar,
            name,
            slot,
        }
    }

    pub fn slot(&self) -> Option<usize> {
        self.slot.as_ref().map(|(number, _)| *number)
    }

    fn election(&self) -> &SidecarClient {
        self.slot
            .as_ref()
            .map_or(self.sidecar, |(_, client)| client)
    }

    /// Waits until this pod leads, with a hold that is long enough to start on. Gives its token.
    pub async fn acquire(
        &mut self,
        stop_timeout: Duration,
        attachment: &mut Attachment<'_>,
    ) -> Result<(u64, Schedule), ConfigError> {
        let (mut failing_since, mut has_warned) = (None, false);
        loop {
            let attempt = match self.sidecar.timings().await {
                Ok(timings) => {
                    let budget = Budget::new(&timings, stop_timeout)?;
                    // Not before, or a pod whose command can never start would stand.
                    attachment.start().await;
                    self.try_acquire(budget).await
                }
                Err(error) => Err(error),
            };
            match attempt {
                Ok(Some(start)) => return Ok(start),
                Err(error) if error.is_wrong_choice() => {
                    return Err(ConfigError(error.to_string()));
                }
                Ok(None)
                | Err(CallError::Refused(
                    StatusCode::CONFLICT | StatusCode::SERVICE_UNAVAILABLE,
                    _,
                )) => {
                    (failing_since, has_warned) = (None, false);
                }
                Err(error) => {
                    let failing = failing_since.get_or_insert_with(Instant::now).elapsed();
                    if failing >= LONGEST_QUIET_ABSENCE && !std::mem::replace(&mut has_warned, true)
                    {
                        warn!(detail = error.to_string(), "cannot get a hold");
                    }
                }
            }
            sleep(if has_warned { LONGEST_RETRY } else { RETRY }).await;
        }
    }

    async fn try_acquire(&mut self, budget: Budget) -> Result<Option<(u64, Schedule)>, CallError> {
        self.slot = None;
        let status = self.wait_for("leader").await?;
        self.slot = status.slot.map(|slot| (slot, self.sidecar.about(&status)));
        let grant = self.extend().await?;
        match budget.start(clock::now(), grant.until) {
            Some(schedule) if !grant.draining => Ok(Some((grant.token, schedule))),
            _ => {
                std::mem::replace(self, Self::new(self.sidecar)).end().await;
                Ok(None)
            }
        }
    }

    pub async fn extend_after(&self, pause: Duration) -> Result<Grant, CallError> {
        sleep(pause).await;
        self.extend().await
    }

    async fn extend(&self) -> Result<Grant, CallError> {
        let (target, sent) = (format!("/holds/{}?for=max", self.name), clock::now());
        let hold: status::Hold = self.election().ask(Method::PUT, &target, PATIENCE).await?;
        Ok(Grant {
            token: hold.fencing_token,
            until: sent + Duration::from_millis(hold.expires_in_ms),
            draining: hold.draining,
        })
    }

    /// Returns when the sidecar is giving up, or knows of another leader. A sidecar that is gone,
    /// starting or unconfirmed may yet extend the hold, so that is left to the schedule.
    pub async fn handover(&self) {
        loop {
            if let Ok(status) = self.wait_for("follower").await
                && (status.state == State::Draining || !status.name.is_empty())
            {
                return;
            }
            sleep(RETRY).await;
        }
    }

    pub async fn end(&self) {
        let path = format!("/holds/{}", self.name);
        let ended = self
            .election()
            .ask::<()>(Method::DELETE, &path, LONGEST_GOODBYE);
        let _ = ended.await;
    }

    async fn wait_for(&self, role: &str) -> Result<Status<String>, CallError> {
        let target = format!("/leader?wait={role}&timeout={}", LONG_POLL.as_secs());
        let limit = LONG_POLL + PATIENCE;
        self.election().ask(Method::GET, &target, limit).await
    }
}
