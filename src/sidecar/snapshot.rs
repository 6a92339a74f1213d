//! What the driver last published, and what that means at a given moment.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use super::grace::waiting_out;
use crate::cluster::LeaseName;
use crate::election::{Candidate, Moment, Report, Role, Sharing, Timings, Version, place};
use crate::status::{Candidates, Cause, CommandFailures, Leader, State, Status, Trouble, millis};
use crate::util::duration::show;

const SHORTEST_STALL: Duration = Duration::from_millis(100);

/// Of one election.
#[derive(Clone, Debug)]
pub struct Settings {
    pub me: Candidate,
    pub lease: LeaseName,
    pub timings: Timings,
    /// With `--slots`, or more than one of `--leases`.
    pub group: Option<Group>,
}

/// The elections of one process, and the place of one among them.
#[derive(Clone, Debug)]
pub struct Group {
    /// The `--lease` of slots, or else the first of `--leases` in the alphabet.
    pub name: String,
    pub sharing: Sharing,
    pub index: usize,
    pub size: usize,
}

impl Settings {
    pub fn slot(&self) -> Option<usize> {
        let slots = self
            .group
            .as_ref()
            .filter(|it| it.sharing == Sharing::Slots);
        slots.map(|group| group.index)
    }

    /// For logs and metrics, which name the Lease only if there are several.
    pub fn lease_among_several(&self) -> Option<String> {
        let several = self.group.as_ref().filter(|group| group.size > 1);
        several.map(|_| self.lease.to_string())
    }
}

#[derive(Clone, Debug)]
pub struct Snapshot {
    pub settings: Arc<Settings>,
    pub report: Report,
    pub trouble: Option<Trouble>,
    pub command_failure: Option<CommandFailure>,
    /// `None` unless the pod's server is supervised.
    pub supervised: Option<Supervised>,
    /// The driver will have run again by then, unless it is stalled.
    pub wake: Moment,
}

/// The latest, and which one it is, from 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CommandFailure {
    pub number: u64,
    pub at: Moment,
    pub status: Option<u8>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Supervised {
    pub is_ready: bool,
    /// For which token it was last promoted, and until when it serves or served.
    pub serving: Option<(Version, Moment)>,
}

impl Snapshot {
    /// The token, if traffic may reach this pod's app at that moment. All routing goes by this.
    /// Each change wakes the status feed, also one that only time brings.
    pub fn serving(&self, now: Moment) -> Option<Version> {
        let token = self.report.role.leading(now)?;
        let covers = |(promoted_for, until)| promoted_for == token && now < until;
        let serves = (self.supervised).is_none_or(|server| server.serving.is_some_and(covers));
        serves.then_some(token)
    }

    /// While this pod serves: when that ends, unless a later snapshot says otherwise.
    pub fn serving_until(&self) -> Moment {
        let Role::Holder { claim_until, .. } = self.report.role else {
            return Moment::AT_ONCE;
        };
        let granted = self.supervised.and_then(|server| server.serving);
        granted.map_or(claim_until, |(_, until)| until.min(claim_until))
    }

    /// Whether the leader is another pod that serves. A dead leader's address may be ours by now.
    fn another_serves(&self, now: Moment) -> bool {
        let me = &self.settings.me;
        self.report.rival.as_ref().is_some_and(|rival| {
            let is_here =
                rival.name == me.id || me.address.is_some() && rival.address == me.address;
            now < rival.until && !rival.unpromoted && !is_here
        })
    }

    pub fn state(&self, now: Moment) -> State {
        match self.report.role {
            Role::Starting => State::Starting,
            Role::Follower | Role::Stopped => State::Follower,
            Role::GivingUp(_) => State::Draining,
            role if role.leading(now).is_some() => State::Leader,
            Role::Holder { .. } => State::Unconfirmed,
        }
    }

    /// `None` unless we lead.
    pub fn claim_left(&self, now: Moment) -> Option<Duration> {
        match self.report.role {
            Role::Holder { claim_until, .. } if now < claim_until => Some(claim_until.since(now)),
            _ => None,
        }
    }

