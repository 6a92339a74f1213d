//! The real clocks, and an alarm on the monotonic one.

use std::time::{Duration, SystemTime};

use rustix::time::{ClockId, clock_gettime};

use crate::election::{Moment, Stamp};

pub use alarm::Alarm;

#[cfg(target_os = "linux")]
const THROUGH_SUSPEND: ClockId = ClockId::Boottime;
/// On macOS this one counts sleep.
#[cfg(not(target_os = "linux"))]
const THROUGH_SUSPEND: ClockId = ClockId::Monotonic;

pub fn now() -> Moment {
    Moment::after_boot(Duration::try_from(clock_gettime(THROUGH_SUSPEND)).unwrap_or_default())
}

pub fn wall() -> Stamp {
    stamp(SystemTime::now())
}

pub fn stamp(time: SystemTime) -> Stamp {
    let since_1970 = (time.duration_since(SystemTime::UNIX_EPOCH)).unwrap_or_default();
    Stamp(i64::try_from(since_1970.as_micros()).unwrap_or(i64::MAX))
}

/// tokio's timers stop during suspend, round up to a millisecond and wake early to turn their
/// wheel. A timerfd does none of that.
#[cfg(target_os = "linux")]
mod alarm {
    use std::io;
    use std::time::Duration;

    use rustix::time::{
        self, Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec,
    };
    use tokio::io::AsyncReadExt;
    use tokio::net::unix::pipe::Receiver;

    use crate::election::Moment;

    /// A timerfd is read like a pipe, and tokio can wait on one of those in safe code.
    pub struct Alarm(Receiver);

    impl Alarm {
        pub fn new() -> io::Result<Self> {
            let flags = TimerfdFlags::NONBLOCK | TimerfdFlags::CLOEXEC;
            let timer = time::timerfd_create(TimerfdClockId::Boottime, flags)?;
            Receiver::from_owned_fd_unchecked(timer).map(Self)
        }

        pub async fn sleep_until(&mut self, moment: Moment) -> io::Result<()> {
            // Zero would disarm the timer.
            let after_boot = moment.since(Moment::AT_ONCE).max(Duration::from_nanos(1));
            let setting = Itimerspec {
                it_interval: Timespec::default(),
                it_value: Timespec::try_from(after_boot).unwrap_or_default(),
            };
            time::timerfd_settime(&self.0, TimerfdTimerFlags::ABSTIME, &setting)?;
            self.0.read_exact(&mut [0; 8]).await.map(drop)
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod alarm {
    use crate::election::Moment;

    pub struct Alarm;

    impl Alarm {
        pub fn new() -> std::io::Result<Self> {
            Ok(Self)
        }

        pub async fn sleep_until(&mut self, moment: Moment) -> std::io::Result<()> {
            tokio::time::sleep(moment.since(super::now())).await;
            Ok(())
        }
    }
}
