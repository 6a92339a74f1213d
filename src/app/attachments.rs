//! The wrappers that are connected to one election, and what follows when one goes.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::timeout;
use tracing::warn;

use super::eligibility::{Eligibility, TIME_TO_START};
use crate::election::{Fitness, Moment, Reason, Role};
use crate::sidecar::{Controls, Gone, Handle, Part};
use crate::status::Cause;

/// Lets another pod go first, even if the container is back at once.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(5);
const NONE_YET: &str = "no wrapper is attached: `leasehold exec` has not started in this pod, \
    cannot reach --listen, or is older than 0.2.0";
const NONE_LEFT: &str = "no wrapper is attached: `leasehold exec` has ended; see its container";

pub struct Attachments {
    pub handle: Handle,
    eligibility: Eligibility,
    /// By name. `None` until the first one comes.
    wrappers: Mutex<Option<BTreeMap<String, Wrapper>>>,
}

#[derive(PartialEq)]
enum Wrapper {
    Attached,
    /// It has said goodbye, and is still connected.
    Leaving,
}

/// Dropping it tells that the connection is gone.
pub type Connected = oneshot::Sender<()>;

impl Attachments {
    pub fn start(handle: Handle, eligibility: Eligibility) -> Arc<Self> {
        let wrappers = Mutex::default();
        let all = Arc::new(Self {
            handle,
            eligibility,
            wrappers,
        });
        if all.eligibility.has(Part::Wrapper) {
            tokio::spawn(all.clone().expect_one());
        }
        all
    }

    /// Only this warns: a wrapper that goes later has failed, which is told, or is meant to go.
    async fn expect_one(self: Arc<Self>) {
        let _ = self.review(|_, _| ()).await;
        let goes_on = timeout(TIME_TO_START, self.handle.ended()).await.is_err();
        if goes_on && self.wrappers.lock().is_none() {
            warn!(
                cause = Cause::AppUnhealthy.name(),
                detail = NONE_YET,
                "the app is unhealthy"
            );
        }
    }

    /// `None` if the name is in use.
    pub fn attach(self: Arc<Self>, name: String) -> Option<Connected> {
        let mut wrappers = self.wrappers.lock();
        if wrappers.get_or_insert_default().contains_key(&name) {
            return None;
        }
        wrappers.as_mut()?.insert(name.clone(), Wrapper::Attached);
        let (all, (connected, closed)) = (self.clone(), oneshot::channel());
        tokio::spawn(async move {
            all.review(|_, _| ()).await?;
            let _ = closed.await;
            let was = all.wrappers.lock().get_or_insert_default().remove(&name);
            // As when its container runs out of memory. Its holds stay: the command may live.
            all.review(move |controls, now| {
                let led = matches!(controls.role(), Role::Holder { .. } | Role::GivingUp(_));
                if led && was == Some(Wrapper::Attached) {
                    fail(controls, now, None);
                }
            })
            .await
        });
        Some(connected)
    }

    /// After a failure, it returns when the handover is over.
    pub async fn leave(
        self: &Arc<Self>,
        name: &str,
        failure: Option<u8>,
        is_stopping: bool,
    ) -> Result<(), Gone> {
        if let Some(wrapper) = (self.wrappers.lock().as_mut()).and_then(|all| all.get_mut(name)) {
            *wrapper = Wrapper::Leaving;
        }
        if failure.is_none() {
            let why = if is_stopping {
                Reason::Signal
            } else {
                Reason::Detached
            };
            return self.review_for(why, |_, _| ()).await;
        }
        self.review(move |it, now| fail(it, now, failure)).await?;
        self.handle.handed_over().await
    }

    async fn review(
        self: &Arc<Self>,
        first: impl FnOnce(&mut Controls, Moment) + Send + 'static,
    ) -> Result<(), Gone> {
        self.review_for(Reason::Detached, first).await
    }

    /// Runs `first`, then tells the election who is there at that moment. If nobody is, it hands
    /// over for that reason.
    async fn review_for(
        self: &Arc<Self>,
        reason: Reason,
        first: impl FnOnce(&mut Controls, Moment) + Send + 'static,
    ) -> Result<(), Gone> {
        let all = self.clone();
        let order = self.handle.order(move |controls, now| {
            first(controls, now);
            if !all.eligibility.has(Part::Wrapper) {
                return;
            }
            let (fitness, why) = match &*all.wrappers.lock() {
                None => (Fitness::Doubtful, Some(NONE_YET)),
                Some(all) if all.values().any(|it| *it == Wrapper::Attached) => {
                    (Fitness::Fit, None)
                }
                Some(_) => (Fitness::Unfit, Some(NONE_LEFT)),
            };
            if fitness == Fitness::Unfit {
                controls.hand_over(now, reason, Duration::ZERO);
            }
            let trouble = why.map(|why| Cause::AppUnhealthy.because(why));
            all.eligibility
                .set(controls, now, Part::Wrapper, (fitness, trouble));
        });
        order.await
    }
}

fn fail(controls: &mut Controls, now: Moment, status: Option<u8>) {
    controls.count_command_failure(now, status);
    controls.hand_over(now, Reason::CommandFailed, PAUSE_AFTER_FAILURE);
}
