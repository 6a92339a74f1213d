//! The wrappers that are connected to one election, and what follows when one goes.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::timeout;
use tracing::warn;

use super::eligibility::{Eligibility, TIME_TO_START};
use super::server::{Report, Server, TICKS};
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

/// Only orders change it, so it never runs ahead of the election.
pub struct Attachments {
    pub handle: Handle,
    eligibility: Eligibility,
    /// By name. `None` until the first one comes.
    wrappers: Mutex<Option<BTreeMap<String, Wrapper>>>,
    server: Mutex<Option<Server>>,
    had_server: AtomicBool,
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
            wrappers: Mutex::default(),
            server: Mutex::default(),
            had_server: AtomicBool::new(false),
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
        if goes_on && is_first && self.wrappers.lock().is_none() {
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

    fn admit(
        &self,
        controls: &mut Controls,
        now: Moment,
        name: String,
        kind: Kind,
    ) -> Result<(), Refusal> {
        let (mut wrappers, mut server) = (self.wrappers.lock(), self.server.lock());
        let wrappers = wrappers.get_or_insert_default();
        if wrappers.contains_key(&name) {
            return Err("that name is attached");
        }
        if kind != Kind::Plain {
            if server.is_some() {
                return Err("another supervisor is attached, and a pod can have only one");
            }
            self.had_server.store(true, Relaxed);
            *server = Some(Server::new(name.clone()));
            controls.supervise(now, Supervised::default());
        }
        if kind == Kind::Replica {
            controls.note_new_server(now);
        }
        wrappers.insert(name, Wrapper::Attached);
        Ok(())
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
                if let Some(server) = all.server.lock().as_mut().filter(|it| it.name == name) {
                    server.silent_ticks = server.silent_ticks.saturating_add(1);
                }
            });
            count.await?;
        }
        // As when its container runs out of memory. Its holds stay: the command may live.
        let gone = self.review(move |all, controls, now| {
            let was = all.wrappers.lock().get_or_insert_default().remove(&name);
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
            let mut server = all.server.lock();
            let server = server.as_mut().filter(|it| it.name == name);
            server.map(|it| it.hear(controls, now, report)).is_some()
        });
        heard.await
    }

    /// Tells whether that attachment had one.
    fn forget_server(&self, controls: &mut Controls, now: Moment, name: &str) -> bool {
        let Some(mut server) = self.server.lock().take_if(|it| it.name == name) else {
            return false;
        };
        server.set_priority(controls, now, None);
        controls.supervise(now, Supervised::default());
        true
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
            if let Some(wrapper) = (all.wrappers.lock().as_mut()).and_then(|it| it.get_mut(&name)) {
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
        first: impl FnOnce(&Self, &mut Controls, Moment) -> T + Send + 'static,
    ) -> Result<T, Gone> {
        self.review_for(Reason::Detached, first).await
    }

    /// Runs `first`, then tells the election who is there at that moment. If nobody is, it hands
    /// over for that reason.
    async fn review_for<T: Send + 'static>(
        self: &Arc<Self>,
        reason: Reason,
        first: impl FnOnce(&Self, &mut Controls, Moment) -> T + Send + 'static,
    ) -> Result<T, Gone> {
        let all = self.clone();
        let order = self.handle.order(move |controls, now| {
            let outcome = first(&all, controls, now);
            if all.are_needed() {
                let (fitness, why) = all.verdict(controls.is_supervised());
                if fitness == Fitness::Unfit && all.server.lock().is_none() {
                    controls.hand_over(now, reason, Duration::ZERO);
                }
                let trouble = why.map(|why| Cause::AppUnhealthy.because(why));
                (all.eligibility).set(controls, now, Part::Wrapper, (fitness, trouble));
            }
            outcome
        });
        order.await
    }

    fn verdict(&self, is_supervised: bool) -> (Fitness, Option<&'static str>) {
        if let Some(server) = &*self.server.lock() {
            return server.verdict();
        }
        let wrappers = self.wrappers.lock();
        let mut all = wrappers.iter().flat_map(BTreeMap::values);
        // No other wrapper can stand in for a supervisor.
        match (is_supervised, self.had_server.load(Relaxed)) {
            (true, false) => (Fitness::Doubtful, Some(NO_SERVER)),
            (true, true) => (Fitness::Unfit, Some(NO_SERVER)),
            _ if wrappers.is_none() => (Fitness::Doubtful, Some(NONE_YET)),
            _ if all.any(|it| *it == Wrapper::Attached) => (Fitness::Fit, None),
            _ => (Fitness::Unfit, Some(NONE_LEFT)),
        }
    }
}

fn fail(controls: &mut Controls, now: Moment, status: Option<u8>) {
    controls.count_command_failure(now, status);
    controls.hand_over(now, Reason::CommandFailed, PAUSE_AFTER_FAILURE);
}
