//! One random run: a time of faults, in which safety must hold, and then calm, in which a leader
//! must appear and stay.

use std::time::Duration;

use fastrand::Rng;

use crate::election::{Fitness, Timings, WatchEnd};
use crate::{Act, Edit, Health, PodSpec, Weather, World};

const MOST_FAULTS: usize = 60;
/// In lease durations.
const LONGEST_DELAY: f64 = 2.0;
const LONGEST_EDITED_WAIT: u32 = 2;

/// The kinds of fault. Each run draws its own mix, as a few kinds at a time reach deeper.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Network,
    Watch,
    Server,
    Pause,
    Restart,
    Handover,
    Hold,
    WallClock,
    Delete,
    Edit,
}

const KINDS: [Kind; 10] = {
    use Kind::*;
    [
        Network, Watch, Server, Pause, Restart, Handover, Hold, WallClock, Delete, Edit,
    ]
};

struct Storm {
    world: World,
    random: Rng,
    specs: Vec<PodSpec>,
    /// The longest lease duration.
    lease: Duration,
}

/// Everything follows from the seed. The verdict is in the world's referee.
pub fn run(seed: u64, with_transcript: bool) -> World {
    let mut random = Rng::with_seed(seed);
    let mut kinds = vec![Kind::Network];
    for kind in KINDS {
        kinds.extend(std::iter::repeat_n(
            kind,
            random.usize(..4).saturating_sub(1),
        ));
    }
    // A stated limit: edits are safe only among equal durations.
    let specs = draw_pods(
        &mut random,
        kinds.contains(&Kind::Delete) || kinds.contains(&Kind::Edit),
    );
    let mut world = World::new(random.u64(..), &specs);
    world.transcript =
        with_transcript.then(|| specs.iter().map(|spec| format!("{spec:?}")).collect());
    let lease = specs
        .iter()
        .map(|spec| spec.timings.lease_duration)
        .max()
        .unwrap_or_default();

    let mut storm = Storm {
        world,
        random,
        specs,
        lease,
    };
    for pod in 0..storm.specs.len() {
        storm.world.act(pod, Act::Start);
    }
    for _ in 0..storm.random.usize(5..MOST_FAULTS) {
        storm.wait();
        let kind = storm.pick(&kinds);
        storm.strike(kind);
    }
    storm.calm_down();
    storm.require_a_steady_leader();
    storm.world
}

fn draw_pods(random: &mut Rng, one_duration: bool) -> Vec<PodSpec> {
    const DURATIONS: [u64; 5] = [2, 5, 10, 15, 15];
    let shared = DURATIONS[random.usize(..DURATIONS.len())];
    let longest_deadline = 0.7 + 0.25 * random.f64();
    let draw = |random: &mut Rng| {
        let seconds = if one_duration {
            shared
        } else {
            DURATIONS[random.usize(1..DURATIONS.len())]
        };
        let lease_duration = Duration::from_secs(seconds);
        let renew_deadline = lease_duration.mul_f64(longest_deadline - 0.2 * random.f64().powi(3));
        let retry_period = renew_deadline.mul_f64(0.15 + 0.35 * random.f64().powi(2));
        let drain_timeout = lease_duration.mul_f64(0.3 + random.f64());
        // From no drift to nearly all that the margin allows.
        let drift = (1.0 / longest_deadline - 1.0) * [0.0, 0.5, 0.99][random.usize(..3)];
        PodSpec {
            timings: Timings {
                lease_duration,
                renew_deadline,
                retry_period,
                drain_timeout,
            },
            clock_rate: 1.0 + drift,
        }
    };
    (0..random.usize(2..=5)).map(|_| draw(random)).collect()
}

