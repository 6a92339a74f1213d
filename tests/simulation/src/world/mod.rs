//! Simulated time: a queue of things that will happen, taken in order.

mod capacity;
mod crowd;
mod driver;
mod fleet;
mod peers;
mod traffic;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;

pub use self::capacity::Connections;
pub use self::crowd::Crowd;
pub use self::fleet::Fleet;
use crate::election::{
    Ask, Call, Fitness, Input, Lease, Priority, Reason, Reply, Report, Signer, Version, WatchEnd,
};
use crate::network::Weather;
use crate::pod::{Pod, PodSpec};
use crate::referee::Referee;
use crate::server::{Cache, Caller, Edit, Health, Server};

/// After this the API server gives a request up.
const SERVER_TIMEOUT: Duration = Duration::from_secs(60);

/// Something that happens to one pod.
#[derive(Clone, Debug)]
pub enum Act {
    /// Starts its sidecar, unless that is running.
    Start,
    Crash,
    /// A new pod takes its place, with the same name and another uid.
    Replace,
    Pause,
    Resume,
    Stop,
    StepDown {
        pause: Duration,
        successor: Option<Arc<str>>,
    },
    HandOver {
        reason: Reason,
        pause: Duration,
    },
    Fitness(Fitness),
    Hold(&'static str, Duration),
    EndHold(&'static str),
    Priority(Option<Priority>),
    /// Its supervised server has started anew.
    NewServer,
    /// That server is promoted for the present token, if there is one.
    Promote,
    Weather(Weather),
    PeerWeather(Weather),
    /// Changes the settings of a sidecar that is not running.
    Configure(PodSpec),
    SilenceWatch,
    EndWatch(WatchEnd),
    JumpWallClock {
        seconds: i64,
    },
}

#[allow(clippy::large_enum_variant, reason = "the queue boxes it")]
enum Event {
    Wake(usize),
    Connected(Caller, Call),
    Arrive(Caller, Call),
    Deliver(Caller, Input),
    Asked {
        asker: usize,
        member: usize,
        from: Signer,
        ask: Ask,
    },
    Replied(usize, Reply),
}

pub struct World {
    pub time: Duration,
    pub referee: Referee,
    pub transcript: Option<Vec<String>>,
    pods: Vec<Pod>,
    server: Server,
    watchers: Vec<traffic::Watcher>,
    frozen: Vec<(Duration, Caller, Call)>,
    queue: BTreeMap<(Duration, u64), Box<Event>>,
    counter: u64,
    starts: i64,
    random: Rng,
    /// In a fleet, with this Lease's place in it.
    siblings: Option<(fleet::Boards, usize)>,
    /// In a crowd. Elsewhere the server has no limit, and connections are left out.
    capacity: Option<capacity::Shared>,
}

impl World {
    /// Pods are named a, b, c and so on. None is started.
    pub fn new(seed: u64, specs: &[PodSpec]) -> Self {
        Self {
            time: Duration::ZERO,
            referee: Referee::default(),
            transcript: None,
            pods: (('a'..='z').chain('A'..))
                .zip(specs)
                .map(|(name, spec)| Pod::new(&name.to_string(), *spec))
                .collect(),
            server: Server::new(!seed),
            watchers: Vec::new(),
            frozen: Vec::new(),
            queue: BTreeMap::new(),
            counter: 0,
            starts: 0,
            random: Rng::with_seed(seed),
            siblings: None,
            capacity: None,
        }
    }

    pub fn leader(&self) -> Option<(usize, Version)> {
        self.leaders().next()
    }

    pub fn leaders(&self) -> impl Iterator<Item = (usize, Version)> {
        let pods = self.pods.iter().enumerate();
        pods.filter_map(|(index, pod)| Some((index, pod.token(self.time)?)))
    }

    pub fn lease(&self) -> Option<&Lease> {
        self.server.lease()
    }

    pub fn identity(&self, pod: usize) -> Arc<str> {
        self.pods[pod].identity()
    }

    pub fn all(&self) -> Range<usize> {
        0..self.pods.len()
    }

    pub fn spec(&self, pod: usize) -> PodSpec {
        self.pods[pod].spec
    }

    /// `None` unless its sidecar runs.
    pub fn report(&self, pod: usize) -> Option<Report> {
        self.pods[pod].report(self.time)
    }

    /// Whether a request of the pod about the Lease was answered after that time.
    pub fn answered_since(&self, pod: usize, time: Duration) -> bool {
        let since = self.pods[pod].clock(time);
        self.report(pod).is_some_and(|it| it.answered > since)
    }

    /// Whether a pod leads by a write or a round that it sent after that time.
    pub fn leader_renewed_since(&self, time: Duration) -> bool {
        let fresh = |pod: &Pod| {
            pod.token(time + pod.spec.timings.renew_deadline.div_f64(pod.spec.clock_rate))
        };
        (self.pods.iter()).any(|pod| pod.token(self.time).and(fresh(pod)).is_some())
    }

    /// The longest duration in the stored record, or in one that a running sidecar must go by.
    pub fn asked_wait(&self) -> Duration {
        let stored = self.lease().and_then(|lease| lease.spec.duration);
        let running = self.pods.iter().filter_map(|pod| pod.process.as_ref());
        let known = running.map(|it| self.referee.limits.asked_wait(it.number));
        known.fold(stored.unwrap_or_default(), Duration::max)
    }

    /// When the last fault so far ends, if none is left switched on.
    pub fn disturbed_until(&self) -> Duration {
        let ends = self.pods.iter().map(|pod| pod.disturbed_until);
        ends.max().unwrap_or_default()
    }

    /// When the pod sent each of its requests.
    pub fn sent(&self, pod: usize) -> &[Duration] {
        &self.pods[pod].sent
    }

    /// Whatever the weather, the pod's next write arrives after exactly this long.
    pub fn hold_up_next_write(&mut self, pod: usize, delay: Duration) {
        self.hold_up_next_writes(pod, 1, delay);
    }

    pub fn hold_up_next_writes(&mut self, pod: usize, count: usize, delay: Duration) {
        self.pods[pod].next_write_delays = vec![delay; count];
    }

    pub fn run_for(&mut self, span: Duration) {
        self.run_until(span, |_| false);
    }

    /// Tells whether the condition came true within the limit. It is tried just before and after
    /// every step, so it also sees a lapse that a step undoes.
    pub fn run_until(&mut self, limit: Duration, condition: impl Fn(&Self) -> bool) -> bool {
        let end = self.time + limit;
        while !condition(self) && self.referee.violation.is_none() {
            match self.next_event().filter(|at| *at <= end) {
                Some(at) if at > self.time => self.time = at,
                Some(_) => self.take_event(),
                None => {
                    self.time = end;
                    break;
                }
            }
        }
        condition(self)
    }

    fn next_event(&self) -> Option<Duration> {
        self.queue.first_key_value().map(|((at, _), _)| *at)
    }

    fn take_event(&mut self) {
        match *self.queue.pop_first().expect("an event is due").1 {
            Event::Wake(pod) => self.wake(pod),
            Event::Connected(caller, call) => self.connected(caller, call),
            Event::Arrive(caller, call) => self.arrive(caller, call),
            Event::Deliver(caller, input) => self.deliver(caller, input),
            Event::Asked {
                asker,
                member,
                from,
                ask,
            } => self.asked(asker, member, from, ask),
            Event::Replied(asker, reply) => self.replied(asker, reply),
        }
    }

    pub fn edit(&mut self, edit: Edit) {
        self.note(None, || format!("EDIT {edit:?}"));
        if !edit.keeps_the_spec() {
            self.disturb_all();
        }
        self.referee.switchover_was_asked |= matches!(edit, Edit::Switchover(_));
        self.server.edit(edit);
        if let Some(lease) = self.server.lease() {
            self.referee.limits.edited(lease);
        }
        self.feed_watchers();
    }

    pub fn set_health(&mut self, health: Health) {
        self.note(None, || format!("HEALTH {health:?}"));
        if std::mem::replace(&mut self.server.health, health) != health {
            self.disturb_all();
        }
        if health == Health::Down {
            self.end_watches(None, WatchEnd::Broken);
        }
        let mut waiting = std::mem::take(&mut self.frozen);
        waiting.retain(|(arrived, ..)| self.time - *arrived < SERVER_TIMEOUT);
        self.random.shuffle(&mut waiting);
        for (_, caller, call) in waiting {
            self.arrive(caller, call);
        }
    }

    pub fn take_snapshot(&mut self) {
        self.note(None, || "SNAPSHOT".into());
        self.server.take_snapshot();
    }

    /// Writes to other objects, which take up versions.
    pub fn write_elsewhere(&mut self, count: u64) {
        self.server.write_elsewhere(count);
    }

    pub fn restore(&mut self, cache: Cache) {
        let version = self.server.restore(cache);
        self.note(None, || format!("RESTORE to v{version}, cache {cache:?}"));
        self.referee.restored(version);
        self.disturb_all();
        if cache == Cache::Emptied {
            self.end_watches(None, WatchEnd::Broken);
        }
    }

    pub fn act(&mut self, index: usize, act: Act) {
        self.note(Some(index), || format!("ACT {act:?}"));
        let (time, pod) = (self.time, &mut self.pods[index]);
        let (now, identity) = (pod.clock(time), pod.identity());
        let harmless = match act {
            Act::Weather(weather) => weather == pod.weather,
            Act::Fitness(fitness) => fitness != Fitness::Unfit,
            Act::Priority(priority) => priority != Some(0),
            Act::Resume => pod.process.as_ref().is_none_or(|it| it.paused.is_none()),
            Act::Crash | Act::Replace | Act::Pause | Act::Stop | Act::NewServer => false,
            Act::StepDown { .. } | Act::HandOver { .. } => false,
            _ => true,
        };
        if !harmless {
            pod.disturb(time);
        }
        let running = pod
            .process
            .as_mut()
            .filter(|process| process.paused.is_none());
        match (act, running) {
            (Act::Start, _) => self.start(index),
            (Act::Crash, _) => pod.process = None,
            (Act::Replace, _) => {
                self.counter += 1;
                (pod.process, pod.me.identity) =
                    (None, format!("{}_{}", pod.me.id, self.counter).into());
            }
            (Act::Pause, Some(process)) => process.paused = Some(Vec::new()),
            (Act::Resume, None) => {
                let waiting = pod
                    .process
                    .as_mut()
                    .and_then(|process| process.paused.take());
                for input in waiting.unwrap_or_default() {
                    self.step(index, Some(input));
                }
                self.step(index, None);
                let process = self.pods[index].process.as_mut();
                let unread = process.map(|it| std::mem::take(&mut it.unread_questions));
                for (asker, from, ask) in unread.unwrap_or_default() {
                    self.asked(asker, index, from, ask);
                }
            }
            (Act::Priority(priority), _) => self.step(index, Some(Input::Priority(priority))),
            (Act::NewServer, _) => self.step(index, Some(Input::NewServer)),
            (Act::Promote, _) => {
                let token = pod.token(time);
                self.step(index, Some(Input::Promoted(token)))
            }
            (Act::PeerWeather(weather), _) => pod.peer_weather = weather,
            (Act::Configure(spec), _) => {
                if pod.process.is_none() {
                    pod.spec = spec;
                }
            }
            (Act::Stop, _) => self.step(index, Some(Input::Stop)),
            (Act::StepDown { pause, successor }, _) => {
                self.step(index, Some(Input::StepDown { pause, successor }))
            }
            (Act::HandOver { reason, pause }, _) => {
                self.step(index, Some(Input::HandOver { reason, pause }))
            }
            (Act::Fitness(fitness), _) => {
                pod.fitness = fitness;
                self.step(index, Some(Input::Fitness(fitness)));
            }
            (Act::Hold(name, length), Some(process)) => {
                if let Ok(grant) = process.election.hold(now, name, length) {
                    let promised = if length == Duration::MAX {
                        grant.until
                    } else {
                        now + length
                    };
                    let until = pod.true_time(promised) - Duration::from_micros(1);
                    self.referee
                        .hold_granted(identity, name, grant.token, until);
                }
                self.step(index, None);
            }
            (Act::EndHold(name), Some(process)) => {
                process.election.end_hold(name);
                self.referee.hold_ended(identity, name);
                self.step(index, None);
            }
            (Act::Weather(weather), _) => pod.weather = weather,
            (Act::SilenceWatch, _) => self.watchers.retain(|watcher| watcher.caller.pod != index),
            (Act::EndWatch(end), _) => self.end_watches(Some(index), end),
            (Act::JumpWallClock { seconds }, _) => pod.wall_offset += seconds * 1_000_000,
            (Act::Pause | Act::Resume | Act::Hold(..) | Act::EndHold(_), _) => {}
        }
    }

    fn disturb_all(&mut self) {
        for pod in &mut self.pods {
            pod.disturb(self.time);
        }
    }

    fn schedule(&mut self, at: Duration, event: Event) {
        self.counter += 1;
        self.queue.insert((at, self.counter), Box::new(event));
    }

    fn note(&mut self, pod: Option<usize>, line: impl FnOnce() -> String) {
        if let (Some(transcript), None) = (&mut self.transcript, &self.referee.violation) {
            let who = pod.map_or("server", |pod| &self.pods[pod].me.id);
            transcript.push(format!(
                "{:9.4} {who:<6} {}",
                self.time.as_secs_f64(),
                line()
            ));
        }
    }
}
