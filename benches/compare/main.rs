//! leasehold beside client-go and the floor, on a real API server. Run it with `scripts/bench`;
//! `docs/benchmarks.md` has the method of each figure.

mod elector;
mod figures;
mod lease_watch;
mod report;
mod sections;
mod stage;
mod usage;
mod web;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;
use std::{env, thread};

use rig::{ControlPlane, Fsync};

use self::sections::{Company, SECTIONS, Section};
use self::stage::Stage;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn main() -> ExitCode {
    let (mut quick, mut only_report, mut chosen) = (false, false, Vec::new());
    for arg in env::args().skip(1) {
        match SECTIONS.iter().find(|section| section.name == arg) {
            Some(section) => chosen.push(section.name),
            None if arg == "--quick" => quick = true,
            None if arg == "--report" => only_report = true,
            None => {
                let names: Vec<_> = SECTIONS.iter().map(|section| section.name).collect();
                eprintln!("{arg:?} is no option or section: {}", names.join(", "));
                return ExitCode::from(2);
            }
        }
    }
    let folder = Path::new(ROOT).join("target/bench");
    let folder = folder.join(if quick { "quick" } else { "full" });
    let mut failed = Vec::new();
    if !only_report {
        let Some(binary) = env::var_os("LEASEHOLD_BINARY").map(PathBuf::from) else {
            eprintln!("Run this through scripts/bench, which builds the binary to measure.");
            return ExitCode::from(2);
        };
        let wanted = |section: &&Section| chosen.is_empty() || chosen.contains(&section.name);
        let sections = SECTIONS.iter().filter(wanted).collect();
        failed = measure(sections, &binary, quick, &folder);
    }
    report::write(&folder, quick);
    if failed.is_empty() {
        return ExitCode::SUCCESS;
    }
    eprintln!("These sections failed: {}", failed.join(" "));
    ExitCode::FAILURE
}

/// Gives the names of the sections that failed.
fn measure(sections: Vec<&Section>, binary: &Path, quick: bool, folder: &Path) -> Vec<String> {
    let began = Instant::now();
    let (alone, waiting): (Vec<_>, Vec<_>) =
        (sections.into_iter()).partition(|section| section.company == Company::None);
    let rounds = alone.into_iter().map(|section| vec![section]);

    let mut failed = Vec::new();
    for round in rounds.chain([waiting]) {
        // All of a round's control planes start first, as each start takes every core.
        let (mut shared, mut stages) = (None, Vec::new());
        for section in round {
            let start = || ControlPlane::start(Fsync::On);
            let plane = match section.company {
                Company::OnOnePlane => shared.get_or_insert_with(start).clone(),
                Company::None | Company::OnItsOwnPlane => start(),
            };
            let stage = Stage::new(section.name, plane, binary, quick, began);
            stages.push((section, stage));
        }
        let outcomes = stage::side_by_side(stages, |(section, stage)| {
            (!run(section, &stage, folder)).then(|| section.name.to_owned())
        });
        failed.extend(outcomes.into_iter().flatten());
        // What the round left behind gets a moment to go.
        thread::sleep(rig::millis(500));
    }
    failed
}

fn run(section: &Section, stage: &Stage, folder: &Path) -> bool {
    let start = Instant::now();
    stage.say("begins");
    figures::forget(folder, section.name);
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        let figures = (section.measure)(stage);
        figures.save(folder, section.name, &stage.setting());
    }));
    let verdict = if outcome.is_ok() { "done" } else { "FAILED" };
    stage.say(&format!("{verdict} after {} s", start.elapsed().as_secs()));
    outcome.is_ok()
}
