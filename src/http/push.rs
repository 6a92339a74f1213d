//! The routes that wait for a change: the long poll and server-sent events.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use bytes::Bytes;
use futures_util::stream;
use http::StatusCode;
use serde_json::json;
use tokio::time::timeout;

use super::connections::Visit;
use super::parameters::Parameters;
use super::reply::{self, Refusal, Response};
use crate::config::duration::{self, show};
use crate::sidecar::Handle;

const USUAL_WAIT: Duration = Duration::from_secs(60);
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 60 * 60);
const HEARTBEAT: Duration = Duration::from_secs(15);

pub async fn long_poll(
    handle: &Handle,
    visit: &Visit,
    query: &Parameters,
) -> Result<Response, Refusal> {
    let wants_lead = query.get("wait", |text| match text {
        "leader" => Ok(true),
        "follower" => Ok(false),
        _ => Err("use leader or follower".into()),
    })?;
    let wants_lead = wants_lead
        .ok_or_else(|| Refusal::bad_request("'timeout' needs wait=leader or wait=follower"))?;
    let limit = query.get("timeout", |text| match duration::parse(text)? {
        limit if limit > LONGEST_WAIT => Err(format!("use at most {}", show(LONGEST_WAIT))),
        limit => Ok(limit),
    })?;

    let mut changes = handle.changes();
    let arrival = async {
        let mut is_waiting = false;
        while let Some(status) = changes.next().await {
            if status.is_leader == wants_lead {
                return Ok(Some(status));
            }
            if !std::mem::replace(&mut is_waiting, true) {
                start_waiting(visit)?;
            }
        }
        Ok::<_, Refusal>(None)
    };
    let why = match timeout(limit.unwrap_or(USUAL_WAIT), arrival).await {
        Ok(arrived) => match arrived? {
            Some(status) => return Ok(reply::json(StatusCode::OK, &status)),
            None => "the sidecar is stopping",
        },
        Err(_) => "the wait timed out",
    };
    let mut status = json!(handle.status());
    status["error"] = why.into();
    Ok(reply::json(StatusCode::SERVICE_UNAVAILABLE, &status))
}

/// hyper asks for an event only when it has room for one, so a slow reader has no queue here.
pub fn events(handle: &Handle, visit: Arc<Visit>) -> Result<Response, Refusal> {
    start_waiting(&visit)?;
    let frames = stream::unfold((handle.changes(), visit), |(mut changes, visit)| async {
        let event = match timeout(HEARTBEAT, changes.next()).await {
            Ok(status) => format!("data: {}\n\n", serde_json::to_string(&status?).ok()?).into(),
            Err(_) => Bytes::from_static(b": heartbeat\n\n"),
        };
        Some((Ok::<_, Infallible>(event), (changes, visit)))
    });
    Ok(reply::event_stream(Body::from_stream(frames)))
}

fn start_waiting(visit: &Visit) -> Result<(), Refusal> {
    if visit.start_waiting() {
        return Ok(());
    }
    let why = "too many long polls and event streams are open".into();
    Err(Refusal(StatusCode::TOO_MANY_REQUESTS, why))
}
