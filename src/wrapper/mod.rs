//! What runs in the app's container, and its client for the sidecar.

mod attachment;
pub mod client;
pub mod exec;
mod group;
mod hold;
pub mod init;
mod orphans;
mod schedule;
pub mod supervise;
pub mod watchdog;
