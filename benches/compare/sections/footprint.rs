//! What one sidecar costs: disk, start-up, memory, CPU and requests.

use std::fs;
use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant};

use rig::{PATIENCE, Request, Sidecar, millis, secs};

use crate::elector::{Elector, Kind};
use crate::figures::Figures;
use crate::stage::{Stage, ms, output, side_by_side};
use crate::usage::{cpu_time, millicores, wake_ups};

const MIB: f64 = 1024.0 * 1024.0;
const SAMPLE: Duration = millis(50);
/// A wake-up this close to a request or its answer belongs to it.
const NEAR: Duration = millis(150);

pub fn start(stage: &Stage) -> Figures {
    let mut figures = Figures::default();
    let size = fs::metadata(&stage.binary)
        .expect("the binary exists")
        .len();
    figures.add("size.binary", size as f64 / MIB);
    let gzipped = output(Command::new("gzip").arg("--stdout").arg(&stage.binary));
    figures.add("size.image", gzipped.len() as f64 / MIB);

    for _ in 0..stage.pick(30, 3) {
        // A new pod each time, so that the API server has not seen its token.
        let rig = stage.rig();
        let pod = rig.sidecar("pod").without_proxy().build();
        sleep(millis(100));
        let started = Instant::now();
        pod.spawn();
        while !pod.try_status().is_ok_and(|status| status.is_leader) {
            assert!(started.elapsed() < PATIENCE, "it never led");
            sleep(millis(1));
        }
        figures.add("start", ms(started.elapsed()));
    }
    figures
}

/// Two pods that share 64 Leases, beside two with one.
pub fn further_leases(stage: &Stage) -> Figures {
    const MANY: usize = 64;
    let mut figures = Figures::default();
    let memory = side_by_side([1, MANY], |count| {
        let (rig, names) = (
            stage.rig(),
            Vec::from_iter((0..count).map(|it| format!("job-{it}"))),
        );
        let start = |id| {
            rig.sidecar(id)
                .leases(&names)
                .without_proxy()
                .args(["--preempt-after=0s"])
                .start()
        };
        let pods = ["a", "b"].map(start);
        // Longer than a watch lasts, so that every connection has been used.
        let end = Instant::now() + stage.pick(secs(200), secs(20));
        while Instant::now() < end {
            pods.iter().for_each(|pod| drop(pod.metrics()));
            sleep(secs(5));
        }
        let leads = pods
            .iter()
            .flat_map(Sidecar::statuses)
            .filter(|it| it.is_leader);
        assert!(leads.count() + 1 >= count, "the Leases are not led");
        pods.map(|pod| pod.process().memory().expect("it is running").peak as f64)
    });
    let [one, many] = [0, 1].map(|it: usize| memory[it][0].max(memory[it][1]));
    figures.add("further_lease", (many - one) / (MANY - 1) as f64);
    figures
}

pub fn idle(stage: &Stage) -> Figures {
    let mut figures = Figures::default();
    let rigs = Kind::BOTH.map(|kind| (kind, stage.rig()));
    let pairs = side_by_side(&rigs, |(kind, rig)| {
        [Elector::leader(rig, *kind), Elector::start(rig, *kind)]
    });
    let [Elector::Leasehold(leader), Elector::Leasehold(follower)] = &pairs[0] else {
        unreachable!("leasehold comes first");
    };
    sleep(secs(5));

    let (length, since) = (stage.pick(secs(300), secs(20)), Instant::now());
    let minutes = length.as_secs_f64() / 60.0;
    stage.say(&format!("watching for {} s", length.as_secs()));
    let pods = [("leader", leader), ("follower", follower)];
    let watched = side_by_side(pods, |(_, pod)| observe(pod, since + length));
    for ((role, pod), (cpu, wakes)) in pods.into_iter().zip(watched) {
        figures.add(format!("cpu.{role}"), millicores(cpu, length));
        let requests = [leader, pod].map(|pod| pod.proxy().requests()).concat();
        let stray = wakes.iter().filter(|wake| !has_cause(wake, &requests));
        let stray = stray.count() as f64;
        figures.add(format!("stray_wake_ups.{role}"), stray / minutes);
        let memory = pod.process().memory().expect("the sidecar is running");
        figures.add("memory.peak", memory.peak as f64 / 1024.0);
        figures.add("memory.anonymous", memory.anonymous as f64 / 1024.0);
    }
    for (kind, pair) in Kind::BOTH.into_iter().zip(&pairs) {
        assert!(pair[0].believes() && !pair[1].believes(), "the lead moved");
        for (role, elector) in ["leader", "follower"].into_iter().zip(pair) {
            let mut requests = elector.proxy().requests_since(since);
            requests.retain(|it| it.at < since + length && it.is_for_lease() && !it.is_watch());
            let name = kind.key(&format!("requests.{role}"));
            figures.add(name, requests.len() as f64 / minutes);
        }
    }
    figures
}

/// Its CPU time until `end`, and the stretches in which it woke up.
fn observe(pod: &Sidecar, end: Instant) -> (Duration, Vec<(Instant, Instant)>) {
    let pid = pod.process().pid();
    let (cpu, mut wakes) = (cpu_time(pid), Vec::new());
    let mut last = (Instant::now(), wake_ups(pid));
    while last.0 < end {
        sleep(SAMPLE);
        let now = (Instant::now(), wake_ups(pid));
        if now.1 != last.1 {
            wakes.push((last.0, Instant::now()));
        }
        last = now;
    }
    (cpu_time(pid).saturating_sub(cpu), wakes)
}

fn has_cause((from, to): &(Instant, Instant), requests: &[Request]) -> bool {
    (requests.iter()).any(|it| it.at <= *to + NEAR && *from <= it.answered.unwrap_or(it.at) + NEAR)
}
