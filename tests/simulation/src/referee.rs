//! The promises that hold at every instant: one leader, and no needless loss.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use crate::election::{Reason, Role, Version};
use crate::limits::{Blind, Limits};
use crate::pod::Pod;
use crate::server::{Commit, Health, Server};

#[derive(Default)]
pub struct Referee {
    /// The first promise that was broken.
    pub violation: Option<String>,
    /// The stranded claims that a lead has overlapped, or a hold of which, by holder and token.
    pub excused: BTreeSet<(Arc<str>, Version)>,
    /// The leads that a restore ended late, with nothing else to disturb them.
    pub losses_excused: usize,
    pub changes_of_leader: usize,
    pub holds_granted: usize,
    pub claims_extended: usize,
    pub(crate) switchover_was_asked: bool,
    pub(crate) limits: Limits,

    last_leader: Option<(Arc<str>, Version)>,
    /// By identity and name. They outlive the process that granted them.
    holds: BTreeMap<(Arc<str>, &'static str), Hold>,
    /// A leader that has no reason to lose: its pod, its token, and since when.
    secure: Option<(usize, Version, Duration)>,
}

#[derive(Default)]
struct Hold {
    until: Duration,
    token: Version,
}

impl Referee {
    pub fn fail(&mut self, message: impl FnOnce() -> String) {
        self.violation.get_or_insert_with(message);
    }

    pub(crate) fn hold_granted(
        &mut self,
        identity: Arc<str>,
        name: &'static str,
        token: Version,
        until: Duration,
    ) {
        self.holds_granted += 1;
        let hold = self.holds.entry((identity, name)).or_default();
        (hold.until, hold.token) = (until.max(hold.until), token);
    }

    pub(crate) fn hold_ended(&mut self, identity: Arc<str>, name: &'static str) {
        self.holds.remove(&(identity, name));
    }

    pub(crate) fn has_hold(&self, identity: &str, time: Duration) -> bool {
        (self.holds.iter()).any(|((holder, _), hold)| **holder == *identity && time < hold.until)
    }

    pub(crate) fn restored(&mut self, to: Version) {
        self.limits.restored(to);
        self.last_leader = None;
    }

    pub(crate) fn committed(
        &mut self,
        time: Duration,
        commit: &Commit,
        pod: &Pod,
    ) -> Option<Blind> {
        let until = commit.writer.sent + pod.spec.timings.renew_deadline;
        let blind = self.limits.committed(time, commit, until);
        let process = (pod.process.as_ref()).filter(|it| it.number == commit.writer.process);
        let kept = match process.map(|it| it.election.role()) {
            Some(Role::Holder { token, .. }) if commit.reused_version => Some(token),
            Some(_) if matches!(blind, Some(Blind::Create | Blind::StrandedClaim)) => {
                pod.token(time)
            }
            _ => None,
        };
        // Of two that overlapped, the older goes on. Its token is the one to beat again.
        if let (Some(token), Some(last)) = (kept, &mut self.last_leader)
            && token < last.1
        {
            *last = (commit.writer.identity.clone(), token);
        }
        blind
    }

    /// A lead can only begin at a step, and a step comes as it lapses, so this leaves no gap.
    pub(crate) fn check(&mut self, time: Duration, pods: &[Pod], server: &Server) {
        self.check_one_leader(time, pods);
        self.check_no_needless_loss(time, pods, server);
    }

    fn check_one_leader(&mut self, time: Duration, pods: &[Pod]) {
        let leaders = || (pods.iter()).filter_map(|pod| Some((&pod.me.identity, pod.token(time)?)));
        let several = leaders().count() > 1;
        let mut rightful = None;
        for (leader, token) in leaders() {
            if !self.limits.excuses_lead(leader, time) {
                if let Some((other, _)) = rightful.replace((leader, token)) {
                    return self.fail(|| format!("two leaders: {other} and {leader}"));
                }
            } else if several {
                self.excused.insert((leader.clone(), token));
            }
            self.check_holds(time, leader, token);
        }
        if let Some((leader, token)) = rightful {
            self.check_token(time, leader, token);
        }
    }

    fn check_holds(&mut self, time: Duration, leader: &Arc<str>, token: Version) {
        for ((holder, name), hold) in &self.holds {
            if holder == leader || hold.until <= time {
                continue;
            }
            if self.limits.excuses_hold(holder, hold.until) {
                self.excused.insert((holder.clone(), hold.token));
            } else if self.limits.excuses_lead(leader, time) {
                self.excused.insert((leader.clone(), token));
            } else {
                let message = || format!("{leader} leads during {holder}'s hold '{name}'");
                self.violation.get_or_insert_with(message);
            }
        }
    }

    fn check_token(&mut self, time: Duration, leader: &Arc<str>, token: Version) {
        let same = |(last, last_token): &(Arc<str>, _)| *last_token == token && last == leader;
        if self.last_leader.as_ref().is_some_and(same)
            || self.limits.token_was_undone(leader, token)
        {
            return;
        }
        let must_rise = !self.limits.token_is_stranded(leader, token, time);
        match self.last_leader.replace((leader.clone(), token)) {
            Some((last, last_token)) if must_rise && token <= last_token => self.fail(|| {
                format!("the token did not rise: {last} had {last_token}, {leader} has {token}")
            }),
            Some((last, _)) if last == *leader => {}
            _ => self.changes_of_leader += 1,
        }
    }

    /// Whatever happens to the others, a leader that nothing disturbs must stay, if the record is
    /// its own and it has two retry periods in which to renew.
    fn check_no_needless_loss(&mut self, time: Duration, pods: &[Pod], server: &Server) {
        let undisturbed_since =
            |pod: &Pod, since| server.health == Health::Well && pod.undisturbed_since(since);
        if let Some((index, token, since)) = self.secure
            && undisturbed_since(&pods[index], since)
        {
            let pod = &pods[index];
            if pod.token(time) != Some(token) {
                let process = pod.process.as_ref().expect("an undisturbed pod runs");
                let has_a_right_to_yield = match process.election.role() {
                    Role::GivingUp(Reason::Preempted) => pod.spec.preempt_after.is_some(),
                    Role::GivingUp(Reason::Switchover) => self.switchover_was_asked,
                    _ => false,
                };
                if has_a_right_to_yield {
                    return self.secure = None;
                }
                if self.limits.knowledge(process.number).excuse_loss(since) {
                    self.losses_excused += 1;
                    return self.secure = None;
                }
                let id = &pod.me.id;
                self.fail(|| format!("a needless loss: nothing disturbed {id} since {since:.4?}"));
            }
            return;
        }
        let writer =
            (server.last_writer()).filter(|it| self.limits.knows_the_record_is_its_own(it));
        self.secure = writer.and_then(|writer| {
            let pod = &pods[writer.pod];
            let process = (pod.process.as_ref()).filter(|it| it.number == writer.process)?;
            let Role::Holder { token, claim_until } = process.election.role() else {
                return None;
            };
            let timings = &pod.spec.timings;
            let enough = timings.two_periods().min(timings.renew_deadline * 9 / 10);
            let secure = claim_until >= pod.clock(time) + enough && undisturbed_since(pod, time);
            secure.then_some((writer.pod, token, time))
        });
    }
}
