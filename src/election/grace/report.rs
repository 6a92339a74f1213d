//! What the rest of the process is told of grace.

use std::sync::Arc;

use crate::election::view::Access;
use crate::election::{Election, Moment};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct GraceReport {
    /// For a holder with grace in force: until when it could lead with no API server.
    pub lasts_until: Option<Moment>,
    /// A round has extended the claim, and no write has been confirmed since.
    pub rests_on_peers: bool,
    /// For a holder: the members that do not answer, by id and peer address.
    pub unreachable: Vec<(Arc<str>, Option<Arc<str>>)>,
    /// For one that is no member: the holder has been silent for its D, and we must wait until then.
    pub waiting_until: Option<Moment>,
    /// For a member: a promise of ours is running.
    pub has_promised: bool,
}

impl Election {
    pub(in crate::election) fn grace_report(&self, now: Moment) -> GraceReport {
        let wait = self.wait_as_outsider();
        let waiting_until = wait.and_then(|(from, to)| (from..to).contains(&now).then_some(to));
        if !self.may_ask() {
            return GraceReport {
                waiting_until,
                has_promised: !self.promised_for(now).is_zero(),
                ..GraceReport::default()
            };
        }
        let unreachable = Vec::from_iter(self.grace.members.silent().map(|(identity, peer, _)| {
            let id = self.roster.entry(identity).map_or(identity, |it| &it.id);
            (id.clone(), peer.map(|peer| peer.address.clone()))
        }));
        let rounds = &self.grace.rounds;
        let is_in_force = unreachable.is_empty() && !rounds.are_refused;
        GraceReport {
            lasts_until: Some(rounds.last_moment).filter(|end| is_in_force && now < *end),
            rests_on_peers: rounds.have_extended,
            unreachable,
            ..GraceReport::default()
        }
    }

    /// From when a member could take over, until we can.
    fn wait_as_outsider(&self) -> Option<(Moment, Moment)> {
        let view = self.view.as_ref()?;
        let lease = view.lease.as_ref()?;
        let note = lease.notes.grace.as_ref()?;
        match (view.access, self.membership(lease)) {
            (Access::Taken { until }, None) => Some((view.since + note.duration, until)),
            _ => None,
        }
    }

    /// Until when another holder may lead, or lead again, though we would take its Lease.
    pub(in crate::election) fn rivals_grace_ends(&self) -> Option<Moment> {
        let view = self.view.as_ref().filter(|view| !view.is_ours())?;
        view.notes()?.grace.as_ref()?;
        Some(view.since + view.spec()?.duration?)
    }

    pub(in crate::election) fn next_change_of_grace_report(&self, now: Moment) -> Moment {
        let outsider = self.wait_as_outsider().map(|(from, _)| from);
        let changes = outsider.into_iter().chain(self.rivals_grace_ends());
        changes
            .filter(|at| *at > now)
            .min()
            .unwrap_or(Moment::NEVER)
    }
}
