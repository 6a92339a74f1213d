//! While this pod leads. From the start of a promotion to the end of a demotion the server may be
//! primary, and so may live only under the hold, as the command of `exec` does.

use std::pin::pin;
use std::time::Duration;

use tokio::time::timeout;
use tracing::{error, info, warn};

use super::hook::{Leader, Outcome, Variables};
use super::link::Serving;
use super::processes::{Event, Kind};
use super::supervisor::{End, Supervisor};
use crate::election::Moment;
use crate::util::clock;
use crate::util::duration::show;
use crate::wrapper::hold::Hold;
use crate::wrapper::schedule::Schedule;

/// The sidecar counts a hold from when our request arrived, and so serves a little longer.
const SIDECAR_LAG: Duration = Duration::from_millis(250);

/// One stretch under one hold.
struct Term {
    /// It rises if the sidecar restarts. The hold has not run out, so nobody else has led.
    token: u64,
    schedule: Schedule,
    /// This pod, from when the promotion begins.
    promoted_as: Option<Leader>,
    is_serving: bool,
}

impl Supervisor<'_> {
    /// Returns when the server is a replica again, or must be killed.
    pub async fn lead(&mut self, hold: &Hold<'_>, token: u64, schedule: Schedule) -> Option<End> {
        let mut term = Term {
            token,
            schedule,
            promoted_as: None,
            is_serving: false,
        };
        self.processes.kill_hook();
        let end = self.serve(hold, &mut term).await;
        self.processes.kill_hook();
        self.tell(clock::now(), term.promoted_as.is_some(), None);
        match (end, term.promoted_as.take()) {
            (end @ Some(End::KillServer), _) | (end, None) => end,
            (end, Some(us)) => self.demote(term, us).await.or(end),
        }
    }

    async fn serve(&mut self, hold: &Hold<'_>, term: &mut Term) -> Option<End> {
        let pause = term.schedule.pause_before_extending(clock::now());
        let mut extension = pin!(hold.extend_after(pause));
        let mut handover = pin!(hold.handover());
        let mut statuses = self.link.status.subscribe();
        let mut last_failure = None;
        loop {
            let now = clock::now();
            if term.schedule.due(now).is_some() {
                let detail = last_failure.as_deref().unwrap_or("no renewal came in time");
                warn!(
                    detail,
                    "the server stops serving, as its hold cannot be extended"
                );
                return None;
            }
            self.promote_if_due(now, term);
            self.check_if_due(now, Some(term.token));
            let serving = term.is_serving.then(|| Serving {
                token: term.token,
                hold: hold.name.clone(),
                reserve: term.schedule.reserve(),
                until: term.schedule.stop_at(),
            });
            self.tell(now, term.promoted_as.is_some(), serving);
            let wake = self.wake(now, Moment::NEVER).min(term.schedule.wake());
            tokio::select! {
                biased;
                () = &mut handover => return None,
                event = self.processes.next(wake) => match event {
                    Event::ServerEnded => return Some(End::KillServer),
                    Event::ToldToEnd(signal) => return Some(End::Told(signal)),
                    Event::HookEnded(Kind::Promote, outcome) => {
                        term.is_serving = self.promoted(outcome);
                        if !term.is_serving {
                            return None;
                        }
                    }
                    Event::HookEnded(_, outcome) => self.checked(outcome),
                    Event::Time => {}
                },
                answer = &mut extension => {
                    let now = clock::now();
                    last_failure = answer.as_ref().err().map(ToString::to_string);
                    match answer {
                        Ok(grant) if grant.ends_lead(term.token) => return None,
                        Ok(grant) if term.schedule.extend(now, grant.until) => {
                            term.token = grant.token;
                            self.fence(term);
                        }
                        _ => {}
                    }
                    extension.set(hold.extend_after(term.schedule.pause_before_extending(now)));
                }
                _ = statuses.changed() => {
                    let token = statuses.borrow().as_ref().and_then(|it| it.fencing_token);
                    // A restarted sidecar serves only once it has granted the hold again.
                    if token.is_some_and(|it| it != term.token) {
                        extension.set(hold.extend_after(Duration::ZERO));
                    }
                }
            }
        }
    }

    fn fence(&mut self, term: &Term) {
        if term.promoted_as.is_some() {
            self.processes
                .server
                .allow_until(term.schedule.last_moment());
        }
    }

    /// It kills a check that began while the news of our lead was on its way, as that may hang.
    fn promote_if_due(&mut self, now: Moment, term: &mut Term) {
        if term.promoted_as.is_none()
            && self.health.may_be_promoted(now)
            && let Some(leader) = self.leader_if(|status| status.is_leader)
        {
            term.promoted_as = Some(leader.clone());
            self.fence(term);
            let (token, fencing_token_str) = (Some(term.token), term.token.to_string());
            info!(
                fencing_token = token,
                fencing_token_str, "promoting the server"
            );
            self.start_hook(
                Kind::Promote,
                &self.settings.promote,
                &Variables { token, leader },
            );
        }
    }

    /// Tells whether it succeeded.
    fn promoted(&mut self, outcome: Outcome) -> bool {
        match &outcome {
            Ok(_) => {
                self.health.promoted();
                info!("the server is promoted");
            }
            Err(detail) => {
                let pause = show(self.health.promotion_failed(clock::now()));
                warn!(detail, pause, "the promotion failed, so this pod sits out");
            }
        }
        outcome.is_ok()
    }

    async fn demote(&mut self, mut term: Term, leader: Leader) -> Option<End> {
        // A sidecar that does not answer may be paused, and would wake still serving until then.
        let serving_ends =
            term.schedule.stop_at() + SIDECAR_LAG.min(self.settings.stop_timeout / 4);
        let patience = serving_ends.since(clock::now());
        let _ = timeout(patience, self.link.traffic_has_stopped()).await;
        let now = clock::now();
        term.schedule.stop(now);
        term.schedule.due(now);
        if term.schedule.is_killed() {
            error!("killing the server, as no time is left to demote it");
            return Some(End::KillServer);
        }
        info!("demoting the server");
        let (token, script) = (Some(term.token), &self.settings.demote);
        let (variables, kill_at) = (Variables { token, leader }, term.schedule.wake());
        self.processes
            .start_hook(Kind::Demote, script, &variables, kill_at);
        let mut end = None;
        loop {
            match self.processes.next(Moment::NEVER).await {
                Event::HookEnded(_, Ok(_)) => break,
                Event::HookEnded(_, Err(detail)) => {
                    error!(detail, "killing the server, as the demotion failed");
                    return Some(End::KillServer);
                }
                Event::ServerEnded => return Some(End::KillServer),
                Event::ToldToEnd(signal) => end = Some(End::Told(signal)),
                Event::Time => {}
            }
        }
        self.processes.server.allow_until(Moment::NEVER);
        info!("the server is demoted");
        end
    }
}
