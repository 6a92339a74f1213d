//! Random runs. `SIM_RUNS=1000000` runs more of them, and `SIM_SEED=N` replays one in words.

use std::thread;

use simulator::storm;

const USUAL_RUNS: u64 = 20_000;

fn number(variable: &str) -> Option<u64> {
    let text = std::env::var(variable)
        .ok()
        .filter(|text| !text.is_empty())?;
    Some(
        text.parse()
            .unwrap_or_else(|_| panic!("{variable} must be a whole number, not '{text}'")),
    )
}

#[derive(Default)]
struct Tally {
    excused: usize,
    changes_of_leader: usize,
    holds: usize,
}

fn run_all(seeds: impl Iterator<Item = u64>) -> Tally {
    let mut tally = Tally::default();
    for seed in seeds {
        let referee = storm::run(seed, false).referee;
        if let Some(violation) = referee.violation {
            panic!(
                "{violation}\nTo replay it: SIM_SEED={seed} cargo test -p leasehold-simulator --test storms"
            );
        }
        tally.excused += usize::from(referee.excused);
        tally.changes_of_leader += referee.changes_of_leader;
        tally.holds += referee.holds_granted;
    }
    tally
}

#[test]
fn every_storm_keeps_the_promises() {
    if let Some(seed) = number("SIM_SEED") {
        let world = storm::run(seed, true);
        println!("{}", world.transcript.unwrap().join("\n"));
        return assert_eq!(world.referee.violation, None);
    }
    let runs = number("SIM_RUNS").unwrap_or(USUAL_RUNS);
    let threads = thread::available_parallelism().map_or(1, usize::from);
    let share = |first| thread::spawn(move || run_all((first as u64..runs).step_by(threads)));
    let workers: Vec<_> = (0..threads).map(share).collect();
    let tallies: Vec<_> = workers
        .into_iter()
        .map(|worker| worker.join().expect("a run failed"))
        .collect();

    let total = |count: fn(&Tally) -> usize| tallies.iter().map(count).sum::<usize>() as u64;
    let (excused, changes, holds) = (
        total(|t| t.excused),
        total(|t| t.changes_of_leader),
        total(|t| t.holds),
    );
    println!(
        "{runs} runs, {changes} changes of leader, {holds} holds; {excused} runs met a stated limit"
    );
    assert!(
        excused < runs / 4,
        "too many runs are excused for the check to mean much"
    );
    assert!(
        changes > runs * 2 && holds > runs / 4,
        "the storms are too mild"
    );
}

#[test]
fn a_seed_replays_exactly() {
    let transcript = |seed| storm::run(seed, true).transcript.unwrap();
    assert_eq!(transcript(7), transcript(7));
    assert_ne!(transcript(7), transcript(8));
}
