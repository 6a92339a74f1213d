//! The wrappers that are connected to one election, and what follows when one goes.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::timeout;
use tracing::warn;

use super::eligibility::{Eligibility, TIME_TO_START};
use super::supervised::{Report, Server, TICKS};
use crate::election::{Fitness, Moment, Reason, Role};
use crate::sidecar::{Controls, Gone, Handle, Part, Supervised};
use crate::status::Cause;

/// Lets another pod go first, even if the container is back at once.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(5);
const NONE_YET: &str = "no wrapper is attached: `leasehold exec` has not started in this pod, \
    cannot reach --listen, or is older than 0.2.0";
const NONE_LEFT: &str = "no wrapper is attached: `leasehold exec` has ended; see its container";
const NO_SERVER: &str = "no wrapper is attached: `leasehold supervise` is not running in this \
    pod, or cannot reach --listen; see its container";

pub struct Attachments {
    pub handle: Handle,
    eligibility: Eligibility,
    /// Only orders change it, so it never runs ahead of the election.
    present: Mutex<Present>,
}

#[derive(Default)]
struct Present {
    /// By name.
    wrappers: BTreeMap<String, Wrapper>,
    server: Option<Server>,
    had_wrapper: bool,
    had_server: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Plain,
    /// A supervisor whose server is not promoted, and so may have just started.
    Replica,
    /// One whose server is promoted, under a hold that an earlier sidecar granted.
    Primary,
}

#[derive(PartialEq)]
enum Wrapper {
    Attached,
    /// It has said goodbye, and is still connected.
    Leaving,
}

type Refusal = &'static str;

/// Dropping it tells that the connection is gone.
pub type Connected = oneshot::Sender<()>;

impl Attachments {
    pub fn start(handle: Handle, eligibility: Eligibility, needs_supervisor: bool) -> Arc<Self> {
        let all = Arc::new(Self {
            handle,
            eligibility,
            present: Mutex::default(),
        });
        if all.are_needed() {
            tokio::spawn(all.clone().expect_one(needs_supervisor));
        }
        all
    }

    pub fn are_needed(&self) -> bool {
        self.eligibility.has(Part::Wrapper)
    }

    /// Only this warns: a wrapper that goes later has failed, which is told, or is meant to go.
    async fn expect_one(self: Arc<Self>, needs_supervisor: bool) {
        let start = self.review(move |_, controls, now| {
            if needs_supervisor {
                controls.supervise(now, Supervised::default());
            }
        });
        let _ = start.await;
        let goes_on = timeout(TIME_TO_START, self.handle.ended()).await.is_err();
        // A wrapper attaches to all slots at once.
        let is_first = self.handle.settings.slot().is_none_or(|slot| slot == 0);
        if goes_on && is_first && !self.present.lock().had_wrapper {
            warn!(
                lease = self.handle.settings.lease_among_several(),
                cause = Cause::AppUnhealthy.name(),
                detail = if needs_supervisor {
                    NO_SERVER
                } else {
                    NONE_YET
                },
                "the app is unhealthy"
            );
        }
    }

    pub async fn attach(self: Arc<Self>, name: String, kind: Kind) -> Result<Connected, Refusal> {
        let (connected, closed) = oneshot::channel();
        let (verdict, admitted) = oneshot::channel();
        // In a task, which outlives a request that is given up.
        tokio::spawn(async move {
            let its_name = name.clone();
            let admit = self.review(move |all, it, now| all.admit(it, now, its_name, kind));
            let outcome = admit.await?;
            let _ = verdict.send(outcome);
            match outcome {
                Ok(()) => self.attend(name, kind, closed).await,
                Err(_) => Ok(()),
            }
        });
        // An election that has ended closes the answer at once.
        admitted.await.unwrap_or(Ok(())).map(|()| connected)
    }

    /// Returns when the connection is gone, and the election knows.
    async fn attend(
        self: Arc<Self>,
        name: String,
        kind: Kind,
        mut closed: oneshot::Receiver<()>,
    ) -> Result<(), Gone> {
        let tick = match kind {
            Kind::Plain => Duration::MAX,
            _ => self.handle.settings.timings.lease_duration / TICKS,
        };
        while timeout(tick, &mut closed).await.is_err() {
            let name = name.clone();
            let count = self.review(move |all, _, _| {
                if let Some(server) = all.server_of(&name) {
                    server.silent_ticks = server.silent_ticks.saturating_add(1);
                }
            });
            count.await?;
        }
        // As when its container runs out of memory. Its holds stay: the command may live.
        let gone = self.review(move |all, controls, now| {
            let was = all.wrappers.remove(&name);
            all.forget_server(controls, now, &name);
            let led = matches!(controls.role(), Role::Holder { .. } | Role::GivingUp(_));
            if led && was == Some(Wrapper::Attached) {
                fail(controls, now, None);
            }
        });
        gone.await
    }

