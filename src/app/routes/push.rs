//! The routes that wait for a change: the long poll and server-sent events.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::body::Body;
use bytes::Bytes;
use futures_util::stream;
use http::StatusCode;
use serde_json::json;
use tokio::time::timeout;

use super::directory::One;
use super::extract::{NoParameters, Query};
use super::reply::{self, ApiError, Reply};
use crate::net::OpenRequest;
use crate::sidecar::Elections;
use crate::util::duration::{self, show};

const USUAL_WAIT: Duration = Duration::from_secs(60);
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 60 * 60);
const HEARTBEAT: Duration = Duration::from_secs(15);

type Open = Extension<Arc<OpenRequest>>;

pub async fn leader(election: One, open: Open, query: Query) -> Reply {
    let [wait, limit] = query.parameters(["wait", "timeout"])?;
    let wants_lead = wait.parse(|text| match text {
        "leader" => Ok(true),
        "follower" => Ok(false),
        _ => Err("use leader or follower".into()),
    })?;
    let limit = limit.parse(|text| match duration::parse(text)? {
        limit if limit > LONGEST_WAIT => Err(format!("use at most {}", show(LONGEST_WAIT))),
        limit => Ok(limit),
    })?;
    match wants_lead {
        // Boxed, or every request would carry room for it.
        Some(wants_lead) => Box::pin(long_poll(&election, &open, &query, wants_lead, limit)).await,
        None if limit.is_none() => reply::ok(&query.status_for_client(election.status())),
        None => Err(ApiError::bad_request(
            "'timeout' needs wait=leader or wait=follower",
        )),
    }
}

async fn long_poll(
    election: &Elections,
    open: &OpenRequest,
    query: &Query,
    wants_lead: bool,
    limit: Option<Duration>,
) -> Reply {
    let mut feed = election.status_feed();
    let arrival = async {
        let mut is_waiting = false;
        while let Some(status) = feed.next().await {
            if status.is_leader == wants_lead {
                return Ok(Some(status));
            }
            if !std::mem::replace(&mut is_waiting, true) {
                start_waiting(open)?;
            }
        }
        Ok::<_, ApiError>(None)
    };
    let why = match timeout(limit.unwrap_or(USUAL_WAIT), arrival).await {
        Ok(arrived) => match arrived? {
            Some(status) => return reply::ok(&query.status_for_client(status)),
            None => "the sidecar is stopping",
        },
        Err(_) => "the wait timed out",
    };
    let mut status = json!(election.status());
    status["error"] = why.into();
    Ok(reply::json(StatusCode::SERVICE_UNAVAILABLE, &status))
}

/// hyper asks for an event only when it has room for one, so a slow reader has no queue here.
pub async fn events(election: One, open: Open, _: NoParameters) -> Reply {
    start_waiting(&open)?;
    let frames = stream::unfold((election.status_feed(), open), |(mut feed, open)| async {
        let event = match timeout(HEARTBEAT, feed.next()).await {
            Ok(status) => format!("data: {}\n\n", serde_json::to_string(&status?).ok()?).into(),
            Err(_) => Bytes::from_static(b": heartbeat\n\n"),
        };
        Some((Ok::<_, Infallible>(event), (feed, open)))
    });
    let body = Body::from_stream(frames);
    Ok(reply::respond(
        StatusCode::OK,
        Some("text/event-stream"),
        body,
    ))
}

fn start_waiting(open: &OpenRequest) -> Result<(), ApiError> {
    if open.start_waiting() {
        return Ok(());
    }
    let why = "too many long polls and event streams are open".into();
    Err(ApiError(StatusCode::TOO_MANY_REQUESTS, why))
}
