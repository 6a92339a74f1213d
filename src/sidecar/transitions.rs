//! From snapshots to the transitions between them, each told once.

use std::sync::Arc;
use std::time::Duration;

use super::causes::{no_leader, nobody_stands, rewound};
use super::grace::peer_unreachable;
use super::snapshot::{CommandFailure, Snapshot};
use crate::election::{Change, Moment, Reason, Rewind, Role, Version};
use crate::status::{Cause, Trouble};
use crate::util::text::clip;

#[derive(Clone, Debug, PartialEq)]
pub enum Transition {
    /// `resumed`: after a lapse, with the same token.
    BecameLeader {
        token: Version,
        resumed: bool,
        /// `None` unless it took the Lease over.
        takeover: Option<Change>,
    },
    Following(String),
    /// With this status, or with its wrapper.
    CommandFailed(Option<u8>),
    SteppedDown(Reason),
    /// The end of a handover that began with us as the holder.
    HandedOver(Ending),
    /// With this much of the claim left.
    AtRisk(Duration, Trouble),
    /// With this much grace left.
    RestsOnPeers(Duration, Trouble),
    Lost(Loss),
    /// To this id, which is not that of an eligible other.
    RefusedSwitchover(String),
    /// The Lease is free, and we have not asked for it.
    Vacant,
    /// Trouble that costs no lead, with a headline.
    Warning(&'static str, Trouble),
    /// Trouble has lasted, for a candidate with no claim to lose.
    CannotTakePart,
    /// After an outage of this length.
    Recovered(Duration),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Loss {
    Trouble(Trouble),
    /// The record was changed under a running claim, in this way.
    Replaced(String),
}

impl Loss {
    pub const REPLACED: &str = "replaced";

    pub fn cause_and_detail(&self) -> (&'static str, &str) {
        match self {
            Self::Trouble(trouble) => (trouble.cause.name(), &trouble.message),
            Self::Replaced(how) => (Self::REPLACED, how),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Released,
    /// Another holds the Lease, whether or not our release got through first.
    Succeeded,
    Unconfirmed,
}

#[derive(Default)]
pub struct Tracker {
    role: Role,
    was_leading: bool,
    last_token: Option<Version>,
    /// The holderIdentity of the last other leader that was told.
    followed: Option<Arc<str>>,
    handing_over: bool,
    /// The start of the outage that has been told of.
    outage: Option<Moment>,
    /// In that outage.
    told_of_peers: bool,
    told_of_risk: bool,
    has_unreachable_peer: bool,
    /// When we received the record whose grace we have told of waiting out.
    waited_out: Option<Moment>,
    command_failure: Option<CommandFailure>,
    rewind: Option<Rewind>,
    vacancy: Option<Moment>,
    refused_switchover: Option<Arc<str>>,
    /// The present time with no leader has been told of, or an outage in its place.
    leaderless: bool,
}

impl Tracker {
    pub fn advance(&mut self, snapshot: &Snapshot, now: Moment) -> Vec<Transition> {
        let mut happened = Vec::new();
        self.tell_of_outage(snapshot, now, &mut happened);
        if let Some(failure) = if_new(&mut self.command_failure, snapshot.command_failure) {
            happened.push(Transition::CommandFailed(failure.status));
        }
        self.tell_of_grace(snapshot, &mut happened);
        self.tell_of_the_lease(snapshot, &mut happened);
        self.tell_of_us(snapshot, now, &mut happened);
        if let Some(rival) = &snapshot.report.rival
            && rival.identity != snapshot.settings.me.identity
            && if_new(&mut self.followed, Some(rival.identity.clone())).is_some()
        {
            happened.push(Transition::Following(clip(&rival.name)));
        }
        self.role = snapshot.report.role;
        happened
    }

    fn tell_of_grace(&mut self, snapshot: &Snapshot, happened: &mut Vec<Transition>) {
        let unreachable = peer_unreachable(&snapshot.report.grace);
        if !std::mem::replace(&mut self.has_unreachable_peer, unreachable.is_some()) {
            happened
                .extend(unreachable.map(|it| Transition::Warning("a peer does not answer", it)));
        }
        let record = snapshot.report.record_since;
        if let Some(trouble) = &snapshot.trouble
            && trouble.cause == Cause::WaitingOutGrace
            && if_new(&mut self.waited_out, Some(record)).is_some()
        {
            let headline = "waiting out the holder's grace";
            happened.push(Transition::Warning(headline, trouble.clone()));
        }
    }

    fn tell_of_the_lease(&mut self, snapshot: &Snapshot, happened: &mut Vec<Transition>) {
        let report = &snapshot.report;
        if let Some(rewind) = if_new(&mut self.rewind, report.rewind) {
            // It ends a lead, and is then told as that loss.
            happened.push(match std::mem::take(&mut self.was_leading) {
                true => Transition::Lost(Loss::Trouble(rewound(rewind))),
                false => Transition::Warning("the Lease was rewound", rewound(rewind)),
            });
        }
        let refused = report.refused_switchover.clone();
        if let Some(to) = if_new(&mut self.refused_switchover, refused) {
            happened.push(Transition::RefusedSwitchover(clip(&to)));
        }
        // In an outage every Lease looks expired.
        if let (Some(since), None) = (snapshot.vacancy(), report.overdue_since)
            && if_new(&mut self.vacancy, Some(since)).is_some()
        {
            happened.push(Transition::Vacant);
        }
        let was_told = std::mem::replace(&mut self.leaderless, report.leaderless_since.is_some());
        if self.leaderless && !was_told && self.outage.is_none() {
            let trouble = match report.nobody_stands && report.advice.is_slot() {
                true => nobody_stands(&snapshot.settings),
                false => no_leader(&snapshot.settings.timings),
            };
            happened.push(Transition::Warning("nobody leads", trouble));
        }
    }

    fn tell_of_us(&mut self, snapshot: &Snapshot, now: Moment, happened: &mut Vec<Transition>) {
        let (role, report) = (snapshot.report.role, &snapshot.report);
        let was_leading = std::mem::replace(&mut self.was_leading, role.leading(now).is_some());
        let held = match self.role {
            Role::Holder { token, .. } => Some(token),
            _ => None,
        };
        match (role.leading(now), role) {
            (Some(token), _) if !was_leading || held != Some(token) => {
                happened.push(Transition::BecameLeader {
                    token,
                    resumed: self.last_token.replace(token) == Some(token),
                    takeover: report.takeover.clone(),
                });
                self.followed = None;
            }
            (None, Role::GivingUp(reason)) if held.is_some() => {
                happened.push(Transition::SteppedDown(reason));
                self.handing_over = true;
            }
            (None, Role::Holder { .. }) if was_leading => {
                happened.push(Transition::Lost(Loss::Trouble(trouble_or_slow(snapshot))));
            }
            (None, _) if was_leading => {
                let message = match &report.rival {
                    Some(rival) if rival.identity == snapshot.settings.me.identity => {
                        "somebody else wrote the Lease under our identity".to_owned()
                    }
                    Some(rival) => {
                        format!("the Lease was changed to name {}", clip(&rival.identity))
                    }
                    None => "somebody else released the Lease".to_owned(),
                };
                happened.push(Transition::Lost(Loss::Replaced(message)));
            }
            _ => {}
        }
        if !matches!(role, Role::GivingUp(_)) && std::mem::take(&mut self.handing_over) {
            happened.push(Transition::HandedOver(
                match (report.released, &report.rival) {
                    (true, _) => Ending::Released,
                    (false, Some(_)) => Ending::Succeeded,
                    (false, None) => Ending::Unconfirmed,
                },
            ));
        }
    }

    fn tell_of_outage(&mut self, snapshot: &Snapshot, now: Moment, happened: &mut Vec<Transition>) {
        let (report, timings) = (&snapshot.report, &snapshot.settings.timings);
        let trouble = election_trouble(snapshot);
        let risk = claim_at_risk(snapshot, now);
        match (self.outage, risk, report.role) {
            (_, _, Role::GivingUp(_) | Role::Stopped) => {}
            (Some(since), None, _) if trouble.is_none() && report.overdue_since.is_none() => {
                // The watch can end an outage too, by bringing a successor, with nothing mended.
                if report.answered > since || report.role.leading(now).is_some() {
                    happened.push(Transition::Recovered(now.since(since)));
                }
                (self.outage, self.told_of_peers, self.told_of_risk) = (None, false, false);
            }
            // A round that bridges one slow request is no news, and the cause is not known so soon.
            (_, None, Role::Holder { .. }) if report.grace.rests_on_peers => {
                if let Some((trouble, left)) = trouble.zip(snapshot.grace_left(now))
                    && !std::mem::replace(&mut self.told_of_peers, true)
                {
                    self.outage = self.outage.or(report.overdue_since).or(Some(now));
                    happened.push(Transition::RestsOnPeers(left, trouble.clone()));
                }
            }
            (outage, Some(claim_until), _)
                if outage.is_none() || self.told_of_peers && !self.told_of_risk =>
            {
                let renewal_due = claim_until - timings.renew_deadline + timings.retry_period;
                self.outage = outage.or(report.overdue_since).or(Some(renewal_due));
                self.told_of_risk = true;
                if now < claim_until {
                    let left = claim_until.since(now);
                    happened.push(Transition::AtRisk(left, trouble_or_slow(snapshot)));
                }
            }
            // While the lead rests on our promise, the leader tells of the outage.
            (None, None, Role::Starting | Role::Follower) if !report.grace.has_promised => {
                let lasting = report
                    .overdue_since
                    .filter(|since| now.since(*since) >= timings.beat() * 3);
                if trouble.is_some_and(|it| lasting.is_some() || it.cause == Cause::Blocked) {
                    self.outage = Some(lasting.unwrap_or(now));
                    happened.push(Transition::CannotTakePart);
                }
            }
            _ => {}
        }
    }
}

/// Gives `present` unless it is what was seen last, and remembers it.
fn if_new<T: Clone + PartialEq>(last: &mut Option<T>, present: Option<T>) -> Option<T> {
    let before = std::mem::replace(last, present.clone());
    present.filter(|_| before != *last)
}

/// With a short renew deadline, half of the claim is gone before the first round can extend it.
fn claim_at_risk(snapshot: &Snapshot, now: Moment) -> Option<Moment> {
    let timings = &snapshot.settings.timings;
    let claim_until = snapshot.report.role.claim_at_risk(now, timings)?;
    let round_is_late = claim_until - timings.renew_deadline + timings.retry_period * 9 / 4;
    (snapshot.grace_left(now).is_none() || now >= round_is_late).then_some(claim_until)
}

/// Other trouble is told of by itself.
fn election_trouble(snapshot: &Snapshot) -> Option<&Trouble> {
    (snapshot.trouble.as_ref()).filter(|trouble| trouble.cause.is_outage())
}

fn trouble_or_slow(snapshot: &Snapshot) -> Trouble {
    election_trouble(snapshot)
        .cloned()
        .unwrap_or_else(|| Cause::Slow.because("no renewal was confirmed in time"))
}
