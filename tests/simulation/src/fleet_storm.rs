//! One random run of several Leases: faults, and then a calm in which they must be shared rightly.

use std::time::Duration;

use fastrand::Rng;

use crate::election::{Fitness, Sharing};
use crate::storm::{draw_weather, pick};
use crate::{Act, Edit, Fleet, Health, PodSpec, Weather};

const MOST_FAULTS: usize = 50;
const LEASE: Duration = Duration::from_secs(15);
const GRACE: Duration = Duration::from_secs(45);

/// Everything follows from the seed. The verdict is the fleet's violation.
pub fn run(seed: u64, with_transcript: bool) -> Fleet {
    let random = &mut Rng::with_seed(seed);
    let sharing = pick(random, &[Sharing::Slots, Sharing::Slots, Sharing::Spread]);
    // Stated limit: no edits under grace.
    let (with_grace, with_edits) = pick(random, &[(false, false), (true, false), (false, true)]);
    let (preempts, has_priorities) = (random.bool(), random.u8(..3) == 0);
    let pods = random.usize(1..=4);
    let specs = Vec::from_iter((0..pods).map(|_| PodSpec {
        clock_rate: pick(random, &[1.0, 1.1]),
        priority: pick(random, &[100, 200][..1 + usize::from(has_priorities)]),
        preempt_after: preempts.then_some(LEASE / 5),
        grace: with_grace.then_some(GRACE),
        ..PodSpec::with_duration(LEASE.as_secs())
    }));
    let mut fleet = Fleet::new(seed, sharing, random.usize(2..=4), &specs);
    for lease in &mut fleet.leases {
        lease.transcript = with_transcript.then(Vec::new);
    }
    (0..pods).for_each(|pod| fleet.act(pod, Act::Start));
    for _ in 0..random.usize(5..MOST_FAULTS) {
        // Faults come in bursts, and often just when a lead changes.
        let most = pick(random, &[0.0005, 0.03, 0.2, 1.3]);
        let (leaders, until_change) = (fleet.leaders(), random.bool());
        let span = LEASE.mul_f64(most * random.f64());
        fleet.run_until(span, |it| until_change && it.leaders() != leaders);
        strike(&mut fleet, random, pods, with_edits);
    }
    if let Err(broken) = calm(&mut fleet, sharing, &specs) {
        fleet.leases[0].referee.fail(|| broken);
    }
    fleet
}

fn strike(fleet: &mut Fleet, random: &mut Rng, pods: usize, with_edits: bool) {
    let (lease, anyone) = (random.usize(..fleet.leases.len()), random.usize(..pods));
    let pod = pick(random, &[anyone, fleet.leaders()[lease].unwrap_or(anyone)]);
    let step_down = Act::StepDown {
        pause: pick(random, &[Duration::ZERO, LEASE / 4]),
        successor: None,
    };
    match random.u8(..11) {
        0 => fleet.act(pod, Act::Weather(draw_weather(random, LEASE))),
        1 | 2 => fleet.act_in(lease, pod, Act::Weather(draw_weather(random, LEASE))),
        3 => {
            let ill = [Health::Frozen, Health::Down, Health::WritesTimeOut];
            let ill = pick(random, &ill);
            fleet.leases[lease].set_health(pick(random, &[ill, Health::Well, Health::Well]));
        }
        4 => fleet.act(pod, pick(random, &[Act::Pause, Act::Resume, Act::Resume])),
        5 | 6 => {
            let end = pick(random, &[Act::Crash, Act::Crash, Act::Replace, Act::Stop]);
            fleet.act(pod, end);
            fleet.act(pick(random, &[pod, pod, anyone]), Act::Start);
        }
        7 => fleet.act_in(lease, pod, step_down),
        8 => {
            let fitness = pick(random, &[Fitness::Fit, Fitness::Fit, Fitness::Unfit]);
            fleet.act(pod, pick(random, &[step_down, Act::Fitness(fitness)]));
        }
        9 if with_edits => {
            let named = Edit::Holder(Some(fleet.leases[0].identity(anyone)));
            fleet.edit(lease, pick(random, &[Edit::Delete, Edit::Reset, named]));
        }
        _ => fleet.act_in(lease, pod, Act::Hold("job", Duration::MAX)),
    }
}

fn calm(fleet: &mut Fleet, sharing: Sharing, specs: &[PodSpec]) -> Result<(), String> {
    for lease in &mut fleet.leases {
        lease.set_health(Health::Well);
    }
    for act in [
        Act::Weather(Weather::default()),
        Act::Resume,
        Act::Fitness(Fitness::Fit),
    ] {
        (0..specs.len()).for_each(|pod| fleet.act(pod, act.clone()));
    }
    // For late messages, and for the pods that are still on their way out.
    fleet.run_for(LEASE * 3);
    (0..specs.len()).for_each(|pod| fleet.act(pod, Act::Start));
    fleet.run_for(LEASE * 2);

    let count = fleet.leases.len();
    let is_settled = |fleet: &Fleet| {
        let leads = fleet.leads();
        let pairs = (0..specs.len()).flat_map(|one| (0..specs.len()).map(move |it| (one, it)));
        let should_give_way = |(one, other): (usize, usize)| {
            let (ours, theirs) = (specs[one].priority, specs[other].priority);
            match sharing {
                _ if leads[one] == 0 || specs[one].preempt_after.is_none() => false,
                Sharing::Slots => ours < theirs && leads[other] == 0,
                Sharing::Spread => ours < theirs || ours == theirs && leads[one] > leads[other] + 1,
            }
        };
        let wanted = match sharing {
            Sharing::Slots => count.min(specs.len()),
            Sharing::Spread => count,
        };
        leads.iter().sum::<usize>() == wanted && !pairs.clone().any(should_give_way)
    };
    // Each move may first wait for a dead pod's entry to be dropped.
    if !fleet.run_until(GRACE + LEASE * 2 * count as u32, is_settled) {
        return Err(format!("not shared rightly: {:?}", fleet.leaders()));
    }
    let leaders = fleet.leaders();
    if fleet.run_until(LEASE * 2, |it| it.leaders() != leaders) {
        return Err(format!("{leaders:?} did not stay: {:?}", fleet.leaders()));
    }
    Ok(())
}
