//! When to extend the hold, stop the command and kill it. No I/O: the time is an argument.
//!
//! The command may run only while a hold does. A hold counts from when it was asked for, and
//! always has room for the stop timeout and a margin. So whatever the sidecar does or fails to do,
//! the command gets its full time to stop and is dead before another pod can lead.

use std::time::Duration;

use crate::election::{Moment, Timings};
use crate::util::ConfigError;
use crate::util::duration::show;

const LONGEST_MARGIN: Duration = Duration::from_millis(250);
const SHORTEST_PAUSE: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, Debug)]
pub struct Budget {
    stop_timeout: Duration,
    /// From SIGKILL to the end of the hold.
    margin: Duration,
    /// The usual time between extensions.
    pace: Duration,
}

impl Budget {
    pub fn new(timings: &Timings, stop_timeout: Duration) -> Result<Self, ConfigError> {
        // The claim is at its shortest just before a renewal.
        let claim = timings.renew_deadline.saturating_sub(timings.retry_period);
        let hold = claim.min(timings.drain_timeout);
        let margin = LONGEST_MARGIN.min(hold / 8);
        // Half for the wait until the next extension, half for an ordinary renewal to take.
        let slack = timings.beat().min(hold / 2);
        let longest = hold - slack - margin;
        if stop_timeout <= longest && !hold.is_zero() {
            return Ok(Self {
                stop_timeout,
                margin,
                pace: SHORTEST_PAUSE.max(slack / 2),
            });
        }
        let (flag, value) = if hold < claim {
            ("--drain-timeout", timings.drain_timeout)
        } else {
            ("--lease-duration", timings.lease_duration)
        };
        let shorter = if hold.is_zero() {
            String::new()
        } else {
            format!("use {} or less, or ", show(longest))
        };
        let problem = format!(
            "the command could outlive its hold; {shorter}raise the sidecar's '{flag}' of {}",
            show(value)
        );
        Err(ConfigError::of(
            "--stop-timeout",
            show(stop_timeout),
            problem,
        ))
    }

