//! What a supervisor has told of its server, and what follows for the election.

use std::time::Duration;

use crate::election::{Fitness, Moment, Priority, Version};
use crate::sidecar::{Controls, Supervised};

/// A supervisor that is silent for this many ticks of a lease duration is taken for frozen. They
/// are counted, so that a pause of the sidecar itself is only one.
pub const TICKS: u32 = 4;

const UNCHECKED: &str = "the supervised server has yet to pass its check";
const INELIGIBLE: &str = "the supervised server has not passed its latest check, or sits out \
    after a failed promotion or after --follow emptied it; see its container's log";
const SILENT: &str = "`leasehold supervise` has been silent for a lease duration, as if frozen";

/// Each replaces the one before.
pub struct Report {
    pub is_eligible: bool,
    pub is_ready: bool,
    pub priority: Option<Priority>,
    pub serving: Option<Serving>,
}

pub struct Serving {
    pub token: Version,
    pub hold: String,
    /// Serving ends this long before the hold does.
    pub reserve: Duration,
}

pub struct Server {
    /// Of its attachment.
    pub name: String,
    is_eligible: Option<bool>,
    priority: Option<Priority>,
    pub silent_ticks: u32,
}

impl Server {
    pub fn new(name: String) -> Self {
        Self {
            name,
            is_eligible: None,
            priority: None,
            silent_ticks: 0,
        }
    }

    pub fn verdict(&self) -> (Fitness, Option<&'static str>) {
        match self.is_eligible {
            _ if self.silent_ticks > TICKS => (Fitness::Unfit, Some(SILENT)),
            // Not unfit, so that a restarted sidecar keeps its Lease for a primary.
            None => (Fitness::Doubtful, Some(UNCHECKED)),
            Some(false) => (Fitness::Unfit, Some(INELIGIBLE)),
            Some(true) => (Fitness::Fit, None),
        }
    }

    pub fn hear(&mut self, controls: &mut Controls, now: Moment, report: Report) {
        (self.is_eligible, self.silent_ticks) = (Some(report.is_eligible), 0);
        self.set_priority(controls, now, report.priority);
        let serving = report.serving.and_then(|it| {
            // This only looks: a hold is never shortened.
            let hold = controls.hold(now, &it.hold, Duration::ZERO).ok()?;
            let until = hold.until - it.reserve;
            (hold.token == it.token && now < until).then_some((it.token, until))
        });
        let is_ready = report.is_ready;
        controls.supervise(now, Supervised { is_ready, serving });
    }

    /// Only a change counts, so that `PUT /priority` is not undone by every report.
    pub fn set_priority(&mut self, controls: &mut Controls, now: Moment, new: Option<Priority>) {
        if std::mem::replace(&mut self.priority, new) != new {
            controls.set_priority(now, new);
        }
    }
}
