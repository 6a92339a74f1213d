//! The routes by which a wrapper shows that it is there, tells of its server, and says goodbye.

use std::convert::Infallible;
use std::sync::Arc;

use axum::Extension;
use axum::body::Body;
use bytes::Bytes;
use futures_util::stream;
use http::StatusCode;

use super::control::{name, name_in_path};
use super::extract::{FromPod, Query};
use super::reply::{self, ApiError, Reply, respond};
use crate::app::attachments::{Attachments, Kind};
use crate::app::server::{Report, Serving};
use crate::net::OpenRequest;
use crate::util::{duration, priority};

type All = Extension<Arc<Attachments>>;

/// The answer has no content, and ends only with the election.
pub async fn attach(
    all: All,
    open: Extension<Arc<OpenRequest>>,
    _: FromPod,
    query: Query,
) -> Reply {
    let ([server], name) = (query.parameters(["server"])?, name_in_path(&query)?);
    let kind = server.parse(|text| match text {
        "replica" => Ok(Kind::Replica),
        "primary" => Ok(Kind::Primary),
        _ => Err("use replica or primary".into()),
    })?;
    if kind.is_some() && !all.are_needed() {
        let why = "the sidecar must run with '--app-health supervised', or 'attached'".into();
        return Err(ApiError(StatusCode::PRECONDITION_FAILED, why));
    }
    if !open.start_attachment() {
        let why = "too many wrappers are attached".into();
        return Err(ApiError(StatusCode::TOO_MANY_REQUESTS, why));
    }
    let attached = all.0.clone().attach(name, kind.unwrap_or(Kind::Plain));
    let connected = attached
        .await
        .map_err(|why| ApiError(StatusCode::CONFLICT, why.into()))?;
    let body = Body::from_stream(stream::once(async move {
        all.handle.ended().await;
        drop((open, connected));
        Ok::<_, Infallible>(Bytes::new())
    }));
    Ok(respond(StatusCode::OK, None, body))
}

pub async fn leave(all: All, _: FromPod, query: Query) -> Reply {
    let [status, stopping] = query.parameters(["status", "stopping"])?;
    let name = name_in_path(&query)?;
    let status = status.parse(|text| text.parse().map_err(|_| "use 0 to 255".into()))?;
    let stopping = stopping.parse(boolean)?;
    let failure = status.filter(|status| *status != 0);
    // An election that has ended has nothing to hand over.
    let _ = all.leave(name, failure, stopping == Some(true)).await;
    Ok(respond(StatusCode::NO_CONTENT, None, Body::empty()))
}

pub async fn report(all: All, _: FromPod, query: Query) -> Reply {
    let [eligible, ready, rank, token, hold, reserve] = query.parameters([
        "eligible", "ready", "priority", "serving", "hold", "reserve",
    ])?;
    let token = token.parse(|text| text.parse().map_err(|_| "use a fencing token".into()))?;
    let serving = match (token, hold.parse(name)?, reserve.parse(duration::parse)?) {
        (Some(token), Some(hold), Some(reserve)) => Some(Serving {
            token,
            hold,
            reserve,
        }),
        (None, None, None) => None,
        _ => {
            return Err(ApiError::bad_request(
                "'serving', 'hold' and 'reserve' go together",
            ));
        }
    };
    // `--priority 0` means never, whatever the server makes of itself.
    let may_lead = all.handle.settings.me.priority > 0;
    let report = Report {
        is_eligible: eligible.parse(boolean)? == Some(true),
        is_ready: ready.parse(boolean)? == Some(true),
        priority: rank.parse(priority)?.filter(|_| may_lead),
        serving,
    };
    if !all.hear(name_in_path(&query)?, report).await? {
        let why = "no server of that name is attached".into();
        return Err(ApiError(StatusCode::CONFLICT, why));
    }
    reply::ok(&all.handle.status())
}

fn boolean(text: &str) -> Result<bool, String> {
    text.parse().map_err(|_| "use true or false".into())
}