    /// `None` if the hold is too short to start on: the command would be stopped again at once.
    pub fn start(self, now: Moment, hold_ends: Moment) -> Option<Schedule> {
        let schedule = Schedule {
            budget: self,
            hold_ends,
            stage: Stage::Running,
        };
        (now + self.pace < schedule.stop_at()).then_some(schedule)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    Running,
    Stopping { kill_at: Moment },
    Killed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Due {
    Stop,
    Kill,
}

/// One run of the command. Call [`due`](Self::due) first after every wake-up.
#[derive(Debug)]
pub struct Schedule {
    budget: Budget,
    hold_ends: Moment,
    stage: Stage,
}

impl Schedule {
    pub fn due(&mut self, now: Moment) -> Option<Due> {
        let kill_at = match self.stage {
            Stage::Running => self.last_moment(),
            Stage::Stopping { kill_at } => kill_at,
            Stage::Killed => return None,
        };
        if now >= kill_at {
            self.stage = Stage::Killed;
            return Some(Due::Kill);
        }
        (now >= self.stop_at() && self.stop(now)).then_some(Due::Stop)
    }

    /// Tells whether this began the stop. A stop is never called off.
    pub fn stop(&mut self, now: Moment) -> bool {
        let was_running = self.is_running();
        if was_running {
            let kill_at = self.last_moment().min(now + self.budget.stop_timeout);
            self.stage = Stage::Stopping { kill_at };
        }
        was_running
    }

    /// Tells whether it counts: one that comes after the stop was due cannot undo that.
    pub fn extend(&mut self, now: Moment, hold_ends: Moment) -> bool {
        let is_in_time = self.is_running() && now < self.stop_at();
        if is_in_time {
            self.hold_ends = self.hold_ends.max(hold_ends);
        }
        is_in_time
    }

    pub fn is_running(&self) -> bool {
        self.stage == Stage::Running
    }

    pub fn is_killed(&self) -> bool {
        self.stage == Stage::Killed
    }

    pub fn stop_timeout(&self) -> Duration {
        self.budget.stop_timeout
    }

    /// From the stop to the end of the hold.
    pub fn reserve(&self) -> Duration {
        self.budget.stop_timeout + self.budget.margin
    }

    pub fn wake(&self) -> Moment {
        match self.stage {
            Stage::Running => self.stop_at(),
            Stage::Stopping { kill_at } => kill_at,
            Stage::Killed => Moment::NEVER,
        }
    }

    /// Shorter as the stop nears, so that a renewal at the last moment still saves the command.
    pub fn pause_before_extending(&self, now: Moment) -> Duration {
        (self.stop_at().since(now) / 2).clamp(SHORTEST_PAUSE, self.budget.pace)
    }

    /// Whatever still runs then must be killed.
    pub fn last_moment(&self) -> Moment {
        self.hold_ends - self.budget.margin
    }

    pub fn stop_at(&self) -> Moment {
        self.last_moment() - self.budget.stop_timeout
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn ms(millis: u64) -> Duration {
        Duration::from_millis(millis)
    }

    fn at(millis: u64) -> Moment {
        Moment::after_boot(ms(millis))
    }

    fn usual() -> Budget {
        Budget::new(&Timings::for_duration(ms(15_000)), ms(5000)).unwrap()
    }

    /// Started at 0, just after a renewal.
    fn running() -> Schedule {
        usual().start(at(0), at(13_000)).unwrap()
    }

    #[test]
    fn with_no_extension_it_gets_its_stop_timeout_and_dies_inside_the_hold() {
        let mut run = running();
        assert_eq!((run.due(at(7749)), run.wake()), (None, at(7750)));
        assert_eq!(
            (run.due(at(7750)), run.wake()),
            (Some(Due::Stop), at(12_750))
        );
        assert_eq!(run.due(at(12_749)), None);
        assert_eq!(run.due(at(12_750)), Some(Due::Kill));
        assert_eq!(run.due(at(12_751)), None);
    }

    #[test]
    fn a_renewal_at_the_last_moment_saves_the_command() {
        let mut run = running();
        assert_eq!(run.pause_before_extending(at(0)), ms(1000));
        assert_eq!(run.pause_before_extending(at(7650)), ms(50));
        assert!(run.extend(at(7749), at(20_700)));
        assert_eq!(run.due(at(7750)), None);
    }

    #[test]
    fn a_later_one_does_not() {
        let mut run = running();
        assert!(!run.extend(at(7750), at(20_700)));
        assert_eq!(run.due(at(7750)), Some(Due::Stop));
    }

    #[test]
    fn a_handover_kills_after_the_stop_timeout_whatever_comes_later() {
        let mut run = running();
        assert!(run.stop(at(1000)));
        run.extend(at(2000), at(15_000));
        assert!(!run.stop(at(3000)));
        assert_eq!(run.due(at(6000)), Some(Due::Kill));
    }

    #[test]
    fn waking_late_cuts_the_stop_timeout_and_not_the_margin() {
        let mut run = running();
        assert_eq!(
            (run.due(at(12_000)), run.wake()),
            (Some(Due::Stop), at(12_750))
        );
        assert_eq!(running().due(at(60_000)), Some(Due::Kill));
    }

    #[test]
    fn a_claim_that_is_running_out_starts_nothing() {
        assert!(usual().start(at(7000), at(13_000)).is_none());
    }

    #[test]
    fn a_refusal_names_what_would_work() {
        let refusal = |timings| Budget::new(&timings, ms(9000)).unwrap_err().0;
        let usual = Timings::for_duration(ms(15_000));
        assert!(
            refusal(usual).contains("use 8.75s or less, or raise the sidecar's '--lease-duration'")
        );
        let no_drain = Timings {
            drain_timeout: ms(0),
            ..usual
        };
        assert!(refusal(no_drain).contains("hold; raise the sidecar's '--drain-timeout' of 0s"));
    }

    proptest! {
        #[test]
        fn an_accepted_stop_timeout_starts_on_the_shortest_healthy_claim(
            seconds in 1..600u64, drain in 100..60_000u64, stop in 0..20_000u64,
        ) {
            let timings = Timings { drain_timeout: ms(drain), ..Timings::for_duration(ms(seconds * 1000)) };
            let hold = (timings.renew_deadline - timings.retry_period).min(timings.drain_timeout);
            match Budget::new(&timings, ms(stop)) {
                Ok(budget) => prop_assert!(budget.start(at(0), at(0) + hold).is_some()),
                Err(_) => prop_assert!(ms(stop) > hold / 3),
            }
        }

        #[test]
        fn the_kill_is_never_planned_after_the_hold(steps in prop::collection::vec((0..4000u64, 0..13_000u64, 0..8u8), 0..30)) {
            let (mut run, mut now) = (running(), at(0));
            for (passed, granted, kind) in steps {
                now = now + ms(passed);
                if run.due(now) == Some(Due::Kill) {
                    break;
                }
                match kind {
                    0 => drop(run.stop(now)),
                    _ => drop(run.extend(now, now + ms(granted))),
                }
                prop_assert!(now < run.wake() && run.wake() < run.hold_ends);
            }
        }
    }
}
