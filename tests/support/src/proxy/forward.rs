//! Passes one request to the API server and its answer back, or fails to as told.

use std::future::pending;
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use futures_util::stream;
use http::Response;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Frame, Incoming};
use serde_json::json;
use tokio::sync::mpsc;
use tokio::time::{sleep, sleep_until};

use super::fault::failure;
use super::{Fault, Request, Shared, Trap, WatchFault, long_versions};
use crate::client::{BodyLines, BoxError};
use crate::{lock, millis};

type Body = UnsyncBoxBody<Bytes, BoxError>;
/// An error closes the client's connection.
type Outcome = Result<Response<Body>, BoxError>;
/// A piece of a watch, with when it is due at the client.
type Piece = (Instant, Result<Bytes, BoxError>);

pub async fn handle(
    shared: Arc<Shared>,
    connection: usize,
    request: http::Request<Incoming>,
) -> Outcome {
    let arrived = Instant::now();
    let (mut head, body) = request.into_parts();
    // Compressed events could not be told apart.
    head.headers.remove("accept-encoding");
    let mut request = http::Request::from_parts(head, body.collect().await?.to_bytes());
    let are_long = lock(&shared.state).long_versions;
    if are_long {
        long_versions::shorten(&mut request);
    }
    let (exchange, caught) = Exchange::begin(shared.clone(), connection, request);

    let mut response = match caught {
        None => exchange.forward().await?,
        Some((fault, trap)) => exchange.suffer(fault, trap).await?,
    };
    if are_long {
        response.headers_mut().remove("content-length");
        // A frame is a whole answer or a whole event.
        let lengthen = |frame: Frame<Bytes>| frame.map_data(long_versions::lengthen);
        response = response.map(|body| body.map_frame(lengthen).boxed_unsync());
    }
    let lag = lock(&shared.state).lag;
    if !lag.is_zero() {
        sleep_until((arrived + lag).into()).await;
    }
    Ok(response)
}

struct Exchange {
    shared: Arc<Shared>,
    request: http::Request<Bytes>,
    /// In the request log.
    index: usize,
    is_watch: bool,
    journaled: bool,
}

impl Exchange {
    fn begin(
        shared: Arc<Shared>,
        connection: usize,
        request: http::Request<Bytes>,
    ) -> (Self, Option<(Fault, Trap)>) {
        let mut seen = Request::new(&request, connection, &shared.candidate);
        let mut state = lock(&shared.state);
        let catch = |rule: &mut super::Rule| {
            rule.catches(&seen)
                .then(|| (rule.fault.clone(), rule.trap.clone()))
        };
        let caught = state.rules.iter_mut().find_map(catch);
        let journaled = (state.journaled)(&seen);
        drop(state);
        seen.faulted = caught.is_some();

        let mut requests = lock(&shared.requests);
        let (index, is_watch) = (requests.len(), seen.is_watch());
        if journaled {
            let fault = caught
                .as_ref()
                .map(|(fault, _)| fault.describe())
                .unwrap_or_default();
            shared.note(format_args!("#{index} {seen:?} {fault}"));
        }
        requests.push(seen);
        drop(requests);
        (
            Self {
                shared,
                request,
                index,
                is_watch,
                journaled,
            },
            caught,
        )
    }

    async fn suffer(self, fault: Fault, trap: Trap) -> Outcome {
        match fault {
            Fault::Hang => pending().await,
            Fault::Drop => Err("dropped".into()),
            Fault::Replay => {
                self.forward().await?;
                self.forward().await
            }
            Fault::Hold => {
                self.forward_after(async move { trap.until_released().await })
                    .await
            }
            Fault::Late(delay) => self.forward_after(sleep(delay)).await,
            Fault::CloseAfterCommit => self.forward().await.and(Err("closed".into())),
            Fault::WithholdAnswer => {
                let outcome = self.forward_after(async {}).await;
                trap.until_released().await;
                outcome
            }
            Fault::Answer {
                status,
                headers,
                body,
            } => {
                let mut response = Response::builder().status(status);
                for (name, value) in headers {
                    response = response.header(name, value);
                }
                Ok(response.body(whole(body.into()))?)
            }
        }
    }

    /// In a task of its own, which goes on if the client hangs up.
    async fn forward_after(self, wait: impl Future<Output = ()> + Send + 'static) -> Outcome {
        let task = tokio::spawn(async move {
            wait.await;
            self.forward().await
        });
        task.await?
    }

    async fn forward(&self) -> Outcome {
        let (upstream, request) = (&self.shared.upstream, self.request.clone());
        let outcome = if self.is_watch {
            let opened = upstream.open(request).await;
            opened.map(|response| response.map(|events| relay_watch(self.shared.clone(), events)))
        } else {
            upstream
                .exchange(request)
                .await
                .map(|response| response.map(whole))
        };
        let status = outcome.as_ref().map(|response| response.status().as_u16());
        if self.journaled {
            self.shared
                .note(format_args!("#{} -> {status:?}", self.index));
        }
        let logged = &mut lock(&self.shared.requests)[self.index];
        (logged.status, logged.answered) = (status.ok(), Some(Instant::now()));
        outcome
    }
}

fn whole(bytes: Bytes) -> Body {
    Full::new(bytes).map_err(BoxError::from).boxed_unsync()
}

fn relay_watch(shared: Arc<Shared>, events: Incoming) -> Body {
    let (sender, receiver) = mpsc::unbounded_channel();
    tokio::spawn(pump_watch(shared, BodyLines::new(events), sender));
    let pieces = stream::unfold(receiver, |mut receiver| async {
        let (due, piece): Piece = receiver.recv().await?;
        // The timer's millisecond steps would show in benchmarks.
        if due > Instant::now() {
            sleep_until(due.into()).await;
        }
        Some((piece.map(Frame::data), receiver))
    });
    StreamBody::new(pieces).boxed_unsync()
}

async fn pump_watch(
    shared: Arc<Shared>,
    mut events: BodyLines,
    client: mpsc::UnboundedSender<Piece>,
) {
    let mut faults = shared.watch_faults.subscribe();
    let send = |piece| drop(client.send((Instant::now() + lock(&shared.state).lag, piece)));
    let fault = loop {
        tokio::select! {
            biased;
            () = client.closed() => return,
            Ok(fault) = faults.recv() => break fault,
            event = events.next() => match event {
                Ok(Some(event)) => send(Ok(event.into())),
                Ok(None) => return,
                Err(error) => return send(Err(error)),
            },
        }
    };
    drop((faults, events));
    match fault {
        WatchFault::End => {}
        WatchFault::Break => {
            send(Ok(r#"{"type":"MODIFIED","object":{"kind":"Lea"#.into()));
            // Lets the half event leave before the connection closes.
            sleep(millis(50)).await;
            send(Err("broken".into()));
        }
        WatchFault::Error(code) => {
            let object = match code {
                410 => failure(code, "Expired", "too old resource version"),
                _ => failure(code, "InternalError", "the watch failed"),
            };
            send(Ok(format!(
                "{}\n",
                json!({"type": "ERROR", "object": object})
            )
            .into()));
        }
        WatchFault::Mute => client.closed().await,
    }
}