impl Storm {
    fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.random.usize(..options.len())].clone()
    }

    fn span(&mut self, most_leases: f64) -> Duration {
        self.lease.mul_f64(most_leases * self.random.f64())
    }

    /// Faults come in bursts, and often just when the lead changes.
    fn wait(&mut self) {
        let most = self.pick(&[0.0005, 0.03, 0.2, 0.2, 1.3]);
        let (span, leader) = (self.span(most), self.world.leader());
        let until_change = self.random.bool();
        self.world
            .run_until(span, |world| until_change && world.leader() != leader);
    }

    fn strike(&mut self, kind: Kind) {
        let anyone = self.random.usize(..self.specs.len());
        let leader = self.world.leader().map_or(anyone, |(pod, _)| pod);
        let pod = self.pick(&[anyone, leader]);
        let act = match kind {
            Kind::Network => Act::Weather(self.weather()),
            Kind::Watch => {
                let end = self.pick(&[WatchEnd::Finished, WatchEnd::Broken, WatchEnd::BadVersion]);
                self.pick(&[Act::SilenceWatch, Act::EndWatch(end)])
            }
            Kind::Server => {
                let ill = self.pick(&[
                    Health::Frozen,
                    Health::Down,
                    Health::WritesFail,
                    Health::Throttling,
                ]);
                let health = self.pick(&[ill, Health::Well, Health::Well]);
                return self.world.set_health(health);
            }
            Kind::Pause => self.pick(&[Act::Pause, Act::Resume, Act::Resume]),
            Kind::Restart => {
                let end = self.pick(&[Act::Crash, Act::Crash, Act::Replace, Act::Stop]);
                self.world.act(pod, end);
                let restarted = self.pick(&[pod, pod, anyone]);
                return self.world.act(restarted, Act::Start);
            }
            Kind::Handover => {
                let successor = self.pick(&[
                    None,
                    None,
                    Some("a".into()),
                    Some("b".into()),
                    Some("nobody".into()),
                ]);
                let pause = self.pick(&[Duration::ZERO, self.lease / 4]);
                let fitness = self.pick(&[
                    Fitness::Fit,
                    Fitness::Fit,
                    Fitness::Doubtful,
                    Fitness::Unfit,
                ]);
                self.pick(&[Act::StepDown { pause, successor }, Act::Fitness(fitness)])
            }
            Kind::Hold => {
                let (name, length) = (self.pick(&["job", "other"]), self.span(1.0));
                let act = self.pick(&[
                    Act::Hold(name, Duration::MAX),
                    Act::Hold(name, length),
                    Act::EndHold(name),
                ]);
                return self.world.act(leader, act);
            }
            Kind::WallClock => Act::JumpWallClock {
                seconds: self.pick(&[-3600, -2, -1, 60, 3600]),
            },
            Kind::Delete => return self.world.edit(Edit::Delete),
            Kind::Edit => {
                let edit = self.edit(anyone);
                return self.world.edit(edit);
            }
        };
        self.world.act(pod, act);
    }

    fn edit(&mut self, anyone: usize) -> Edit {
        let holder = self.pick(&[
            None,
            None,
            Some("stranger".into()),
            Some(self.world.identity(anyone)),
        ]);
        let duration = self.pick(&[Duration::from_secs(1), self.lease * LONGEST_EDITED_WAIT]);
        self.pick(&[
            Edit::Reset,
            Edit::Label,
            Edit::Holder(holder),
            Edit::Duration(duration),
        ])
    }

    fn weather(&mut self) -> Weather {
        let mut share = || [0.0, 0.0, 0.3, 0.7, 1.0][self.random.usize(..5)];
        let shares = Weather {
            requests_lost: share(),
            answers_lost: share(),
            duplicated: share(),
            delayed: share(),
            ..Weather::default()
        };
        let (most_delay, most_lateness) = (
            self.pick(&[0.05, 0.5, LONGEST_DELAY]),
            self.pick(&[0.0, 0.0, 0.5]),
        );
        let rough = Weather {
            worst_delay: self.span(most_delay),
            lateness: self.span(most_lateness),
            ..shares
        };
        let lagging = Weather {
            watch_lag: self.span(LONGEST_DELAY),
            ..Weather::default()
        };
        self.pick(&[
            lagging,
            rough,
            rough,
            Weather::default(),
            Weather::default(),
            Weather::cut_off(),
        ])
    }

    /// Ends every fault. Watches that were silenced stay silent.
    fn calm_down(&mut self) {
        self.world.set_health(Health::Well);
        for pod in 0..self.specs.len() {
            for act in [
                Act::Weather(Weather::default()),
                Act::Resume,
                Act::Fitness(Fitness::Fit),
                Act::Start,
            ] {
                self.world.act(pod, act);
            }
        }
        // What was delayed may still land, and a pod that was stopping may still stop.
        self.world.run_for(self.lease.mul_f64(LONGEST_DELAY + 0.5));
        for pod in 0..self.specs.len() {
            self.world.act(pod, Act::Start);
        }
    }

    fn require_a_steady_leader(&mut self) {
        // The longest wait that a record can ask for, and a lease to notice and look before taking.
        self.world.run_for(self.lease * (LONGEST_EDITED_WAIT + 1));
        let world = &mut self.world;
        let Some((leader, token)) = world.leader() else {
            return world
                .referee
                .fail(|| "no leader, long after the faults stopped".into());
        };
        if world.run_until(self.lease, |world| world.leader() != Some((leader, token))) {
            world
                .referee
                .fail(|| "the lead was lost with no fault".into());
        }
        let restless = |(pod, spec): (usize, &PodSpec)| {
            let recent = world
                .sent(pod)
                .iter()
                .rev()
                .take_while(|at| **at + self.lease > world.time);
            recent.count() as f64
                > 2.0 + spec.clock_rate * self.lease.div_duration_f64(spec.timings.retry_period)
        };
        if self.specs.iter().enumerate().any(restless) {
            world
                .referee
                .fail(|| "a pod asks more than once a period with no fault".into());
        }
    }
}
