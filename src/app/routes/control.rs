//! The routes that act on the election: holds, step-down and the priority.

use std::time::Duration;

use axum::body::Body;
use futures_util::future::{join_all, try_join_all};
use http::StatusCode;
use serde_json::json;

use super::directory::{Any, One};
use super::extract::{FromPod, NoParameters, Query};
use super::reply::{self, ApiError, Reply};
use crate::election::{Denial, MOST_HOLDS, Priority};
use crate::status::{Hold, Statuses, millis};
use crate::util::duration::{self, show};
use crate::util::{clock, names, priority};

const LONGEST_NAME: usize = 128;
const USUAL_PAUSE: Duration = Duration::from_secs(5);

pub async fn hold(_: FromPod, election: One, query: Query) -> Reply {
    let ([length], name) = (query.parameters(["for"])?, name_in_path(&query)?);
    let length = length.parse(|text| duration::parse_or("max", text))?;
    let length = length.filter(|length| !length.is_zero()).ok_or_else(|| {
        ApiError::bad_request("'for' must say how long to hold, as in ?for=5s or ?for=max")
    })?;
    // On a spare, any slot refuses.
    let handle = election.own().unwrap_or(election.first());
    let verdict = handle.order(move |it, now| it.hold(now, &name, length));
    let (why, longest) = match verdict.await? {
        Ok(grant) => {
            return reply::ok(&Hold {
                fencing_token: grant.token,
                fencing_token_str: grant.token.to_string(),
                expires_in_ms: millis(grant.until.since(clock::now())),
                draining: grant.draining,
                slot: handle.settings.slot(),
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

pub async fn end_hold(_: FromPod, election: One, query: Query) -> Reply {
    let ([], name) = (query.parameters([])?, name_in_path(&query)?);
    let end = election.iter().map(|handle| {
        let name = name.clone();
        handle.order(move |it, _| it.end_hold(&name))
    });
    // An election that has ended has no holds, which is all that the caller wants.
    join_all(end).await;
    Ok(reply::respond(StatusCode::NO_CONTENT, None, Body::empty()))
}

pub async fn step_down(_: FromPod, all: Any, query: Query) -> Reply {
    let [pause, successor] = query.parameters(["for", "to"])?;
    let pause = pause.parse(|text| duration::parse_or("forever", text))?;
    let successor = successor.parse(names::label_text)?.map(Into::into);
    let pause = pause.unwrap_or(USUAL_PAUSE);
    try_join_all(all.iter().map(|it| it.step_down(pause, successor.clone()))).await?;
    if all.0.has_one_status() {
        return reply::ok(&query.status_for_client(all.status()));
    }
    let leases = all.statuses();
    reply::ok(&Statuses { leases })
}

pub async fn set_priority(_: FromPod, election: One, query: Query) -> Reply {
    let [value] = query.parameters(["value"])?;
    let missing = || ApiError::bad_request("'value' must give the priority, as in ?value=200");
    let value = value.parse(priority)?.ok_or_else(missing)?;
    override_priority(election, Some(value)).await
}

pub async fn reset_priority(_: FromPod, election: One, _: NoParameters) -> Reply {
    override_priority(election, None).await
}

async fn override_priority(election: One, value: Option<Priority>) -> Reply {
    let orders = election
        .iter()
        .map(|it| it.order(move |it, now| it.set_priority(now, value)));
    try_join_all(orders).await?;
    reply::ok(&election.status())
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
