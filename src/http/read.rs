//! The routes that only read. Each answer is worked out when it is asked for.

use http::StatusCode;
use serde_json::json;

use super::reply::{self, Refusal, Response};
use crate::sidecar::Handle;
use crate::status::{State, TimingsInMillis, millis};

pub fn leader(handle: &Handle) -> Response {
    reply::json(StatusCode::OK, &handle.status())
}

pub fn ready(handle: &Handle) -> Result<Response, Refusal> {
    if handle.is_ready() {
        return Ok(passed());
    }
    Err(Refusal::unavailable(match handle.status().trouble {
        Some(trouble) => trouble.message,
        None => "the Lease has not been read and tried yet".into(),
    }))
}

pub fn ready_in(handle: &Handle, passing: &[State]) -> Result<Response, Refusal> {
    let state = handle.status().state;
    if passing.contains(&state) {
        return Ok(passed());
    }
    let why = format!("not the leader: the state is {}", state.name());
    Err(Refusal::unavailable(why))
}

pub async fn alive(handle: &Handle) -> Result<Response, Refusal> {
    if handle.is_alive().await {
        return Ok(passed());
    }
    Err(Refusal::unavailable("the election loop does not turn"))
}

pub fn metrics(handle: &Handle) -> Response {
    let format = "text/plain; version=0.0.4; charset=utf-8";
    reply::whole(StatusCode::OK, format, handle.metrics().into())
}

pub fn timings(handle: &Handle) -> Response {
    let timings = handle.who().timings;
    let timings = TimingsInMillis {
        lease_duration_ms: millis(timings.lease_duration),
        renew_deadline_ms: millis(timings.renew_deadline),
        retry_period_ms: millis(timings.retry_period),
        drain_timeout_ms: millis(timings.drain_timeout),
    };
    reply::json(StatusCode::OK, &timings)
}

pub fn old_name(handle: &Handle) -> Response {
    reply::json(StatusCode::OK, &json!({ "name": handle.status().name }))
}

pub fn old_health(handle: &Handle) -> Result<Response, Refusal> {
    let name = handle.status().name;
    if name.is_empty() {
        let why = "no leader is known".into();
        return Err(Refusal(StatusCode::INTERNAL_SERVER_ERROR, why));
    }
    Ok(reply::json(StatusCode::OK, &json!({ "name": name })))
}

pub fn old_is_leader(handle: &Handle) -> Response {
    let answer = json!({ "isLeader": handle.status().is_leader });
    reply::json(StatusCode::OK, &answer)
}

fn passed() -> Response {
    reply::json(StatusCode::OK, &json!({ "ok": true }))
}
