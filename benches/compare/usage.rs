//! What a process has used, from Linux's /proc.

use std::fs;
use std::time::Duration;

/// Of the threads that it has now.
pub fn cpu_time(pid: u32) -> Duration {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).expect("the process is running");
    let on_cpu = threads.filter_map(|thread| {
        let schedstat = fs::read_to_string(thread.ok()?.path().join("schedstat")).ok()?;
        schedstat.split(' ').next()?.parse::<u64>().ok()
    });
    let sum = on_cpu.reduce(|a, b| a + b);
    Duration::from_nanos(sum.expect("this kernel has /proc/PID/task/*/schedstat"))
}

pub fn millicores(used: Duration, during: Duration) -> f64 {
    used.div_duration_f64(during) * 1000.0
}

/// The whole machine's clock ticks so far.
pub struct Ticks {
    all: f64,
    idle: f64,
}

impl Ticks {
    pub fn now() -> Self {
        let stat = fs::read_to_string("/proc/stat").expect("this is Linux");
        let fields = stat.split_whitespace().skip(1).take(8);
        let ticks = Vec::from_iter(fields.map(|it| it.parse().expect("a count")));
        Self {
            all: ticks.iter().sum(),
            idle: ticks[3] + ticks[4],
        }
    }

    pub fn percent_busy_since(&self) -> f64 {
        let now = Self::now();
        100.0 - 100.0 * (now.idle - self.idle) / (now.all - self.all)
    }
}
