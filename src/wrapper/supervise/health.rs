//! Whether the server may lead and is ready, from how its hooks have gone. No I/O.

use std::time::Duration;

use crate::election::{HIGHEST_PRIORITY, Moment, Priority};

/// That of an empty server. It is not 0, so that servers that are all empty still elect one.
const LOWEST_PRIORITY: Priority = 1;
const FIRST_PAUSE: Duration = Duration::from_secs(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(5 * 60);

pub struct ServerHealth {
    /// Between checks. `None` with no `--check`, which counts as one that always passes.
    interval: Option<Duration>,
    pub next_check: Moment,
    /// `None` before the first check.
    passes: Option<bool>,
    /// A check has passed since the last `--follow` began, which may have emptied the server.
    is_checked: bool,
    has_role: bool,
    pub is_ready: bool,
    pub priority: Option<Priority>,
    sits_out_until: Moment,
    next_pause: Duration,
}

impl ServerHealth {
    pub fn new(interval: Option<Duration>, has_follow: bool) -> Self {
        let is_unchecked = interval.is_none();
        Self {
            interval,
            next_check: interval.map_or(Moment::NEVER, |_| Moment::AT_ONCE),
            passes: is_unchecked.then_some(true),
            is_checked: is_unchecked,
            has_role: !has_follow,
            is_ready: is_unchecked && !has_follow,
            priority: None,
            sits_out_until: Moment::AT_ONCE,
            next_pause: FIRST_PAUSE,
        }
    }

    pub fn is_eligible(&self, now: Moment) -> bool {
        self.passes == Some(true) && now >= self.sits_out_until
    }

    pub fn may_be_promoted(&self, now: Moment) -> bool {
        self.is_eligible(now) && self.is_checked
    }

    /// When [`is_eligible`](Self::is_eligible) changes by itself.
    pub fn wake(&self, now: Moment) -> Moment {
        Some(self.sits_out_until)
            .filter(|it| *it > now)
            .unwrap_or(Moment::NEVER)
    }

    /// `output` is `None` if it failed. Tells whether the verdict has changed.
    pub fn checked(&mut self, now: Moment, output: Option<&str>) -> bool {
        self.next_check = self.interval.map_or(Moment::NEVER, |it| now + it);
        if let Some(output) = output {
            let stood_unchecked = self.is_eligible(now) && !self.is_checked;
            let before = std::mem::replace(&mut self.priority, priority(output));
            // A lead may have been won on the priority that it had before it was emptied.
            if stood_unchecked && self.priority == Some(LOWEST_PRIORITY) && before != self.priority
            {
                self.sits_out_until = now + FIRST_PAUSE;
            }
            self.is_ready |= self.has_role;
        }
        self.is_checked = output.is_some();
        self.passes.replace(self.is_checked) != Some(self.is_checked)
    }

    pub fn began_to_follow(&mut self) {
        self.is_checked = self.interval.is_none();
        self.check_soon();
    }

    /// Only a later check makes it ready: an earlier one knew nothing of the sync that begins now.
    pub fn took_role(&mut self) {
        self.has_role = true;
        self.is_ready |= self.interval.is_none();
        self.check_soon();
    }

    pub fn promoted(&mut self) {
        self.next_pause = FIRST_PAUSE;
        self.took_role();
    }

    /// Gives the pause.
    pub fn promotion_failed(&mut self, now: Moment) -> Duration {
        let pause = self.next_pause;
        (self.sits_out_until, self.next_pause) = (now + pause, LONGEST_PAUSE.min(pause * 2));
        pause
    }

    fn check_soon(&mut self) {
        self.next_check = self.interval.map_or(Moment::NEVER, |_| Moment::AT_ONCE);
    }
}

fn priority(output: &str) -> Option<Priority> {
    let number = output
        .trim()
        .parse::<f64>()
        .ok()
        .filter(|it| !it.is_nan())?;
    Some(number.clamp(LOWEST_PRIORITY.into(), HIGHEST_PRIORITY.into()) as Priority)
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: Moment = Moment::after_boot(Duration::from_secs(100));

    #[test]
    fn a_number_is_clamped_and_other_output_is_no_priority() {
        let outputs = [
            "0",
            "-5\n",
            " 42\r\n",
            "7.9",
            "123456789012345678901234567890",
        ];
        assert_eq!(outputs.map(priority), [1, 1, 42, 7, 1000].map(Some));
        assert_eq!(["", "PONG", "1 2", "NaN"].map(priority), [None; 4]);
    }

    #[test]
    fn the_pause_doubles_up_to_its_limit_and_a_promotion_resets_it() {
        let mut health = ServerHealth::new(None, false);
        let pauses = [(); 8].map(|()| health.promotion_failed(NOW).as_secs());
        assert_eq!(pauses, [5, 10, 20, 40, 80, 160, 300, 300]);
        assert!(!health.is_eligible(NOW) && health.is_eligible(health.wake(NOW)));
        health.promoted();
        assert_eq!(health.promotion_failed(NOW), FIRST_PAUSE);
    }

    #[test]
    fn only_a_server_that_a_follow_has_emptied_sits_out() {
        let stands = |before, follows, after| {
            let mut health = ServerHealth::new(Some(Duration::from_secs(1)), true);
            health.checked(NOW, Some(before));
            if follows {
                health.began_to_follow();
            }
            health.checked(NOW, Some(after));
            health.is_eligible(NOW)
        };
        assert!(!stands("500", true, "0"));
        assert!(stands("500", true, "2") && stands("0", true, "0") && stands("500", false, "0"));
    }

    #[test]
    fn a_check_from_before_a_follow_allows_neither_readiness_nor_a_promotion() {
        let mut health = ServerHealth::new(Some(Duration::from_secs(1)), true);
        health.checked(NOW, Some(""));
        health.began_to_follow();
        health.took_role();
        assert!(health.is_eligible(NOW) && !health.is_ready && !health.may_be_promoted(NOW));
        health.checked(NOW, Some(""));
        assert!(health.is_ready && health.may_be_promoted(NOW));
    }
}
