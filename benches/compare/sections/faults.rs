//! What becomes of a leader under each fault.

use std::thread::sleep;
use std::time::{Duration, Instant};

use leasehold::cluster;
use leasehold::election::Stamp;
use leasehold::util::clock;
use rig::{Fault, Request, Rig, Signal, fraction, json, millis, secs, wait};

use super::succession::candidates;
use crate::elector::{Elector, Kind};
use crate::figures::Figures;
use crate::stage::{Stage, ms, side_by_side, sleep_up_to};

/// Longer than either elector's deadline, with time to come back.
const AFTERMATH: Duration = secs(25);
const RETRY_PERIOD: Duration = secs(2);

pub fn none_on_a_short_lease(stage: &Stage) -> Figures {
    let mut figures = Figures::default();
    let rig = stage.rig().with_lease_duration(1);
    let pods = candidates(&rig, 2);
    let length = stage.pick(secs(600), secs(20));
    stage.pass(length);
    let losses = pods.iter().map(|pod| pod.logged("lost the lead").len());
    figures.add("quiet.losses", losses.sum::<usize>() as f64);
    figures.add("quiet.seconds", length.as_secs_f64());
    assert!(pods.iter().all(|pod| pod.is_running()));
    figures
}

pub fn lasting_hangs(stage: &Stage) -> Figures {
    let mut figures = Figures::default();
    let leaders = leaders(stage, stage.pick(10, 2));
    for (_, leader, _) in &leaders {
        let some = fraction(0.3, fastrand::u64(..));
        leader.proxy().always(some, Fault::Hang);
    }
    let length = stage.pick(secs(600), secs(40));
    stage.pass(length);
    for (kind, leader, _) in &leaders {
        let lost = u8::from(leader.has_lost_the_lead());
        figures.add(kind.key("hangs"), lost.into());
        if let Elector::Leasehold(pod) = leader {
            let memory = pod.process().memory().expect("the sidecar is running");
            figures.add("hangs.peak", memory.peak as f64 / 1024.0);
            figures.add("hangs.anonymous", memory.anonymous as f64 / 1024.0);
        }
    }
    figures.add("hangs.seconds", length.as_secs_f64());
    figures
}

fn leaders(stage: &Stage, each: usize) -> Vec<(Kind, Elector, Rig)> {
    let start = |kind| {
        let rig = stage.rig();
        (kind, Elector::leader(&rig, kind), rig)
    };
    Kind::BOTH.repeat(each).into_iter().map(start).collect()
}

pub fn one_of_each(stage: &Stage) -> Figures {
    let mut figures = Figures::default();
    let trials = stage.pick(5, 1);
    let mut run = |name: &str, trials, trial: &(dyn Fn(&Rig, Kind) -> &'static str + Sync)| {
        stage.say(name);
        let kinds = Kind::BOTH.repeat(trials);
        for (kind, outcome) in side_by_side(kinds, |kind| (kind, trial(&stage.rig(), kind))) {
            figures.add_outcome(kind.key(name), outcome);
        }
    };
    run("write_hangs", trials, &|rig, kind| {
        strike(rig, kind, |it| {
            drop(it.once(Request::is_write, Fault::Hang))
        })
    });
    run("write_replayed", trials, &|rig, kind| {
        strike(rig, kind, |it| {
            drop(it.once(Request::is_write, Fault::Replay))
        })
    });
    run("silence", trials, &|rig, kind| {
        strike(rig, kind, |it| it.silence_connections())
    });
    run("late_answers", trials, &|rig, kind| {
        strike(rig, kind, |it| it.delay_answers(secs(6)))
    });
    run("deletion", stage.pick(15, 1), &deletion);
    run("slow_clock", trials, &slow_clock);

    stage.say("pause");
    let kinds = Kind::BOTH.repeat(trials);
    for (kind, believed) in side_by_side(kinds, |kind| (kind, pause(&stage.rig(), kind))) {
        figures.add(kind.key("pause"), ms(believed));
    }

    stage.say("etcd_frozen");
    let (leaders, since) = (leaders(stage, trials), Instant::now());
    stage.plane.freeze_etcd();
    sleep(secs(25));
    stage.plane.thaw_etcd();
    sleep(secs(12));
    for (kind, leader, _) in &leaders {
        figures.add_outcome(kind.key("etcd_frozen"), fate(leader, since));
    }
    figures
}

