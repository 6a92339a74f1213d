//! `--events`: changes of our own standing, as Kubernetes Events on the pod.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::{Event, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::RecvError;
use tokio::time::{Instant, timeout, timeout_at};
use tracing::warn;

use super::objects::{Error, ErrorKind, Objects, Throttle};
use super::pod::Pod;
use crate::cluster::Rule;
use crate::election::{Change, Reason, Stamp};
use crate::sidecar::{Handle, Transition};
use crate::util::text::clip;

/// This many events may come at once, and after that one in each `PERIOD`.
const BURST: u32 = 10;
const PERIOD: Duration = Duration::from_secs(30);
const MOST_ATTEMPTS: u32 = 3;
const BETWEEN_ATTEMPTS: Duration = Duration::from_secs(2);
/// Leaves room in an event's name for a suffix.
const LONGEST_STEM: usize = 200;

pub fn rule() -> Rule {
    Rule::of::<Event>(&[], &["create"])
}

pub struct Recorder {
    handle: Handle,
    transitions: Receiver<(Stamp, Transition)>,
    pod: Pod,
    events: Objects,
}

impl Recorder {
    pub fn new(pod: Pod, throttle: &Arc<Throttle>) -> Self {
        Self {
            handle: throttle.handle.clone(),
            transitions: throttle.handle.transitions(),
            events: throttle.objects(rule(), &pod.namespace),
            pod,
        }
    }

    /// Returns when the election has ended and all is told.
    pub async fn run(mut self) {
        // When the whole burst is available again.
        let mut refilled = Instant::now();
        let mut failing = false;
        while let Some(mut event) = self.next().await {
            let wait = refilled.saturating_duration_since(Instant::now() + PERIOD * (BURST - 1));
            // Only the latest is told, so that the last event is never out of date.
            let (allowed, mut skipped) = (Instant::now() + wait, 0_u32);
            while !wait.is_zero()
                && let Ok(Some(later)) = timeout_at(allowed, self.next()).await
            {
                (event, skipped) = (later, skipped.saturating_add(1));
            }
            if let Some(message) = event.message.as_mut().filter(|_| skipped > 0) {
                *message += &format!(" ({skipped} earlier changes were not recorded)");
            }
            refilled = refilled.max(Instant::now()) + PERIOD;
            let error = self.record(&event).await.err();
            if let Some(error) = error.as_ref().filter(|_| !failing) {
                warn!(detail = error.to_string(), "cannot record events");
            }
            failing = error.is_some();
        }
    }

    /// Safe to cancel.
    async fn next(&mut self) -> Option<Event> {
        let (id, lease) = (&self.handle.settings.me.id, &self.handle.settings.lease);
        loop {
            let (at, kind, reason, what) = match self.transitions.recv().await {
                Ok((
                    at,
                    Transition::BecameLeader {
                        token,
                        resumed,
                        takeover,
                    },
                )) => {
                    let again = if resumed { " again" } else { "" };
                    let why = takeover.as_ref().map(describe).unwrap_or_default();
                    let what =
                        format!("became leader of {lease}{again}, with fencing token {token}{why}");
                    (at, "Normal", "BecameLeader", what)
                }
                Ok((at, Transition::SteppedDown(reason))) => {
                    let what = format!("stepped down from {lease}: {}", reason.name());
                    let is_bad = reason == Reason::CommandFailed;
                    let kind = if is_bad { "Warning" } else { "Normal" };
                    (at, kind, "SteppedDown", what)
                }
                Ok((at, Transition::Lost(loss))) => {
                    let (cause, detail) = loss.cause_and_detail();
                    let what = format!("lost the lead of {lease}: {cause}: {detail}");
                    (at, "Warning", "LostLead", what)
                }
                Ok(_) | Err(RecvError::Lagged(_)) => continue,
                Err(RecvError::Closed) => return None,
            };
            return Some(self.event(at, kind, reason, format!("{id} {what}")));
        }
    }

    async fn record(&self, event: &Event) -> Result<(), Error> {
        let mut attempts = 0;
        loop {
            // A loss is mostly an outage, and can be told when that is over.
            let _ = (self.handle.wait_for(|it| it.report.overdue_since.is_none())).await;
            attempts += 1;
            match self.events.create(event).await {
                // The name is the same each time, so 409 means that an earlier attempt got through.
                Ok(_) | Err(Error(ErrorKind::Conflict, _)) => return Ok(()),
                Err(error) if error.needs_a_person() || attempts == MOST_ATTEMPTS => {
                    return Err(error);
                }
                Err(_) => drop(timeout(BETWEEN_ATTEMPTS, self.handle.ended()).await),
            }
        }
    }

    fn event(&self, at: Stamp, kind: &str, reason: &str, message: String) -> Event {
        let (pod, lease) = (&self.pod, &self.handle.settings.lease);
        let time = Timestamp::from_microsecond(at.0).ok().map(Time);
        let mut event = Event {
            involved_object: pod.reference(),
            related: Some(ObjectReference {
                api_version: Some("coordination.k8s.io/v1".into()),
                kind: Some("Lease".into()),
                namespace: Some(lease.namespace.clone()),
                name: Some(lease.name.clone()),
                ..Default::default()
            }),
            type_: Some(kind.into()),
            reason: Some(reason.into()),
            message: Some(message),
            source: Some(EventSource {
                component: Some("leasehold".into()),
                host: pod.node.clone(),
            }),
            reporting_component: Some("leasehold".into()),
            first_timestamp: time.clone(),
            last_timestamp: time,
            count: Some(1),
            ..Event::default()
        };
        let stem = pod.name.get(..LONGEST_STEM).unwrap_or(&pod.name);
        let stem = stem.trim_end_matches(['.', '-']);
        event.metadata.name = Some(format!("{stem}.{:x}{:04x}", at.0, fastrand::u16(..)));
        event.involved_object.api_version = Some("v1".into());
        event
    }
}

fn describe(takeover: &Change) -> String {
    let reason = clip(&takeover.reason);
    match &takeover.from {
        Some(predecessor) => format!(", after {}: {reason}", clip(predecessor)),
        None => format!(": {reason}"),
    }
}
