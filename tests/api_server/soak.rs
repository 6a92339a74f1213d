//! Real processes under random faults.
//!
//! | Variable | |
//! |---|---|
//! | `SOAK_SECONDS` | how long; 60 by default |
//! | `SOAK_SEED` | repeats a schedule of faults |
//! | `SOAK_BINARY` | another build of leasehold, such as a release |

use std::env;
use std::time::Instant;

use rig::{Chaos, Rig, Sidecar, secs, wait_for};

use crate::BINARY;

/// So short that a busy machine adds losses of its own. They are only more faults.
const LEASE_SECONDS: u64 = 3;

#[test]
fn random_faults_never_give_two_leaders_and_always_leave_one() {
    let setting = |name| env::var(name).ok().filter(|value| !value.is_empty());
    let length = secs(setting("SOAK_SECONDS").map_or(60, |seconds| {
        seconds.parse().expect("SOAK_SECONDS is a number")
    }));
    let rig = Rig::shared(setting("SOAK_BINARY").as_deref().unwrap_or(BINARY))
        .with_lease_duration(LEASE_SECONDS);
    let pods = ["lasting-0", "lasting-1", "mortal-0", "mortal-1"].map(|id| rig.sidecar(id).start());
    let (all, lasting) = (pods.each_ref(), &pods[..2]);
    let mut chaos = Chaos::new(Chaos::seed(), secs(LEASE_SECONDS));
    lasting.iter().for_each(|pod| chaos.keep_alive(pod));

    wait_for_agreement(&pods);
    let start = Instant::now();
    print_memory("at the start", lasting);
    let (mut strikes, mut tenths_reported) = (0, 0);
    while start.elapsed() < length {
        chaos.strike(&rig, &all);
        strikes += 1;
        rig.assert_never_two_leaders();
        // Mostly the next fault lands on the wreckage of the last.
        if strikes % 4 == 0 {
            wait_for_agreement(&pods);
        }
        if start.elapsed() > length * (tenths_reported + 1) / 10 {
            tenths_reported += 1;
            print_memory(&format!("after {} s", start.elapsed().as_secs()), lasting);
        }
    }

    // Whatever the faults left behind, the lead must still be able to move.
    let (leader, token) = wait_for_agreement(&pods);
    leader.proxy().cut_off();
    wait_for("another leads", || {
        pods.iter()
            .find(|pod| pod.status().fencing_token > Some(token))
    });
    leader.proxy().heal();
    wait_for_agreement(&pods);
    print_memory("at the end", lasting);
    println!(
        "{strikes} faults and {} tenures in {:.0?}",
        rig.tenures(),
        start.elapsed()
    );

    for pod in &pods {
        assert_eq!(pod.terminate(), Some(0));
        let mut alarms = pod.complaints();
        alarms.retain(|line| line.level != "WARN");
        assert!(
            alarms.is_empty(),
            "no fault here needs a person: {alarms:#?}"
        );
    }
}

/// Waits until one leads and all name it. Gives it and its token.
#[track_caller]
fn wait_for_agreement(pods: &[Sidecar]) -> (&Sidecar, u64) {
    wait_for("all agree on a leader", || {
        let statuses: Vec<_> = pods.iter().map(Sidecar::status).collect();
        let (leader, token) = pods
            .iter()
            .zip(&statuses)
            .find_map(|(pod, status)| Some((pod, status.fencing_token?)))?;
        statuses
            .iter()
            .all(|status| status.name == leader.id())
            .then_some((leader, token))
    })
}

fn print_memory(when: &str, pods: &[Sidecar]) {
    for pod in pods {
        if let Some(memory) = pod.process().memory() {
            println!(
                "{} {when}: peak RSS {} KiB, anonymous {} KiB",
                pod.id(),
                memory.peak,
                memory.anonymous
            );
        }
    }
}
