//! The rules of the election, as a state machine with no I/O. `docs/design.md` numbers them.
//!
//! Two candidates never lead at the same instant, provided that their clocks' rates differ by
//! less than the margin between renew deadline and lease duration. `docs/guarantees.md` has the
//! exceptions, such as a candidate that finds the Lease missing and cannot know of the leader.
//!
//! For why it is safe, read `record`, `role`, `writes`, `in_flight`, `news`, `watch`, `plan`,
//! `step`, `handover` and `holds`. The rest of it holds without `roster/`, `grace/`,
//! `siblings/` and `supervision`.

mod answers;
mod attempts;
mod candidate;
mod contention;
mod eligibility;
mod grace;
mod handover;
mod holds;
mod in_flight;
mod messages;
mod news;
mod pace;
mod permission;
mod plan;
mod record;
mod report;
mod role;
mod roster;
mod siblings;
mod step;
mod supervision;
mod takeover;
#[cfg(test)]
mod tests;
mod time;
mod view;
mod watch;
mod writes;

pub use candidate::Candidate;
pub use eligibility::Ineligibility;
pub use grace::{Ask, GraceReport, Question, Reply, Signer};
pub use holds::{Denial, Grant, MOST_HOLDS};
pub use messages::*;
pub use record::{GraceNote, Lease, Notes, Spec, Version};
pub use report::{Report, Rival};
pub use role::Role;
pub use roster::{ANYONE, Change, Entry, Key, MOST_CHANGES, MOST_ENTRIES, Peer, line, place};
pub use roster::{HIGHEST_PRIORITY, Priority, USUAL_PRIORITY};
pub use siblings::{Advice, MOST_ELECTIONS, Position, Sharing, Siblings};
pub use time::{Moment, Stamp, Timings};
pub use view::Rewind;

use role::RoleState;
use view::{Access, View};

/// One candidate's part in the election.
///
/// Call [`advance`](Self::advance) at the start, after every other `&mut` call, and at the
/// step's `wake`. Publish the new [`report`](Self::report) *before* sending the step's requests.
/// `now` must be read after an input arrived and before a request leaves; late calls cost
/// availability, never safety.
#[derive(Debug)]
pub struct Election {
    me: Candidate,
    timings: Timings,
    started: Moment,
    random: fastrand::Rng,

    state: RoleState,
    fitness: Fitness,
    paused_until: Moment,
    priority_override: Option<Priority>,
    holds: holds::Holds,

    /// `None` until the first read is answered.
    view: Option<View>,
    writes: writes::Writes,
    rewind: Option<Rewind>,
    /// Until when we have had signs that somebody leads. It is only reported.
    led_until: Moment,

    in_flight: in_flight::InFlight,
    pace: pace::Pace,
    watch: watch::Watch,
    permission: permission::Permission,
    takeover: takeover::TakeoverCheck,
    /// For a release, since we last led.
    races_lost: u32,

    roster: roster::Roster,
    grace: grace::Grace,
    supervision: supervision::Supervision,
    siblings: siblings::Advised,
}

impl Election {
    pub fn new(me: Candidate, timings: Timings, fitness: Fitness, now: Moment, seed: u64) -> Self {
        Self {
            me,
            timings,
            started: now,
            random: fastrand::Rng::with_seed(seed),
            state: RoleState::Starting,
            fitness,
            paused_until: Moment::AT_ONCE,
            priority_override: None,
            holds: Default::default(),
            view: None,
            writes: Default::default(),
            rewind: None,
            led_until: now,
            in_flight: Default::default(),
            pace: pace::Pace::new(timings),
            watch: watch::Watch::new(timings),
            permission: Default::default(),
            takeover: Default::default(),
            races_lost: 0,
            roster: Default::default(),
            grace: Default::default(),
            supervision: Default::default(),
            siblings: Default::default(),
        }
    }

    pub fn role(&self) -> Role {
        self.state.role()
    }

    fn claim_runs(&self, now: Moment) -> bool {
        self.state.claim(now).is_some()
    }

    fn may_hold(&self, now: Moment) -> bool {
        self.record_is_ours() || self.claim_runs(now) || self.writes.any_may_commit()
    }

    /// `None` also while it is missing.
    fn lease(&self) -> Option<&Lease> {
        self.view.as_ref()?.lease.as_ref()
    }

    fn access(&self) -> Option<Access> {
        Some(self.view.as_ref()?.access)
    }

    fn record_is_ours(&self) -> bool {
        self.view.as_ref().is_some_and(View::is_ours)
    }
}
