//! Every sidecar of many elections starts at the same moment.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::thread::sleep;
use std::time::{Duration, Instant};

use rig::{Rig, Sidecar, Signal, millis, secs, wait};
use rustix::process::{Pid, getpgid, kill_process_group};

use super::bare_loop::{BareLoop, RETRY_PERIOD, if_it_lasts};
use crate::figures::Figures;
use crate::stage::{Stage, ms};
use crate::usage::{Ticks, cpu_time};

const LONGEST_SETTLING: Duration = secs(120);
/// A takeover that the crowd has caused comes a lease duration after it.
const WINDOW: Duration = secs(17);
const BATCH: usize = 30;

/// Two candidates for each Lease.
pub struct Crowd {
    pub pods: Vec<Sidecar>,
    pub rigs: Vec<Rig>,
}

impl Crowd {
    pub fn prepare(stage: &Stage, leases: usize) -> Self {
        stage.say(&format!("preparing {leases} namespaces"));
        let rigs = Vec::from_iter((0..leases).map(|_| stage.rig()));
        let pair = |rig: &Rig| ["a", "b"].map(|id| rig.sidecar(id).without_proxy().build());
        let pods = rigs.iter().flat_map(pair).collect();
        Self { pods, rigs }
    }

    /// In batches, a whole retry period apart, so that the start spreads no renewals by itself.
    pub fn start_gently(&self, stage: &Stage) {
        stage.say(&format!("starting {} sidecars", self.pods.len()));
        for batch in self.pods.chunks(BATCH) {
            let next = Instant::now() + RETRY_PERIOD;
            batch.iter().for_each(|pod| drop(pod.spawn()));
            sleep(next.saturating_duration_since(Instant::now()));
        }
        assert!(self.settle(Instant::now()), "the elections never settled");
    }

    /// Only those that have yet to settle are asked, as asking takes CPU from the control plane.
    fn settle(&self, started: Instant) -> bool {
        let mut pairs = Vec::from_iter(self.pods.chunks(2));
        while let Some(pair) = pairs.last() {
            if is_settled(pair) {
                pairs.pop();
            } else if started.elapsed() < LONGEST_SETTLING {
                sleep(millis(100));
            } else {
                return false;
            }
        }
        true
    }

    /// Started one by one, they would come only as fast as the busy machine lets us start them. So
    /// each stops before it runs. Gives their process group, which one signal wakes.
    fn restart_stopped(&self, stage: &Stage) -> Pid {
        let gate = self.rigs[0].folder().join("gate");
        let script = format!(
            "#!/bin/sh\nkill -STOP $$\nexec '{}'\n",
            stage.binary.display()
        );
        fs::write(&gate, script).expect("write to a temporary folder");
        fs::set_permissions(&gate, PermissionsExt::from_mode(0o755)).expect("it is ours");
        self.pods.iter().for_each(|pod| pod.signal(Signal::KILL));
        let mut last = None;
        for pod in &self.pods {
            pod.kill();
            pod.replace_binary(&gate);
            last = Pid::from_raw(pod.spawn().pid().cast_signed());
        }
        for pod in &self.pods {
            let stat = format!("/proc/{}/stat", pod.process().pid());
            wait("it has stopped", || {
                fs::read_to_string(&stat).is_ok_and(|it| it.contains(") T "))
            });
        }
        getpgid(last).expect("it is running")
    }

    fn cpu_time(&self) -> Duration {
        let each = self.pods.iter().map(|pod| cpu_time(pod.process().pid()));
        each.sum()
    }

    pub fn holders(&self) -> Vec<String> {
        self.rigs.iter().map(Rig::holder).collect()
    }

    pub fn changes_since(&self, holders: &[String]) -> usize {
        let pairs = holders.iter().zip(self.holders());
        pairs.filter(|(old, new)| *old != new).count()
    }
}

/// One leads with its renewals on time, the other knows it, and both are ready.
fn is_settled(pair: &[Sidecar]) -> bool {
    let is_well = |pod: &Sidecar| {
        let status = pod.try_status().ok()?;
        let is_ready = pod.probe("/readyz") == 200;
        (is_ready && !status.name.is_empty() && status.cause().is_none()).then_some(status)
    };
    let statuses: Option<Vec<_>> = pair.iter().map(is_well).collect();
    statuses.is_some_and(|all| all.iter().any(|it| it.expires_in_ms > Some(10_000)))
}

pub fn restart_at_once(stage: &Stage) -> Figures {
    let mut figures = Figures::default();
    let api_server = stage.plane.api_server_pid().expect("it is running");
    let large = stage.pick(400, 36);
    // One garbage collection in the API server can add half to a short trial, so those need more.
    for (size, leases, trials) in [("small", large / 6, 15), ("large", large, 10)] {
        let crowd = Crowd::prepare(stage, leases);
        crowd.start_gently(stage);
        let mut lengths = Vec::new();
        for _ in 0..stage.pick(trials, 1) {
            sleep(secs(5));
            let holders = crowd.holders();
            stage.say("killing every sidecar, and starting them all at once");
            let group = crowd.restart_stopped(stage);
            let own_before = crowd.cpu_time();
            let (started, before, ticks) = (Instant::now(), cpu_time(api_server), Ticks::now());
            kill_process_group(group, Signal::CONT).expect("signal our own children");
            // A small crowd that stalls would flatter the large one.
            assert!(crowd.settle(started) || leases == large, "it never settled");
            let (took, cpu) = (started.elapsed(), cpu_time(api_server) - before);
            let busy = ticks.percent_busy_since();
            lengths.push(took);
            let own = crowd.cpu_time() - own_before;

            sleep(WINDOW.saturating_sub(took));
            let in_window = cpu_time(api_server) - before;
            let count = crowd.pods.len() as f64;
            let metrics = Vec::from_iter(crowd.pods.iter().map(Sidecar::metrics));
            let sum = |name, labels: &[_]| metrics.iter().map(|it| it.sum(name, labels)).sum();
            let found = [
                ("sidecars", count),
                ("settled", took.as_secs_f64()),
                ("cpu", ms(cpu) / count),
                ("own_cpu", ms(own) / count),
                ("busy", busy),
                ("hedges", sum("leasehold_twins_total", &[])),
                ("cpu_in_window", ms(in_window) / count),
                ("losses", sum("leasehold_losses_total", &[])),
                ("changes", crowd.changes_since(&holders) as f64),
            ];
            stage.say(&format!("{found:.1?}"));
            for (name, value) in found {
                figures.add(format!("crowd.{size}.{name}"), value);
            }
        }

        stage.say("the same start from a bare loop");
        crowd.pods.iter().for_each(|pod| pod.signal(Signal::KILL));
        let bare = BareLoop::on(&crowd.rigs);
        for length in lengths {
            sleep(secs(3));
            let meter = || (Instant::now(), cpu_time(api_server));
            let Some([from, to, end]) = if_it_lasts(|| bare.start_at_once(length, meter)) else {
                break;
            };
            let for_each = |cpu| ms(cpu - from.1) / crowd.pods.len() as f64;
            for (name, value) in [
                ("settled", (to.0 - from.0).as_secs_f64()),
                ("cpu", for_each(to.1)),
                ("cpu_for_as_long", for_each(end.1)),
            ] {
                figures.add(format!("crowd.{size}.bare.{name}"), value);
            }
        }
    }
    figures
}
