//! Which request goes where, and who may make it.

use http::header::{ALLOW, ORIGIN};
use http::{HeaderValue, Request, StatusCode};
use hyper::body::{Body, Incoming};

use super::connections::Visit;
use super::parameters::Parameters;
use super::reply::{Refusal, Response};
use super::{Audience, control, push, read};
use crate::sidecar::Handle;
use crate::status::State;

/// No route reads a body. A small one is let through, as some clients always send one.
const LARGEST_BODY: u64 = 16 << 10;
const NAME: &str = "{name}";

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

impl Route {
    /// What stands for `{name}`, if the path is this route's.
    fn name_in<'a>(&self, path: &'a str) -> Option<&'a str> {
        match self.path.strip_suffix(NAME) {
            Some(prefix) => path.strip_prefix(prefix),
            None => (path == self.path).then_some(""),
        }
    }
}

fn routes_for(audience: Audience) -> impl Iterator<Item = &'static Route> {
    let offered =
        move |route: &&Route| audience == Audience::App || route.reach == Reach::BothListeners;
    ROUTES.iter().filter(offered)
}

pub async fn answer(handle: &Handle, visit: Visit, request: Request<Incoming>) -> Response {
    let (head, body) = request.into_parts();
    let is_too_large = body.size_hint().lower() > LARGEST_BODY;
    // hyper notices that a client has hung up only once the body is out of the way.
    drop(body);
    if is_too_large {
        let message = "no route takes a body; parameters go in the query";
        return Refusal(StatusCode::PAYLOAD_TOO_LARGE, message.into()).into_response();
    }

    let path = head.uri.path();
    let method = match head.method.as_str() {
        "HEAD" => "GET",
        method => method,
    };
    let found = routes_for(visit.audience())
        .filter(|route| route.method == method)
        .find_map(|route| Some((route, route.name_in(path)?)));
    let Some((route, name)) = found else {
        return no_route(visit.audience(), path);
    };
    let outcome = act(handle, visit, &head, route, name).await;
    outcome.unwrap_or_else(Refusal::into_response)
}

async fn act(
    handle: &Handle,
    visit: Visit,
    head: &http::request::Parts,
    route: &Route,
    name: &str,
) -> Result<Response, Refusal> {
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
    match route.action {
        Action::Leader if parameters.is_empty() => Ok(read::leader(handle)),
        Action::Leader => push::long_poll(handle, &visit, &parameters).await,
        Action::Ready => read::ready(handle),
        Action::ReadyIn(states) => read::ready_in(handle, states),
        Action::Alive => read::alive(handle).await,
        Action::Metrics => Ok(read::metrics(handle)),
        Action::Events => push::events(handle, visit),
        Action::Timings => Ok(read::timings(handle)),
        Action::Hold => control::hold(handle, name, &parameters).await,
        Action::EndHold => control::end_hold(handle, name).await,
        Action::StepDown => control::step_down(handle, &parameters).await,
        Action::OldName => Ok(read::old_name(handle)),
        Action::OldHealth => read::old_health(handle),
        Action::OldIsLeader => Ok(read::old_is_leader(handle)),
    }
}

fn no_route(audience: Audience, path: &str) -> Response {
    let methods: Vec<_> = routes_for(audience)
        .filter(|route| route.name_in(path).is_some())
        .map(|route| route.method)
        .collect();
    if methods.is_empty() {
        let routes: Vec<_> = routes_for(audience)
            .map(|route| format!("{} {}", route.method, route.path))
            .collect();
        let message = format!("no such route; this listener has: {}", routes.join(", "));
        return Refusal(StatusCode::NOT_FOUND, message).into_response();
    }
    let methods = methods.join(", ");
    let message = format!("wrong method; this route takes {methods}");
    let mut response = Refusal(StatusCode::METHOD_NOT_ALLOWED, message).into_response();
    if let Ok(methods) = HeaderValue::from_str(&methods) {
        response.headers_mut().insert(ALLOW, methods);
    }
    response
}
