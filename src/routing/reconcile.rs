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

use std::time::{Duration, Instant};

use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::RecvError;
use tokio::time::timeout;
use tracing::{debug, info, warn};

use super::objects::{Error, struggles};
use super::vacancy::SUCCESSORS_TURN;
use crate::election::{Role, Stamp, Version};
use crate::sidecar::{Gone, Handle, Part, Snapshot, Transition};
use crate::status::Cause;
use crate::util::clock;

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
    /// But a supervised server is demoted then.
    fn of(snapshot: &Snapshot) -> Option<Self> {
        if let Some(token) = snapshot.serving(clock::now()) {
            return Some(Self::Leader(token));
        }
        match snapshot.report.role {
            Role::Starting => Some(Self::Starting),
            Role::Follower if snapshot.report.resuming => Some(Self::Starting),
            Role::Follower | Role::Stopped => Some(Self::Follower),
            Role::Holder { .. } | Role::GivingUp(_) => match snapshot.supervised?.serving {
                // A restarted sidecar is about to be told that its primary still serves.
                None => Some(Self::Starting),
                Some(_) => Some(Self::Follower),
            },
        }
    }
}

pub trait Reconciler {
    /// Brings the cluster in line with `standing`. Dropped when that changes.
    async fn apply(&mut self, standing: Standing) -> Result<(), Error>;

    /// Returns when a leader should apply again.
    async fn await_drift(&mut self);
}

/// The check of rule 1. If it fails, the caller is about to be dropped.
pub async fn still_leading(handle: &Handle, token: Version) {
    let leads = |snapshot: &Snapshot| Standing::of(snapshot) == Some(Standing::Leader(token));
    if handle.wait_for(leads).await.is_err() {
        std::future::pending().await
    }
}

/// Returns when the election has ended, and its last standing has been applied or refused.
pub async fn follow(mut reconciler: impl Reconciler, part: Part, handle: Handle) {
    let mut reporter = Reporter {
        part,
        in_trouble: false,
    };
    loop {
        let standing = Standing::of(&handle.snapshot());
        let is_kept = || Standing::of(&handle.snapshot()) == standing;
        let left = async {
            // Unlike snapshots, the feed does not wake this thread at every renewal.
            let mut feed = handle.status_feed();
            while is_kept() {
                if feed.next().await.is_none() && is_kept() {
                    std::future::pending().await
                }
            }
        };
        let work = async {
            if let Some(standing) = standing {
                keep_applied(&mut reconciler, standing, &mut reporter, &handle).await;
            }
            handle.ended().await;
        };
        tokio::select! {
            biased;
            () = left => {}
            () = work => if is_kept() {
                return;
            }
        }
    }
}

async fn keep_applied(
    reconciler: &mut impl Reconciler,
    standing: Standing,
    reporter: &mut Reporter,
    handle: &Handle,
) {
    let timings = handle.settings.timings;
    let (mut races, mut failures, mut first_failure) = (0, 0_u32, None);
    loop {
        let transitions = handle.transitions();
        let error = match reconciler.apply(standing).await {
            Ok(()) => {
                (races, failures, first_failure) = (0, 0, None);
                reporter.set(handle, None).await;
                match standing {
                    Standing::Leader(_) => reconciler.await_drift().await,
                    _ if followers_cue(handle, transitions).await.is_err() => return,
                    _ => {}
                }
                continue;
            }
            Err(error) => error,
        };
        debug!(detail = error.to_string(), "routing failed");
        if error.is_lost_race() && races < MOST_RACES {
            races += 1;
            continue;
        }
        failures = failures.saturating_add(1);
        let failing_for = first_failure.get_or_insert_with(Instant::now).elapsed();
        let persists = failures >= MOST_FAILURES && failing_for >= timings.lease_duration;
        // In an outage, the election's own diagnosis says it all.
        if error.needs_a_person() || persists && !struggles(&handle.snapshot()) {
            reporter.set(handle, Some(error.to_string())).await;
        }
        tokio::select! {
            () = tokio::time::sleep(backoff(timings.beat(), failures)) => {}
            () = handle.ended(), if error.needs_a_person() => return,
        }
    }
}

/// Returns when a follower should apply again.
async fn followers_cue(
    handle: &Handle,
    mut told: Receiver<(Stamp, Transition)>,
) -> Result<(), Gone> {
    loop {
        match told.recv().await {
            // A restore of etcd undoes our writes too.
            Ok((_, Transition::Warning(_, why))) if why.cause == Cause::Rewound => return Ok(()),
            Ok((_, Transition::Vacant)) | Err(RecvError::Lagged(_)) => {
                let _ = timeout(SUCCESSORS_TURN, handle.ended()).await;
                if handle.snapshot().vacancy().is_some() {
                    return Ok(());
                }
            }
            Ok(_) => {}
            Err(RecvError::Closed) => return Err(Gone),
        }
    }
}

/// From half a beat up to four, but at least a quarter of a second, with jitter.
fn backoff(beat: Duration, failures: u32) -> Duration {
    let first = (beat / 2).max(Duration::from_millis(250));
    (first * (1 << (failures - 1).min(3))).mul_f64(1.0 + fastrand::f64() / 4.0)
}

/// One reconciler's share of the `routing` trouble.
struct Reporter {
    part: Part,
    in_trouble: bool,
}

impl Reporter {
    async fn set(&mut self, handle: &Handle, error: Option<String>) {
        if !self.in_trouble && error.is_none() {
            return;
        }
        let (part, cause) = (self.part, Cause::Routing);
        let trouble = error.as_ref().map(|detail| cause.because(detail));
        // Noted first, as this may be dropped while it waits.
        match (std::mem::replace(&mut self.in_trouble, true), &error) {
            (false, Some(detail)) => {
                warn!(cause = cause.name(), detail, "cannot route to the leader")
            }
            (true, None) => info!("routing is no longer in trouble"),
            _ => {}
        }
        let _ = handle
            .order(move |it, _| it.set_trouble(part, trouble))
            .await;
        self.in_trouble = error.is_some();
    }
}
