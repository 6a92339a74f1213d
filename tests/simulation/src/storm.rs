//! One random run: a time of faults, under the referee, and then [`calm`].

use std::time::Duration;

use fastrand::Rng;

use crate::calm::{self, Aftermath};
use crate::election::{Fitness, Reason, Timings, WatchEnd};
use crate::{Act, Cache, Edit, Health, PodSpec, Weather, World};

const MOST_FAULTS: usize = 60;
/// By then the pods that start together have all heard of the Lease.
const FIRST_READS: Duration = Duration::from_millis(20);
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
    Restore,
    Priority,
    Switchover,
    Supervision,
    /// These two come only with grace.
    Peers,
    Outage,
}

#[derive(Clone, Copy)]
enum Backup {
    None,
    Taken,
    Restored,
}

const KINDS: [Kind; 14] = {
    use Kind::*;
    [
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
        Restore,
        Priority,
        Switchover,
        Supervision,
    ]
};

struct Storm {
    world: World,
    random: Rng,
    specs: Vec<PodSpec>,
    with_grace: bool,
    /// The longest lease duration.
    lease: Duration,
    backup: Backup,
    /// Whether a sidecar may start while the Lease is missing under a leader, which is a stated
    /// limit. In other runs its start is put off. Deletions are the same in both.
    blind_starts: bool,
    aftermath: Aftermath,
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
    // Stated limits: edits and restores are safe only among equal durations, and under grace only
    // while the holder or a member is in touch.
    let rewrites = |kind: &Kind| matches!(kind, Kind::Delete | Kind::Edit | Kind::Restore);
    let with_grace = random.u8(..3) == 0;
    if with_grace {
        kinds.retain(|kind| !rewrites(kind));
        kinds.extend([Kind::Network, Kind::Peers, Kind::Outage, Kind::Outage]);
    }
    let specs = draw_pods(&mut random, kinds.iter().any(rewrites), with_grace);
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
        blind_starts: random.u8(..5) == 0,
        random,
        specs,
        with_grace,
        lease,
        backup: Backup::None,
        aftermath: Aftermath::default(),
    };
    for pod in 0..storm.specs.len() {
        storm.world.act(pod, Act::Start);
    }
    if !storm.blind_starts {
        storm.world.run_for(FIRST_READS);
    }
    for _ in 0..storm.random.usize(5..MOST_FAULTS) {
        storm.wait();
        let kind = storm.pick(&kinds);
        storm.strike(kind);
    }
    let specs = Vec::from_iter(storm.world.all().map(|pod| storm.world.spec(pod)));
    let verdict = calm::run(&mut storm.world, &specs, storm.aftermath, &mut storm.random);
    if let Err(broken) = verdict {
        storm.world.referee.fail(|| broken);
    }
    storm.world
}

fn draw_pods(random: &mut Rng, one_duration: bool, with_grace: bool) -> Vec<PodSpec> {
    const DURATIONS: [u64; 5] = [2, 5, 10, 15, 15];
    let shared = DURATIONS[random.usize(..DURATIONS.len())];
    let longest_deadline = 0.7 + 0.25 * random.f64();
    let preempt_after = (random.u8(..5) == 0).then(|| random.f64());
    let draw = |random: &mut Rng| {
        let seconds = if one_duration {
            shared
        } else {
            DURATIONS[random.usize(1..DURATIONS.len())]
        };
        let lease_duration = Duration::from_secs(seconds);
        let renew_deadline = lease_duration.mul_f64(longest_deadline - 0.2 * random.f64().powi(3));
        let spread = if with_grace { 0.25 } else { 0.35 };
        let retry_period = renew_deadline.mul_f64(0.15 + spread * random.f64().powi(2));
        let drain_timeout = lease_duration.mul_f64(0.3 + random.f64());
        // From no drift to nearly all that the margin allows.
        let drift = (1.0 / longest_deadline - 1.0) * [0.0, 0.5, 0.99][random.usize(..3)];
        let spec = PodSpec {
            timings: Timings {
                lease_duration,
                renew_deadline,
                retry_period,
                drain_timeout,
            },
            clock_rate: 1.0 + drift,
            priority: [100, 100, 100, 50, 200][random.usize(..5)],
            preempt_after: preempt_after.map(|leases| lease_duration.mul_f64(leases)),
            ..PodSpec::with_duration(seconds)
        };
        draw_release(random, spec, with_grace)
    };
    (0..random.usize(2..=5)).map(|_| draw(random)).collect()
}

pub(crate) fn pick<T: Clone>(random: &mut Rng, options: &[T]) -> T {
    options[random.usize(..options.len())].clone()
}

