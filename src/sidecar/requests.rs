//! The election's requests as running tasks.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::task::AbortHandle;

use crate::cluster::{Failure, Leases, Reuse, Verb};
use crate::election::{Answer, Call, Input, Moment, Request, RequestId, WatchEvent};
use crate::net::{Phase, Progress};

/// Beyond this, a busy watch waits for the driver.
const MOST_QUEUED: usize = 16;

/// Something for the election, and for diagnosis what went wrong. Boxed, as a channel keeps room
/// for 64 whatever its limit.
pub type Arrival = Box<(Input, Option<Failure>)>;

/// How a request ended.
#[derive(Clone, Debug)]
pub struct Outcome {
    pub verb: Verb,
    pub sent: Moment,
    pub ended: Moment,
    pub conflict: bool,
    /// A conflict and a missing Lease are answers, not failures.
    pub failure: Option<Failure>,
}

impl Outcome {
    pub fn took(&self) -> Duration {
        self.ended.since(self.sent)
    }
}

struct Running {
    verb: Verb,
    sent: Moment,
    progress: Progress,
    task: AbortHandle,
}

impl Running {
    fn unanswered(&self, now: Moment) -> Outcome {
        let (phase, waited) = (*self.progress.lock(), now.since(self.sent));
        Outcome {
            verb: self.verb,
            sent: self.sent,
            ended: now,
            conflict: false,
            failure: Some(Failure::Silent { phase, waited }),
        }
    }
}

pub struct Requests {
    leases: Leases,
    running: BTreeMap<RequestId, Running>,
    sender: mpsc::Sender<Arrival>,
    pub arrivals: mpsc::Receiver<Arrival>,
}

impl Requests {
    pub fn new(leases: Leases) -> Self {
        let (sender, arrivals) = mpsc::channel(MOST_QUEUED);
        Self {
            leases,
            running: BTreeMap::new(),
            sender,
            arrivals,
        }
    }

    pub fn send(&mut self, now: Moment, request: Request) {
        let (id, verb, progress) = (request.id, Verb::of(&request.call), Progress::default());
        let (leases, sender) = (self.leases.clone(), self.sender.clone());
        let task = tokio::spawn(perform(leases, request, progress.clone(), sender));
        let running = Running {
            verb,
            sent: now,
            progress,
            task: task.abort_handle(),
        };
        self.running.insert(id, running);
    }

    pub fn cancel(&mut self, now: Moment, id: RequestId) -> Option<Outcome> {
        let running = self.running.remove(&id)?;
        running.task.abort();
        Some(running.unanswered(now))
    }

    /// The outcome of the request that this input ends, if it ends one.
    pub fn end(&mut self, now: Moment, input: &Input, failure: Option<Failure>) -> Option<Outcome> {
        let (Input::Answer(id, _) | Input::Watch(id, WatchEvent::Ended(_))) = input else {
            return None;
        };
        Some(Outcome {
            conflict: matches!(input, Input::Answer(_, Answer::Conflict)),
            failure,
            ..self.running.remove(id)?.unanswered(now)
        })
    }

    /// Each as if it were given up now, oldest first.
    pub fn in_flight(&self, now: Moment) -> Vec<Outcome> {
        self.running.values().map(|it| it.unanswered(now)).collect()
    }
}

/// One election's end must leave nothing running beside the others.
impl Drop for Requests {
    fn drop(&mut self) {
        self.running.values().for_each(|it| it.task.abort());
    }
}

async fn perform(leases: Leases, request: Request, progress: Progress, to: mpsc::Sender<Arrival>) {
    let reuse = match request.call {
        Call::Watch(_) if request.new_connection => Reuse::New,
        Call::Watch(_) => Reuse::Oldest,
        _ if request.new_connection => Reuse::Never,
        _ => Reuse::Newest,
    };
    if let Call::Watch(from) = request.call {
        // Boxed, or the task would keep the room for a handshake for as long as it watches.
        let mut watch = Box::pin(leases.follow(from, reuse, &progress)).await;
        loop {
            let (event, failure) = watch.next().await;
            let ended = matches!(event, WatchEvent::Ended(_));
            let _ = to
                .send(Box::new((Input::Watch(request.id, event), failure)))
                .await;
            if ended {
                return;
            }
        }
    }
    let mut call = Box::pin(leases.call(&request.call, reuse, &progress));
    let mut was_shaking_hands = false;
    // The phase changes only while the call is polled. A hint may be lost, as it only paces.
    let outcome = poll_fn(|context| {
        let poll = call.as_mut().poll(context);
        let is_shaking_hands = *progress.lock() == Phase::Handshaking;
        let hint = match (was_shaking_hands, is_shaking_hands) {
            (false, true) => Input::HandshakeBegan(request.id),
            (true, false) => Input::HandshakeEnded(request.id),
            _ => return poll,
        };
        was_shaking_hands = is_shaking_hands;
        let _ = to.try_send(Box::new((hint, None)));
        poll
    });
    let outcome = outcome.await;
    let failure = outcome.as_ref().err().cloned();
    let answer = outcome.unwrap_or_else(|failure| Answer::Failed {
        may_commit: failure.may_commit(),
        retry_after: failure.retry_after(),
    });
    let _ = to
        .send(Box::new((Input::Answer(request.id, answer), failure)))
        .await;
}
