//! What a section runs on.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fs, thread};

use rig::{ControlPlane, Rig, secs};

pub struct Stage {
    pub plane: Arc<ControlPlane>,
    pub binary: PathBuf,
    section: &'static str,
    quick: bool,
    began: Instant,
}

impl Stage {
    pub fn new(
        section: &'static str,
        plane: Arc<ControlPlane>,
        binary: &Path,
        quick: bool,
        began: Instant,
    ) -> Self {
        Self {
            plane,
            binary: binary.to_owned(),
            section,
            quick,
            began,
        }
    }

    /// A new namespace, for one Lease.
    pub fn rig(&self) -> Rig {
        Rig::on(self.plane.clone(), &self.binary).unobserved()
    }

    pub fn pick<T>(&self, full: T, quick: T) -> T {
        if self.quick { quick } else { full }
    }

    pub fn say(&self, text: &str) {
        let seconds = self.began.elapsed().as_secs();
        let (minutes, seconds) = (seconds / 60, seconds % 60);
        eprintln!("{minutes:2}:{seconds:02}  {:<10}  {text}", self.section);
    }

    /// Sleeps, with a line each minute.
    pub fn pass(&self, length: Duration) {
        let end = Instant::now() + length;
        while let Some(left) = end.checked_duration_since(Instant::now()) {
            self.say(&format!("{:.0} s to go", left.as_secs_f64()));
            thread::sleep(left.min(secs(60)));
        }
    }

    /// The machine and the versions, in a sentence.
    pub fn setting(&self) -> String {
        let cpuinfo = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
        let model = cpuinfo
            .lines()
            .find_map(|line| Some(line.strip_prefix("model name")?.split_once(": ")?.1));
        let model = model.unwrap_or(std::env::consts::ARCH);
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let version = self.plane.admin().get("/version").ok();
        let version = version["gitVersion"].as_str().unwrap_or_default();
        let etcd = output(Command::new(rig::tool("etcd")).arg("--version"));
        let etcd = String::from_utf8_lossy(&etcd);
        let etcd = etcd.split_whitespace().nth(2).unwrap_or_default();
        let build = match self.binary.to_string_lossy().contains("target/static/") {
            true => "the static release binary",
            false => "a binary given in `LEASEHOLD_BINARY`",
        };
        format!("{build}, {cores} cores of {model}, Kubernetes {version} and etcd {etcd}")
    }
}

pub fn output(command: &mut Command) -> Vec<u8> {
    match command.output() {
        Ok(output) if output.status.success() => output.stdout,
        other => panic!("{command:?}: {other:?}"),
    }
}

/// Each on a thread of its own.
pub fn side_by_side<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    thread::scope(|scope| {
        let threads = items.into_iter().map(|item| scope.spawn(|| work(item)));
        let threads: Vec<_> = threads.collect();
        let results = threads.into_iter().map(|thread| thread.join());
        results.map(|it| it.expect("a trial failed")).collect()
    })
}

/// So that a fault has no fixed place between two renewals or polls.
pub fn sleep_up_to(longest: Duration) {
    thread::sleep(longest.mul_f64(fastrand::f64()));
}

pub fn ms(span: Duration) -> f64 {
    span.as_secs_f64() * 1000.0
}
