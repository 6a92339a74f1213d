//! Requests to the API server. Each is sent once, and has no deadline but its caller's: dropping
//! it closes its connection. kube's own client is not used, as it retries by itself and cannot be
//! told to leave a pooled connection alone.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use http::header::{ACCEPT, HOST, USER_AGENT};
use http::{HeaderValue, Request, Response, Uri};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;

use super::connection::{Connection, host_and_port};
use super::{Credentials, Failure, Phase, Progress, Refusal, WatchStream};

/// etcd stores no object above 1.5 MiB.
pub(super) const LARGEST_ANSWER: usize = 8 << 20;
const MOST_IDLE: usize = 2;
const AGENT: &str = concat!("leasehold/", env!("CARGO_PKG_VERSION"));

pub(super) type Body = Full<Bytes>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reuse {
    /// The connection that worked last.
    Newest,
    /// The one that the server would close first. Watches take turns on the idle connections in
    /// this way, so that a follower has a warm one when the Lease is released.
    Oldest,
    /// A new one, and the idle ones are dropped: they may be just as dead.
    Never,
}

/// Clones share their connections, which live on the runtime that opened them.
#[derive(Clone)]
pub struct Client {
    credentials: Credentials,
    idle: Arc<Mutex<VecDeque<Connection>>>,
}

impl Client {
    pub fn new(credentials: Credentials) -> Self {
        Self {
            credentials,
            idle: Arc::default(),
        }
    }

    /// The body of a 2xx answer. The request's URI is a path.
    pub async fn send(
        &self,
        request: Request<Vec<u8>>,
        reuse: Reuse,
        progress: &Progress,
    ) -> Result<Bytes, Failure> {
        let (response, connection) = self.begin(request, reuse, progress).await?;
        self.finish(response.into_body(), connection, progress)
            .await
    }

    pub async fn watch(
        &self,
        request: Request<Vec<u8>>,
        reuse: Reuse,
        progress: &Progress,
    ) -> Result<WatchStream, Failure> {
        let (response, connection) = self.begin(request, reuse, progress).await?;
        Ok(WatchStream::new(
            response.into_body(),
            connection,
            self.clone(),
        ))
    }

    async fn begin(
        &self,
        request: Request<Vec<u8>>,
        reuse: Reuse,
        progress: &Progress,
    ) -> Result<(Response<Incoming>, Connection), Failure> {
        let outcome = self.exchange(request, reuse, progress).await;
        if outcome.as_ref().is_err_and(Failure::blames_credentials) {
            self.credentials.reload();
        }
        outcome
    }

    async fn exchange(
        &self,
        request: Request<Vec<u8>>,
        reuse: Reuse,
        progress: &Progress,
    ) -> Result<(Response<Incoming>, Connection), Failure> {
        let session = self.credentials.session();
        let request = for_the_wire(session.sign(request.map(Body::from)).await?);
        let mut connection = match self.take_idle(reuse).await {
            Some(connection) => connection,
            None => session.route.connect(progress).await?,
        };
        progress.enter(Phase::Waiting);
        let response = connection
            .send_request(request)
            .await
            .map_err(|error| progress.failure(&error))?;
        progress.enter(Phase::Receiving);
        if response.status().is_success() {
            return Ok((response, connection));
        }
        let (head, body) = response.into_parts();
        let body = self.finish(body, connection, progress).await?;
        Err(Failure::Refused(Refusal::from_response(&head, &body)))
    }

    async fn finish(
        &self,
        body: Incoming,
        connection: Connection,
        progress: &Progress,
    ) -> Result<Bytes, Failure> {
        let body = Limited::new(body, LARGEST_ANSWER)
            .collect()
            .await
            .map_err(|error| progress.failure(&*error))?;
        self.keep(connection);
        Ok(body.to_bytes())
    }

    async fn take_idle(&self, reuse: Reuse) -> Option<Connection> {
        loop {
            let mut connection = match reuse {
                Reuse::Newest => self.idle().pop_back()?,
                Reuse::Oldest => self.idle().pop_front()?,
                Reuse::Never => {
                    self.idle().clear();
                    return None;
                }
            };
            if connection.ready().await.is_ok() {
                return Some(connection);
            }
        }
    }

    pub(super) fn keep(&self, connection: Connection) {
        let mut idle = self.idle();
        idle.push_back(connection);
        if idle.len() > MOST_IDLE {
            idle.pop_front();
        }
    }

    fn idle(&self) -> MutexGuard<'_, VecDeque<Connection>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// HTTP/1.1 wants the host in a header and only the path in the request line.
fn for_the_wire(mut request: Request<Body>) -> Request<Body> {
    let url = std::mem::take(request.uri_mut());
    *request.uri_mut() = url
        .path_and_query()
        .cloned()
        .map(Uri::from)
        .unwrap_or_default();
    let headers = request.headers_mut();
    if let Ok(host) = HeaderValue::from_str(host_and_port(&url)) {
        headers.insert(HOST, host);
    }
    headers.insert(USER_AGENT, HeaderValue::from_static(AGENT));
    headers
        .entry(ACCEPT)
        .or_insert(HeaderValue::from_static("application/json"));
    request
}