    /// `None` unless we lead with grace in force.
    pub fn grace_left(&self, now: Moment) -> Option<Duration> {
        self.claim_left(now)?;
        Some(self.report.grace.lasts_until?.since(now))
    }

    fn trouble(&self, now: Moment) -> Option<Trouble> {
        match self.trouble.as_ref()?.cause {
            // Its message counts down.
            Cause::WaitingOutGrace => waiting_out(&self.report.grace, &self.settings.lease, now),
            _ => self.trouble.clone(),
        }
    }

    /// How long the driver has been overdue, if that is long enough to count.
    pub fn stall(&self, now: Moment) -> Option<Duration> {
        let shortest = SHORTEST_STALL.max(self.settings.timings.beat() / 2);
        Some(now.since(self.wake)).filter(|late| *late >= shortest)
    }

    /// For a follower: since when the Lease has been released or expired.
    pub fn vacancy(&self) -> Option<Moment> {
        (self.report.vacant_since).filter(|_| self.report.role == Role::Follower)
    }

    /// How long the election has been waiting for the API server.
    pub fn overdue(&self, now: Moment) -> Duration {
        now.since(self.report.overdue_since.unwrap_or(now))
    }

    /// Our own entry is as it is now, even if the Lease does not say so yet.
    pub fn candidates(&self, now: Moment) -> Candidates {
        let (me, report) = (&self.settings.me, &self.report);
        let mut roster = report.roster.to_vec();
        place(
            &mut roster,
            me.entry(report.priority, report.ineligible.is_none()),
        );
        // Among equal priorities the line goes by this order, from its end.
        roster.sort_by_key(|entry| Reverse(report.advice.other_leads(&entry.identity)));
        for entry in &mut roster {
            entry.eligible = report.advice.stands(entry);
        }
        let us = report.role.leading(now).map(|_| Leader {
            identity: &me.identity,
            id: &me.id,
            address: me.address.as_deref(),
        });
        let rival = report.rival.as_ref();
        let rival = rival.filter(|it| now < it.until && it.identity != me.identity);
        let leader = us.or(rival.map(|rival| Leader {
            identity: &rival.identity,
            id: &rival.name,
            address: rival.address.as_deref(),
        }));
        Candidates::of(&roster, leader)
    }

    pub fn status(&self, now: Moment) -> Status {
        let me = &self.settings.me;
        let fencing_token = self.report.role.leading(now);
        let (name, address) = match &self.report.rival {
            _ if fencing_token.is_some() => (&*me.id, me.address.as_deref()),
            // Old clients lead when the name is their own, and an app must not forward to itself.
            // The rival can be another pod with our hostname, or this one before a restart.
            Some(rival) if now < rival.until && rival.name == me.id => {
                let is_another = rival.address != me.address;
                ("", rival.address.as_deref().filter(|_| is_another))
            }
            Some(rival) if now < rival.until => (&*rival.name, rival.address.as_deref()),
            _ => ("", None),
        };
        let serving = self.serving(now).is_some();
        Status {
            name: name.to_owned(),
            is_leader: fencing_token.is_some(),
            serving,
            leader_serving: serving || self.another_serves(now),
            state: self.state(now),
            id: me.id.to_string(),
            lease: self.settings.lease.to_string(),
            slot: fencing_token.and(self.settings.slot()),
            address: address.map(str::to_owned),
            fencing_token,
            fencing_token_str: fencing_token.map(|token| token.to_string()),
            expires_in_ms: self.claim_left(now).map(millis),
            grace_remaining_ms: self.grace_left(now).map(millis),
            trouble: (self.stall(now).map(stalled)).or_else(|| self.trouble(now)),
            priority: Some(self.report.priority),
            eligible: Some(self.report.ineligible.is_none()),
            ineligible_reason: self.report.ineligible.map(|why| why.name().to_owned()),
            command_failures: self.command_failure.map(|last| CommandFailures {
                count: last.number,
                last_status: last.status,
                last_ago_ms: millis(now.since(last.at)),
            }),
        }
    }
}

pub fn stalled(length: Duration) -> Trouble {
    Cause::Stalled.because(format!(
        "this process did not run for {}: look for a CPU limit, a paused container or a suspended node",
        show(length)
    ))
}
