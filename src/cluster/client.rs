//! Requests to the API server. Each is sent once, and has no deadline but its caller's: dropping
//! it closes its connection. kube's own client is not used, as it retries by itself and cannot be
//! told to leave a pooled connection alone.

use std::time::{Duration, SystemTime};

use http::header::{ACCEPT, DATE};
use http::{HeaderValue, Response};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use kube::core::params::WatchParams;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::credentials::Credentials;
use super::failure::{Failure, typed};
use super::pool::{Pool, Pools, Reuse};
use super::watch_stream::{LARGEST_ANSWER, WatchStream};
use crate::election::Version;
use crate::net::{Body, Phase, Progress, Sender};

/// As `kube::core::Request` builds it.
pub type ApiRequest = Result<http::Request<Vec<u8>>, kube::core::request::Error>;

/// Clones share their connections, which live on the runtime that opened them.
#[derive(Clone)]
pub struct Client {
    credentials: Credentials,
    pools: Pools,
}

impl Client {
    pub fn new(credentials: Credentials) -> Self {
        let pools = Pools::default();
        Self { credentials, pools }
    }

    /// For a command, which sends one request at a time. With the time on the server's clock.
    pub async fn fetch_within<T: DeserializeOwned>(
        &self,
        patience: Duration,
        request: ApiRequest,
    ) -> Result<(T, Option<SystemTime>), Failure> {
        let progress = Progress::default();
        let answer = self.fetch(request, Reuse::Newest, &progress);
        let (object, date) = within(patience, &progress, answer).await?;
        Ok((typed(&object)?, date))
    }

    /// The object in a 2xx answer, and the time on the server's clock, to the second.
    pub async fn fetch(
        &self,
        request: ApiRequest,
        reuse: Reuse,
        progress: &Progress,
    ) -> Result<(Box<RawValue>, Option<SystemTime>), Failure> {
        let (response, sender, pool) = self.begin(request, reuse, progress).await?;
        let date = response.headers().get(DATE);
        let date = date.and_then(|it| httpdate::parse_http_date(it.to_str().ok()?).ok());
        let body = finish(response.into_body(), sender, &pool).await?;
        match serde_json::from_slice::<Box<RawValue>>(&body) {
            Ok(object) if object.get().starts_with('{') => Ok((object, date)),
            _ => Err(Failure::Garbled("not from an API server".into())),
        }
    }

    pub async fn watch(
        &self,
        request: ApiRequest,
        reuse: Reuse,
        progress: &Progress,
    ) -> Result<WatchStream, Failure> {
        let (response, sender, pool) = self.begin(request, reuse, progress).await?;
        Ok(WatchStream::new(response.into_body(), sender, pool))
    }

    async fn begin(
        &self,
        request: ApiRequest,
        reuse: Reuse,
        progress: &Progress,
    ) -> Result<(Response<Incoming>, Sender, Pool), Failure> {
        let request = request.map_err(|it| Failure::Garbled(format!("never asked for: {it}")))?;
        let broken = |error: &_| Failure::from_transport(*progress.lock(), error);
        let exchange = async {
            let session = self.credentials.usable_session()?;
            let pool = self.pools.of(&session);
            let mut request = session.sign(request.map(Body::from)).await?;
            session.dialer.address(&mut request);
            let json = HeaderValue::from_static("application/json");
            request.headers_mut().entry(ACCEPT).or_insert(json);
            let mut sender = match pool.take(reuse).await {
                Some(sender) => sender,
                None => (session.dialer.connect(progress).await).map_err(|it| broken(&*it))?,
            };
            *progress.lock() = Phase::Waiting;
            let response = (sender.send_request(request).await).map_err(|it| broken(&it))?;
            *progress.lock() = Phase::Receiving;
            if response.status().is_success() {
                return Ok((response, sender, pool));
            }
            let (head, body) = response.into_parts();
            let body = finish(body, sender, &pool).await?;
            Err(Failure::from_response(&head, &body))
        };
        exchange.await.map_err(|it| self.credentials.review(it))
    }
}

async fn finish(body: Incoming, sender: Sender, pool: &Pool) -> Result<bytes::Bytes, Failure> {
    let body = Limited::new(body, LARGEST_ANSWER).collect().await;
    let body = body.map_err(|error| Failure::from_transport(Phase::Receiving, &*error))?;
    pool.keep(sender);
    Ok(body.to_bytes())
}

/// Gives a request a deadline. Its failure then tells the phase in which it was stuck.
pub async fn within<T>(
    waited: Duration,
    progress: &Progress,
    request: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    let outcome = tokio::time::timeout(waited, request).await;
    let phase = *progress.lock();
    outcome.unwrap_or(Err(Failure::Silent { phase, waited }))
}

/// By a field selector, which works under a Role that names the object.
pub fn watch_request(
    all: &kube::core::Request,
    name: &str,
    from: Version,
    seconds: u32,
) -> ApiRequest {
    let only = WatchParams::default().fields(&format!("metadata.name={name}"));
    let only = only.timeout(seconds).disable_bookmarks();
    all.watch(&only, &from.to_string())
}
