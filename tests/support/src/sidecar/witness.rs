//! Asks one sidecar for its status, and tells the observer every answer.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::task::JoinHandle;

use crate::client::BoxError;
use crate::observer::Observer;
use crate::{Client, RUNTIME, Status, lock, millis};

const INTERVAL: Duration = millis(200);

#[derive(Clone)]
pub struct Witness {
    pub observer: Option<Arc<Mutex<Observer>>>,
    pub candidate: usize,
}

/// Asks in the background until dropped.
pub struct Polling(JoinHandle<()>);

impl Witness {
    pub async fn ask(&self, listener: &Client) -> Result<Status, BoxError> {
        let asked = Instant::now();
        let answer = listener
            .fetch(listener.request("GET", "/leader", &[], "")?)
            .await?;
        let heard = Instant::now();
        let status = serde_json::from_str(&answer.body)
            .ok()
            .and_then(Status::parse);
        let status = status.ok_or_else(|| format!("not a valid status: {answer:?}"))?;
        if let Some(observer) = &self.observer {
            lock(observer).record(self.candidate, asked, heard, &status);
        }
        Ok(status)
    }

    /// A question put to a frozen sidecar stays open, so its first answer on waking is judged too.
    pub fn keep_asking(&self, listener: Client) -> Option<Polling> {
        self.observer.as_ref()?;
        let witness = self.clone();
        Some(Polling(RUNTIME.spawn(async move {
            loop {
                let _ = witness.ask(&listener).await;
                tokio::time::sleep(INTERVAL).await;
            }
        })))
    }
}

impl Drop for Polling {
    fn drop(&mut self) {
        self.0.abort();
    }
}
