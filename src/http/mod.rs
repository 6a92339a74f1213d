//! The two listeners: the app's, and the one for the kubelet and Prometheus.

mod listener;
mod reply;
mod routes;

pub use listener::Listener;
pub use routes::{app_routes, probe_routes};
