//! Rule 14: keeping many followers from all bidding for a release at the same instant.
//!
//! This is for those that the roster does not list. One that keeps losing races knows that there
//! are many.
//! A pod that has just started has lost none, so in a rollout the lead goes to a new pod.

use std::time::Duration;

use super::Timings;

/// About one write.
const SLOT: Duration = Duration::from_millis(5);

/// `chance` is from 0 to 1. One lost race is usual among three pods, and costs nothing.
pub fn back_off(races_lost: u32, timings: &Timings, chance: f64) -> Duration {
    let spread = SLOT * races_lost.saturating_sub(1);
    spread.min(timings.beat() / 20).mul_f64(chance)
}
