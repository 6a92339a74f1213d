//! The routes that only read. Each answer is worked out when it is asked for.

use axum::Router;
use axum::extract::State;
use axum::response::Response;
use axum::routing::get;
use http::{StatusCode, Uri};

use super::reply;
use crate::sidecar::Handle;
use crate::status::State::{Leader, Unconfirmed};
use crate::text::clip;

pub fn probe_routes(handle: Handle) -> Router {
    finish(shared_routes(), handle)
}

pub fn app_routes(handle: Handle) -> Router {
    finish(shared_routes(), handle)
}

fn shared_routes() -> Router<Handle> {
    Router::new()
        .route("/leader", get(leader))
        .route("/readyz", get(ready))
        .route("/readyz/leader", get(ready_if_leader))
        .route("/readyz/holder", get(ready_if_holder))
        .route("/healthz", get(alive))
        .route("/metrics", get(metrics))
}

fn finish(routes: Router<Handle>, handle: Handle) -> Router {
    routes
        .fallback(async || {
            reply::error(
                StatusCode::NOT_FOUND,
                "no such route on this listener; try /leader",
            )
        })
        .method_not_allowed_fallback(async || {
            reply::error(
                StatusCode::METHOD_NOT_ALLOWED,
                "wrong method for this route",
            )
        })
        .with_state(handle)
}

struct NoParameters;

impl<S: Sync> axum::extract::FromRequestParts<S> for NoParameters {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut http::request::Parts, _: &S) -> Result<Self, Response> {
        match first_parameter(&parts.uri) {
            Some(name) => Err(reply::error(
                StatusCode::BAD_REQUEST,
                &format!("unknown parameter '{name}'"),
            )),
            None => Ok(Self),
        }
    }
}

fn first_parameter(uri: &Uri) -> Option<String> {
    form_urlencoded::parse(uri.query()?.as_bytes())
        .next()
        .map(|(name, _)| clip(&name))
}

async fn leader(State(handle): State<Handle>, _: NoParameters) -> Response {
    reply::json(StatusCode::OK, &handle.status())
}

async fn ready(State(handle): State<Handle>, _: NoParameters) -> Response {
    if handle.is_ready() {
        return verdict(Ok(()));
    }
    let why = handle.status().trouble.map(|trouble| trouble.message);
    verdict(Err(why.unwrap_or_else(|| {
        "the Lease has not been read and tried yet".into()
    })))
}

async fn ready_if_leader(State(handle): State<Handle>, _: NoParameters) -> Response {
    verdict(in_state(&handle, &[Leader]))
}

async fn ready_if_holder(State(handle): State<Handle>, _: NoParameters) -> Response {
    verdict(in_state(&handle, &[Leader, Unconfirmed]))
}

async fn alive(State(handle): State<Handle>, _: NoParameters) -> Response {
    verdict(if handle.is_alive().await {
        Ok(())
    } else {
        Err("the election loop does not turn".into())
    })
}

async fn metrics(State(handle): State<Handle>, _: NoParameters) -> Response {
    reply::with_type(
        StatusCode::OK,
        "text/plain; version=0.0.4; charset=utf-8",
        handle.metrics(),
    )
}

fn in_state(handle: &Handle, passing: &[crate::status::State]) -> Result<(), String> {
    let state = handle.status().state;
    if passing.contains(&state) {
        Ok(())
    } else {
        Err(format!("not the leader: the state is {}", state.name()))
    }
}

fn verdict(check: Result<(), String>) -> Response {
    match check {
        Ok(()) => reply::json(StatusCode::OK, &serde_json::json!({ "ok": true })),
        Err(why) => reply::error(StatusCode::SERVICE_UNAVAILABLE, &why),
    }
}
