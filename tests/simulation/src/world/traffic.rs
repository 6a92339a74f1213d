//! Requests, answers and watch events on their way between the pods and the server.

use std::time::Duration;

use super::{Event, World};
use crate::election::{Answer, Call, Input, Version, WatchEnd, WatchEvent};
use crate::network::LONGEST_USUAL_DELAY;
use crate::server::{Caller, Commit, Health};
use crate::transcript;

pub struct Watcher {
    pub caller: Caller,
    /// Its place in the server's cache.
    next: usize,
    /// It can be a version that the server has yet to reach.
    after: Version,
    /// A stream keeps its order.
    busy_until: Duration,
}

impl World {
    pub(super) fn send(&mut self, caller: Caller, call: Call) {
        self.note(Some(caller.pod), || {
            format!("-> #{} {}", caller.id.0, transcript::call(&call))
        });
        let pod = &mut self.pods[caller.pod];
        pod.sent.push(self.time);
        let held_up = (pod.next_write_delays).pop_if(|_| matches!(call, Call::Write(_)));
        let delays = match (held_up, pod.weather.request_delays(&mut self.random)) {
            (Some(delay), _) => [Some(delay), None],
            (None, [first, _]) if matches!(call, Call::Watch(_)) => [first, None],
            (None, copies) => copies,
        };
        for delay in delays.into_iter().flatten() {
            let event = Event::Arrive(caller.clone(), call.clone());
            self.carry(caller.pod, self.time + delay, event);
        }
    }

    pub(super) fn arrive(&mut self, caller: Caller, call: Call) {
        if self.server.health == Health::Frozen && !matches!(call, Call::Ping) {
            return self.frozen.push((self.time, caller, call));
        }
        let before = self.server.lease().map(|it| (it.version, it.spec.clone()));
        let (answer, commit) = self.server.serve(&caller, &call);
        if let Some(commit) = commit {
            self.committed(&commit);
        } else if let Some((listed, (version, spec))) = self.server.lease().zip(before)
            && listed.version != version
        {
            self.referee.limits.edited(listed);
            // On a version that a restore has given out again, a roster write is an edit.
            if listed.spec != spec {
                self.disturb_all();
            }
            self.feed_watchers();
        }
        let ended = |end| Input::Watch(caller.id, WatchEvent::Ended(end));
        let weather = self.pods[caller.pod].weather;
        let input = match (call, answer) {
            (Call::Watch(_), _) if weather.watch_forbidden => ended(WatchEnd::Forbidden),
            (Call::Watch(after), Answer::Passed) => {
                let most_lag = if weather.delayed > 0.0 { 3 } else { 0 };
                let lag = self.random.usize(..=most_lag);
                match self.server.watch_start(after, lag) {
                    Some(next) => {
                        self.watchers.push(Watcher {
                            caller,
                            next,
                            after,
                            busy_until: self.time,
                        });
                        return self.feed_watchers();
                    }
                    None => ended(WatchEnd::BadVersion),
                }
            }
            (Call::Watch(_), _) => ended(WatchEnd::Broken),
            (_, answer) => Input::Answer(caller.id, answer),
        };
        if let Some(delay) = weather.answer_delay(&mut self.random) {
            self.carry(caller.pod, self.time + delay, Event::Deliver(caller, input));
        }
    }

    fn committed(&mut self, commit: &Commit) {
        self.note(None, || {
            format!("stores {}", transcript::lease(&commit.stored))
        });
        let pod = &self.pods[commit.writer.pod];
        if let Some(why) = self.referee.committed(self.time, commit, pod) {
            self.note(None, || format!("LIMIT that write is blind: {why:?}"));
        }
        if commit.reused_version {
            self.disturb_all();
        }
        self.feed_watchers();
    }

    /// A stream cannot skip an event: one that is lost leaves it silent for good.
    pub(super) fn feed_watchers(&mut self) {
        let mut watchers = std::mem::take(&mut self.watchers);
        watchers.retain_mut(|watcher| {
            let caller = &watcher.caller;
            let (pod, weather) = (caller.pod, self.pods[caller.pod].weather);
            let process = self.pods[pod].process.as_ref();
            if process.is_none_or(|running| running.number != caller.process) {
                return false;
            }
            while let Some((version, event)) = self.server.cache.get(watcher.next) {
                watcher.next += 1;
                if *version <= watcher.after {
                    continue;
                }
                let Some(delay) = weather.answer_delay(&mut self.random) else {
                    return false;
                };
                let due = self.time + delay + weather.watch_lag;
                watcher.busy_until = watcher.busy_until.max(due);
                let input = Input::Watch(caller.id, event.clone());
                self.carry(
                    pod,
                    watcher.busy_until,
                    Event::Deliver(caller.clone(), input),
                );
            }
            true
        });
        self.watchers = watchers;
    }

    pub(super) fn end_watches(&mut self, pod: Option<usize>, end: WatchEnd) {
        let affected = |watcher: &mut Watcher| pod.is_none_or(|pod| pod == watcher.caller.pod);
        for watcher in self.watchers.extract_if(.., affected).collect::<Vec<_>>() {
            let (caller, at) = (watcher.caller, watcher.busy_until.max(self.time));
            let input = Input::Watch(caller.id, WatchEvent::Ended(end));
            self.schedule(at, Event::Deliver(caller, input));
        }
    }

    /// A message that is late is a fault until it has arrived.
    fn carry(&mut self, pod: usize, arrival: Duration, event: Event) {
        if arrival > self.time + LONGEST_USUAL_DELAY {
            self.pods[pod].disturb(arrival);
        }
        self.schedule(arrival, event);
    }
}
