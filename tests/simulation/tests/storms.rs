//! Random runs. `docs/testing.md` tells how to run more of them, and how to replay one.

use std::panic::catch_unwind;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;

use simulator::storm;

const USUAL_RUNS: u64 = 20_000;

fn text(variable: &str) -> Option<String> {
    std::env::var(variable).ok().filter(|text| !text.is_empty())
}

fn number(variable: &str) -> Option<u64> {
    let text = text(variable)?;
    let wrong = |_| panic!("{variable} must be a whole number, not '{text}'");
    Some(text.parse().unwrap_or_else(wrong))
}

#[derive(Default)]
struct Tally {
    next_seed: AtomicU64,
    changes_of_leader: AtomicU64,
    holds: AtomicU64,
    rounds: AtomicU64,
    excused_overlaps: AtomicU64,
    excused_runs: AtomicU64,
    excused_losses: AtomicU64,
}

/// Takes seeds until none is left, or one breaks a promise with `wanted` in its words.
/// Gives that one, or else the first that broke any other.
fn work(tally: &Tally, runs: u64, wanted: &str) -> Option<(u64, String)> {
    let add = |sum: &AtomicU64, count: usize| sum.fetch_add(count as u64, Relaxed);
    let mut other = None;
    loop {
        let seed = add(&tally.next_seed, 1);
        if seed >= runs {
            return other;
        }
        let Ok(referee) = catch_unwind(|| storm::run(seed, false).referee) else {
            other.get_or_insert((seed, "it panicked".into()));
            continue;
        };
        if let Some(violation) = referee.violation {
            if violation.contains(wanted) {
                tally.next_seed.store(runs, Relaxed);
                return Some((seed, violation));
            }
            other.get_or_insert((seed, violation));
        }
        add(&tally.excused_losses, referee.losses_excused);
        add(&tally.changes_of_leader, referee.changes_of_leader);
        add(&tally.rounds, referee.claims_extended);
        add(&tally.holds, referee.holds_granted);
        add(&tally.excused_overlaps, referee.excused.len());
        add(&tally.excused_runs, referee.excused.len().min(1));
    }
}

#[test]
fn every_storm_keeps_the_promises() {
    if let Some(seed) = number("SIM_SEED") {
        let world = storm::run(seed, true);
        println!("{}", world.transcript.unwrap().join("\n"));
        return assert_eq!(world.referee.violation, None);
    }
    let runs = number("SIM_RUNS").unwrap_or(USUAL_RUNS);
    let (tally, wanted) = (Tally::default(), text("SIM_FIND").unwrap_or_default());
    let threads = thread::available_parallelism().map_or(1, usize::from);
    let first = thread::scope(|scope| {
        let start = |_| scope.spawn(|| work(&tally, runs, &wanted));
        let workers: Vec<_> = (0..threads).map(start).collect();
        let failures = workers.into_iter().filter_map(|it| it.join().unwrap());
        failures.min_by_key(|(seed, violation)| (!violation.contains(&wanted), *seed))
    });
    if let Some((seed, violation)) = first {
        panic!(
            "broken: {violation}\nTo replay it: SIM_SEED={seed} cargo test -p leasehold-simulator --test storms"
        );
    }

    let changes = tally.changes_of_leader.into_inner();
    let holds = tally.holds.into_inner();
    let rounds = tally.rounds.into_inner();
    let overlaps = tally.excused_overlaps.into_inner();
    let excused = tally.excused_runs.into_inner();
    let losses = tally.excused_losses.into_inner();
    let percent = 100.0 * excused as f64 / runs as f64;
    println!(
        "{runs} runs, {changes} changes of leader, {holds} holds, {rounds} rounds; \
         {overlaps} overlaps were excused, in {excused} runs ({percent:.2}%), \
         and {losses} losses after a restore"
    );
    assert!(percent < 2.0, "too many runs have an excused overlap");
    let rough = changes > runs * 3 && holds > runs / 4 && rounds > runs && excused > 0;
    assert!(rough, "the storms are too mild");
}

#[test]
fn a_seed_replays_exactly() {
    let transcript = |seed| storm::run(seed, true).transcript.unwrap();
    assert_eq!(transcript(7), transcript(7));
    assert_ne!(transcript(7), transcript(8));
}
