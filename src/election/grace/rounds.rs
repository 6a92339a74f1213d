//! Rules 18 and 21: while no write is confirmed, the holder extends its claim by asking the members.

use std::collections::VecDeque;
use std::sync::Arc;

use super::{Question, Reply};
use crate::election::{Call, Election, Lease, Moment, Step};

/// An answer to an earlier one is ignored.
const MOST_OPEN: usize = 8;

#[derive(Debug, Default)]
pub struct Rounds {
    open: VecDeque<Round>,
    next: Moment,
    next_ping: Moment,
    /// No round extends the claim past this.
    pub last_moment: Moment,
    /// Since the last confirmed write, a round has succeeded.
    pub have_extended: bool,
    /// A member has said no, and no round has succeeded since.
    pub are_refused: bool,
}

#[derive(Debug)]
struct Round {
    number: u64,
    began: Moment,
    awaited: Vec<Arc<str>>,
}

impl Election {
    /// It may commit unseen, so those whom it names must be asked from now on.
    pub(in crate::election) fn add_members_of(&mut self, call: &Call) {
        if let Call::Write(draft) = call
            && let Some(note) = &draft.notes.grace
        {
            self.grace.members.add(note, &self.me.identity);
            self.grace.members.learn_keys(&self.roster.entries);
        }
    }

    /// Every tenure begins here too, so no round outlives its own.
    pub(in crate::election) fn restart_rounds(&mut self, sent: Moment, lease: &Lease) {
        let Some(grace) = self.me.outage_grace else {
            return;
        };
        let (note, members) = (lease.notes.grace.as_deref(), &mut self.grace.members);
        members.keep_only(note);
        note.inspect(|note| members.add(note, &self.me.identity));
        let margin = (self.timings.renew_deadline).div_duration_f64(self.timings.lease_duration);
        // Our stamp can come back in a Lease whose note an edit has voided or removed. Then we know
        // neither how long outsiders wait, nor who read the note and is a member.
        let reach = note.map(|_| grace);
        self.grace.rounds = Rounds {
            next: sent + self.timings.two_periods(),
            next_ping: self.grace.rounds.next_ping,
            last_moment: sent + reach.unwrap_or_default().mul_f64(margin),
            ..Rounds::default()
        };
    }

    pub(super) fn may_ask(&self) -> bool {
        self.me.outage_grace.is_some() && self.state.tenure().is_some() && self.record_is_ours()
    }

    pub(in crate::election) fn next_question(&self, now: Moment) -> Moment {
        let rounds = &self.grace.rounds;
        match self.may_ask() {
            true if now.max(rounds.next) < rounds.last_moment => rounds.next.min(rounds.next_ping),
            true => rounds.next_ping,
            false => Moment::NEVER,
        }
    }

    /// A round if one is due, and else a ping.
    pub(in crate::election) fn ask_members(&mut self, now: Moment, step: &mut Step) {
        let (number, timings) = (self.random.u64(..), self.timings);
        let (members, rounds) = (&mut self.grace.members, &mut self.grace.rounds);
        members.learn_keys(&self.roster.entries);
        rounds.next_ping = now + timings.lease_duration / 3;
        if !(rounds.next..rounds.last_moment).contains(&now) {
            step.ask = members.ask_all(now, number, Question::Ping);
            return;
        }
        let question = Question::Promise {
            duration: timings.lease_duration,
            period: timings.retry_period,
            version: self.view.as_ref().map_or(0, |view| view.version),
        };
        step.ask = members.ask_all(now, number, question);
        rounds.next = now + timings.retry_period;
        rounds.next_ping = rounds.next_ping.max(rounds.next);
        if rounds.open.len() == MOST_OPEN {
            rounds.open.pop_front();
        }
        rounds.open.push_back(Round {
            number,
            began: now,
            awaited: members.identities(),
        });
        self.close_rounds();
    }

    pub(in crate::election) fn hear_reply(&mut self, reply: &Reply) {
        self.grace.members.learn_keys(&self.roster.entries);
        if !self.may_ask() || !self.grace.members.hear(reply) {
            return;
        }
        let rounds = &mut self.grace.rounds;
        match rounds.open.iter_mut().find(|it| it.number == reply.number) {
            Some(round) if reply.yes => round.awaited.retain(|it| *it != reply.from.identity),
            Some(_) => rounds.are_refused = true,
            None => {}
        }
        self.close_rounds();
    }

    fn close_rounds(&mut self) {
        let rounds = &mut self.grace.rounds;
        if let Some(index) = rounds.open.iter().rposition(|it| it.awaited.is_empty()) {
            let promised = rounds.open[index].began + self.timings.renew_deadline;
            let until = promised.min(rounds.last_moment);
            rounds.open.drain(..=index);
            (rounds.have_extended, rounds.are_refused) = (true, false);
            self.state.extend_claim(until);
            self.led_until = self.led_until.max(until);
        }
    }

    /// Whether rounds keep the claim out of risk, with no help from the API server.
    pub(in crate::election) fn peers_carry_claim(&self, now: Moment) -> bool {
        let (rounds, claim) = (&self.grace.rounds, self.state.claim(now));
        let is_safe = claim.is_some_and(|it| !self.timings.is_at_risk(it.claim_until, now));
        rounds.have_extended && !rounds.are_refused && is_safe
    }

    /// Rule 16: whether a member has been silent for two pings that were sent after then.
    pub(in crate::election) fn is_silent_after(&self, identity: &str, then: Moment) -> bool {
        let mut silent = self.grace.members.silent();
        silent.any(|(member, _, from)| **member == *identity && from > then)
    }
}
