//! The sidecar, as the other commands reach it.

use std::time::Duration;

use http::{Method, Response, StatusCode};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tower::BoxError;

use crate::election::Timings;
use crate::net::{Address, Url, within};
use crate::status::TimingsInMillis;
use crate::util::text::clip;

/// For an answer that the sidecar gives at once.
pub const PATIENCE: Duration = Duration::from_secs(5);
/// A goodbye that is lost only delays the successor, so it is not worth a long wait.
pub const LONGEST_GOODBYE: Duration = Duration::from_secs(2);
pub const RETRY: Duration = Duration::from_millis(100);
pub const LONGEST_RETRY: Duration = Duration::from_secs(1);
const LARGEST_ANSWER: usize = 2 << 20;

#[derive(Clone)]
pub struct SidecarClient(Address);

#[derive(Debug, thiserror::Error)]
pub enum CallError {
    #[error("no answer from the sidecar at {0}: {1}; '--sidecar' must name its '--listen' address")]
    NoAnswer(Address, String),
    #[error("the sidecar answered {0}: {1}")]
    Refused(StatusCode, String),
}

impl SidecarClient {
    pub fn new(mut address: Address) -> Self {
        if address.host.is_empty() {
            address.host = "localhost".into();
        }
        Self(address)
    }

    pub async fn timings(&self) -> Result<Timings, CallError> {
        let found: TimingsInMillis = self.ask(Method::GET, "/timings", PATIENCE).await?;
        Ok(Timings {
            lease_duration: Duration::from_millis(found.lease_duration_ms),
            renew_deadline: Duration::from_millis(found.renew_deadline_ms),
            retry_period: Duration::from_millis(found.retry_period_ms),
            drain_timeout: Duration::from_millis(found.drain_timeout_ms),
        })
    }

    /// An empty answer reads as `()`.
    pub async fn ask<T: DeserializeOwned>(
        &self,
        method: Method,
        target: &str,
        limit: Duration,
    ) -> Result<T, CallError> {
        let answer = self.call(method, target, limit).await?;
        T::deserialize(answer).map_err(|_| self.no_answer("something else listens there"))
    }

    /// With no deadline, and the body unread.
    pub async fn open(&self, method: Method, target: &str) -> Result<Response<Incoming>, BoxError> {
        let url = Url::parse(&format!("http://{}{target}", self.0), &["http"])?;
        url.call(method).await
    }

    async fn call(
        &self,
        method: Method,
        target: &str,
        limit: Duration,
    ) -> Result<Value, CallError> {
        let exchange = within(limit, async {
            let (head, body) = self.open(method, target).await?.into_parts();
            let body = Limited::new(body, LARGEST_ANSWER).collect().await?;
            Ok((head.status, body.to_bytes()))
        });
        let (code, body) = exchange.await.map_err(|problem| self.no_answer(&problem))?;
        let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
        Err(match answer["error"].as_str() {
            _ if code.is_success() => return Ok(answer),
            _ if code == StatusCode::NOT_FOUND => self.no_answer("something else listens there"),
            Some(why) => CallError::Refused(code, clip(why)),
            None => self.no_answer(&format!("something else answered {code}")),
        })
    }

    fn no_answer(&self, problem: &str) -> CallError {
        CallError::NoAnswer(self.0.clone(), problem.to_owned())
    }
}
