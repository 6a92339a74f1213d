//! The loop around the election: it feeds in what happens, publishes, then sends.

use std::io;
use std::sync::Arc;

use tokio::sync::{mpsc, watch};

use super::changes::History;
use super::handle::{Command, Order};
use super::requests::{Arrival, Requests};
use super::{Handle, Snapshot, Who};
use crate::announce::log::Journal;
use crate::announce::metrics::Metrics;
use crate::announce::story::Story;
use crate::clock::{self, Alarm};
use crate::cluster::diagnosis::{Diagnosis, Outcome};
use crate::cluster::{Client, Credentials, Leases};
use crate::config::random_seed;
use crate::election::{Answer, Election, Fitness, Input, Moment, Role};
use crate::status::Trouble;

/// Beyond this, callers wait their turn.
const MOST_QUEUED_ORDERS: usize = 64;

struct Driver {
    election: Election,
    requests: Requests,
    diagnosis: Diagnosis,
    app_trouble: Option<Trouble>,
    routing_trouble: Option<Trouble>,

    snapshots: watch::Sender<Snapshot>,
    history: watch::Sender<History>,
    story: Story,
    journal: Journal,
    metrics: Arc<Metrics>,
}

pub fn start(who: Who, credentials: Credentials, fitness: Fitness) -> io::Result<Handle> {
    let (who, now) = (Arc::new(who), clock::now());
    let election = Election::new(who.me.clone(), who.timings, fitness, now, random_seed());
    let diagnosis = Diagnosis::new(who.lease.clone(), credentials.server(), who.timings);
    let (requests, arrivals) =
        Requests::new(Leases::new(Client::new(credentials), who.lease.clone()));
    let (orders, inbox) = mpsc::channel(MOST_QUEUED_ORDERS);
    let driver = Driver {
        requests,
        diagnosis,
        app_trouble: None,
        routing_trouble: None,
        history: watch::Sender::default(),
        story: Story::default(),
        journal: Journal::default(),
        metrics: Arc::new(Metrics::new(&who).map_err(io::Error::other)?),
        snapshots: watch::Sender::new(Snapshot {
            who,
            report: election.report(now),
            trouble: None,
            wake: now,
        }),
        election,
    };
    let handle = Handle {
        snapshots: driver.snapshots.subscribe(),
        history: driver.history.subscribe(),
        orders,
        metrics: driver.metrics.clone(),
    };

    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let alarm = {
        let _inside = runtime.enter();
        Alarm::new()?
    };
    std::thread::Builder::new().name("election".into()).spawn(move || {
        if let Err(error) = runtime.block_on(driver.run(alarm, arrivals, inbox)) {
            tracing::error!(%error, "the election's timer failed, so /healthz fails from now on");
        }
    })?;
    Ok(handle)
}

impl Driver {
    async fn run(
        mut self,
        mut alarm: Alarm,
        mut arrivals: mpsc::Receiver<Arrival>,
        mut orders: mpsc::Receiver<Order>,
    ) -> io::Result<()> {
        let mut wake = self.advance(clock::now());
        while self.election.role() != Role::Stopped {
            let (arrival, order) = tokio::select! {
                biased;
                Some(arrival) = arrivals.recv() => (Some(arrival), None),
                Some(order) = orders.recv() => (None, Some(order)),
                rang = alarm.sleep_until(wake) => (rang.map(|()| None)?, None),
            };
            let now = clock::now();
            if now >= wake {
                self.catch_up(now);
            }
            if let Some(arrival) = arrival {
                self.receive(now, arrival);
            }
            let done = order.map(|(command, done)| {
                self.obey(now, command);
                done
            });
            wake = self.advance(now);
            if let Some(done) = done {
                let _ = done.send(());
            }
        }
        Ok(())
    }

    /// Publishes what time alone has changed. Readers may have seen a lapse, so it must be told
    /// even if the answer that is waiting undoes it.
    fn catch_up(&mut self, now: Moment) {
        let stall = self.snapshots.borrow().stall(now);
        if let Some(length) = stall {
            self.diagnosis.record_stall(now, length);
            self.metrics.count_stall();
        }
        self.publish(now, now);
    }

    fn receive(&mut self, now: Moment, mut arrival: Arrival) {
        if let Some(outcome) = self.requests.finish(now, &mut arrival) {
            self.note(
                outcome,
                matches!(arrival.input, Input::Answer(_, Answer::Conflict)),
            );
        }
        self.election.handle(now, arrival.input);
    }

    fn obey(&mut self, now: Moment, command: Command) {
        match command {
            Command::Input(input) => self.election.handle(now, input),
            Command::Hold {
                name,
                length,
                reply,
            } => {
                let _ = reply.send(self.election.hold(now, &name, length));
            }
            Command::EndHold(name) => self.election.end_hold(&name),
            Command::AppHealth(fitness, trouble) => {
                self.app_trouble = trouble;
                self.election.handle(now, Input::Fitness(fitness));
            }
            Command::Routing(trouble) => self.routing_trouble = trouble,
            Command::Nothing => {}
        }
    }

    fn advance(&mut self, now: Moment) -> Moment {
        let step = self.election.advance(now, clock::wall());
        for id in step.cancel {
            if let Some(outcome) = self.requests.cancel(now, id) {
                self.note(outcome, false);
            }
        }
        self.publish(now, step.wake);
        for request in step.send {
            if request.twin {
                self.metrics.count_twin();
            }
            self.requests.send(now, request);
        }
        step.wake
    }

    fn note(&mut self, outcome: Outcome, conflict: bool) {
        self.metrics.count_request(&outcome, conflict);
        self.journal.note_request(&outcome, conflict);
        self.diagnosis.record(outcome);
    }

    fn publish(&mut self, now: Moment, wake: Moment) {
        let report = self.election.report(now);
        let trouble = (self
            .diagnosis
            .assess(now, &report, &self.requests.in_flight(now)))
        .or_else(|| self.app_trouble.clone())
        .or_else(|| self.routing_trouble.clone());
        let snapshot = Snapshot {
            who: self.snapshots.borrow().who.clone(),
            report,
            trouble,
            wake,
        };
        // Counted first, so that whoever sees the new state sees its count too.
        for happening in self.story.advance(&snapshot, now) {
            self.metrics.count(&happening);
            self.journal.tell(&happening);
            self.history
                .send_modify(|history| history.happenings.record(clock::wall(), happening));
        }
        self.journal.review(&snapshot, now);
        let status = snapshot.status(now);
        let before = self.snapshots.send_replace(snapshot);
        // If we were held up since `now`, a reader may have seen a lapse that no status records.
        let unrecorded = status.is_leader && before.claim_left(clock::now()).is_none();
        self.history
            .send_if_modified(|history| history.record(&status) || unrecorded);
    }
}
