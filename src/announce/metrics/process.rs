//! The usual `process_` metrics. prometheus's own collector counts CPU in whole seconds, which
//! for this process is 0 for an hour.

use std::time::Duration;

use prometheus::{Counter, Registry};
use rustix::process::{Resource, getrlimit};
use rustix::time::{ClockId, clock_gettime};

use super::{gauge, register};

pub fn report(registry: &Registry, started: f64) -> prometheus::Result<()> {
    let cpu = Duration::try_from(clock_gettime(ClockId::ProcessCPUTime)).unwrap_or_default();
    register(
        registry,
        Counter::new("process_cpu_seconds_total", "User and system CPU time.")?,
    )?
    .inc_by(cpu.as_secs_f64());
    gauge(
        registry,
        "process_start_time_seconds",
        "The start, in seconds since 1970.",
        started,
    )?;
    if let Some(limit) = getrlimit(Resource::Nofile).current {
        gauge(
            registry,
            "process_max_fds",
            "The limit on open descriptors.",
            limit as f64,
        )?;
    }
    if let Ok(descriptors) = std::fs::read_dir("/proc/self/fd") {
        gauge(
            registry,
            "process_open_fds",
            "Open descriptors.",
            descriptors.count() as f64,
        )?;
    }
    if let Some(bytes) = resident_bytes() {
        gauge(
            registry,
            "process_resident_memory_bytes",
            "Resident memory.",
            bytes as f64,
        )?;
    }
    Ok(())
}

fn resident_bytes() -> Option<usize> {
    let pages: usize = std::fs::read_to_string("/proc/self/statm")
        .ok()?
        .split(' ')
        .nth(1)?
        .parse()
        .ok()?;
    Some(pages * rustix::param::page_size())
}
