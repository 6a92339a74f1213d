//! The routes that act on the election: holds, step-down and the priority.

use std::time::Duration;

use axum::body::Body;
use axum::extract::State;
use http::StatusCode;
use serde_json::json;

use super::Shared;
use super::extract::{FromPod, NoParameters, Query};
use super::reply::{self, ApiError, Reply};
use crate::election::{Denial, MOST_HOLDS};
use crate::status::{Hold, millis};
use crate::util::duration::{self, show};
use crate::util::{clock, names, priority};

const LONGEST_NAME: usize = 128;
const USUAL_PAUSE: Duration = Duration::from_secs(5);

pub async fn hold(handle: State<Shared>, _: FromPod, query: Query) -> Reply {
    let ([length], name) = (query.parameters(["for"])?, name_in_path(&query)?);
    let length = length.parse(|text| duration::parse_or("max", text))?;
    let length = length.filter(|length| !length.is_zero()).ok_or_else(|| {
        ApiError::bad_request("'for' must say how long to hold, as in ?for=5s or ?for=max")
    })?;
    let verdict = handle.order(move |it, now| it.hold(now, &name, length));
    let (why, longest) = match verdict.await? {
        Ok(grant) => {
            return reply::ok(&Hold {
                fencing_token: grant.token,
                fencing_token_str: grant.token.to_string(),
                expires_in_ms: millis(grant.until.since(clock::now())),
                draining: grant.draining,
            });
        }
        Err(Denial::TooMany) => {
            let why = format!("{MOST_HOLDS} holds are running; end one first");
            return Err(ApiError(StatusCode::TOO_MANY_REQUESTS, why));
        }
        Err(Denial::NotLeader) => ("this pod does not lead".into(), 0),
        Err(Denial::Draining) => ("this pod is handing over, so no new hold starts".into(), 0),
        Err(Denial::TooLong { longest }) => {
            let why = format!(
                "only {} can be promised now; ask for less, and extend the hold as the work goes on",
                show(longest)
            );
            (why, millis(longest))
        }
    };
    let refusal = json!({ "error": why, "max_ms": longest });
    Ok(reply::json(StatusCode::CONFLICT, &refusal))
}

pub async fn end_hold(handle: State<Shared>, _: FromPod, query: Query) -> Reply {
    let ([], name) = (query.parameters([])?, name_in_path(&query)?);
    // An election that has ended has no holds, which is all that the caller wants.
    let _ = handle.order(move |it, _| it.end_hold(&name)).await;
    Ok(reply::respond(StatusCode::NO_CONTENT, None, Body::empty()))
}

pub async fn step_down(handle: State<Shared>, _: FromPod, query: Query) -> Reply {
    let [pause, successor] = query.parameters(["for", "to"])?;
    let pause = pause.parse(|text| duration::parse_or("forever", text))?;
    let successor = successor.parse(names::label_text)?.map(Into::into);
    (handle.step_down(pause.unwrap_or(USUAL_PAUSE), successor)).await?;
    reply::ok(&query.status_for_client(handle.status()))
}

pub async fn set_priority(handle: State<Shared>, _: FromPod, query: Query) -> Reply {
    let [value] = query.parameters(["value"])?;
    let missing = || ApiError::bad_request("'value' must give the priority, as in ?value=200");
    let value = value.parse(priority)?.ok_or_else(missing)?;
    (handle.order(move |it, now| it.set_priority(now, Some(value)))).await?;
    reply::ok(&handle.status())
}

pub async fn reset_priority(handle: State<Shared>, _: FromPod, _: NoParameters) -> Reply {
    handle.order(|it, now| it.set_priority(now, None)).await?;
    reply::ok(&handle.status())
}

/// Undecoded, and only what no client escapes, so that a name has one spelling.
pub fn name_in_path(query: &Query) -> Result<String, ApiError> {
    let last = query.uri.path().rsplit('/').next();
    name(last.unwrap_or_default()).map_err(ApiError::bad_request)
}

pub fn name(name: &str) -> Result<String, String> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    if (1..=LONGEST_NAME).contains(&name.len()) && name.chars().all(allowed) {
        return Ok(name.to_owned());
    }
    Err(format!(
        "a name is 1 to {LONGEST_NAME} letters, digits, '-', '_' and '.'"
    ))
}
