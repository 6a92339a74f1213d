//! While another pod leads, or none does. The server needs no hold for this.

use std::pin::pin;

use tracing::{info, warn};

use super::hook::{Leader, Outcome, Variables};
use super::processes::{Event, Kind};
use super::supervisor::{End, Supervisor};
use crate::election::Moment;
use crate::util::clock;
use crate::wrapper::attachment::Attachment;
use crate::wrapper::hold::Hold;
use crate::wrapper::schedule::Schedule;

/// The leader that `--follow` last ran for.
struct Following {
    leader: Leader,
    since: Moment,
    /// `NEVER` once it has succeeded.
    next_try: Moment,
    has_failed: bool,
    has_warned: bool,
}

impl Supervisor<'_> {
    /// Returns with the token once this pod leads.
    pub async fn stand_by(
        &mut self,
        hold: &mut Hold<'_>,
        attachment: &mut Attachment<'_>,
    ) -> Result<(u64, Schedule), End> {
        let mut elected = pin!(hold.acquire(self.settings.stop_timeout, attachment));
        let mut statuses = self.link.status.subscribe();
        let mut following = None;
        loop {
            let now = clock::now();
            self.check_if_due(now, None);
            let next_try = self.follow_if_due(now, &mut following);
            self.tell(now, false, None);
            let wake = self.wake(now, next_try);
            tokio::select! {
                biased;
                event = self.processes.next(wake) => match (event, &mut following) {
                    (Event::ServerEnded, _) => return Err(End::KillServer),
                    (Event::ToldToEnd(signal), _) => return Err(End::Told(signal)),
                    (Event::HookEnded(Kind::Follow, outcome), Some(it)) => self.followed(it, outcome),
                    (Event::HookEnded(_, outcome), _) => self.checked(outcome),
                    (Event::Time, _) => {}
                },
                refusal = self.link.refusal() => return Err(End::Refused(refusal)),
                start = &mut elected => return start.map_err(End::Refused),
                _ = statuses.changed() => {}
            }
        }
    }

    /// Gives when it is next due. A leader that is not promoted may be empty, and is not followed.
    fn follow_if_due(&mut self, now: Moment, following: &mut Option<Following>) -> Moment {
        let leader = self.leader_if(|status| status.leader_serving && !status.is_leader);
        let is_same = following.as_ref().map(|it| &it.leader) == leader.as_ref();
        if !is_same && self.processes.running_hook() == Some(Kind::Follow) {
            self.processes.kill_hook();
        }
        let (Some(script), Some(leader)) = (&self.settings.follow, leader) else {
            return Moment::NEVER;
        };
        following.take_if(|_| !is_same);
        let following = following.get_or_insert_with(|| Following {
            leader: leader.clone(),
            since: now,
            next_try: now,
            has_failed: false,
            has_warned: false,
        });
        if self.is_idle() && now >= following.next_try {
            self.health.began_to_follow();
            let token = None;
            self.start_hook(Kind::Follow, script, &Variables { token, leader });
        }
        following.next_try
    }

    fn followed(&mut self, following: &mut Following, outcome: Outcome) {
        let (now, leader) = (clock::now(), &following.leader.name);
        let Err(detail) = outcome else {
            info!(leader, "the server follows the leader");
            following.next_try = Moment::NEVER;
            return self.health.took_role();
        };
        following.next_try = now + self.settings.check_interval;
        // A server that is starting or syncing may well say no at first.
        let persists = now.since(following.since) >= self.settings.hook_timeout;
        if persists && !std::mem::replace(&mut following.has_warned, true) {
            warn!(leader, detail, "the server cannot follow the leader");
        } else if !std::mem::replace(&mut following.has_failed, true) {
            info!(leader, detail, "the server does not follow the leader yet");
        }
    }
}
