//! How the rest of the process reads the election and asks things of it.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot, watch};

use super::changes::History;
use super::{Changes, Happenings, Snapshot, Who};
use crate::announce::metrics::Metrics;
use crate::clock;
use crate::election::{Denial, Fitness, Grant, Input, Role};
use crate::status::{Status, Trouble};

/// How long an overdue driver is given to show that it is alive.
const LIVENESS_PATIENCE: Duration = Duration::from_millis(900);

pub(super) enum Command {
    Input(Input),
    Hold {
        name: String,
        length: Duration,
        reply: oneshot::Sender<Result<Grant, Denial>>,
    },
    EndHold(String),
    AppHealth(Fitness, Option<Trouble>),
    Routing(Option<Trouble>),
    Nothing,
}

/// A command, and whom to tell once its effect is published.
pub(super) type Order = (Command, oneshot::Sender<()>);

/// The election has ended.
#[derive(Debug)]
pub struct Gone;

#[derive(Clone)]
pub struct Handle {
    pub(super) snapshots: watch::Receiver<Snapshot>,
    pub(super) history: watch::Receiver<History>,
    pub(super) orders: mpsc::Sender<Order>,
    pub(super) metrics: Arc<Metrics>,
}

impl Handle {
    /// The clock is read after the snapshot, so a pause in between can only turn the answer false.
    pub fn status(&self) -> Status {
        self.snapshots.borrow().status(clock::now())
    }

    pub fn who(&self) -> Arc<Who> {
        self.snapshots.borrow().who.clone()
    }

    pub fn is_ready(&self) -> bool {
        self.snapshots.borrow().report.ready
    }

    pub fn changes(&self) -> Changes {
        Changes::new(self.clone(), self.history.clone())
    }

    pub fn happenings(&self) -> Happenings {
        Happenings {
            history: self.history.clone(),
            seen: 0,
        }
    }

    pub fn has_ended(&self) -> bool {
        self.orders.is_closed()
    }

    /// Wakes at every step of the election, renewals included. Keep a borrow short: the driver
    /// waits for it.
    pub fn snapshots(&self) -> watch::Receiver<Snapshot> {
        self.snapshots.clone()
    }

    pub fn metrics(&self) -> String {
        let snapshot = self.snapshots.borrow().clone();
        self.metrics.render(&snapshot, clock::now())
    }

    /// Whether the driver turns. After a pause of the whole process it is overdue but well, so
    /// it is asked before it is given up.
    pub async fn is_alive(&self) -> bool {
        let on_time = self.snapshots.borrow().stall(clock::now()).is_none();
        if on_time {
            return !self.orders.is_closed() || self.has_stopped();
        }
        matches!(
            tokio::time::timeout(LIVENESS_PATIENCE, self.order(Command::Nothing)).await,
            Ok(Ok(()))
        )
    }

    /// `Duration::MAX` asks for as long as can be promised.
    pub async fn hold(
        &self,
        name: String,
        length: Duration,
    ) -> Result<Result<Grant, Denial>, Gone> {
        let (reply, verdict) = oneshot::channel();
        self.order(Command::Hold {
            name,
            length,
            reply,
        })
        .await?;
        verdict.await.map_err(|_| Gone)
    }

    pub async fn end_hold(&self, name: String) -> Result<(), Gone> {
        self.order(Command::EndHold(name)).await
    }

    /// Returns when the handover is over. `Duration::MAX` pauses for ever.
    pub async fn step_down(
        &self,
        pause: Duration,
        successor: Option<Arc<str>>,
    ) -> Result<(), Gone> {
        self.order(Command::Input(Input::StepDown { pause, successor }))
            .await?;
        let mut snapshots = self.snapshots();
        let over = snapshots
            .wait_for(|snapshot| !matches!(snapshot.report.role, Role::GivingUp(_)))
            .await;
        over.map(drop).map_err(|_| Gone)
    }

    pub async fn set_app_health(
        &self,
        fitness: Fitness,
        trouble: Option<Trouble>,
    ) -> Result<(), Gone> {
        self.order(Command::AppHealth(fitness, trouble)).await
    }

    pub async fn set_routing_trouble(&self, trouble: Option<Trouble>) -> Result<(), Gone> {
        self.order(Command::Routing(trouble)).await
    }

    /// Gives up for good, and returns when that is done or the driver is dead.
    pub async fn stop(&self) {
        if self.order(Command::Input(Input::Stop)).await.is_ok() {
            self.ended().await;
        }
    }

    pub async fn ended(&self) {
        self.orders.closed().await;
    }

    fn has_stopped(&self) -> bool {
        self.snapshots.borrow().report.role == Role::Stopped
    }

    async fn order(&self, command: Command) -> Result<(), Gone> {
        let (done, published) = oneshot::channel();
        self.orders.send((command, done)).await.map_err(|_| Gone)?;
        published.await.map_err(|_| Gone)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::LeaseName;
    use crate::election::{Candidate, Moment, Report, Timings};

    /// A handle whose driver last promised to run at `wake`, and that driver's inbox.
    fn handle(wake: Moment) -> (Handle, mpsc::Receiver<Order>) {
        let who = Arc::new(Who {
            me: Candidate {
                identity: "a_1".into(),
                id: "a".into(),
                address: None,
            },
            lease: LeaseName {
                namespace: "default".into(),
                name: "web".into(),
            },
            timings: Timings::for_duration(Duration::from_secs(15)),
        });
        let metrics = Arc::new(Metrics::new(&who).unwrap());
        let (orders, inbox) = mpsc::channel(1);
        let snapshots = watch::channel(Snapshot {
            who,
            report: Report::default(),
            trouble: None,
            wake,
        })
        .1;
        (
            Handle {
                snapshots,
                history: watch::channel(History::default()).1,
                orders,
                metrics,
            },
            inbox,
        )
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
        tokio::spawn(async move { inbox.recv().await.unwrap().1.send(()) });
        assert!(handle.is_alive().await);
    }
}
