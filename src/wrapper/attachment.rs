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

/// Starts the task that stays attached under that name, and drops the sender after its first try.
type Keeper = Box<dyn FnOnce(String, oneshot::Sender<()>)>;

pub struct Attachment<'a> {
    sidecar: &'a SidecarClient,
    name: String,
    /// `None` once it is started.
    keeper: Option<Keeper>,
}

impl<'a> Attachment<'a> {
    pub fn new(sidecar: &'a SidecarClient) -> Self {
        let client = sidecar.clone();
        Self::kept_by(sidecar, |name, trying| keep(client, name, trying))
    }

    pub fn kept_by<Task: Future<Output = ()> + Send + 'static>(
        sidecar: &'a SidecarClient,
        keeper: impl FnOnce(String, oneshot::Sender<()>) -> Task + 'static,
    ) -> Self {
        Self {
            sidecar,
            name: format!("{:016x}", random_seed()),
            keeper: Some(Box::new(|name, trying| {
                drop(tokio::spawn(keeper(name, trying)))
            })),
        }
    }

    /// Attaches until this process ends, to a restarted sidecar too. Returns after the first try,
    /// so that a goodbye cannot overtake it.
    pub async fn start(&mut self) {
        if let Some(keeper) = self.keeper.take() {
            let (trying, tried) = oneshot::channel();
            keeper(self.name.clone(), trying);
            let _ = tried.await;
        }
    }

    /// After a failure, it returns once the pod has handed over.
    pub async fn leave(&self, goodbye: Goodbye) {
        if self.keeper.is_some() {
            return;
        }
        let path = format!("/attachments/{}", self.name);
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
async fn keep(sidecar: SidecarClient, name: String, trying: oneshot::Sender<()>) {
    let (path, mut trying) = (format!("/attachments/{name}"), Some(trying));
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