    /// Tells whether that attachment has a server.
    pub async fn hear(self: &Arc<Self>, name: String, report: Report) -> Result<bool, Gone> {
        let heard = self.review(move |all, controls, now| {
            let server = all.server_of(&name);
            server.map(|it| it.hear(controls, now, report)).is_some()
        });
        heard.await
    }

    /// After a failure, and for a supervisor, it returns when the handover is over.
    pub async fn leave(
        self: &Arc<Self>,
        name: String,
        failure: Option<u8>,
        is_stopping: bool,
    ) -> Result<(), Gone> {
        let why = if is_stopping {
            Reason::Signal
        } else {
            Reason::Detached
        };
        let had_server = self.review_for(why, move |all, controls, now| {
            if let Some(wrapper) = all.wrappers.get_mut(&name) {
                *wrapper = Wrapper::Leaving;
            }
            if failure.is_some() {
                fail(controls, now, failure);
            }
            all.forget_server(controls, now, &name)
        });
        if had_server.await? || failure.is_some() {
            self.handle.handed_over().await?;
        }
        Ok(())
    }

    async fn review<T: Send + 'static>(
        self: &Arc<Self>,
        first: impl FnOnce(&mut Present, &mut Controls, Moment) -> T + Send + 'static,
    ) -> Result<T, Gone> {
        self.review_for(Reason::Detached, first).await
    }

    /// Runs `first`, then tells the election who is there at that moment. If nobody is, it hands
    /// over for that reason.
    async fn review_for<T: Send + 'static>(
        self: &Arc<Self>,
        reason: Reason,
        first: impl FnOnce(&mut Present, &mut Controls, Moment) -> T + Send + 'static,
    ) -> Result<T, Gone> {
        let all = self.clone();
        let order = self.handle.order(move |controls, now| {
            let mut present = all.present.lock();
            let outcome = first(&mut present, controls, now);
            if all.are_needed() {
                let (fitness, why) = present.verdict(controls.is_supervised());
                if fitness == Fitness::Unfit && present.server.is_none() {
                    controls.hand_over(now, reason, Duration::ZERO);
                }
                let trouble = why.map(|why| Cause::AppUnhealthy.because(why));
                (all.eligibility).set(controls, now, Part::Wrapper, (fitness, trouble));
            }
            outcome
        });
        order.await
    }
}

impl Present {
    fn admit(
        &mut self,
        controls: &mut Controls,
        now: Moment,
        name: String,
        kind: Kind,
    ) -> Result<(), Refusal> {
        if self.wrappers.contains_key(&name) {
            return Err("that name is attached");
        }
        if kind != Kind::Plain {
            if self.server.is_some() {
                return Err("another supervisor is attached, and a pod can have only one");
            }
            (self.server, self.had_server) = (Some(Server::new(name.clone())), true);
            controls.supervise(now, Supervised::default());
        }
        if kind == Kind::Replica {
            controls.note_new_server(now);
        }
        self.wrappers.insert(name, Wrapper::Attached);
        self.had_wrapper = true;
        Ok(())
    }

    fn server_of(&mut self, name: &str) -> Option<&mut Server> {
        self.server.as_mut().filter(|it| it.name == name)
    }

    /// Tells whether that attachment had one.
    fn forget_server(&mut self, controls: &mut Controls, now: Moment, name: &str) -> bool {
        let Some(mut server) = self.server.take_if(|it| it.name == name) else {
            return false;
        };
        server.set_priority(controls, now, None);
        controls.supervise(now, Supervised::default());
        true
    }

    fn verdict(&self, is_supervised: bool) -> (Fitness, Option<&'static str>) {
        let is_any_attached = self.wrappers.values().any(|it| *it == Wrapper::Attached);
        match &self.server {
            Some(server) => server.verdict(),
            // No other wrapper can stand in for a supervisor.
            None if self.had_server => (Fitness::Unfit, Some(NO_SERVER)),
            None if is_supervised => (Fitness::Doubtful, Some(NO_SERVER)),
            None if is_any_attached => (Fitness::Fit, None),
            None if self.had_wrapper => (Fitness::Unfit, Some(NONE_LEFT)),
            None => (Fitness::Doubtful, Some(NONE_YET)),
        }
    }
}

fn fail(controls: &mut Controls, now: Moment, status: Option<u8>) {
    controls.count_command_failure(now, status);
    controls.hand_over(now, Reason::CommandFailed, PAUSE_AFTER_FAILURE);
}
