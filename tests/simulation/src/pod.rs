//! A pod: its clocks, and the sidecar process that runs in it.

use std::sync::Arc;
use std::time::Duration;

use crate::election::{
    Ask, Candidate, Election, Fitness, Input, Key, Moment, Peer, Priority, Report, RequestId, Role,
    Signer, Stamp, Timings, USUAL_PRIORITY, Version,
};
use crate::network::Weather;
use crate::world::Connections;

const BOOTED_AGO: Duration = Duration::from_secs(1000);

#[derive(Clone, Copy, Debug)]
pub struct PodSpec {
    pub timings: Timings,
    /// Its monotonic clock's seconds in one true second; 1 or more.
    pub clock_rate: f64,
    pub priority: Priority,
    pub preempt_after: Option<Duration>,
    pub grace: Option<Duration>,
    /// Without it the pod is like 0.1.0 or client-go: it neither reads nor writes what is new.
    pub keeps_roster: bool,
}

impl PodSpec {
    pub fn with_duration(seconds: u64) -> Self {
        Self {
            timings: Timings::for_duration(Duration::from_secs(seconds)),
            clock_rate: 1.0,
            priority: USUAL_PRIORITY,
            preempt_after: None,
            grace: None,
            keeps_roster: true,
        }
    }
}

pub struct Pod {
    pub spec: PodSpec,
    pub me: Candidate,
    pub wall_offset: i64,
    /// What its wall clock shows after the seconds.
    pub microseconds: i64,
    pub weather: Weather,
    /// Between it and the other pods.
    pub peer_weather: Weather,
    pub next_write_delays: Vec<Duration>,
    pub fitness: Fitness,
    pub process: Option<Box<Process>>,
    /// The last moment at which a fault touched it, or a late message will.
    pub disturbed_until: Duration,
    /// When each request was sent, in true time.
    pub sent: Vec<Duration>,
}

pub struct Process {
    /// Unique in the world, so that nothing reaches a later process.
    pub number: u64,
    pub election: Election,
    pub wake: Duration,
    /// What arrived while it was paused.
    pub paused: Option<Vec<Input>>,
    pub unread_questions: Vec<(usize, Signer, Ask)>,
    pub open: Vec<RequestId>,
    pub connections: Connections,
}

fn key_of(process: u64) -> Key {
    let mut key = [0; 32];
    key[..8].copy_from_slice(&process.to_le_bytes());
    Key(key)
}

impl Pod {
    pub fn new(name: &str, spec: PodSpec) -> Self {
        Self {
            spec,
            me: Candidate::new(name, "0"),
            wall_offset: 0,
            microseconds: 0,
            weather: Weather::default(),
            peer_weather: Weather::default(),
            next_write_delays: Vec::new(),
            fitness: Fitness::Fit,
            process: None,
            disturbed_until: Duration::ZERO,
            sent: Vec::new(),
        }
    }

    pub fn identity(&self) -> Arc<str> {
        self.me.identity.clone()
    }

    /// For a process that starts now, with a key of its own.
    pub fn candidate(&self, process: u64) -> Candidate {
        let peer = Peer {
            address: self.me.id.clone(),
            key: key_of(process),
        };
        Candidate {
            priority: self.spec.priority,
            preempt_after: self.spec.preempt_after,
            peer: self.spec.grace.map(|_| peer),
            outage_grace: self.spec.grace,
            ..self.me.clone()
        }
    }

    pub fn signer(&self) -> Option<Signer> {
        Some(Signer {
            identity: self.identity(),
            key: key_of(self.process.as_ref()?.number),
        })
    }

    pub fn clock(&self, time: Duration) -> Moment {
        let nanos = time.as_nanos() as u64 as f64 * self.spec.clock_rate;
        Moment::after_boot(BOOTED_AGO + Duration::from_nanos(nanos as u64))
    }

    /// A true time, within 2 ns of the first, at which its clock has reached `moment`.
    pub fn true_time(&self, moment: Moment) -> Duration {
        let nanos =
            moment.since(Moment::after_boot(BOOTED_AGO)).as_nanos() as f64 / self.spec.clock_rate;
        Duration::from_nanos((nanos as u64).saturating_add(2))
    }

    /// Coarse, so that two writes can meet the same reading.
    pub fn wall(&self, time: Duration) -> Stamp {
        Stamp(self.wall_offset + self.microseconds + time.as_secs() as i64 * 1_000_000)
    }

    pub fn disturb(&mut self, until: Duration) {
        self.disturbed_until = self.disturbed_until.max(until);
    }

    pub fn undisturbed_since(&self, time: Duration) -> bool {
        let running = self.process.as_ref().is_some_and(|it| it.paused.is_none());
        running && self.disturbed_until < time && self.weather == Weather::default()
    }

    pub fn report(&self, time: Duration) -> Option<Report> {
        Some(self.process.as_ref()?.election.report(self.clock(time)))
    }

    /// What `/leader` would answer, even from a paused process the instant it wakes.
    pub fn token(&self, time: Duration) -> Option<Version> {
        let role = self.process.as_ref()?.election.role();
        // Most pods follow, and reading their clocks would take much of a run's time.
        matches!(role, Role::Holder { .. }).then(|| role.leading(self.clock(time)))?
    }
}
