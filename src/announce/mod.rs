//! Everything that follows the snapshot and tells somebody. None of it can delay a renewal.

pub mod file;
pub mod log;
pub mod metrics;
pub mod story;
pub mod webhook;
