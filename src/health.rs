//! The health gate: this pod stands only while its app passes.

use std::time::Duration;

use bytes::Bytes;
use http::Method;
use tokio::time::{Instant, sleep, timeout};
use tracing::{info, warn};

use crate::config::duration::show;
use crate::election::Fitness;
use crate::http::Url;
use crate::sidecar::Handle;
use crate::status::Cause;

/// The app starts after its sidecar, so at first its silence is no reason for a warning.
const TIME_TO_START: Duration = Duration::from_secs(60);

pub struct Gate {
    pub url: Url,
    pub interval: Duration,
    pub timeout: Duration,
    pub threshold: u32,
}

impl Gate {
    pub async fn keep(self, handle: Handle) {
        let started = Instant::now();
        let (mut failures, mut has_passed, mut has_warned) = (0u32, false, false);
        let mut told = (Fitness::Doubtful, None);
        loop {
            let began = Instant::now();
            let verdict = match self.check().await {
                Ok(()) => {
                    if !has_passed || has_warned {
                        info!("the app is healthy");
                    }
                    (failures, has_passed, has_warned) = (0, true, false);
                    (Fitness::Fit, None)
                }
                Err(problem) => {
                    failures = failures.saturating_add(1);
                    let is_unfit = failures >= self.threshold;
                    let detail = format!("the health check of {} fails: {problem}", self.url);
                    let is_starting = !has_passed && started.elapsed() < TIME_TO_START;
                    if is_starting && failures == 1 {
                        info!(detail, "waiting for the app");
                    }
                    if is_unfit && !is_starting && !std::mem::replace(&mut has_warned, true) {
                        let cause = Cause::AppUnhealthy.name();
                        warn!(cause, detail, "the app is unhealthy");
                    }
                    let trouble = Cause::AppUnhealthy.because(detail);
                    if is_unfit {
                        (Fitness::Unfit, Some(trouble))
                    } else {
                        (Fitness::Doubtful, (!has_passed).then_some(trouble))
                    }
                }
            };
            if verdict != told {
                told = verdict.clone();
                if handle.set_app_health(verdict.0, verdict.1).await.is_err() {
                    return;
                }
            }
            sleep(self.interval.saturating_sub(began.elapsed())).await;
        }
    }

    /// The codes that pass are those of the kubelet's probes.
    async fn check(&self) -> Result<(), String> {
        let check = async {
            if self.url.is_tcp() {
                let connected = self.url.connect().await;
                return connected.map(drop).map_err(|error| error.to_string());
            }
            let code = self.url.call(Method::GET, Bytes::new()).await?.status();
            if code.is_success() || code.is_redirection() {
                return Ok(());
            }
            Err(format!("it answered {code}"))
        };
        let outcome = timeout(self.timeout, check).await;
        outcome.unwrap_or_else(|_| Err(format!("no answer within {}", show(self.timeout))))
    }
}
