//! The routes that only read. Each answer is worked out when it is asked for.

use std::convert::Infallible;

use axum::body::Body;
use futures_util::future::join_all;
use futures_util::stream;
use http::StatusCode;
use http::header::CONTENT_LENGTH;
use serde_json::json;

use super::directory::{Any, One};
use super::extract::{NoParameters, Query};
use super::reply::{ApiError, Reply, ok, respond};
use crate::sidecar::Handle;
use crate::status::State::Unconfirmed;
use crate::status::{Status, Statuses, TimingsInMillis};

pub async fn leader(election: One, query: Query) -> Reply {
    let [] = query.parameters([])?;
    ok(&query.status_for_client(election.status()))
}

pub async fn leases(all: Any, _: NoParameters) -> Reply {
    let leases = all.statuses();
    ok(&Statuses { leases })
}

pub async fn ready(all: Any, _: NoParameters) -> Reply {
    let Some((handle, why)) = all.iter().find_map(|it| Some((it, why_not_ready(it)?))) else {
        return passed();
    };
    Err(ApiError::unavailable(
        match handle.settings.lease_among_several() {
            Some(lease) => format!("{lease}: {why}"),
            None => why,
        },
    ))
}

fn why_not_ready(handle: &Handle) -> Option<String> {
    let snapshot = handle.snapshot().clone();
    if !snapshot.report.ready {
        let trouble = handle.status().trouble.map(|it| it.message);
        Some(trouble.unwrap_or_else(|| "the Lease has not been read and tried yet".into()))
    } else if snapshot.supervised.is_some_and(|it| !it.is_ready) {
        Some(
            "the supervised server has yet to follow or be promoted, and then pass its check"
                .into(),
        )
    } else {
        let why = "the leader has yet to list this pod as a candidate";
        snapshot.report.awaits_listing.then(|| why.into())
    }
}

pub async fn ready_as_leader(election: One, _: NoParameters) -> Reply {
    pass_if_serving(&election.status())
}

pub async fn ready_as_holder(election: One, _: NoParameters) -> Reply {
    let status = election.status();
    // A supervised server has been demoted by then.
    if status.state == Unconfirmed && election.first().snapshot().supervised.is_none() {
        return passed();
    }
    pass_if_serving(&status)
}

pub async fn alive(all: Any, _: NoParameters) -> Reply {
    if !join_all(all.iter().map(Handle::is_alive))
        .await
        .contains(&false)
    {
        return passed();
    }
    Err(ApiError::unavailable("the election loop does not turn"))
}

pub async fn metrics(all: Any, _: NoParameters) -> Reply {
    let format = Some("text/plain; version=0.0.4; charset=utf-8");
    let parts = all.metrics();
    let length: usize = parts.iter().map(String::len).sum();
    let body = Body::from_stream(stream::iter(parts.into_iter().map(Ok::<_, Infallible>)));
    let mut response = respond(StatusCode::OK, format, body);
    response.headers_mut().insert(CONTENT_LENGTH, length.into());
    Ok(response)
}

pub async fn candidates(election: One, _: NoParameters) -> Reply {
    ok(&election.candidates())
}

pub async fn timings(all: Any, _: NoParameters) -> Reply {
    ok(&TimingsInMillis::from(all.first().settings.timings))
}

/// Like the electors that they stand in for, this and the next two ignore a query.
pub async fn old_name(election: One) -> Reply {
    ok(&json!({ "name": election.status().name }))
}

/// It is used as a probe, so it passes on a spare too.
pub async fn old_health(election: One) -> Reply {
    let mut statuses = [election.status()].into_iter().chain(election.statuses());
    let Some(known) = statuses.find(|it| !it.name.is_empty()) else {
        let why = "no leader is known".into();
        return Err(ApiError(StatusCode::INTERNAL_SERVER_ERROR, why));
    };
    ok(&json!({ "name": known.name }))
}

pub async fn old_is_leader(election: One) -> Reply {
    ok(&json!({ "isLeader": election.status().is_leader }))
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
