//! How soon there is a new holder, after a release and after a crash.

use std::thread::sleep;
use std::time::Duration;

use rig::{Rig, Sidecar, Signal, millis, secs, wait_for};

use crate::elector::{Elector, Kind};
use crate::figures::Figures;
use crate::lease_watch::LeaseWatch;
use crate::stage::{Stage, ms, side_by_side, sleep_up_to};

const DEFAULT_LEASE: Duration = secs(15);
/// client-go polls every 2 to 4.4 s.
const LONGEST_POLL: Duration = millis(4400);
/// Before each release, and between the floor's writes.
const REST: Duration = millis(400);
/// The floor and the handovers take turns in blocks of this many, as the machine's speed drifts.
const BLOCK: usize = 10;
const FLOOR_LEASE_SECONDS: u64 = 3;

pub fn handover(stage: &Stage) -> Figures {
    let mut figures = Figures::default();
    let trials = stage.pick(100, BLOCK);
    for (count, pauses_bystanders, name) in [
        (2, false, "handover.leasehold"),
        (20, false, "handover.20"),
        (20, true, "handover.20.apart"),
    ] {
        stage.say(&format!("{trials} handovers among {count} candidates"));
        let rig = stage.rig();
        let pods = candidates(&rig, count);
        // The last two to join are first in line, and take turns. On nodes of their own, the
        // others would take no CPU from them or from the API server.
        let bystanders = &pods[..if pauses_bystanders { count - 2 } else { 0 }];
        let watch = LeaseWatch::of(&rig);
        let mut last = watch.next();
        for trial in 0..trials {
            if trial % BLOCK == 0 {
                figures.add_all(format!("{name}.floor"), floor(stage, BLOCK));
            }
            sleep(REST / 2);
            let leads = |pod: &&Sidecar| pod.identity() == last.holder;
            let leader = pods.iter().find(leads).expect("one of ours leads").api();
            let paused = Vec::from_iter(bystanders.iter().filter(|pod| !leads(pod)));
            paused.iter().for_each(|pod| pod.signal(Signal::STOP));
            sleep(REST / 2);
            leader.call("POST", "/step-down?for=300ms").ok();
            // Events are timed as they arrive. Parsing them now would take a core from the handover.
            sleep(REST / 8);
            let (gap, first) = watch.handover(last);
            paused.iter().for_each(|pod| pod.signal(Signal::CONT));
            figures.add(name, ms(gap));
            last = first;
        }
    }
    figures
}

/// Single Lease writes: a lone sidecar's renewals, by its own clock. The benchmark's own client is
/// not optimized, and would make the floor look higher than it is.
fn floor(stage: &Stage, trials: usize) -> Vec<f64> {
    let rig = stage.rig().with_lease_duration(FLOOR_LEASE_SECONDS);
    let pod = candidates(&rig, 1).remove(0);
    let totals = || {
        let metrics = pod.metrics();
        let total = |name| {
            metrics.sum(
                &format!("leasehold_request_duration_seconds_{name}"),
                &[("verb", "update")],
            )
        };
        (total("count"), total("sum"))
    };
    let (watch, mut before, mut times) = (LeaseWatch::of(&rig), totals(), Vec::new());
    while times.len() < trials {
        watch.skip();
        sleep(REST / 2);
        let after = totals();
        if after.0 - before.0 == 1.0 {
            times.push((after.1 - before.1) * 1000.0);
        }
        before = after;
    }
    times
}

/// The first leads. None has a proxy in its way.
pub fn candidates(rig: &Rig, count: usize) -> Vec<Sidecar> {
    let start = |number| {
        let pod = rig.sidecar(&format!("pod-{number}")).without_proxy();
        let pod = pod.start();
        wait_for("it is ready", || {
            (pod.probe("/readyz") == 200).then_some(())
        });
        pod
    };
    let pods: Vec<_> = (0..count).map(start).collect();
    pods[0].wait_to_lead();
    pods
}

pub fn crash(stage: &Stage) -> Figures {
    let mut figures = Figures::default();
    let trials = stage.pick(30, 3);
    stage.say(&format!("{trials} crashes, each on a Lease of its own"));
    let rigs: Vec<_> = (0..trials).map(|_| stage.rig()).collect();
    let pairs: Vec<_> = rigs.iter().map(|rig| candidates(rig, 2)).collect();
    let gaps = side_by_side(rigs.iter().zip(&pairs), |(rig, pods)| {
        sleep_up_to(stage.pick(secs(10), secs(1)));
        LeaseWatch::of(rig).failover(|| pods[0].kill())
    });
    figures.add_all("crash.leasehold", gaps.into_iter().map(past_expiry));
    drop(pairs);

    let trials = stage.pick(20, 3);
    stage.say(&format!("{trials} crashes on a 1 s lease"));
    for _ in 0..trials {
        let rig = stage.rig().with_lease_duration(1);
        let pods = candidates(&rig, 2);
        let gap = LeaseWatch::of(&rig).failover(|| pods[0].kill());
        figures.add("crash.1s", ms(gap));
    }
    figures
}

fn past_expiry(since_renewal: Duration) -> f64 {
    ms(since_renewal) - ms(DEFAULT_LEASE)
}

/// Its times are seconds, so it can have company.
pub fn client_go(stage: &Stage) -> Figures {
    type Trial = fn(&LeaseWatch, &Elector) -> f64;
    let handover: Trial = |watch, leader| {
        let last = watch.next();
        leader.signal(Signal::TERM);
        ms(watch.handover(last).0)
    };
    let crash: Trial = |watch, leader| past_expiry(watch.failover(|| leader.signal(Signal::KILL)));
    let lanes = [
        ("handover", handover, stage.pick(50, 3)),
        ("crash", crash, stage.pick(10, 1)),
        ("crash", crash, stage.pick(10, 1)),
    ];
    let mut figures = Figures::default();
    for (name, times) in side_by_side(lanes, |(name, trial, count)| {
        let rig = stage.rig();
        let mut leader = Elector::leader(&rig, Kind::ClientGo);
        let mut times = Vec::new();
        while times.len() < count {
            let follower = Elector::start(&rig, Kind::ClientGo);
            // Past its first polls, so that the moment has no tie to them.
            sleep(secs(2));
            sleep_up_to(LONGEST_POLL);
            times.push(trial(&LeaseWatch::of(&rig), &leader));
            leader = follower;
            if times.len() % 10 == 0 {
                stage.say(&format!("{name}: {} of {count}", times.len()));
            }
        }
        (name, times)
    }) {
        figures.add_all(Kind::ClientGo.key(name), times);
    }
    figures
}
