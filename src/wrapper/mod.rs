//! What runs in the app's container, and its client for the sidecar.

mod attachment;
pub mod client;
pub mod exec;
mod group;
mod hold;
mod orphans;
pub mod relay;
mod schedule;
pub mod supervise;
pub mod watchdog;
