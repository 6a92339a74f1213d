//! The routes that act on the election: holds and step-down.

use std::time::Duration;

use http::StatusCode;
use serde_json::json;

use super::parameters::Parameters;
use super::read;
use super::reply::{self, Refusal, Response};
use crate::clock;
use crate::config::duration::{self, show};
use crate::config::names;
use crate::election::{Denial, MOST_HOLDS};
use crate::sidecar::Handle;
use crate::status::{Hold, millis};

const LONGEST_NAME: usize = 128;
const USUAL_PAUSE: Duration = Duration::from_secs(5);

pub async fn hold(handle: &Handle, name: &str, query: &Parameters) -> Result<Response, Refusal> {
    let name = hold_name(name)?;
    let length = query.get("for", |text| duration::parse_or("max", text))?;
    let length = length.filter(|length| !length.is_zero()).ok_or_else(|| {
        Refusal::bad_request("'for' must say how long to hold, as in ?for=5s or ?for=max")
    })?;
    let (why, longest) = match handle.hold(name, length).await? {
        Ok(grant) => {
            let hold = Hold {
                fencing_token: grant.token,
                expires_in_ms: millis(grant.until.since(clock::now())),
                draining: grant.draining,
            };
            return Ok(reply::json(StatusCode::OK, &hold));
        }
        Err(Denial::TooMany) => {
            let why = format!("{MOST_HOLDS} holds are running; end one first");
            return Err(Refusal(StatusCode::TOO_MANY_REQUESTS, why));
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

pub async fn end_hold(handle: &Handle, name: &str) -> Result<Response, Refusal> {
    // An election that has ended has no holds, which is all that the caller wants.
    let _ = handle.end_hold(hold_name(name)?).await;
    Ok(reply::no_content())
}

pub async fn step_down(handle: &Handle, query: &Parameters) -> Result<Response, Refusal> {
    let pause = query.get("for", |text| duration::parse_or("forever", text))?;
    let successor = query.get("to", names::label_text)?;
    handle
        .step_down(pause.unwrap_or(USUAL_PAUSE), successor.map(Into::into))
        .await?;
    Ok(read::leader(handle))
}

/// Only what no client escapes, so that a hold has one spelling.
fn hold_name(name: &str) -> Result<String, Refusal> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    if (1..=LONGEST_NAME).contains(&name.len()) && name.chars().all(allowed) {
        return Ok(name.to_owned());
    }
    Err(Refusal::bad_request(format!(
        "a hold's name is 1 to {LONGEST_NAME} letters, digits, '-', '_' and '.'"
    )))
}
