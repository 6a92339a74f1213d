//! Everything that follows the snapshot and tells somebody. None of it can delay a renewal.

pub mod access;
mod api;
mod events;
pub mod file;
pub mod in_cluster;
pub mod label;
pub mod log;
pub mod metrics;
mod routing;
pub mod service;
pub mod story;
pub mod webhook;
