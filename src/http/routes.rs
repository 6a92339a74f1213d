//! Which request goes where, and who may make it.

use std::sync::Arc;

use axum::Router;
use axum::body::HttpBody;
use axum::extract::Request;
use axum::routing::{MethodFilter, MethodRouter};
use http::StatusCode;
use http::header::ORIGIN;

use super::connections::Visit;
use super::parameters::Parameters;
use super::reply::{Refusal, Response};
use super::{Audience, control, push, read};
use crate::sidecar::Handle;
use crate::status::State;

/// No route reads a body. A small one is let through, as some clients always send one.
const LARGEST_BODY: u64 = 16 << 10;

#[derive(Clone, Copy)]
enum Action {
    Leader,
    Ready,
    ReadyIn(&'static [State]),
    Alive,
    Metrics,
    Events,
    Timings,
    Hold,
    EndHold,
    StepDown,
    OldName,
    OldHealth,
    OldIsLeader,
}

#[derive(Clone, Copy, PartialEq)]
enum Reach {
    BothListeners,
    AppListener,
    /// And only from inside the pod.
    AppItself,
}

struct Route {
    method: &'static str,
    path: &'static str,
    /// Taken on the app's listener only.
    parameters: &'static [&'static str],
    reach: Reach,
    action: Action,
}

#[rustfmt::skip]
const ROUTES: &[Route] = {
    use {Action::*, Reach::*};
    const fn route(method: &'static str, path: &'static str, parameters: &'static [&'static str], reach: Reach, action: Action) -> Route {
        Route { method, path, parameters, reach, action }
    }
    &[
        route("GET",    "/leader",        &["wait", "timeout"], BothListeners, Leader),
        route("GET",    "/readyz",        &[],                  BothListeners, Ready),
        route("GET",    "/readyz/leader", &[],                  BothListeners, ReadyIn(&[State::Leader])),
        route("GET",    "/readyz/holder", &[],                  BothListeners, ReadyIn(&[State::Leader, State::Unconfirmed])),
        route("GET",    "/healthz",       &[],                  BothListeners, Alive),
        route("GET",    "/metrics",       &[],                  BothListeners, Metrics),
        route("GET",    "/leader/events", &[],                  AppListener,   Events),
        route("GET",    "/timings",       &[],                  AppListener,   Timings),
        route("PUT",    "/holds/{name}",  &["for"],             AppItself,     Hold),
        route("DELETE", "/holds/{name}",  &[],                  AppItself,     EndHold),
        route("POST",   "/step-down",     &["for", "to"],       AppItself,     StepDown),
        route("GET",    "/",              &[],                  AppListener,   OldName),
        route("GET",    "/health",        &[],                  AppListener,   OldHealth),
        route("GET",    "/isLeader",      &[],                  AppListener,   OldIsLeader),
    ]
};

pub fn router(audience: Audience, handle: &Handle) -> Router {
    let offered = |route: &&Route| audience == Audience::App || route.reach == Reach::BothListeners;
    let offered: Vec<_> = ROUTES.iter().filter(offered).collect();
    // Shared, as axum clones a handler for every request.
    let handle = Arc::new(handle.clone());
    let mut router = Router::new();
    for routes in offered.chunk_by(|one, next| one.path == next.path) {
        router = router.route(routes[0].path, methods(routes, &handle));
    }
    let names: Vec<_> = offered
        .iter()
        .map(|route| format!("{} {}", route.method, route.path))
        .collect();
    let no_route = format!("no such route; this listener has: {}", names.join(", "));
    router
        .fallback(async || Refusal(StatusCode::NOT_FOUND, no_route))
        .with_state(())
}

fn methods(routes: &[&'static Route], handle: &Arc<Handle>) -> MethodRouter {
    let names: Vec<_> = routes.iter().map(|route| route.method).collect();
    let wrong_method = format!("wrong method; this route takes {}", names.join(", "));
    let mut methods = MethodRouter::new()
        .fallback(async || Refusal(StatusCode::METHOD_NOT_ALLOWED, wrong_method));
    for &route in routes {
        let filter = match route.method {
            "PUT" => MethodFilter::PUT,
            "POST" => MethodFilter::POST,
            "DELETE" => MethodFilter::DELETE,
            _ => MethodFilter::GET,
        };
        let handle = handle.clone();
        methods = methods.on(filter, move |request| answer(handle, route, request));
    }
    methods
}

async fn answer(handle: Arc<Handle>, route: &Route, request: Request) -> Result<Response, Refusal> {
    let (handle, (mut head, body)) = (&*handle, request.into_parts());
    if body.size_hint().lower() > LARGEST_BODY {
        let message = "no route takes a body; parameters go in the query";
        return Err(Refusal(StatusCode::PAYLOAD_TOO_LARGE, message.into()));
    }
    // hyper notices that a client has hung up only once the body is out of the way.
    drop(body);
    let visit: Arc<Visit> = head
        .extensions
        .remove()
        .ok_or_else(|| Refusal::unavailable("not admitted"))?;
    let name = head.uri.path().rsplit('/').next().unwrap_or_default();
    if route.reach == Reach::AppItself {
        let forbidden = |why: &str| Err(Refusal(StatusCode::FORBIDDEN, why.into()));
        if !visit.is_local() {
            return forbidden("only 127.0.0.1 and ::1 may hold or step down");
        }
        // A web page can reach a forwarded port, and its browser always says so in this header.
        if head.headers.contains_key(ORIGIN) {
            return forbidden("a request with an Origin header may not hold or step down");
        }
    }
    let known = match visit.audience() {
        Audience::App => route.parameters,
        Audience::Probes => &[],
    };
    let parameters = Parameters::parse(head.uri.query(), known)?;
    // What waits is boxed, or every request would carry room for it.
    match route.action {
        Action::Leader if parameters.is_empty() => Ok(read::leader(handle)),
        Action::Leader => Box::pin(push::long_poll(handle, &visit, &parameters)).await,
        Action::Ready => read::ready(handle),
        Action::ReadyIn(states) => read::ready_in(handle, states),
        Action::Alive => Box::pin(read::alive(handle)).await,
        Action::Metrics => Ok(read::metrics(handle)),
        Action::Events => push::events(handle, visit),
        Action::Timings => Ok(read::timings(handle)),
        Action::Hold => Box::pin(control::hold(handle, name, &parameters)).await,
        Action::EndHold => Box::pin(control::end_hold(handle, name)).await,
        Action::StepDown => Box::pin(control::step_down(handle, &parameters)).await,
        Action::OldName => Ok(read::old_name(handle)),
        Action::OldHealth => read::old_health(handle),
        Action::OldIsLeader => Ok(read::old_is_leader(handle)),
    }
}
