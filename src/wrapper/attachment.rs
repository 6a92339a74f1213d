//! The connection by which the sidecar knows that a wrapper is there, and its last word.

use std::time::Duration;

use http::Method;
use http_body_util::BodyExt;
use tokio::sync::oneshot;
use tokio::time::sleep;
use tracing::info;

use super::client::{LONGEST_GOODBYE, LONGEST_RETRY, RETRY, SidecarClient};
use crate::util::random_seed;

/// The handover goes on without us, as it may wait for the holds of others.
const LONGEST_HANDOVER: Duration = Duration::from_secs(10);

#[derive(Clone, Copy)]
pub enum Goodbye {
    Done,
    /// On a signal, as when the pod is deleted.
    Stopping,
    /// The command did, with this status.
    Failed(u8),
}

pub struct Attachment<'a> {
    sidecar: &'a SidecarClient,
    /// `None` until it is started.
    path: Option<String>,
}

impl<'a> Attachment<'a> {
    pub fn new(sidecar: &'a SidecarClient) -> Self {
        Self {
            sidecar,
            path: None,
        }
    }

    /// Attaches until this process ends, to a restarted sidecar too. Returns after the first try,
    /// so that a goodbye cannot overtake it.
    pub async fn start(&mut self) {
        if self.path.is_none() {
            let path = format!("/attachments/{:016x}", random_seed());
            let (trying, tried) = oneshot::channel();
            tokio::spawn(keep(self.sidecar.clone(), path.clone(), trying));
            self.path = Some(path);
            let _ = tried.await;
        }
    }

    /// After a failure, it returns once the pod has handed over.
    pub async fn leave(&self, goodbye: Goodbye) {
        let Some(path) = &self.path else { return };
        let (target, limit) = match goodbye {
            Goodbye::Done => (format!("{path}?status=0"), LONGEST_GOODBYE),
            Goodbye::Stopping => (format!("{path}?stopping=true"), LONGEST_GOODBYE),
            Goodbye::Failed(status) => (format!("{path}?status={status}"), LONGEST_HANDOVER),
        };
        let answer = self.sidecar.ask::<()>(Method::DELETE, &target, limit).await;
        if matches!(goodbye, Goodbye::Failed(_)) && answer.is_err() {
            info!("the sidecar confirmed no handover: it is busy, absent, or older than 0.2.0");
        }
    }
}

/// It has no deadline: to a sidecar that wakes from a pause, a request that was given up would
/// look like our death.
async fn keep(sidecar: SidecarClient, path: String, trying: oneshot::Sender<()>) {
    let mut trying = Some(trying);
    loop {
        let answer = sidecar.open(Method::PUT, &path).await;
        drop(trying.take());
        match answer {
            Ok(mut open) if open.status().is_success() => {
                while let Some(Ok(_)) = open.frame().await {}
            }
            // 0.1.0 has no such route, but its container may yet get a newer image.
            Ok(_) => sleep(LONGEST_RETRY).await,
            Err(_) => {}
        }
        sleep(RETRY).await;
    }
}
