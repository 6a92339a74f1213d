//! The API server: credentials, connections, Lease requests, and why they fail.

mod client;
mod connection;
mod credentials;
pub mod diagnosis;
mod failure;
mod lease_json;
mod leases;
mod watch_stream;

pub use client::{Client, Reuse};
pub use connection::{Phase, Progress, Stream, host_and_port};
pub use credentials::Credentials;
pub use failure::{Failure, Refusal};
pub use lease_json::render_time;
pub use leases::{LeaseName, Leases, Verb};
pub use watch_stream::{Change, WatchStream};
