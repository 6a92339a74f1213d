//! `--events`: changes of our own standing, as Kubernetes Events on the pod.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, timeout, timeout_at};
use tracing::warn;

use super::access::Rule;
use super::api::{Api, Objects, Problem};
use super::story::Happening;
use crate::cluster::render_time;
use crate::config::Pod;
use crate::election::Stamp;
use crate::sidecar::Handle;

/// This many events may come at once, and after that one in each `PERIOD`.
const BURST: u32 = 10;
const PERIOD: Duration = Duration::from_secs(30);
const MOST_ATTEMPTS: u32 = 3;
const BETWEEN_ATTEMPTS: Duration = Duration::from_secs(2);
/// Leaves room in an event's name for a suffix.
const LONGEST_STEM: usize = 200;

struct Event {
    at: Stamp,
    kind: &'static str,
    reason: &'static str,
    message: String,
}

pub struct Recorder {
    handle: Handle,
    pod: Pod,
    events: Objects,
}

impl Recorder {
    pub fn new(pod: Pod, api: &Api, handle: Handle) -> Self {
        Self {
            events: api.objects(Rule::events(), &pod.namespace),
            handle,
            pod,
        }
    }

    /// Returns when the election has ended and all is told.
    pub async fn run(self) {
        let mut happenings = self.handle.happenings();
        // When the whole burst is available again.
        let mut rested = Instant::now();
        let mut failing = false;
        while let Some((at, happening)) = happenings.next().await {
            let Some(mut event) = self.describe(at, happening) else {
                continue;
            };
            let wait = rested.saturating_duration_since(Instant::now() + PERIOD * (BURST - 1));
            if !wait.is_zero() {
                // Only the latest is told, so that the last event is never out of date.
                let (allowed, mut skipped) = (Instant::now() + wait, 0_u32);
                while let Ok(Some((at, later))) = timeout_at(allowed, happenings.next()).await {
                    if let Some(later) = self.describe(at, later) {
                        (event, skipped) = (later, skipped.saturating_add(1));
                    }
                }
                if skipped > 0 {
                    event.message += &format!(" ({skipped} earlier changes were not recorded)");
                }
            }
            rested = rested.max(Instant::now()) + PERIOD;
            let problem = self.record(&event).await.err();
            if let Some(problem) = problem.as_ref().filter(|_| !failing) {
                warn!(detail = problem.message, "cannot record events");
            }
            failing = problem.is_some();
        }
    }

    fn describe(&self, at: Stamp, happening: Happening) -> Option<Event> {
        let who = self.handle.who();
        let (id, lease) = (&who.me.id, &who.lease);
        let (kind, reason, message) = match happening {
            Happening::BecameLeader { token, resumed } => {
                let again = if resumed { " again" } else { "" };
                let message =
                    format!("{id} became leader of {lease}{again}, with fencing token {token}");
                ("Normal", "BecameLeader", message)
            }
            Happening::SteppedDown(reason) => {
                let message = format!("{id} stepped down from {lease}: {}", reason.name());
                ("Normal", "SteppedDown", message)
            }
            Happening::Lost { cause, message } => {
                let message = format!("{id} lost the lead of {lease}: {cause}: {message}");
                ("Warning", "LostLead", message)
            }
            _ => return None,
        };
        Some(Event {
            at,
            kind,
            reason,
            message,
        })
    }

    async fn record(&self, event: &Event) -> Result<(), Problem> {
        let (object, mut attempts) = (self.render(event), 0);
        loop {
            // A loss is mostly an outage, and can be told when that is over.
            let mut snapshots = self.handle.snapshots();
            let idle = snapshots.wait_for(|snapshot| snapshot.report.overdue_since.is_none());
            drop(idle.await);
            attempts += 1;
            match self.events.create(&object).await {
                // The name is the same each time, so 409 means that an earlier attempt got through.
                Ok(_)
                | Err(Problem {
                    code: Some(409), ..
                }) => return Ok(()),
                Err(problem) if problem.lasting || attempts == MOST_ATTEMPTS => {
                    return Err(problem);
                }
                Err(_) => drop(timeout(BETWEEN_ATTEMPTS, self.handle.ended()).await),
            }
        }
    }

    fn render(&self, event: &Event) -> Value {
        let (pod, time) = (&self.pod, render_time(event.at));
        let stem = pod.name.get(..LONGEST_STEM).unwrap_or(&pod.name);
        let stem = stem.trim_end_matches(['.', '-']);
        let name = format!("{stem}.{:x}{:04x}", event.at.0, fastrand::u16(..));
        let lease = &self.handle.who().lease;
        json!({
            "metadata": {"name": name},
            "involvedObject": {
                "apiVersion": "v1", "kind": "Pod",
                "namespace": pod.namespace, "name": pod.name, "uid": pod.uid,
            },
            "related": {
                "apiVersion": "coordination.k8s.io/v1", "kind": "Lease",
                "namespace": lease.namespace, "name": lease.name,
            },
            "type": event.kind,
            "reason": event.reason,
            "message": event.message,
            "source": {"component": "leasehold", "host": pod.node},
            "reportingComponent": "leasehold",
            "firstTimestamp": time,
            "lastTimestamp": time,
            "count": 1,
        })
    }
}
