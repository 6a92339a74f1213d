//! What a supervisor does in either role: run the check, and keep the sidecar told.

use std::ffi::{OsStr, OsString};
use std::sync::Arc;
use std::time::Duration;

use rustix::process::Signal;
use tracing::{info, warn};

use super::health::ServerHealth;
use super::hook::{Leader, Outcome, Variables};
use super::link::{Link, Report, Serving};
use super::processes::{Kind, Processes};
use crate::election::Moment;
use crate::status::Status;
use crate::util::text::clip;
use crate::util::{ConfigError, clock};
use crate::wrapper::client::SidecarClient;

pub struct Settings {
    pub sidecar: SidecarClient,
    pub promote: OsString,
    pub demote: OsString,
    pub follow: Option<OsString>,
    pub check: Option<OsString>,
    pub check_interval: Duration,
    pub hook_timeout: Duration,
    pub stop_timeout: Duration,
    pub command: Vec<OsString>,
}

/// Why we exit.
pub enum End {
    /// It has ended, or cannot be demoted.
    KillServer,
    Told(Signal),
    Refused(ConfigError),
}

pub struct Supervisor<'a> {
    pub settings: &'a Settings,
    pub link: Arc<Link>,
    pub processes: Processes,
    pub health: ServerHealth,
}

impl Supervisor<'_> {
    pub fn tell(&self, now: Moment, is_primary: bool, serving: Option<Serving>) {
        self.link.tell(Report {
            is_eligible: self.health.is_eligible(now),
            is_ready: self.health.is_ready,
            priority: self.health.priority,
            is_primary,
            serving,
        });
    }

    /// The leader, if the status passes that test.
    pub fn leader_if(&self, test: impl Fn(&Status<String>) -> bool) -> Option<Leader> {
        let status = self.link.status.borrow();
        // Anyone who may edit the Lease chooses these, and a NUL would keep every hook from starting.
        status.as_ref().filter(|it| test(it)).map(|status| Leader {
            name: clip(&status.name),
            address: clip(status.address.as_deref().unwrap_or_default()),
        })
    }

    pub fn start_hook(&mut self, kind: Kind, script: &OsStr, variables: &Variables) {
        let deadline = clock::now() + self.settings.hook_timeout;
        self.processes.start_hook(kind, script, variables, deadline);
    }

    pub fn is_idle(&self) -> bool {
        self.processes.running_hook().is_none()
    }

    pub fn check_if_due(&mut self, now: Moment, token: Option<u64>) {
        if let Some(check) = &self.settings.check
            && self.is_idle()
            && now >= self.health.next_check
        {
            let leader = self.leader_if(|_| true).unwrap_or_default();
            self.start_hook(Kind::Check, check, &Variables { token, leader });
        }
    }

    /// `next_hook` counts only while none is running.
    pub fn wake(&self, now: Moment, next_hook: Moment) -> Moment {
        let next_hook = Some(next_hook.min(self.health.next_check)).filter(|_| self.is_idle());
        next_hook
            .unwrap_or(Moment::NEVER)
            .min(self.health.wake(now))
    }

    pub fn checked(&mut self, outcome: Outcome) {
        let now = clock::now();
        let was_eligible = self.health.is_eligible(now);
        let has_changed = self.health.checked(now, outcome.as_deref().ok());
        match outcome {
            Ok(_) if was_eligible && !self.health.is_eligible(now) => {
                info!("the server's priority fell to 1 while it followed, so this pod sits out");
            }
            _ if !has_changed => {}
            Ok(_) => info!("the check passes"),
            Err(detail) if self.health.is_ready => warn!(detail, "the check fails"),
            Err(detail) => info!(detail, "waiting for the check to pass"),
        }
    }
}
