//! The routes by which a wrapper shows that it is there, and says goodbye.

use std::convert::Infallible;
use std::sync::Arc;

use axum::Extension;
use axum::body::Body;
use bytes::Bytes;
use futures_util::stream;
use http::StatusCode;

use super::control::name_in_path;
use super::extract::{FromPod, Query};
use super::reply::{ApiError, Reply, respond};
use crate::app::attachments::Attachments;
use crate::net::OpenRequest;

type All = Extension<Arc<Attachments>>;

/// The answer has no content, and ends only with the election.
pub async fn attach(
    all: All,
    open: Extension<Arc<OpenRequest>>,
    _: FromPod,
    query: Query,
) -> Reply {
    let ([], name) = (query.parameters([])?, name_in_path(&query)?);
    if !open.start_attachment() {
        let why = "too many wrappers are attached".into();
        return Err(ApiError(StatusCode::TOO_MANY_REQUESTS, why));
    }
    let in_use = || ApiError(StatusCode::CONFLICT, "that name is attached".into());
    let connected = all.0.clone().attach(name).ok_or_else(in_use)?;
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
    let stopping = stopping.parse(|text| text.parse().map_err(|_| "use true or false".into()))?;
    let failure = status.filter(|status| *status != 0);
    // An election that has ended has nothing to hand over.
    let _ = all.leave(&name, failure, stopping == Some(true)).await;
    Ok(respond(StatusCode::NO_CONTENT, None, Body::empty()))
}
