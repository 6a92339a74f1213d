//! Rule 12: whether we want to lead, and giving up in order when we do not.

use std::sync::Arc;
use std::time::Duration;

use super::{Election, Fitness, Moment};

#[derive(Debug)]
pub struct Candidacy {
    pub fitness: Fitness,
    pub paused_until: Moment,
    pub stopped: bool,
}

impl Candidacy {
    pub fn may_keep(&self, now: Moment) -> bool {
        !self.stopped && self.fitness != Fitness::Unfit && now >= self.paused_until
    }

    pub fn stands_from(&self) -> Moment {
        if self.stopped || self.fitness != Fitness::Fit {
            Moment::NEVER
        } else {
            self.paused_until
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Signal,
    StepDown,
    AppUnhealthy,
    /// A write of ours turned up after we had stopped standing.
    NotStanding,
}

impl Reason {
    pub fn name(self) -> &'static str {
        match self {
            Self::Signal => "signal",
            Self::StepDown => "step_down",
            Self::AppUnhealthy => "app_unhealthy",
            Self::NotStanding => "not_standing",
        }
    }
}

#[derive(Debug)]
pub struct Handover {
    pub reason: Reason,
    pub began: Moment,
    pub stage: Stage,
    pub successor: Option<Arc<str>>,
    /// Counted from the end, so that a long drain does not use it up.
    pause: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Draining,
    Releasing { until: Moment },
}

impl Election {
    pub(super) fn stop(&mut self, now: Moment) {
        self.candidacy.stopped = true;
        self.begin_handover(now, Reason::Signal);
    }

    pub(super) fn step_down(&mut self, now: Moment, pause: Duration, successor: Option<Arc<str>>) {
        let handover = self.begin_handover(now, Reason::StepDown);
        handover.pause = Some(pause);
        handover.successor = successor;
    }

    pub(super) fn set_fitness(&mut self, now: Moment, fitness: Fitness) {
        let before = std::mem::replace(&mut self.candidacy.fitness, fitness);
        if fitness == Fitness::Unfit && before != Fitness::Unfit {
            self.begin_handover(now, Reason::AppUnhealthy);
        }
    }

    pub(super) fn begin_handover(&mut self, now: Moment, reason: Reason) -> &mut Handover {
        self.handover.get_or_insert(Handover {
            reason,
            began: now,
            stage: Stage::Draining,
            successor: None,
            pause: None,
        })
    }

    /// Moves the handover on as far as it can go, and tells when it next can by time alone.
    pub(super) fn advance_handover(&mut self, now: Moment) -> Moment {
        let may_hold =
            self.record_is_ours() || self.claim_runs(now) || self.writes.any_may_commit();
        let Some(handover) = &mut self.handover else {
            return Moment::NEVER;
        };
        let until = match handover.stage {
            Stage::Draining if now < self.holds.all_end() => return self.holds.all_end(),
            Stage::Draining => {
                let until = now + self.timings.grace();
                handover.stage = Stage::Releasing { until };
                if may_hold {
                    self.pace.settled();
                }
                until
            }
            Stage::Releasing { until } => until,
        };
        if may_hold && now < until {
            return until;
        }
        if let Some(pause) = handover.pause {
            self.candidacy.paused_until = now + pause;
        }
        self.handover = None;
        self.tenure = None;
        Moment::NEVER
    }
}
