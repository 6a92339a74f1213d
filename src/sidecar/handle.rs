//! How the rest of the process reads an election and asks things of it.

use std::sync::Arc;
use std::time::Duration;

use prometheus::core::Collector;
use tokio::sync::{broadcast, mpsc, oneshot, watch};

use super::controls::Controls;
use super::metrics::{Counters, register};
use super::snapshot::{Settings, Snapshot};
use super::status_feed::{History, StatusFeed};
use super::transitions::Transition;
use crate::cluster::LeaseName;
use crate::election::{Input, Moment, Question, Role, Signer, Stamp};
use crate::peers::Recipient;
use crate::status::{Candidates, Status};
use crate::util::clock;

/// How long an overdue driver is given to show that it is alive.
const LIVENESS_PATIENCE: Duration = Duration::from_millis(900);

/// The driver runs it, publishes its effect, and then runs the reply that it gave.
pub(super) type Order = Box<dyn FnOnce(&mut Controls, Moment) -> Box<dyn FnOnce()> + Send>;

/// The election has ended.
#[derive(Debug)]
pub struct Gone;

#[derive(Clone)]
pub struct Handle {
    pub settings: Arc<Settings>,
    pub(super) snapshots: watch::Receiver<Snapshot>,
    pub(super) history: watch::Receiver<History>,
    pub(super) transitions: Arc<broadcast::Receiver<(Stamp, Transition)>>,
    pub(super) orders: mpsc::Sender<Order>,
    pub(super) counters: Arc<Counters>,
}

impl Handle {
    /// The clock is read after the snapshot, so a pause in between can only turn the answer false.
    pub fn status(&self) -> Status {
        self.snapshot().status(clock::now())
    }

    pub fn candidates(&self) -> Candidates {
        self.snapshot().candidates(clock::now())
    }

    /// Keep it short: the driver waits for it.
    pub fn snapshot(&self) -> watch::Ref<'_, Snapshot> {
        self.snapshots.borrow()
    }

    /// Wakes at every step of the election, renewals included.
    pub fn snapshots(&self) -> watch::Receiver<Snapshot> {
        self.snapshots.clone()
    }

    pub async fn wait_for(&self, condition: impl FnMut(&Snapshot) -> bool) -> Result<(), Gone> {
        let mut snapshots = self.snapshots();
        let met = snapshots.wait_for(condition).await;
        met.map(drop).map_err(|_| Gone)
    }

    pub fn status_feed(&self) -> StatusFeed {
        StatusFeed::new(self.snapshots(), self.history.clone())
    }

    /// From now on. Snapshots alone would skip a quick handover.
    pub fn transitions(&self) -> broadcast::Receiver<(Stamp, Transition)> {
        self.transitions.resubscribe()
    }

    /// For a part that is not always there.
    pub fn add_metric<C: Collector + Clone + 'static>(&self, metric: C) -> prometheus::Result<C> {
        register(&self.counters.registry, metric)
    }

    /// Whether the driver turns. After a pause of the whole process it is overdue but well, so
    /// it is asked before it is given up.
    pub async fn is_alive(&self) -> bool {
        if self.snapshot().stall(clock::now()).is_none() {
            return !self.has_ended() || self.snapshot().report.role == Role::Stopped;
        }
        let answer = tokio::time::timeout(LIVENESS_PATIENCE, self.order(|_, _| ()));
        matches!(answer.await, Ok(Ok(())))
    }

    /// Runs `order` on the election's thread, and returns once its effect is published.
    pub async fn order<T: Send + 'static>(
        &self,
        order: impl FnOnce(&mut Controls, Moment) -> T + Send + 'static,
    ) -> Result<T, Gone> {
        let (reply, replied) = oneshot::channel();
        let order: Order = Box::new(|controls, now| {
            let outcome = order(controls, now);
            Box::new(|| drop(reply.send(outcome)))
        });
        self.orders.send(order).await.map_err(|_| Gone)?;
        replied.await.map_err(|_| Gone)
    }

    /// Returns when the handover is over. `Duration::MAX` pauses for ever.
    pub async fn step_down(
        &self,
        pause: Duration,
        successor: Option<Arc<str>>,
    ) -> Result<(), Gone> {
        let input = Input::StepDown { pause, successor };
        self.order(|it, now| it.election.handle(now, input)).await?;
        self.handed_over().await
    }

    pub async fn handed_over(&self) -> Result<(), Gone> {
        let is_over = |snapshot: &Snapshot| !matches!(snapshot.report.role, Role::GivingUp(_));
        self.wait_for(is_over).await
    }

    /// Gives up for good, and returns when that is done or the driver is dead.
    pub async fn stop(&self) {
        let _ = (self.order(|it, now| it.election.handle(now, Input::Stop))).await;
        self.ended().await;
    }

    pub fn has_ended(&self) -> bool {
        self.orders.is_closed()
    }

    pub async fn ended(&self) {
        self.orders.closed().await;
    }
}

impl Recipient for Handle {
    fn is(&self, lease: &str, identity: &str) -> bool {
        let LeaseName { namespace, name } = &self.settings.lease;
        lease.split_once('/') == Some((namespace, name)) && identity == &*self.settings.me.identity
    }

    fn lists(&self, signer: &Signer) -> bool {
        let roster = self.snapshot().report.roster.clone();
        let entry = roster.iter().find(|it| it.identity == signer.identity);
        entry.is_some_and(|it| it.peer.as_ref().is_some_and(|peer| peer.key == signer.key))
    }

    async fn answer(&self, from: Signer, question: Question) -> Option<bool> {
        let answer = self.order(move |it, now| it.election.reply_to(now, &from, question));
        answer.await.ok()?
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::election::{Candidate, Election, Fitness, Report, Timings};

    /// A handle whose driver last promised to run at `wake`, and that driver's inbox.
    fn handle(wake: Moment) -> (Handle, mpsc::Receiver<Order>) {
        let settings = Arc::new(Settings {
            me: Candidate::new("a", "1"),
            lease: LeaseName {
                namespace: "default".into(),
                name: "web".into(),
            },
            timings: Timings::for_duration(Duration::from_secs(15)),
            group: None,
        });
        let (orders, inbox) = mpsc::channel(1);
        let snapshot = Snapshot {
            settings: settings.clone(),
            report: Report::default(),
            trouble: None,
            command_failure: None,
            supervised: None,
            wake,
        };
        let handle = Handle {
            snapshots: watch::channel(snapshot).1,
            history: watch::channel(History::default()).1,
            transitions: Arc::new(broadcast::channel(1).1),
            orders,
            counters: Arc::new(Counters::new(&settings).unwrap()),
            settings,
        };
        (handle, inbox)
    }

    #[tokio::test]
    async fn a_dead_driver_is_not_alive() {
        let (handle, inbox) = handle(Moment::NEVER);
        assert!(handle.is_alive().await);
        drop(inbox);
        assert!(!handle.is_alive().await);
    }

    #[tokio::test]
    async fn a_hung_driver_is_not_alive() {
        let (handle, _unread) = handle(Moment::AT_ONCE);
        assert!(!handle.is_alive().await);
    }

    #[tokio::test]
    async fn a_driver_that_wakes_from_a_pause_is_alive() {
        let (handle, mut inbox) = handle(Moment::AT_ONCE);
        let Settings { me, timings, .. } = (*handle.settings).clone();
        let mut controls = Controls::new(Election::new(me, timings, Fitness::Fit, clock::now(), 0));
        tokio::spawn(async move { inbox.recv().await.unwrap()(&mut controls, clock::now())() });
        assert!(handle.is_alive().await);
    }
}
