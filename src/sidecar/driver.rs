//! The loop around one election: it feeds in what happens, publishes, then sends.

use std::io;
use std::sync::Arc;

use tokio::sync::{broadcast, mpsc, watch};

use super::causes::{Causes, no_leader, nobody_stands};
use super::controls::Controls;
use super::diagnosis::Diagnosis;
use super::grace;
use super::handle::{Handle, Order};
use super::log::Log;
use super::metrics::Counters;
use super::requests::{Outcome, Requests};
use super::snapshot::{Settings, Snapshot};
use super::status_feed::History;
use super::transitions::{Tracker, Transition};
use crate::cluster::{Client, Credentials, Leases};
use crate::election::{Election, Fitness, Input, Moment, Role, Siblings, Stamp};
use crate::peers::{Asker, KeyPair};
use crate::util::clock::{self, Alarm};
use crate::util::random_seed;

/// Beyond this, callers wait their turn.
const MOST_QUEUED_ORDERS: usize = 64;
/// A reader that is further behind misses the oldest.
const MOST_KEPT_TRANSITIONS: usize = 16;

pub struct Driver {
    settings: Arc<Settings>,
    controls: Controls,
    alarm: Alarm,
    orders: mpsc::Receiver<Order>,
    requests: Requests,
    /// With a peer port.
    asker: Option<Asker>,
    /// With this election's place among them.
    siblings: Option<(watch::Sender<Siblings>, usize)>,
    diagnosis: Diagnosis,
    tracker: Tracker,

    snapshots: watch::Sender<Snapshot>,
    history: watch::Sender<History>,
    transitions: broadcast::Sender<(Stamp, Transition)>,
    log: Log,
    counters: Arc<Counters>,
}

impl Driver {
    pub fn new(
        settings: Settings,
        credentials: Credentials,
        keys: Option<KeyPair>,
        siblings: Option<watch::Sender<Siblings>>,
        fitness: Fitness,
    ) -> io::Result<(Self, Handle)> {
        let Settings {
            me,
            lease,
            timings,
            group,
        } = settings.clone();
        let (settings, now) = (Arc::new(settings), clock::now());
        let asker = keys.map(|it| Asker::new(lease.to_string(), me.identity.clone(), it, timings));
        let election = Election::new(me, timings, fitness, now, random_seed());
        let (orders, inbox) = mpsc::channel(MOST_QUEUED_ORDERS);
        let driver = Self {
            snapshots: watch::Sender::new(Snapshot {
                settings: settings.clone(),
                report: election.report(now),
                trouble: None,
                command_failure: None,
                supervised: None,
                wake: now,
            }),
            controls: Controls::new(election),
            alarm: Alarm::new()?,
            orders: inbox,
            diagnosis: Diagnosis::new(Causes::new(&settings, &credentials)),
            requests: Requests::new(Leases::new(Client::new(credentials), lease)),
            asker,
            siblings: siblings.zip(group.map(|it| it.index)),
            tracker: Tracker::default(),
            history: watch::Sender::default(),
            transitions: broadcast::Sender::new(MOST_KEPT_TRANSITIONS),
            log: Log::new(settings.lease_among_several()),
            counters: Arc::new(Counters::new(&settings).map_err(io::Error::other)?),
            settings,
        };
        let handle = Handle {
            settings: driver.settings.clone(),
            snapshots: driver.snapshots.subscribe(),
            history: driver.history.subscribe(),
            transitions: Arc::new(driver.transitions.subscribe()),
            orders,
            counters: driver.counters.clone(),
        };
        Ok((driver, handle))
    }

