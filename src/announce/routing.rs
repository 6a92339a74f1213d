//! What `--service` and `--label` share: following the election, retrying, and telling of trouble.
//!
//! Both fence their writes in the same way.
//!
//! 1. Read the object, then check that we still lead, then write on the version that was read.
//! 2. A new leader always writes, and its write always changes the object.
//!
//! So an old leader's write rests on a version from before its successor led. However late it
//! is, it either comes first and is overwritten, or comes second and is refused. Tokens are never
//! compared, so neither an edit nor an etcd restore can lock a leader out.
//!
//! Labels are on several objects, so one late write can land: a dead leader's on its own pod. The
//! successor's next check takes it off again.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::Mutex;
use tracing::{debug, info, warn};

use super::api::{Problem, struggles};
use crate::clock;
use crate::election::{Role, Version};
use crate::sidecar::{Handle, Snapshot};
use crate::status::Cause;

/// Races lost in a row before we slow down.
const MOST_RACES: u32 = 3;
/// Failures that might pass are trouble after this many in a row, and a lease duration.
const MOST_FAILURES: u32 = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    Starting,
    Leader(Version),
    Follower,
}

impl Standing {
    /// `None` while unconfirmed or draining: nobody else has led, and traffic goes on as it is.
    fn of(snapshot: &Snapshot) -> Option<Self> {
        match snapshot.report.role {
            Role::Starting => Some(Self::Starting),
            Role::Follower if snapshot.report.resuming => Some(Self::Starting),
            Role::Follower | Role::Stopped => Some(Self::Follower),
            role => role.leading(clock::now()).map(Self::Leader),
        }
    }
}

pub trait Route {
    /// Brings the cluster in line with `standing`. Dropped when that changes.
    async fn apply(&mut self, standing: Standing) -> Result<(), Problem>;

    /// Returns when a leader should apply again.
    async fn await_drift(&mut self);
}

/// The check of rule 1. If it fails, the caller is about to be dropped.
pub async fn still_leading(handle: &Handle, token: Version) {
    let mut snapshots = handle.snapshots();
    let leads = |snapshot: &Snapshot| Standing::of(snapshot) == Some(Standing::Leader(token));
    if snapshots.wait_for(leads).await.is_err() {
        std::future::pending().await
    }
}

/// Returns when the election has ended, and its last standing has been applied or refused.
pub async fn follow(mut route: impl Route, mut reporter: Reporter) {
    let handle = reporter.handle.clone();
    loop {
        let standing = Standing::of(&handle.snapshots().borrow());
        let work = async {
            if let Some(standing) = standing {
                keep_applied(&mut route, standing, &mut reporter).await;
            }
            handle.ended().await;
        };
        tokio::select! {
            biased;
            () = leaves(&handle, standing) => {}
            () = work => if Standing::of(&handle.snapshots().borrow()) == standing {
                return;
            }
        }
    }
}

async fn leaves(handle: &Handle, standing: Option<Standing>) {
    // Unlike snapshots, changes do not wake this thread at every renewal.
    let mut changes = handle.changes();
    while Standing::of(&handle.snapshots().borrow()) == standing {
        if changes.next().await.is_none() && Standing::of(&handle.snapshots().borrow()) == standing
        {
            std::future::pending().await
        }
    }
}

async fn keep_applied(route: &mut impl Route, standing: Standing, reporter: &mut Reporter) {
    let handle = reporter.handle.clone();
    let timings = handle.who().timings;
    let (mut races, mut failures, mut first_failure) = (0, 0_u32, None);
    loop {
        let problem = match route.apply(standing).await {
            Ok(()) => {
                (races, failures, first_failure) = (0, 0, None);
                reporter.set(None).await;
                if !matches!(standing, Standing::Leader(_)) {
                    return;
                }
                route.await_drift().await;
                continue;
            }
            Err(problem) => problem,
        };
        debug!(detail = problem.message, "routing failed");
        if problem.is_lost_race() && races < MOST_RACES {
            races += 1;
            continue;
        }
        failures = failures.saturating_add(1);
        let failing_for = first_failure.get_or_insert_with(Instant::now).elapsed();
        let persists = failures >= MOST_FAILURES && failing_for >= timings.lease_duration;
        // In an outage, the election's own diagnosis says it all.
        if problem.lasting || persists && !struggles(&handle.snapshots().borrow()) {
            reporter.set(Some(problem.message)).await;
        }
        tokio::select! {
            () = tokio::time::sleep(backoff(timings.beat(), failures)) => {}
            () = handle.ended(), if problem.lasting => return,
        }
    }
}

/// From half a beat up to four, but at least a quarter of a second, with jitter.
fn backoff(beat: Duration, failures: u32) -> Duration {
    let first = (beat / 2).max(Duration::from_millis(250));
    (first * (1 << (failures - 1).min(3))).mul_f64(1.0 + fastrand::f64() / 4.0)
}

/// One route's share of the `routing` trouble.
pub struct Reporter {
    handle: Handle,
    place: usize,
    troubles: Arc<Mutex<[Option<String>; 2]>>,
}

impl Reporter {
    pub fn pair(handle: &Handle) -> [Self; 2] {
        let troubles = Arc::default();
        [0, 1].map(|place| Self {
            handle: handle.clone(),
            place,
            troubles: Arc::clone(&troubles),
        })
    }

    async fn set(&mut self, trouble: Option<String>) {
        let mut troubles = self.troubles.lock().await;
        let before = troubles[self.place].is_some();
        if !before && trouble.is_none() {
            return;
        }
        let mut after = troubles.clone();
        after[self.place].clone_from(&trouble);
        let messages: Vec<_> = after.iter().flatten().map(String::as_str).collect();
        let all = (!messages.is_empty()).then(|| Cause::Routing.because(messages.join("; ")));
        // Noted only once it is told, as this may be dropped while it waits.
        let _ = self.handle.set_routing_trouble(all).await;
        *troubles = after;
        match trouble {
            Some(detail) if !before => warn!(
                cause = Cause::Routing.name(),
                detail, "cannot route to the leader"
            ),
            Some(_) => {}
            None => info!("routing is no longer in trouble"),
        }
    }
}