pub(crate) fn draw_weather(random: &mut Rng, lease: Duration) -> Weather {
    let mut share = || [0.0, 0.0, 0.3, 0.7, 1.0][random.usize(..5)];
    let shares = Weather {
        requests_lost: share(),
        answers_lost: share(),
        duplicated: share(),
        delayed: share(),
        stuck_handshakes: share(),
        ..Weather::default()
    };
    let (most_delay, most_lateness) = (
        pick(random, &[0.05, 0.5, LONGEST_DELAY]),
        pick(random, &[0.0, 0.0, 0.5]),
    );
    let rough = Weather {
        worst_delay: lease.mul_f64(most_delay * random.f64()),
        lateness: lease.mul_f64(most_lateness * random.f64()),
        ..shares
    };
    let lagging = Weather {
        watch_lag: lease.mul_f64(LONGEST_DELAY * random.f64()),
        ..Weather::default()
    };
    pick(
        random,
        &[
            lagging,
            rough,
            rough,
            Weather::default(),
            Weather::default(),
            Weather::cut_off(),
        ],
    )
}

/// What a rollout can change: whether the pod keeps the roster, and its grace.
fn draw_release(random: &mut Rng, spec: PodSpec, with_grace: bool) -> PodSpec {
    let (keeps_roster, lease) = (random.u8(..8) > 0, spec.timings.lease_duration);
    let grace = [lease + Duration::from_secs(1), lease * 3, lease * 12][random.usize(..3)];
    PodSpec {
        keeps_roster,
        grace: (with_grace && keeps_roster && random.u8(..6) > 0).then_some(grace),
        ..spec
    }
}

impl Storm {
    fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        pick(&mut self.random, options)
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
                    Health::WritesTimeOut,
                    Health::Throttling,
                ]);
                let health = self.pick(&[ill, Health::Well, Health::Well]);
                return self.world.set_health(health);
            }
            Kind::Pause => self.pick(&[Act::Pause, Act::Resume, Act::Resume]),
            Kind::Restart => {
                let end = self.pick(&[Act::Crash, Act::Crash, Act::Replace, Act::Stop]);
                self.world.act(pod, end);
                if self.random.u8(..4) == 0 {
                    let spec = draw_release(&mut self.random, self.specs[pod], self.with_grace);
                    self.world.act(pod, Act::Configure(spec));
                }
                let restarted = self.pick(&[pod, pod, anyone]);
                let blind = self.world.lease().is_none() && self.world.leader().is_some();
                if self.blind_starts || !blind {
                    self.world.act(restarted, Act::Start);
                }
                return;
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
                self.aftermath.longest_pause = self.aftermath.longest_pause.max(pause);
                let fitness = self.pick(&[
                    Fitness::Fit,
                    Fitness::Fit,
                    Fitness::Doubtful,
                    Fitness::Unfit,
                ]);
                let reason = Reason::CommandFailed;
                self.pick(&[
                    Act::StepDown { pause, successor },
                    Act::HandOver { reason, pause },
                    Act::Fitness(fitness),
                    Act::Fitness(fitness),
                ])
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
            Kind::Priority => Act::Priority(self.pick(&[None, Some(0), Some(1), Some(300)])),
            Kind::Switchover => {
                let target = self.pick(&["any", "a", "b", "c", "nobody"]);
                return self.world.edit(Edit::Switchover(target.into()));
            }
            Kind::Supervision => {
                self.aftermath.new_servers = true;
                self.pick(&[Act::NewServer, Act::Promote])
            }
            Kind::Peers => Act::PeerWeather(self.weather()),
            Kind::Outage => return self.outage(leader),
            Kind::Restore => return self.restore(),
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
        draw_weather(&mut self.random, self.lease)
    }

    /// The leader loses the API server, or gets no more answers, and so do most of the others.
    fn outage(&mut self, leader: usize) {
        let unheard = Weather {
            answers_lost: 1.0,
            ..Weather::default()
        };
        let lost = self.pick(&[Weather::cut_off(), Weather::cut_off(), unheard]);
        let is_over = self.random.u8(..3) == 0;
        for pod in 0..self.specs.len() {
            let is_hit = !is_over && (pod == leader || self.random.u8(..4) > 0);
            let weather = if is_hit { lost } else { Weather::default() };
            self.world.act(pod, Act::Weather(weather));
        }
        let length = self.span(2.0);
        self.world.run_for(length);
    }

    /// The first takes a snapshot, and the second restores it, with etcd down for a while or not.
    fn restore(&mut self) {
        match self.backup {
            Backup::None => {
                self.world.take_snapshot();
                let others = self.pick(&[0, 600]);
                self.world.write_elsewhere(others);
                self.backup = Backup::Taken;
            }
            Backup::Taken => {
                if self.random.bool() {
                    self.world.set_health(Health::Down);
                    let downtime = self.span(2.0);
                    self.world.run_for(downtime);
                    self.world.set_health(Health::Well);
                }
                let cache = self.pick(&[Cache::Kept, Cache::Kept, Cache::Emptied]);
                self.world.restore(cache);
                (self.backup, self.aftermath.restored) = (Backup::Restored, true);
            }
            Backup::Restored => {}
        }
    }
}
