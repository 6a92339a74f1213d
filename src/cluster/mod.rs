//! The API server: credentials, the one client, and the Lease as JSON.

mod client;
mod credentials;
mod failure;
mod lease_json;
mod leases;
mod pool;
mod rule;
mod watch_stream;

pub use client::{ApiRequest, Client, watch_request, within};
pub use credentials::{Credentials, Source};
pub use failure::{Failure, Grounds, Refusal, typed};
pub use lease_json::{
    ELECTION_LABEL, LeaseName, SWITCHOVER, render_time, switchover_target, version,
};
pub use lease_json::{parse as parse_lease, parse_time, render as render_lease};
pub use leases::{Leases, Verb};
pub use pool::Reuse;
pub use rule::Rule;
pub use watch_stream::{Change, WatchStream};
