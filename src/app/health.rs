//! The health gate: this pod stands only while its app passes.

use std::time::Duration;

use futures_util::future::join_all;
use http::Method;
use tokio::time::{Instant, sleep};
use tracing::{info, warn};

use super::eligibility::{Eligibility, TIME_TO_START};
use crate::election::Fitness;
use crate::net::{Url, within};
use crate::sidecar::{Handle, Part};
use crate::status::Cause;

pub struct Gate {
    pub url: Url,
    pub interval: Duration,
    pub timeout: Duration,
    pub threshold: u32,
}

impl Gate {
    pub async fn keep(self, elections: Vec<(Handle, Eligibility)>) {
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
                told = verdict;
                let orders = elections.iter().map(|(handle, all)| {
                    let (all, verdict) = (all.clone(), told.clone());
                    handle.order(move |it, now| all.set(it, now, Part::App, verdict))
                });
                if join_all(orders).await.iter().all(Result::is_err) {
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
                return self.url.dialer.tcp().await.map(drop);
            }
            let code = self.url.call(Method::GET).await?.status();
            if code.is_success() || code.is_redirection() {
                return Ok(());
            }
            Err(format!("it answered {code}").into())
        };
        within(self.timeout, check).await
    }
}
