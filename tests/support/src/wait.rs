//! Waiting for conditions.

use std::thread::sleep;
use std::time::{Duration, Instant};

/// How long a wait lasts before it fails the test: far beyond any honest delay on a busy machine.
pub const PATIENCE: Duration = secs(90);

const LONGEST_PAUSE: Duration = millis(100);

pub const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

pub const fn millis(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

/// Waits until `condition` holds. `what` completes "waited until …".
#[track_caller]
pub fn wait(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()));
}

/// Waits until `find` gives a value.
#[track_caller]
pub fn wait_for<T>(what: &str, find: impl FnMut() -> Option<T>) -> T {
    wait_within(PATIENCE, what, find)
}

/// [`wait_for`] with a limit of its own.
#[track_caller]
pub fn wait_within<T>(limit: Duration, what: &str, mut find: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        let waited = start.elapsed();
        if let Some(found) = find() {
            return found;
        }
        assert!(waited < limit, "waited {limit:?} in vain until {what}");
        // Quick things are noticed quickly, and dozens of long waits still cost little.
        sleep((waited / 4).clamp(millis(2), LONGEST_PAUSE));
    }
}

/// Checks that `condition` holds from now until `period` has passed.
#[track_caller]
pub fn stays(period: Duration, what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    loop {
        let held = start.elapsed();
        assert!(
            condition(),
            "no longer true after {held:.1?} of {period:?}: {what}"
        );
        if held >= period {
            return;
        }
        sleep(LONGEST_PAUSE);
    }
}
