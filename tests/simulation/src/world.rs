//! Simulated time: a queue of things that will happen, taken in order.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;

use crate::election::{
    Answer, Call, Election, Fitness, Input, Lease, RequestId, Role, Version, WatchEnd, WatchEvent,
};
use crate::network::Weather;
use crate::pod::{Pod, PodSpec, Process};
use crate::referee::Referee;
use crate::server::{Edit, Health, Server};
use crate::transcript;

/// Eight attempts, two rounds of two probes, and the watch.
const MOST_OPEN_REQUESTS: usize = 13;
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
    Fitness(Fitness),
    Hold(&'static str, Duration),
    EndHold(&'static str),
    Weather(Weather),
    SilenceWatch,
    EndWatch(WatchEnd),
    JumpWallClock {
        seconds: i64,
    },
}

/// The other end of a request.
#[derive(Clone, Copy, PartialEq)]
struct Caller {
    pod: usize,
    process: u64,
    id: RequestId,
}

enum Event {
    Wake(usize),
    Arrive(Caller, Call),
    Deliver(Caller, Input),
}

struct Watcher {
    caller: Caller,
    /// Its place in the server's log.
    next: usize,
    /// A stream keeps its order.
    busy_until: Duration,
}

pub struct World {
    pub time: Duration,
    pub referee: Referee,
    pub transcript: Option<Vec<String>>,
    pods: Vec<Pod>,
    server: Server,
    watchers: Vec<Watcher>,
    frozen: Vec<(Duration, Caller, Call)>,
    queue: BTreeMap<(Duration, u64), Event>,
    counter: u64,
    starts: i64,
    random: Rng,
}

impl World {
    /// Pods are named a, b, c and so on. None is started.
    pub fn new(seed: u64, specs: &[PodSpec]) -> Self {
        Self {
            time: Duration::ZERO,
            referee: Referee::default(),
            transcript: None,
            pods: ('a'..)
                .zip(specs)
                .map(|(name, spec)| Pod::new(&name.to_string(), *spec))
                .collect(),
            server: Server::new(),
            watchers: Vec::new(),
            frozen: Vec::new(),
            queue: BTreeMap::new(),
            counter: 0,
            starts: 0,
            random: Rng::with_seed(seed),
        }
    }

    pub fn leader(&self) -> Option<(usize, Version)> {
        self.pods
            .iter()
            .enumerate()
            .find_map(|(index, pod)| Some((index, pod.token(self.time)?)))
    }

    pub fn lease(&self) -> Option<&Lease> {
        self.server.lease.as_ref()
    }

    pub fn identity(&self, pod: usize) -> Arc<str> {
        self.pods[pod].identity()
    }

    /// When the pod sent each of its requests.
    pub fn sent(&self, pod: usize) -> &[Duration] {
        &self.pods[pod].sent
    }

    /// Whatever the weather, the pod's next write arrives after exactly this long.
    pub fn hold_up_next_write(&mut self, pod: usize, delay: Duration) {
        self.pods[pod].next_write_delay = Some(delay);
    }

    pub fn run_for(&mut self, span: Duration) {
        self.run_until(span, |_| false);
    }

    /// Tells whether the condition came true within the limit. It is tried just before and after
    /// every step, so it also sees a lapse that a step undoes.
    pub fn run_until(&mut self, limit: Duration, condition: impl Fn(&Self) -> bool) -> bool {
        let end = self.time + limit;
        while !condition(self) && self.referee.violation.is_none() {
            let next = self.queue.first_entry().filter(|next| next.key().0 <= end);
            match next {
                Some(next) if next.key().0 > self.time => self.time = next.key().0,
                Some(next) => match next.remove() {
                    Event::Wake(pod) => self.wake(pod),
                    Event::Arrive(caller, call) => self.arrive(caller, call),
                    Event::Deliver(caller, input) => self.deliver(caller, input),
                },
                None => {
                    self.time = end;
                    break;
                }
            }
        }
        condition(self)
    }

    pub fn edit(&mut self, edit: Edit) {
        self.note(None, || format!("EDIT {edit:?}"));
        if let (Edit::Holder(Some(identity)), Some(lease)) = (&edit, &self.server.lease) {
            self.referee.identity_forged(identity.clone(), lease);
        }
        self.server.edit(edit);
        self.feed_watchers();
    }

    pub fn set_health(&mut self, health: Health) {
        self.note(None, || format!("HEALTH {health:?}"));
        self.server.health = health;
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

    pub fn act(&mut self, index: usize, act: Act) {
        self.note(Some(index), || format!("ACT {act:?}"));
        let (time, pod) = (self.time, &mut self.pods[index]);
        let (now, identity) = (pod.clock(time), pod.identity());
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
            }
            (Act::Stop, _) => self.step(index, Some(Input::Stop)),
            (Act::StepDown { pause, successor }, _) => {
                self.step(index, Some(Input::StepDown { pause, successor }))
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
                    self.referee.hold_granted(identity, name, until);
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

    fn start(&mut self, index: usize) {
        let pod = &mut self.pods[index];
        if pod.process.is_none() {
            self.counter += 1;
            // A real clock has microseconds, which two processes' stamps never share.
            self.starts += 1;
            pod.microseconds = self.starts * 1000;
            let now = pod.clock(self.time);
            let election = Election::new(
                pod.me.clone(),
                pod.spec.timings,
                pod.fitness,
                now,
                self.random.u64(..),
            );
            pod.process = Some(Process {
                number: self.counter,
                election,
                wake: Duration::MAX,
                paused: None,
                open: Vec::new(),
            });
            self.step(index, None);
        }
    }

    fn wake(&mut self, index: usize) {
        if self.pods[index]
            .process
            .as_ref()
            .is_some_and(|process| process.wake == self.time)
        {
            self.step(index, None);
        }
    }

    fn deliver(&mut self, caller: Caller, input: Input) {
        let process = self.pods[caller.pod].process.as_ref();
        if process.is_some_and(|process| {
            process.number == caller.process && process.open.contains(&caller.id)
        }) {
            self.step(caller.pod, Some(input));
        }
    }

    /// What the driver does.
    fn step(&mut self, index: usize, input: Option<Input>) {
        let (time, pod) = (self.time, &mut self.pods[index]);
        let Some(process) = &mut pod.process else {
            return;
        };
        if let Some(waiting) = &mut process.paused {
            return waiting.extend(input);
        }
        let number = process.number;
        if let Some(input) = &input {
            if let Input::Answer(id, _) | Input::Watch(id, WatchEvent::Ended(_)) = input {
                process.open.retain(|open| open != id);
            }
            self.note(Some(index), || format!("<- {}", transcript::input(input)));
            if let Input::Answer(_, Answer::Found(lease))
            | Input::Watch(_, WatchEvent::Stored(lease)) = input
                && self
                    .referee
                    .heard(time, &self.pods[index], number, lease, &self.server)
            {
                self.note(Some(index), || "is beyond the stated limits".into());
            }
        }

        let pod = &mut self.pods[index];
        let (now, wall) = (pod.clock(time), pod.wall(time));
        let Some(mut process) = pod.process.take() else {
            return;
        };
        let before = process.election.role();
        if let Some(input) = input {
            process.election.handle(now, input);
        }
        let step = process.election.advance(now, wall);
        let (role, wake) = (process.election.role(), pod.true_time(step.wake));
        process.open.retain(|id| !step.cancel.contains(id));
        process
            .open
            .extend(step.send.iter().map(|request| request.id));
        if step.wake <= now || process.open.len() > MOST_OPEN_REQUESTS {
            self.referee
                .fail(|| format!("{} spins, or has too many requests open", pod.me.id));
        }
        let moved = std::mem::replace(&mut process.wake, wake) != wake;
        pod.process = Some(process).filter(|_| role != Role::Stopped);
        if moved {
            self.schedule(wake, Event::Wake(index));
        }
        if role != before {
            self.note(Some(index), || match role {
                Role::Holder { token, claim_until } => {
                    format!("holds token {token} for {:.3?}", claim_until.since(now))
                }
                role => format!("is {role:?}"),
            });
        }

        self.watchers.retain(|watcher| {
            watcher.caller.process != number || !step.cancel.contains(&watcher.caller.id)
        });
        for request in step.send {
            self.send(
                Caller {
                    pod: index,
                    process: number,
                    id: request.id,
                },
                request.call,
            );
        }
        self.referee.check(time, &self.pods);
    }

    fn send(&mut self, caller: Caller, call: Call) {
        self.note(Some(caller.pod), || {
            format!("-> #{} {}", caller.id.0, transcript::call(&call))
        });
        let pod = &mut self.pods[caller.pod];
        pod.sent.push(self.time);
        if let Some(delay) = pod
            .next_write_delay
            .take_if(|_| matches!(call, Call::Write(_)))
        {
            return self.schedule(self.time + delay, Event::Arrive(caller, call));
        }
        let copies = if matches!(call, Call::Watch(_)) { 1 } else { 2 };
        for delay in pod
            .weather
            .request_delays(&mut self.random)
            .into_iter()
            .take(copies)
            .flatten()
        {
            self.schedule(self.time + delay, Event::Arrive(caller, call.clone()));
        }
    }

    fn arrive(&mut self, caller: Caller, call: Call) {
        if self.server.health == Health::Frozen && !matches!(call, Call::Ping) {
            return self.frozen.push((self.time, caller, call));
        }
        let input = match (&call, self.server.serve(&call)) {
            (Call::Watch(from), Answer::Passed) => {
                let lag = if self.pods[caller.pod].weather.delayed > 0.0 {
                    self.random.usize(..4)
                } else {
                    0
                };
                self.watchers.push(Watcher {
                    caller,
                    next: self.server.watch_start(*from, lag),
                    busy_until: self.time,
                });
                return self.feed_watchers();
            }
            (Call::Watch(_), _) => Input::Watch(caller.id, WatchEvent::Ended(WatchEnd::Broken)),
            (_, answer) => Input::Answer(caller.id, answer),
        };
        if let (Call::Write(_), Input::Answer(_, Answer::Found(lease))) = (&call, &input) {
            self.note(None, || format!("stores {}", transcript::lease(lease)));
            self.feed_watchers();
        }
        if let Some(delay) = self.pods[caller.pod].weather.answer_delay(&mut self.random) {
            self.schedule(self.time + delay, Event::Deliver(caller, input));
        }
    }

    /// A stream cannot skip an event: one that is lost leaves it silent for good.
    fn feed_watchers(&mut self) {
        let mut watchers = std::mem::take(&mut self.watchers);
        watchers.retain_mut(|watcher| {
            let Caller { pod, process, id } = watcher.caller;
            while let Some((_, event)) = self.server.log.get(watcher.next) {
                let alive = self.pods[pod]
                    .process
                    .as_ref()
                    .is_some_and(|running| running.number == process);
                let Some(delay) = self.pods[pod]
                    .weather
                    .answer_delay(&mut self.random)
                    .filter(|_| alive)
                else {
                    return false;
                };
                watcher.next += 1;
                let lag = self.pods[pod].weather.watch_lag;
                watcher.busy_until = watcher.busy_until.max(self.time + delay + lag);
                self.schedule(
                    watcher.busy_until,
                    Event::Deliver(watcher.caller, Input::Watch(id, event.clone())),
                );
            }
            true
        });
        self.watchers = watchers;
    }

    fn end_watches(&mut self, pod: Option<usize>, end: WatchEnd) {
        let ended: Vec<_> = self
            .watchers
            .extract_if(.., |watcher| {
                pod.is_none_or(|pod| pod == watcher.caller.pod)
            })
            .collect();
        for Watcher {
            caller, busy_until, ..
        } in ended
        {
            self.schedule(
                busy_until.max(self.time),
                Event::Deliver(caller, Input::Watch(caller.id, WatchEvent::Ended(end))),
            );
        }
    }

    fn schedule(&mut self, at: Duration, event: Event) {
        self.counter += 1;
        self.queue.insert((at, self.counter), event);
    }

    fn note(&mut self, pod: Option<usize>, line: impl FnOnce() -> String) {
        if let Some(transcript) = &mut self.transcript {
            let who = pod.map_or("server", |pod| &self.pods[pod].me.id);
            transcript.push(format!(
                "{:9.4} {who:<6} {}",
                self.time.as_secs_f64(),
                line()
            ));
        }
    }
}
