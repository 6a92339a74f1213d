//! The routes that only read. Each answer is worked out when it is asked for.

use axum::extract::State;
use http::StatusCode;
use serde_json::json;

use super::Shared;
use super::extract::{NoParameters, Query};
use super::reply::{ApiError, Reply, ok, respond};
use crate::status::State::Unconfirmed;
use crate::status::{Status, TimingsInMillis};

pub async fn leader(handle: State<Shared>, query: Query) -> Reply {
    let [] = query.parameters([])?;
    ok(&query.status_for_client(handle.status()))
}

pub async fn ready(handle: State<Shared>, _: NoParameters) -> Reply {
    let report = handle.snapshot().report.clone();
    let awaits_server = handle.snapshot().supervised.is_some_and(|it| !it.is_ready);
    if report.ready && awaits_server {
        return Err(ApiError::unavailable(
            "the supervised server has yet to follow or be promoted, and then pass its check",
        ));
    } else if report.ready && report.awaits_listing {
        return Err(ApiError::unavailable(
            "the leader has yet to list this pod as a candidate",
        ));
    } else if report.ready {
        return passed();
    }
    Err(ApiError::unavailable(match handle.status().trouble {
        Some(trouble) => trouble.message,
        None => "the Lease has not been read and tried yet".into(),
    }))
}

pub async fn ready_as_leader(handle: State<Shared>, _: NoParameters) -> Reply {
    pass_if_serving(&handle.status())
}

pub async fn ready_as_holder(handle: State<Shared>, _: NoParameters) -> Reply {
    let status = handle.status();
    // A supervised server has been demoted by then.
    if status.state == Unconfirmed && handle.snapshot().supervised.is_none() {
        return passed();
    }
    pass_if_serving(&status)
}

pub async fn alive(handle: State<Shared>, _: NoParameters) -> Reply {
    if handle.is_alive().await {
        return passed();
    }
    Err(ApiError::unavailable("the election loop does not turn"))
}

pub async fn metrics(handle: State<Shared>, _: NoParameters) -> Reply {
    let format = Some("text/plain; version=0.0.4; charset=utf-8");
    Ok(respond(StatusCode::OK, format, handle.metrics().into()))
}

pub async fn candidates(handle: State<Shared>, _: NoParameters) -> Reply {
    ok(&handle.candidates())
}

pub async fn timings(handle: State<Shared>, _: NoParameters) -> Reply {
    ok(&TimingsInMillis::from(handle.settings.timings))
}

/// Like the electors that they stand in for, this and the next two ignore a query.
pub async fn old_name(handle: State<Shared>) -> Reply {
    ok(&json!({ "name": handle.status().name }))
}

pub async fn old_health(handle: State<Shared>) -> Reply {
    let name = handle.status().name;
    if name.is_empty() {
        let why = "no leader is known".into();
        return Err(ApiError(StatusCode::INTERNAL_SERVER_ERROR, why));
    }
    ok(&json!({ "name": name }))
}

pub async fn old_is_leader(handle: State<Shared>) -> Reply {
    ok(&json!({ "isLeader": handle.status().is_leader }))
}

fn pass_if_serving(status: &Status) -> Reply {
    if status.serving {
        return passed();
    }
    Err(ApiError::unavailable(match status.is_leader {
        true => "this pod leads, but its supervised server is not promoted".into(),
        false => format!("not the leader: the state is {}", status.state.name()),
    }))
}

fn passed() -> Reply {
    ok(&json!({ "ok": true }))
}
