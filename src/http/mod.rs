//! The two listeners, the app's and the kubelet's, and a client for calls within the pod.

mod client;
mod connections;
mod control;
mod listener;
mod parameters;
mod push;
mod read;
mod reply;
mod routes;

pub use client::Url;
pub use listener::Listener;

/// Whom a listener is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Audience {
    App,
    Probes,
}
