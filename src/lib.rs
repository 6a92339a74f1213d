//! The inside of the `leasehold` binary, public only for its own tests and benchmarks.
//! Nothing here is a stable interface.
#![doc(hidden)]

pub mod announce;
pub mod clock;
pub mod cluster;
pub mod commands;
pub mod config;
pub mod election;
pub mod health;
pub mod http;
pub mod logging;
pub mod sidecar;
pub mod status;
pub mod text;
