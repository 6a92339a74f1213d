//! What a sidecar's driver does: it runs the election, and carries out each step.

use std::time::Duration;

use super::{Event, World};
use crate::election::{Answer, Election, Input, Notes, Role, WatchEvent};
use crate::knowledge::Message;
use crate::pod::Process;
use crate::server::Caller;
use crate::transcript;

/// Eight attempts, two rounds of two probes, a roster write and the watch.
const MOST_OPEN_REQUESTS: usize = 14;

impl World {
    pub(super) fn start(&mut self, index: usize) {
        let pod = &mut self.pods[index];
        if pod.process.is_none() {
            self.counter += 1;
            // A real clock has microseconds, which two processes' stamps never share.
            self.starts += 1;
            pod.microseconds = self.starts * 1000;
            let now = pod.clock(self.time);
            let election = Election::new(
                pod.candidate(self.counter),
                pod.spec.timings,
                pod.fitness,
                now,
                self.random.u64(..),
            );
            pod.process = Some(Box::new(Process {
                number: self.counter,
                election,
                wake: Duration::MAX,
                paused: None,
                unread_questions: Vec::new(),
                open: Vec::new(),
                connections: Default::default(),
            }));
            self.step(index, None);
        }
    }

    pub(super) fn wake(&mut self, index: usize) {
        if self.pods[index]
            .process
            .as_ref()
            .is_some_and(|process| process.wake == self.time)
        {
            self.step(index, None);
        }
    }

    pub(super) fn deliver(&mut self, caller: Caller, input: Input) {
        let process = self.pods[caller.pod].process.as_ref();
        if process.is_some_and(|process| {
            process.number == caller.process && process.open.contains(&caller.id)
        }) {
            self.step(caller.pod, Some(input));
        }
    }

    pub(super) fn step(&mut self, index: usize, input: Option<Input>) {
        let (time, pod) = (self.time, &mut self.pods[index]);
        let Some(process) = &mut pod.process else {
            return;
        };
        if let Some(waiting) = &mut process.paused {
            return waiting.extend(input);
        }
        let number = process.number;
        if let Some(input) = &input {
            let is_open = |id| process.open.contains(id);
            // What waited out a pause can be the answer to a request that was dropped since.
            let dropped = matches!(input, Input::Answer(id, _) if !is_open(id));
            if let Input::Answer(id, _) | Input::Watch(id, WatchEvent::Ended(_)) = input {
                process.connections.keep();
                process.open.retain(|open| open != id);
            }
            self.note(Some(index), || format!("<- {}", transcript::input(input)));
            if !dropped {
                self.tell_the_referee(index, input);
            }
        }

        let pod = &mut self.pods[index];
        let (now, wall) = (pod.clock(time), pod.wall(time));
        let Some(mut process) = pod.process.take() else {
            return;
        };
        if let Some((boards, lease)) = &self.siblings {
            let advice = boards.borrow()[index].siblings.advice(*lease);
            process.election.advise(now, advice);
        }
        let before = process.election.role();
        let is_reply = matches!(input, Some(Input::Reply(_)));
        if let Some(mut input) = input {
            if !pod.spec.keeps_roster {
                overlook_what_is_new(&mut input);
            }
            process.election.handle(now, input);
        }
        let step = process.election.advance(now, wall);
        if let Some((boards, lease)) = &self.siblings {
            let board = &mut boards.borrow_mut()[index];
            board.has_news |= board.siblings.post(*lease, process.election.position(now));
        }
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
            let by_round = is_reply && matches!(role, Role::Holder { .. });
            self.referee.claims_extended += usize::from(by_round);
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
            let caller = Caller {
                pod: index,
                process: number,
                identity: self.pods[index].identity(),
                keeps_roster: self.pods[index].spec.keeps_roster,
                id: request.id,
                sent: time,
            };
            self.connect(caller, request);
        }
        for ask in step.ask {
            let from = self.pods[index].signer().expect("a process that asks runs");
            self.ask(index, from, ask);
        }
        self.referee.check(time, &self.pods, &self.server);
    }

    fn tell_the_referee(&mut self, index: usize, input: &Input) {
        let (request, lease, version) = match input {
            Input::Answer(id, Answer::Found(lease))
            | Input::Watch(id, WatchEvent::Stored(lease)) => {
                (*id, Some(lease), Some(lease.version))
            }
            Input::Answer(id, Answer::Missing) => (*id, None, None),
            Input::Watch(id, WatchEvent::Deleted(version)) => (*id, None, Some(*version)),
            _ => return,
        };
        let pod = &self.pods[index];
        let process = pod.process.as_ref().expect("only a process is told");
        let message = Message {
            time: self.time,
            request,
            newest_request: process.open.iter().copied().fold(request, Ord::max),
            by_watch: matches!(input, Input::Watch(..)),
            lease,
            version,
            undone: version.is_some_and(|version| self.server.is_undone(version, lease)),
        };
        let known = self.referee.limits.knowledge(process.number);
        known.told(&pod.me.identity, &message);
    }
}

fn overlook_what_is_new(input: &mut Input) {
    if let Input::Answer(_, Answer::Found(lease)) | Input::Watch(_, WatchEvent::Stored(lease)) =
        input
    {
        let known = Notes {
            successor: lease.notes.successor.clone(),
            ..Notes::default()
        };
        lease.notes = known.into();
    }
}
