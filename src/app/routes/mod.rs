//! Which request goes where. A handler's arguments say what it takes, and from whom.

mod attach;
mod control;
mod extract;
mod push;
mod read;
mod reply;

use std::sync::Arc;

use axum::handler::Handler;
use axum::routing::{MethodFilter, MethodRouter, on};
use axum::{Extension, Router};
use http::{Method, StatusCode};

use self::reply::ApiError;
use super::attachments::Attachments;
use crate::sidecar::Handle;

/// In an `Arc`, as axum clones it for every request.
type Shared = Arc<Handle>;
type Route = (Method, &'static str, MethodRouter<Shared>);

pub fn for_probes(handle: &Handle) -> Router {
    router(on_both(route(Method::GET, "/leader", read::leader)), handle)
}

pub fn for_app(handle: &Handle, attachments: Arc<Attachments>) -> Router {
    let all = || Extension(attachments.clone());
    let mut routes = on_both(route(Method::GET, "/leader", push::leader));
    routes.extend([
        route(Method::GET, "/leader/events", push::events),
        route(Method::GET, "/timings", read::timings),
        route(Method::GET, "/candidates", read::candidates),
        route(Method::PUT, "/priority", control::set_priority),
        route(Method::DELETE, "/priority", control::reset_priority),
        route(Method::PUT, "/holds/{name}", control::hold),
        route(Method::DELETE, "/holds/{name}", control::end_hold),
        route(
            Method::PUT,
            "/attachments/{name}",
            attach::attach.layer(all()),
        ),
        route(
            Method::DELETE,
            "/attachments/{name}",
            attach::leave.layer(all()),
        ),
        route(Method::PUT, "/servers/{name}", attach::report.layer(all())),
        route(Method::POST, "/step-down", control::step_down),
        route(Method::GET, "/", read::old_name),
        route(Method::GET, "/health", read::old_health),
        route(Method::GET, "/isLeader", read::old_is_leader),
    ]);
    router(routes, handle)
}

fn on_both(leader: Route) -> Vec<Route> {
    vec![
        leader,
        route(Method::GET, "/readyz", read::ready),
        route(Method::GET, "/readyz/leader", read::ready_as_leader),
        route(Method::GET, "/readyz/holder", read::ready_as_holder),
        route(Method::GET, "/healthz", read::alive),
        route(Method::GET, "/metrics", read::metrics),
    ]
}

fn route<T: 'static>(method: Method, path: &'static str, to: impl Handler<T, Shared>) -> Route {
    let filter = MethodFilter::try_from(method.clone()).unwrap_or(MethodFilter::GET);
    (method, path, on(filter, to))
}

/// Its 404 and 405 say what there is.
fn router(routes: Vec<Route>, handle: &Handle) -> Router {
    let refuse = |code, message: String| async move || ApiError(code, message);
    let all = Vec::from_iter(
        routes
            .iter()
            .map(|(method, path, _)| format!("{method} {path}")),
    );
    let no_route = format!("no such route; this listener has: {}", all.join(", "));
    let mut router = Router::new().fallback(refuse(StatusCode::NOT_FOUND, no_route));
    for same_path in routes.chunk_by(|one, next| one.1 == next.1) {
        let methods = Vec::from_iter(same_path.iter().map(|(method, ..)| method.as_str()));
        let wrong_method = format!("wrong method; this route takes {}", methods.join(", "));
        let refusal =
            MethodRouter::new().fallback(refuse(StatusCode::METHOD_NOT_ALLOWED, wrong_method));
        let handlers = same_path.iter().map(|(.., handler)| handler.clone());
        router = router.route(same_path[0].1, handlers.fold(refusal, MethodRouter::merge));
    }
    router.with_state(Arc::new(handle.clone()))
}
