//! The routes by which a wrapper shows that it is there, tells of its server, and says goodbye.

use std::convert::Infallible;
use std::sync::Arc;

use axum::Extension;
use axum::body::Body;
use bytes::Bytes;
use futures_util::future::{join_all, try_join_all};
use futures_util::stream;
use http::StatusCode;

use super::control::{name, name_in_path};
use super::directory::One;
use super::extract::{FromPod, Query};
use super::reply::{self, ApiError, Reply, respond};
use crate::app::attachments::Kind;
use crate::app::supervised::{Report, Serving};
use crate::net::OpenRequest;
use crate::util::{duration, priority};

/// The answer has no content, and ends only with the election.
pub async fn attach(
    _: FromPod,
    election: One,
    open: Extension<Arc<OpenRequest>>,
    query: Query,
) -> Reply {
    let ([server], name) = (query.parameters(["server"])?, name_in_path(&query)?);
    let kind = server.parse(|text| match text {
        "replica" => Ok(Kind::Replica),
        "primary" => Ok(Kind::Primary),
        _ => Err("use replica or primary".into()),
    })?;
    if kind.is_some() && election.are_slots() {
        let why = "supervise is made for one leader, so it does not go with '--slots'";
        return Err(ApiError::bad_request(why));
    }
    if kind.is_some() && !election.0.attachments[0].are_needed() {
        let why = "the sidecar must run with '--app-health supervised', or 'attached'".into();
        return Err(ApiError(StatusCode::PRECONDITION_FAILED, why));
    }
    if !open.start_attachment() {
        let why = "too many wrappers are attached".into();
        return Err(ApiError(StatusCode::TOO_MANY_REQUESTS, why));
    }
    let (each, kind) = (election.0.attachments.iter(), kind.unwrap_or(Kind::Plain));
    let connected = try_join_all(each.map(|it| it.clone().attach(name.clone(), kind)))
        .await
        .map_err(|why| ApiError(StatusCode::CONFLICT, why.into()))?;
    let body = Body::from_stream(stream::once(async move {
        election.ended().await;
        drop((open, connected));
        Ok::<_, Infallible>(Bytes::new())
    }));
    Ok(respond(StatusCode::OK, None, body))
}

pub async fn leave(_: FromPod, election: One, query: Query) -> Reply {
    let [status, stopping] = query.parameters(["status", "stopping"])?;
    let name = name_in_path(&query)?;
    let status = status.parse(|text| text.parse().map_err(|_| "use 0 to 255".into()))?;
    let stopping = stopping.parse(boolean)?;
    let failure = status.filter(|status| *status != 0);
    // A command fails once, in the slot that it ran for.
    let ran_for = election.own().unwrap_or(election.first()).settings.slot();
    let each = election.0.attachments.iter().map(|it| {
        let failure = failure.filter(|_| it.handle.settings.slot() == ran_for);
        it.leave(name.clone(), failure, stopping == Some(true))
    });
    // An election that has ended has nothing to hand over.
    join_all(each).await;
    Ok(respond(StatusCode::NO_CONTENT, None, Body::empty()))
}

pub async fn report(_: FromPod, election: One, query: Query) -> Reply {
    let all = &election.0.attachments[0];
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
