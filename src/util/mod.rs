//! What every part needs, and none owns.

pub mod clock;
pub mod descriptors;
pub mod duration;
mod error;
#[cfg(test)]
pub mod fuzz;
pub mod logging;
pub mod names;
pub mod signals;
pub mod text;

pub use error::ConfigError;

use crate::election::{HIGHEST_PRIORITY, Priority};

pub fn priority(text: &str) -> Result<Priority, String> {
    let number = text.parse().ok().filter(|it| *it <= HIGHEST_PRIORITY);
    number.ok_or_else(|| format!("a priority is a whole number from 0 to {HIGHEST_PRIORITY}"))
}

/// From the system's generator, which std's hasher is keyed with. Identities must never collide.
pub fn random_seed() -> u64 {
    std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), 0)
}

/// For the thread that drives it.
pub fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
}
