//! What the driver lets others do to its election.

use std::collections::BTreeMap;
use std::time::Duration;

use super::snapshot::{CommandFailure, Supervised};
use crate::election::{Denial, Election, Fitness, Grant, Input, Moment, Priority, Reason, Role};
use crate::status::Trouble;

/// What can be in trouble beside the election, the gravest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Wrapper,
    App,
    Service,
    Label,
}

pub struct Controls {
    pub(super) election: Election,
    pub(super) command_failure: Option<CommandFailure>,
    pub(super) supervised: Option<Supervised>,
    troubles: BTreeMap<Part, Trouble>,
}

impl Controls {
    pub(super) fn new(election: Election) -> Self {
        Self {
            election,
            command_failure: None,
            supervised: None,
            troubles: BTreeMap::new(),
        }
    }

    pub fn role(&self) -> Role {
        self.election.role()
    }

    pub fn hold(&mut self, now: Moment, name: &str, length: Duration) -> Result<Grant, Denial> {
        self.election.hold(now, name, length)
    }

    pub fn end_hold(&mut self, name: &str) {
        self.election.end_hold(name);
    }

    pub fn set_fitness(&mut self, now: Moment, fitness: Fitness) {
        self.election.handle(now, Input::Fitness(fitness));
    }

    /// `None` goes back to that of the flags.
    pub fn set_priority(&mut self, now: Moment, priority: Option<Priority>) {
        self.election.handle(now, Input::Priority(priority));
    }

    pub fn hand_over(&mut self, now: Moment, reason: Reason, pause: Duration) {
        self.election.handle(now, Input::HandOver { reason, pause });
    }

    /// From the first call on, leading is not enough to serve.
    pub fn supervise(&mut self, now: Moment, mut server: Supervised) {
        let token = server.serving.map(|(token, _)| token);
        self.election.handle(now, Input::Promoted(token));
        let last = self.supervised.and_then(|it| it.serving);
        server.serving = (server.serving).or(last.map(|(token, _)| (token, Moment::AT_ONCE)));
        self.supervised = Some(server);
    }

    pub fn is_supervised(&self) -> bool {
        self.supervised.is_some()
    }

    pub fn note_new_server(&mut self, now: Moment) {
        self.election.handle(now, Input::NewServer);
    }

    /// `NEVER` if that is not to come.
    pub(super) fn end_of_serving(&self, now: Moment) -> Moment {
        match self.supervised.and_then(|it| it.serving) {
            Some((_, until)) if now < until => until,
            _ => Moment::NEVER,
        }
    }

    pub fn count_command_failure(&mut self, at: Moment, status: Option<u8>) {
        let number = self.command_failure.map_or(1, |last| last.number + 1);
        self.command_failure = Some(CommandFailure { number, at, status });
    }

    pub fn set_trouble(&mut self, part: Part, trouble: Option<Trouble>) {
        self.troubles.remove(&part);
        self.troubles.extend(trouble.map(|trouble| (part, trouble)));
    }

    pub(super) fn trouble(&self) -> Option<Trouble> {
        let cause = self.troubles.values().next()?.cause;
        let alike = self.troubles.values().filter(|it| it.cause == cause);
        Some(cause.because(Vec::from_iter(alike.map(|it| &*it.message)).join("; ")))
    }
}