/// client-go has no such setting, so it stands in both rows with the same trials.
pub fn outage(stage: &Stage) -> Figures {
    let (mut figures, trials) = (Figures::default(), stage.pick(5, 1));
    let with_grace = |_| {
        let rig = stage.rig();
        let start = |id| rig.sidecar(id).grace(secs(600)).start();
        let leader = start("a");
        leader.wait_to_lead();
        let members = ["b", "c"].map(start);
        wait("all are members", || {
            members.iter().all(|it| it.probe("/readyz") == 200)
        });
        (Elector::Leasehold(leader.into()), members, rig)
    };
    let with_grace = Vec::from_iter((0..trials).map(with_grace));
    let (leaders, since) = (leaders(stage, trials), Instant::now());
    stage.plane.kill_api_server();
    stage.pass(secs(60));
    stage.plane.start_api_server();
    sleep(secs(12));
    for (kind, leader, _) in &leaders {
        figures.add_outcome(kind.key("outage"), fate(leader, since));
        if *kind == Kind::ClientGo {
            figures.add_outcome(kind.key("outage_with_grace"), fate(leader, since));
        }
    }
    for (leader, ..) in &with_grace {
        figures.add_outcome(
            Kind::Leasehold.key("outage_with_grace"),
            fate(leader, since),
        );
    }
    figures
}

fn strike(rig: &Rig, kind: Kind, fault: impl Fn(&rig::Proxy)) -> &'static str {
    let leader = Elector::leader(rig, kind);
    leader.proxy().wait_for_commits(1);
    sleep_up_to(RETRY_PERIOD);
    let since = Instant::now();
    fault(leader.proxy());
    sleep(AFTERMATH);
    fate(&leader, since)
}

fn fate(leader: &Elector, since: Instant) -> &'static str {
    let lately = leader.proxy().requests_since(Instant::now() - secs(10));
    let renews = lately.iter().any(Request::is_committed);
    match (leader.has_lost_the_lead(), leader.believes()) {
        _ if !leader.is_running() => "exits",
        (_, false) => "drops the lead",
        _ if !renews => "is stuck",
        (true, true) => "drops the lead, regains it",
        (false, true) if leader.has_complained(since) => "keeps the lead, logs above info",
        (false, true) => "keeps the lead",
    }
}

fn pair(rig: &Rig, kind: Kind) -> [Elector; 2] {
    let pair = [Elector::leader(rig, kind), Elector::start(rig, kind)];
    sleep(RETRY_PERIOD);
    sleep_up_to(RETRY_PERIOD * 2);
    pair
}

fn deletion(rig: &Rig, kind: Kind) -> &'static str {
    let [leader, follower] = pair(rig, kind);
    rig.delete_lease();
    let end = Instant::now() + secs(8);
    while Instant::now() < end {
        // In this order, as the leader has believed all along if it still does.
        if follower.believes() && leader.believes() {
            return "two leaders";
        }
        sleep(millis(100));
    }
    match leader.believes() || follower.believes() {
        true => "one leader",
        false => "no leader",
    }
}

/// We play the holder, and renew with times that are a minute old.
fn slow_clock(rig: &Rig, kind: Kind) -> &'static str {
    let renew = || {
        let time = cluster::render_time(Stamp(clock::wall().0 - 60_000_000));
        let spec = json!({"holderIdentity": "slow", "leaseDurationSeconds": 15, "renewTime": time});
        rig.edit_lease(|lease| lease["spec"] = spec.clone());
    };
    renew();
    let candidate = Elector::start(rig, kind);
    renew();
    let end = Instant::now() + AFTERMATH;
    while Instant::now() < end {
        sleep(RETRY_PERIOD);
        renew();
    }
    assert!(candidate.is_running() || candidate.has_complained(end - AFTERMATH));
    match candidate
        .proxy()
        .requests()
        .iter()
        .any(Request::is_committed)
    {
        true => "steals the Lease",
        false => "respects it",
    }
}

/// How long after a pause of 20 s it was last seen to believe that it leads.
fn pause(rig: &Rig, kind: Kind) -> Duration {
    let [leader, _follower] = pair(rig, kind);
    leader.signal(Signal::STOP);
    sleep(secs(20));
    leader.signal(Signal::CONT);
    let (woke, mut believed) = (Instant::now(), Duration::ZERO);
    // If its rival has been slow to take over, it leads again, and rightly.
    let renewed = || (leader.proxy().requests_since(woke).iter()).any(Request::is_committed);
    wait("it knows where it stands", || {
        let believes = leader.believes() && !renewed();
        if believes {
            believed = woke.elapsed();
        }
        !believes
    });
    believed
}
