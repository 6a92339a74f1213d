//! Rules 27 to 30: the elections that one process runs among the same pods.
//!
//! Nothing here lets anyone lead. It only decides whether a pod stands, and who goes first.

mod advice;
mod position;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

pub use advice::{Advice, Advised};
pub use position::Position;

use super::{Entry, Ineligibility};

pub const MOST_ELECTIONS: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sharing {
    /// A pod may lead any number of them.
    Spread,
    /// It may lead one.
    Slots,
}

/// Give an election its [`advice`](Self::advice) before each input and each step, and
/// [`post`](Self::post) its position after the step, with no sibling running in between.
#[derive(Debug)]
pub struct Siblings {
    sharing: Sharing,
    positions: Vec<Position>,
    /// How many each identity leads.
    leads: Arc<BTreeMap<Arc<str>, usize>>,
    /// The first in which we got engaged, for as long as that lasts.
    own_slot: Option<usize>,
    /// With the identities that it may move to.
    next_to_move: Option<(usize, Vec<Arc<str>>)>,
}

impl Siblings {
    pub fn new(sharing: Sharing, count: usize) -> Self {
        Self {
            sharing,
            positions: vec![Position::default(); count],
            leads: Arc::default(),
            own_slot: None,
            next_to_move: None,
        }
    }

    /// Tells whether that is a change, after which all of them need a step.
    pub fn post(&mut self, index: usize, position: Position) -> bool {
        if self.positions[index] == position {
            return false;
        }
        self.positions[index] = position;
        let mut leads = BTreeMap::new();
        for holder in self.positions.iter().filter_map(|it| it.holder.clone()) {
            *leads.entry(holder).or_default() += 1;
        }
        self.leads = leads.into();
        let is_engaged = |index: &usize| self.positions[*index].is_engaged;
        self.own_slot = (self.own_slot.into_iter().chain(self.all())).find(is_engaged);
        self.next_to_move = self.next_to_move();
        true
    }

    pub fn advice(&self, index: usize) -> Advice {
        let is_slot = self.sharing == Sharing::Slots;
        let turn = self.next_to_move.as_ref().filter(|it| it.0 == index);
        Advice {
            is_slot,
            bar: self.bar(index).filter(|_| is_slot),
            has_other_slot: is_slot && self.own_slot.is_some_and(|own| own != index),
            leads: self.leads.clone(),
            holder: self.positions[index].holder.clone(),
            may_move_to: turn.map(|(_, to)| to.clone()).unwrap_or_default(),
        }
    }

    fn all(&self) -> std::ops::Range<usize> {
        0..self.positions.len()
    }

    /// Rule 27.
    fn bar(&self, index: usize) -> Option<Ineligibility> {
        let others = self.all().filter(|other| *other != index);
        let mut others = others.map(|other| &self.positions[other]);
        // Otherwise two slots could keep us from each other for ever.
        let is_named_here = self.positions[index].names_us || self.positions[index].is_engaged;
        if (others.clone()).any(|it| it.is_engaged || it.names_us && !is_named_here) {
            return Some(Ineligibility::OtherSlot);
        }
        (others.any(|it| !it.has_read)).then_some(Ineligibility::SlotsUnread)
    }

    /// Rule 30. Every pod comes to the same holder, from what all of them can see.
    fn next_to_move(&self) -> Option<(usize, Vec<Arc<str>>)> {
        if self.positions.iter().any(|it| it.is_handing_over) {
            return None;
        }
        let order = |index: usize| {
            let (advice, position) = (self.advice(index), &self.positions[index]);
            let is_holder = |entry: &&Entry| position.holder.as_ref() == Some(&entry.identity);
            let holder = position.roster.iter().find(is_holder)?;
            let challenges = |entry: &&Entry| {
                let is_better = advice.rank(entry) > advice.rank(holder);
                let has_turns = advice.stands(entry) && advice.takes_turns(entry, holder.priority);
                is_better && has_turns && self.sees_all_leads(entry, holder)
            };
            let leads = Reverse(advice.other_leads(&holder.identity));
            let challengers = position.roster.iter().filter(challenges);
            let to = Vec::from_iter(challengers.map(|it| it.identity.clone()));
            (!to.is_empty()).then_some((leads, holder.priority, &holder.identity, index, to))
        };
        let (.., index, to) = self.all().filter_map(order).min()?;
        Some((index, to))
    }

    /// A pod with a shorter `--leases` counts fewer for the holder, and would hand the lead back.
    fn sees_all_leads(&self, pod: &Entry, holder: &Entry) -> bool {
        let is_led = |it: &&Position| it.holder.as_ref() == Some(&holder.identity);
        let mut led = self.positions.iter().filter(is_led);
        led.all(|it| it.roster.iter().any(|it| it.identity == pod.identity))
    }
}
