//! Asks one sidecar for its status and reads its log, and tells the observer what they say.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::Value;
use tokio::sync::Notify;
use tokio::task::JoinHandle;

use crate::client::BoxError;
use crate::observer::Observers;
use crate::{Client, RUNTIME, Status, lock, millis};

const INTERVAL: Duration = millis(200);

#[derive(Clone)]
pub struct Witness {
    pub observer: Option<Arc<Mutex<Observers>>>,
    pub candidate: usize,
    /// It has several Leases, each of which is judged by itself.
    pub has_several: bool,
    pub has_slots: bool,
    /// Brings the next question forward, so that even a brief leader has told of its claim.
    pub became_leader: Arc<Notify>,
}

/// Asks in the background until dropped.
pub struct Polling(JoinHandle<()>);

impl Witness {
    pub async fn ask(&self, listener: &Client, route: &str) -> Result<Vec<Status>, BoxError> {
        let asked = Instant::now();
        let answer = listener
            .fetch(listener.request("GET", route, &[], "")?)
            .await?;
        let heard = Instant::now();
        let body: Value = serde_json::from_str(&answer.body).unwrap_or_default();
        let all = body["leases"].as_array().cloned().unwrap_or(vec![body]);
        let all: Option<Vec<_>> = all.into_iter().map(Status::parse).collect();
        let all = all.ok_or_else(|| format!("not a valid status: {answer:?}"))?;
        for (status, observers) in all
            .iter()
            .filter_map(|it| Some((it, self.observer.as_ref()?)))
        {
            let lease = if self.has_several { &status.lease } else { "" };
            (lock(observers).of(lease)).record(self.candidate, asked, heard, status);
        }
        Ok(all)
    }

    /// A question put to a frozen sidecar stays open, so its first answer on waking is judged too.
    pub fn keep_asking(&self, listener: Client) -> Option<Polling> {
        self.observer.as_ref()?;
        let witness = self.clone();
        let route = if self.has_several {
            "/leases"
        } else {
            "/leader"
        };
        Some(Polling(RUNTIME.spawn(async move {
            loop {
                let _ = witness.ask(&listener, route).await;
                let _ = tokio::time::timeout(INTERVAL, witness.became_leader.notified()).await;
            }
        })))
    }

    /// Takes the lines of one process's log.
    pub fn log_reader(&self) -> impl FnMut(&str) + Send + 'static {
        let (witness, mut tokens) = (self.clone(), BTreeMap::new());
        move |line| {
            let Some(observer) = &witness.observer else {
                return;
            };
            let Ok(line) = line.parse::<Value>() else {
                return;
            };
            let lease = line["lease"].as_str().unwrap_or_default();
            match line["message"].as_str() {
                Some("became leader") => {
                    let new = line["fencing_token"].as_u64().expect("a token");
                    tokens.insert(lease.to_owned(), new);
                    if witness.has_slots && tokens.len() > 1 {
                        lock(observer).two_slots = Some(format!("one pod led in {tokens:?}"));
                    }
                    let (_, latest) = when_written(&line);
                    lock(observer)
                        .of(lease)
                        .record_start(witness.candidate, new, latest);
                    witness.became_leader.notify_one();
                }
                Some("stepped down" | "lost the lead") => {
                    if let Some(old) = tokens.remove(lease) {
                        let (earliest, _) = when_written(&line);
                        lock(observer)
                            .of(lease)
                            .record_end(witness.candidate, old, earliest);
                    }
                }
                _ => {}
            }
        }
    }
}

/// The earliest and the latest that a line's timestamp can be, on the clock of the answers.
fn when_written(line: &Value) -> (Instant, Instant) {
    let stamp = line["timestamp"].as_str().and_then(|it| it.parse().ok());
    let stamp: Timestamp = stamp.expect("a log line has a timestamp");
    let (before, wall, after) = (Instant::now(), Timestamp::now(), Instant::now());
    let age = Duration::try_from(wall.duration_since(stamp)).unwrap_or_default();
    // The timestamp is cut to microseconds.
    (before - age, after - age + Duration::from_micros(1))
}

impl Drop for Polling {
    fn drop(&mut self) {
        self.0.abort();
    }
}
