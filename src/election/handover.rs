//! Rule 12: giving up in order.

use std::sync::Arc;
use std::time::Duration;

use super::role::Stage;
use super::{Election, Fitness, Moment, Priority, Reason};

impl Election {
    pub(super) fn stop(&mut self, now: Moment) {
        if let Some(handover) = self.state.begin_handover(now, Reason::Signal) {
            handover.then_stop = true;
        }
    }

    pub(super) fn step_down(&mut self, now: Moment, pause: Duration, successor: Option<Arc<str>>) {
        if let Some(handover) = self.state.begin_handover(now, Reason::StepDown) {
            handover.pause = Some(pause);
            handover.successor = successor;
        }
    }

    pub(super) fn hand_over(&mut self, now: Moment, reason: Reason, least_pause: Duration) {
        if let Some(handover) = self.state.begin_handover(now, reason) {
            let running = handover.pause.unwrap_or(self.paused_until.since(now));
            handover.pause = Some(running.max(least_pause));
        }
    }

    pub(super) fn set_fitness(&mut self, now: Moment, fitness: Fitness) {
        let before = std::mem::replace(&mut self.fitness, fitness);
        if fitness == Fitness::Unfit && before != Fitness::Unfit {
            self.state.begin_handover(now, Reason::AppUnhealthy);
        }
    }

    pub(super) fn set_priority(&mut self, now: Moment, priority: Option<Priority>) {
        let before = self.priority();
        self.priority_override = priority;
        if self.priority() == 0 && before > 0 {
            self.state.begin_handover(now, Reason::PriorityZero);
        }
    }

    /// Moves a handover on as far as it can go.
    pub(super) fn advance_handover(&mut self, now: Moment) {
        let may_hold = self.may_hold(now);
        let Some(handover) = self.state.handover() else {
            return;
        };
        let unlists = handover.then_stop && self.may_get_unlisted(now);
        match handover.stage {
            Stage::Draining if now < self.holds.all_end() => {}
            Stage::Draining if may_hold => {
                let until = now + self.timings.two_periods();
                self.state.enter(Stage::Releasing { until });
                self.pace.settle();
            }
            Stage::Releasing { until } if may_hold && now < until => {}
            Stage::Draining | Stage::Releasing { .. } if unlists => {
                let until = now + self.timings.beat() * 2;
                self.state.enter(Stage::Unlisting { until });
            }
            Stage::Unlisting { until } if unlists && now < until => {}
            Stage::Draining | Stage::Releasing { .. } | Stage::Unlisting { .. } => {
                if let Some(pause) = handover.pause {
                    self.paused_until = now + pause;
                }
                self.state.end_handover(self.view.is_some());
            }
        }
    }
}
