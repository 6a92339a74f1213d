//! Scripted runs at the default timings: the hard cases for safety, and what needs exact times.
//! Each is run with many seeds, under the same referee as the storms.

mod crowds;
mod grace;
mod grace_safety;
mod limits;
mod line;
mod no_needless_loss;
mod no_needless_wait;
mod restore;
mod roster;
mod safety;
mod siblings;
mod supervision;

use std::ops::RangeInclusive;
use std::time::Duration;

use simulator::election::{Change, Fitness, GraceReport, Reason, WatchEnd};
use simulator::{Act, Cache, Edit, Health, PodSpec, Weather, World};

const A: usize = 0;
const B: usize = 1;
const C: usize = 2;
const D: usize = 3;
const SEEDS: u64 = 50;
/// A few one-way trips.
const AT_ONCE: f64 = 0.02;

fn secs(seconds: f64) -> Duration {
    Duration::from_secs_f64(seconds)
}

/// `a` leads and `b` follows; the others have not started. It is anywhere in a retry period.
fn prepared(seed: u64, durations: &[u64]) -> World {
    let specs: Vec<_> = durations
        .iter()
        .copied()
        .map(PodSpec::with_duration)
        .collect();
    let mut world = World::new(seed, &specs);
    world.transcript = Some(Vec::new());
    world.act(A, Act::Start);
    world.run_for(secs(1.0));
    world.act(B, Act::Start);
    world.run_for(secs(5.0));
    world
}

fn script_with<const PODS: usize>(durations: [u64; PODS], script: impl Fn(&mut World)) {
    for seed in 0..SEEDS {
        let mut world = prepared(seed, &durations);
        script(&mut world);
        check(
            &world,
            world.referee.excused.is_empty(),
            "no overlap is excused",
        );
    }
}

fn script(script: impl Fn(&mut World)) {
    script_with([15; 3], script);
}

/// The first `running` have joined in their order, and `a` leads. It is anywhere in a retry period.
fn among_with(seeds: u64, specs: &[PodSpec], running: usize, script: impl Fn(&mut World)) {
    for seed in 0..seeds {
        let mut world = World::new(seed, specs);
        world.transcript = Some(Vec::new());
        for pod in 0..running {
            world.act(pod, Act::Start);
            world.run_for(secs(3.0));
        }
        world.run_for(secs(10.0));
        script(&mut world);
        check(
            &world,
            world.referee.excused.is_empty(),
            "no overlap is excused",
        );
    }
}

fn among(specs: &[PodSpec], running: usize, script: impl Fn(&mut World)) {
    among_with(SEEDS / 2, specs, running, script);
}

fn crowd(pods: usize, running: usize, script: impl Fn(&mut World)) {
    among_with(3, &vec![usual(); pods], running, script);
}

fn usual() -> PodSpec {
    PodSpec::with_duration(15)
}

/// Like 0.1.0.
fn older() -> PodSpec {
    PodSpec {
        keeps_roster: false,
        ..usual()
    }
}

/// With ten minutes of grace.
fn graceful(duration: u64) -> PodSpec {
    PodSpec {
        grace: Some(secs(600.0)),
        ..PodSpec::with_duration(duration)
    }
}

#[track_caller]
fn check(world: &World, holds: bool, what: &str) {
    if !holds || world.referee.violation.is_some() {
        println!("{}", world.transcript.as_ref().unwrap().join("\n"));
        panic!(
            "expected that {what}; the referee says {:?}",
            world.referee.violation
        );
    }
}

#[track_caller]
fn leads_after(world: &mut World, pods: &[usize], window: RangeInclusive<f64>) {
    let start = world.time;
    let led = world.run_until(secs(*window.end()), |world| {
        world.leader().is_some_and(|(pod, _)| pods.contains(&pod))
    });
    check(
        world,
        led && world.time - start >= secs(*window.start()),
        &format!("{pods:?} leads after {window:?} s"),
    );
}

#[track_caller]
fn keeps_the_lead(world: &mut World, seconds: f64) {
    let leader = world.leader();
    let changed = world.run_until(secs(seconds), |world| world.leader() != leader);
    check(world, leader.is_some() && !changed, "the lead is kept");
}

fn until_next_renewal(world: &mut World) {
    let before = world.lease().cloned();
    let renewed = world.run_until(secs(60.0), |world| world.lease() != before.as_ref());
    check(world, renewed, "a renewal comes");
    world.run_for(secs(0.01));
}

fn weather(world: &mut World, pod: usize, weather: Weather) {
    world.act(pod, Act::Weather(weather));
}

/// From the API server.
fn cut_off(world: &mut World, pods: &[usize]) {
    pods.iter()
        .for_each(|pod| weather(world, *pod, Weather::cut_off()));
}

fn heal(world: &mut World, pods: &[usize]) {
    pods.iter()
        .for_each(|pod| weather(world, *pod, Weather::default()));
}

/// Its watch goes on.
fn lose_requests(world: &mut World, pod: usize) {
    weather(
        world,
        pod,
        Weather {
            requests_lost: 1.0,
            ..Weather::default()
        },
    );
}

fn cut_from_peers(world: &mut World, pod: usize) {
    world.act(pod, Act::PeerWeather(Weather::cut_off()));
}

fn restart(world: &mut World, pod: usize) {
    world.act(pod, Act::Crash);
    world.act(pod, Act::Start);
}

/// The holder has seen its entry, and has not written since.
fn join_between_renewals(world: &mut World, pod: usize) {
    until_next_renewal(world);
    world.act(pod, Act::Start);
    world.run_for(secs(0.1));
}

/// The ids in the stored roster.
fn listed(world: &World) -> String {
    Vec::from_iter(world.roster().iter().map(|entry| &*entry.id)).join(" ")
}

fn step_down(pause: f64, successor: Option<&str>) -> Act {
    Act::StepDown {
        pause: secs(pause),
        successor: successor.map(Into::into),
    }
}

/// Requests take up to this long to arrive.
fn slow_requests(seconds: f64) -> Weather {
    Weather {
        delayed: 1.0,
        worst_delay: secs(seconds),
        ..Weather::default()
    }
}
