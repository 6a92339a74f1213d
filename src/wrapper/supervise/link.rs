//! Keeps the sidecar told of the server, also after it restarts, and us of its status.

use std::fmt::Write;
use std::sync::Arc;
use std::time::Duration;

use http::{Method, StatusCode};
use http_body_util::BodyExt;
use tokio::sync::{oneshot, watch};
use tokio::time::{sleep, timeout};
use tracing::warn;

use crate::election::{Moment, Priority};
use crate::status::Status;
use crate::util::ConfigError;
use crate::wrapper::client::{LONGEST_RETRY, RETRY, SidecarClient};

const LONGEST_EVENT: usize = 64 << 10;
const NO_GATE: &str = "supervise needs a sidecar of 0.2.0 or later that runs with '--app-health \
    supervised' or '--app-health attached', or a pod could lead while its server is down";
const NOT_ONE_ELECTION: &str = "supervise is made for one leader: it does not go with a sidecar \
    that has '--slots', and with '--leases' it needs '--lease' to name one";

#[derive(Clone, Default, PartialEq)]
pub struct Report {
    pub is_eligible: bool,
    pub is_ready: bool,
    pub priority: Option<Priority>,
    /// A promotion has begun, so a restarted sidecar may take its record back. A hold is not
    /// enough: one that came before we were attached is of the last server's lead.
    pub is_primary: bool,
    pub serving: Option<Serving>,
}

#[derive(Clone, PartialEq)]
pub struct Serving {
    pub token: u64,
    pub hold: String,
    pub reserve: Duration,
    /// Not sent, but it makes each extension of the hold a change.
    pub until: Moment,
}

pub struct Link {
    sidecar: SidecarClient,
    report: watch::Sender<Report>,
    /// `None` until we are attached.
    pub status: watch::Sender<Option<Status<String>>>,
    /// As far as we know, the sidecar may let traffic in.
    may_serve: watch::Sender<bool>,
    refusal: watch::Sender<Option<&'static str>>,
}

impl Link {
    pub fn new(sidecar: SidecarClient) -> Arc<Self> {
        Arc::new(Self {
            sidecar,
            report: watch::Sender::default(),
            status: watch::Sender::default(),
            may_serve: watch::Sender::default(),
            refusal: watch::Sender::default(),
        })
    }

    pub fn tell(&self, report: Report) {
        (self.report).send_if_modified(|told| std::mem::replace(told, report) != *told);
    }

    pub async fn traffic_has_stopped(&self) {
        let _ = self.may_serve.subscribe().wait_for(|may| !may).await;
    }

    pub async fn refusal(&self) -> ConfigError {
        let _ = self.refusal.subscribe().wait_for(Option::is_some).await;
        ConfigError(self.refusal.borrow().unwrap_or_default().into())
    }

    /// Drops `trying` after the first try. As for `exec`, no request has a deadline.
    pub async fn keep(self: Arc<Self>, name: String, trying: oneshot::Sender<()>) {
        let (mut trying, mut refusals) = (Some(trying), 0);
        loop {
            let is_primary = self.report.borrow().is_primary;
            let role = if is_primary { "primary" } else { "replica" };
            let target = format!("/attachments/{name}?server={role}");
            let answer = self.sidecar.open(Method::PUT, &target).await;
            drop(trying.take());
            match answer.map(|open| (open.status(), open)) {
                Ok((StatusCode::OK, mut open)) => {
                    refusals = 0;
                    tokio::select! {
                        () = async { while let Some(Ok(_)) = open.frame().await {} } => {}
                        () = self.keep_telling(&name) => {}
                        () = self.keep_listening() => {}
                    }
                }
                Ok((StatusCode::PRECONDITION_FAILED | StatusCode::NOT_FOUND, _)) => {
                    self.refusal.send_replace(Some(NO_GATE));
                }
                Ok((StatusCode::BAD_REQUEST, _)) => {
                    self.refusal.send_replace(Some(NOT_ONE_ELECTION));
                }
                Ok((code, _)) => {
                    // The first may only be our predecessor, whose end the sidecar has yet to see.
                    refusals += 1_u64;
                    if refusals == 2 {
                        let hint = match code {
                            StatusCode::CONFLICT => "; a pod can have one supervisor",
                            StatusCode::FORBIDDEN => "; '--sidecar' must be a loopback address",
                            _ => "",
                        };
                        let detail = format!("it answers {code}{hint}");
                        warn!(detail, "cannot attach to the sidecar");
                    }
                    sleep(LONGEST_RETRY).await;
                }
                Err(_) => {}
            }
            self.may_serve.send_replace(false);
            sleep(RETRY).await;
        }
    }

    /// One at a time, so that no report overtakes a later one. Repeats show that we are not frozen.
    async fn keep_telling(&self, name: &str) {
        let timings = self.sidecar.timings().await;
        let repeat = timings.map_or(LONGEST_RETRY, |it| it.beat());
        let mut reports = self.report.subscribe();
        loop {
            let report = reports.borrow_and_update().clone();
            let serves = report.serving.is_some();
            if serves {
                self.may_serve.send_replace(true);
            }
            let target = format!("/servers/{name}?{}", report.query());
            let answer = self.sidecar.open(Method::PUT, &target).await;
            let is_heard = answer.is_ok_and(|it| it.status().is_success());
            if is_heard && !serves {
                self.may_serve.send_replace(false);
            }
            let _ = timeout(if is_heard { repeat } else { RETRY }, reports.changed()).await;
        }
    }

    async fn keep_listening(&self) {
        loop {
            if let Ok(mut events) = self.sidecar.open(Method::GET, "/leader/events").await {
                let mut unread = Vec::new();
                while let Some(Ok(frame)) = events.frame().await
                    && unread.len() < LONGEST_EVENT
                {
                    unread.extend(frame.into_data().unwrap_or_default());
                    while let Some(end) = unread.iter().position(|byte| *byte == b'\n') {
                        self.hear(&Vec::from_iter(unread.drain(..=end)));
                    }
                }
            }
            sleep(RETRY).await;
        }
    }

    fn hear(&self, line: &[u8]) {
        if let Some(Ok(status)) = line.strip_prefix(b"data: ").map(serde_json::from_slice) {
            self.status.send_replace(Some(status));
        }
    }
}

impl Report {
    fn query(&self) -> String {
        let mut query = format!("eligible={}&ready={}", self.is_eligible, self.is_ready);
        if let Some(priority) = self.priority {
            let _ = write!(query, "&priority={priority}");
        }
        if let Some(it) = &self.serving {
            let (token, hold, reserve) = (it.token, &it.hold, it.reserve.as_millis() + 1);
            let _ = write!(query, "&serving={token}&hold={hold}&reserve={reserve}ms");
        }
        query
    }
}
