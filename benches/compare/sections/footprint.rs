//! What one sidecar costs: disk, start-up, memory, CPU and requests.

use std::fs;
use std::process::Command;
use std::thread::sleep;
use std::time::Instant;

use rig::{PATIENCE, Sidecar, millis, secs};

use crate::elector::{Elector, Kind};
use crate::figures::Figures;
use crate::stage::{Stage, ms, output, side_by_side};
use crate::usage::{cpu_time, millicores};

const MIB: f64 = 1024.0 * 1024.0;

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
    let cpu_times = || pods.map(|(_, pod)| cpu_time(pod.process().pid()));
    let before = cpu_times();
    sleep(length);
    for (((role, pod), before), after) in pods.into_iter().zip(before).zip(cpu_times()) {
        figures.add(
            format!("cpu.{role}"),
            millicores(after.saturating_sub(before), length),
        );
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