    /// Boxed, as the task would hold it twice.
    pub async fn run(mut self: Box<Self>) {
        let mut news = self.siblings.as_ref().map(|(all, _)| all.subscribe());
        self.take_advice(clock::now());
        let mut wake = self.advance(clock::now());
        while self.controls.election.role() != Role::Stopped {
            let from_peer = async { self.asker.as_mut()?.next_reply().await };
            let from_sibling = async { news.as_mut()?.changed().await.ok() };
            let (arrival, order) = tokio::select! {
                biased;
                Some(arrival) = self.requests.arrivals.recv() => (Some(*arrival), None),
                Some(reply) = from_peer => (Some((Input::Reply(reply), None)), None),
                Some(order) = self.orders.recv() => (None, Some(order)),
                Some(()) = from_sibling => (None, None),
                rang = self.alarm.sleep_until(wake) => match rang {
                    Ok(()) => (None, None),
                    Err(error) => return tracing::error!(
                        %error, "the election's timer failed, so /healthz fails from now on"
                    ),
                },
            };
            // Nothing is awaited from here to the end of the step, so no sibling runs meanwhile.
            let now = clock::now();
            self.take_advice(now);
            if now >= wake {
                self.catch_up(now);
            }
            if let Some((input, failure)) = arrival {
                let outcome = self.requests.end(now, &input, failure);
                self.note(outcome);
                self.controls.election.handle(now, input);
            }
            let reply = order.map(|order| order(&mut self.controls, now));
            wake = self.advance(now);
            reply.into_iter().for_each(|reply| reply());
        }
    }

    fn take_advice(&mut self, now: Moment) {
        if let Some((siblings, index)) = &self.siblings {
            (self.controls.election).advise(now, siblings.borrow().advice(*index));
        }
    }

    /// Publishes what time alone has changed. Readers may have seen a lapse, so it must be told
    /// even if the answer that is waiting undoes it.
    fn catch_up(&mut self, now: Moment) {
        let stall = self.snapshots.borrow().stall(now);
        if let Some(length) = stall {
            self.diagnosis.record_stall(now, length);
            self.counters.stalls.inc();
        }
        self.publish(now, now);
    }

    fn advance(&mut self, now: Moment) -> Moment {
        let step = self.controls.election.advance(now, clock::wall());
        if let Some((siblings, index)) = &self.siblings {
            siblings.send_if_modified(|all| all.post(*index, self.controls.election.position(now)));
        }
        for id in step.cancel {
            let outcome = self.requests.cancel(now, id);
            self.note(outcome);
        }
        let wake = step.wake.min(self.controls.end_of_serving(now));
        self.publish(now, wake);
        for request in step.send {
            self.counters.hedges.inc_by(request.hedge.into());
            self.requests.send(now, request);
        }
        if let Some(asker) = &mut self.asker {
            asker.send(now, step.ask);
        }
        wake
    }

    fn note(&mut self, outcome: Option<Outcome>) {
        if let Some(outcome) = outcome {
            self.counters.count_request(&outcome);
            self.log.request(&outcome);
            self.diagnosis.record(outcome);
        }
    }

    fn publish(&mut self, now: Moment, wake: Moment) {
        let mut report = self.controls.election.report(now);
        if self.diagnosis.has_just_woken(now) {
            report.leaderless_since = None;
        }
        let trouble = (self.diagnosis.assess(now, &report, &self.requests))
            .map(|outage| grace::with_silent_members(outage, &report.grace))
            .or_else(|| grace::waiting_out(&report.grace, &self.settings.lease, now))
            .or_else(|| self.controls.trouble())
            .or_else(|| grace::peer_unreachable(&report.grace))
            .or_else(|| report.nobody_stands.then(|| nobody_stands(&self.settings)))
            .or_else(|| (report.leaderless_since).map(|_| no_leader(&self.settings.timings)));
        let snapshot = Snapshot {
            settings: self.settings.clone(),
            report,
            command_failure: self.controls.command_failure,
            supervised: self.controls.supervised,
            trouble,
            wake,
        };
        // Counted first, so that whoever sees the new state sees its count too.
        for transition in self.tracker.advance(&snapshot, now) {
            self.counters.count(&transition);
            self.log.transition(&transition);
            let _ = self.transitions.send((clock::wall(), transition));
        }
        self.log.review(&snapshot, now);
        let status = snapshot.status(now);
        let before = self.snapshots.send_replace(snapshot);
        // If we were held up since `now`, a reader may have seen a lapse that no status records.
        let unrecorded = status.is_leader && before.claim_left(clock::now()).is_none()
            || status.serving && before.serving(clock::now()).is_none();
        self.history
            .send_if_modified(|history| history.record(&status) || unrecorded);
    }
}
