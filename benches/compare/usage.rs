//! What a process has used, from Linux's /proc.

use std::fs;
use std::time::Duration;

pub fn cpu_time(pid: u32) -> Duration {
    let on_cpu = |schedstat: &str| schedstat.split(' ').next()?.parse().ok();
    Duration::from_nanos(sum_over_threads(pid, "schedstat", on_cpu))
}

pub fn millicores(used: Duration, during: Duration) -> f64 {
    used.div_duration_f64(during) * 1000.0
}

/// How often one of its threads has gone back to sleep.
pub fn wake_ups(pid: u32) -> u64 {
    sum_over_threads(pid, "status", |status| {
        let mut lines = status.lines();
        let count = lines.find_map(|line| line.strip_prefix("voluntary_ctxt_switches:"));
        count?.trim().parse().ok()
    })
}

fn sum_over_threads(pid: u32, file: &str, read: impl Fn(&str) -> Option<u64>) -> u64 {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).expect("the process is running");
    let texts =
        threads.filter_map(|thread| fs::read_to_string(thread.ok()?.path().join(file)).ok());
    let sum = texts.filter_map(|text| read(&text)).reduce(|a, b| a + b);
    sum.unwrap_or_else(|| panic!("this kernel has no /proc/PID/task/*/{file}"))
}
