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
