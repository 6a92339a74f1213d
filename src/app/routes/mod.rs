//! Which request goes where. A handler's arguments say what it takes, and from whom.

mod attach;
mod control;
mod directory;
mod extract;
mod push;
mod read;
mod reply;

use std::sync::Arc;

use axum::Router;
use axum::handler::Handler;
use axum::routing::{MethodFilter, MethodRouter, on};
use http::{Method, StatusCode};

pub use self::directory::Directory;
use self::directory::PREFIX;
use self::reply::ApiError;

/// In an `Arc`, as axum clones it for every request.
type Shared = Arc<Directory>;
type Route = (Method, &'static str, MethodRouter<Shared>);

pub fn for_probes(directory: Shared) -> Router {
    let of_election = on_both(route(Method::GET, "/leader", read::leader));
    router(of_election, of_process(), directory)
}

pub fn for_app(directory: Shared) -> Router {
    let mut of_election = on_both(route(Method::GET, "/leader", push::leader));
    of_election.extend([
        route(Method::GET, "/leader/events", push::events),
        route(Method::GET, "/timings", read::timings),
        route(Method::GET, "/candidates", read::candidates),
        route(Method::PUT, "/priority", control::set_priority),
        route(Method::DELETE, "/priority", control::reset_priority),
        route(Method::PUT, "/holds/{name}", control::hold),
        route(Method::DELETE, "/holds/{name}", control::end_hold),
        route(Method::PUT, "/attachments/{name}", attach::attach),
        route(Method::DELETE, "/attachments/{name}", attach::leave),
        route(Method::PUT, "/servers/{name}", attach::report),
        route(Method::POST, "/step-down", control::step_down),
    ]);
    let mut plain = of_process();
    plain.extend([
        route(Method::GET, "/", read::old_name),
        route(Method::GET, "/health", read::old_health),
        route(Method::GET, "/isLeader", read::old_is_leader),
    ]);
    router(of_election, plain, directory)
}

fn on_both(leader: Route) -> Vec<Route> {
    vec![
        leader,
        route(Method::GET, "/readyz/leader", read::ready_as_leader),
        route(Method::GET, "/readyz/holder", read::ready_as_holder),
    ]
}

fn of_process() -> Vec<Route> {
    vec![
        route(Method::GET, "/readyz", read::ready),
        route(Method::GET, "/healthz", read::alive),
        route(Method::GET, "/metrics", read::metrics),
        route(Method::GET, "/leases", read::leases),
    ]
}

fn route<T: 'static>(method: Method, path: &'static str, to: impl Handler<T, Shared>) -> Route {
    let filter = MethodFilter::try_from(method.clone()).unwrap_or(MethodFilter::GET);
    (method, path, on(filter, to))
}

/// An election's routes are also under its name. The 404 and 405 say what there is.
fn router(of_election: Vec<Route>, plain: Vec<Route>, directory: Shared) -> Router {
    let refuse = |code, message: String| async move || ApiError(code, message);
    let list = |routes: &[Route]| {
        let each = routes
            .iter()
            .map(|(method, path, _)| format!("{method} {path}"));
        Vec::from_iter(each).join(", ")
    };
    let (named, only_plain) = (list(&of_election), list(&plain));
    let no_route = format!(
        "no such route; this listener has: {named} (each also under {PREFIX}NAME), {only_plain}"
    );
    let mut router = Router::new().fallback(refuse(StatusCode::NOT_FOUND, no_route));
    let under_name = format!("{PREFIX}{{lease}}");
    for (prefix, routes) in [
        ("", &of_election),
        (&under_name, &of_election),
        ("", &plain),
    ] {
        for same_path in routes.chunk_by(|one, next| one.1 == next.1) {
            let methods = Vec::from_iter(same_path.iter().map(|(method, ..)| method.as_str()));
            let wrong_method = format!("wrong method; this route takes {}", methods.join(", "));
            let refusal =
                MethodRouter::new().fallback(refuse(StatusCode::METHOD_NOT_ALLOWED, wrong_method));
            let handlers = same_path.iter().map(|(.., handler)| handler.clone());
            let path = format!("{prefix}{}", same_path[0].1);
            router = router.route(&path, handlers.fold(refusal, MethodRouter::merge));
        }
    }
    router.with_state(directory)
}
