//! The election's requests as running tasks.

use std::collections::BTreeMap;

use tokio::sync::mpsc;
use tokio::task::AbortHandle;

use crate::cluster::diagnosis::Outcome;
use crate::cluster::{Failure, Leases, Progress, Reuse, Verb};
use crate::election::{Answer, Call, Input, Moment, Request, RequestId, WatchEvent};

/// Beyond this, a busy watch waits for the driver.
const MOST_QUEUED: usize = 16;

/// Something for the election, and for diagnosis what went wrong.
pub struct Arrival {
    pub input: Input,
    pub failure: Option<Failure>,
}

struct Running {
    verb: Verb,
    sent: Moment,
    progress: Progress,
    task: AbortHandle,
}

impl Running {
    fn outcome(&self, now: Moment, failure: Option<Failure>) -> Outcome {
        Outcome {
            verb: self.verb,
            sent: self.sent,
            ended: now,
            failure,
        }
    }

    fn unanswered(&self, now: Moment) -> Outcome {
        self.outcome(
            now,
            Some(Failure::Silent {
                phase: self.progress.phase(),
                waited: now.since(self.sent),
            }),
        )
    }
}

pub struct Requests {
    leases: Leases,
    running: BTreeMap<RequestId, Running>,
    arrivals: mpsc::Sender<Arrival>,
}

impl Requests {
    pub fn new(leases: Leases) -> (Self, mpsc::Receiver<Arrival>) {
        let (arrivals, inbox) = mpsc::channel(MOST_QUEUED);
        (
            Self {
                leases,
                running: BTreeMap::new(),
                arrivals,
            },
            inbox,
        )
    }

    pub fn send(&mut self, now: Moment, request: Request) {
        let (id, verb, progress) = (request.id, Verb::of(&request.call), Progress::default());
        let task = tokio::spawn(perform(
            self.leases.clone(),
            request,
            progress.clone(),
            self.arrivals.clone(),
        ));
        self.running.insert(
            id,
            Running {
                verb,
                sent: now,
                progress,
                task: task.abort_handle(),
            },
        );
    }

    pub fn cancel(&mut self, now: Moment, id: RequestId) -> Option<Outcome> {
        let running = self.running.remove(&id)?;
        running.task.abort();
        Some(running.unanswered(now))
    }

    /// The outcome of the request that this arrival ends, if it ends one.
    pub fn finish(&mut self, now: Moment, arrival: &mut Arrival) -> Option<Outcome> {
        let (Input::Answer(id, _) | Input::Watch(id, WatchEvent::Ended(_))) = arrival.input else {
            return None;
        };
        Some(
            self.running
                .remove(&id)?
                .outcome(now, arrival.failure.take()),
        )
    }

    /// Oldest first.
    pub fn in_flight(&self, now: Moment) -> Vec<Outcome> {
        self.running
            .values()
            .map(|running| running.unanswered(now))
            .collect()
    }
}

async fn perform(
    leases: Leases,
    request: Request,
    progress: Progress,
    arrivals: mpsc::Sender<Arrival>,
) {
    let Request {
        id,
        call,
        new_connection,
        ..
    } = request;
    let reuse = |usual| if new_connection { Reuse::Never } else { usual };
    if let Call::Watch(from) = call {
        let mut watch = leases.follow(from, reuse(Reuse::Oldest)).await;
        loop {
            let (event, failure) = watch.next().await;
            let ended = matches!(event, WatchEvent::Ended(_));
            if arrivals
                .send(Arrival {
                    input: Input::Watch(id, event),
                    failure,
                })
                .await
                .is_err()
                || ended
            {
                return;
            }
        }
    }
    let (answer, failure) = match leases.call(&call, reuse(Reuse::Newest), &progress).await {
        Ok(answer) => (answer, None),
        Err(failure) => {
            let retry_after = failure.refusal().and_then(|refusal| refusal.retry_after);
            (
                Answer::Failed {
                    may_commit: failure.may_commit(),
                    retry_after,
                },
                Some(failure),
            )
        }
    };
    let _ = arrivals
        .send(Arrival {
            input: Input::Answer(id, answer),
            failure,
        })
        .await;
}
