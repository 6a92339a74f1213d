//! The sidecar, as the other commands reach it.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use http::{Method, Response, StatusCode};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tower::BoxError;

use crate::election::Timings;
use crate::net::{Address, Url, within};
use crate::status::{Status, Statuses, TimingsInMillis};
use crate::util::text::clip;

/// For an answer that the sidecar gives at once.
pub const PATIENCE: Duration = Duration::from_secs(5);
/// A goodbye that is lost only delays the successor, so it is not worth a long wait.
pub const LONGEST_GOODBYE: Duration = Duration::from_secs(2);
pub const RETRY: Duration = Duration::from_millis(100);
pub const LONGEST_RETRY: Duration = Duration::from_secs(1);
const LARGEST_ANSWER: usize = 2 << 20;

#[derive(Clone)]
pub struct SidecarClient {
    address: Address,
    /// With what goes before each route, once that is known.
    choice: Option<(Choice, Arc<OnceLock<String>>)>,
}

/// One of a sidecar's elections, by the name of its Lease.
#[derive(Clone)]
pub enum Choice {
    Named(String),
    IfSeveral(String),
}

#[derive(Debug, thiserror::Error)]
pub enum CallError {
    #[error("no answer from the sidecar at {0}: {1}; '--sidecar' must name its '--listen' address")]
    NoAnswer(Address, String),
    #[error("the sidecar answered {0}: {1}")]
    Refused(StatusCode, String),
}

impl CallError {
    /// Whether the sidecar has no such election, or cannot tell which is meant.
    pub fn is_wrong_choice(&self) -> bool {
        matches!(
            self,
            Self::Refused(StatusCode::BAD_REQUEST | StatusCode::NOT_FOUND, _)
        )
    }
}

impl SidecarClient {
    pub fn new(mut address: Address, choice: Option<Choice>) -> Self {
        if address.host.is_empty() {
            address.host = "localhost".into();
        }
        let choice = choice.map(|it| (it, Arc::default()));
        Self { address, choice }
    }

    /// For the election that the status is of.
    pub fn about<C>(&self, status: &Status<C>) -> Self {
        let name = status.lease.rsplit('/').next().unwrap_or_default();
        Self::new(self.address.clone(), Some(Choice::Named(name.into())))
    }

    /// What a command acts on: one status, or that of each election if it could mean several.
    pub async fn statuses(&self, limit: Duration) -> Result<Vec<Status<String>>, CallError> {
        match self.ask(Method::GET, "/leader", limit).await {
            Err(CallError::Refused(StatusCode::BAD_REQUEST, _)) => self.leases(limit).await,
            one => Ok(vec![one?]),
        }
    }

    pub async fn leases(&self, limit: Duration) -> Result<Vec<Status<String>>, CallError> {
        let plain = Self::new(self.address.clone(), None);
        let all: Statuses<String> = plain.ask(Method::GET, "/leases", limit).await?;
        Ok(all.leases)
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
        let prefix = match &self.choice {
            None => "",
            Some((choice, known)) => match known.get() {
                Some(prefix) => prefix,
                None => {
                    let prefix = self.prefix(choice).await?;
                    known.get_or_init(|| prefix)
                }
            },
        };
        self.open_as_is(method, &format!("{prefix}{target}")).await
    }

    async fn prefix(&self, choice: &Choice) -> Result<String, BoxError> {
        let (Choice::Named(name) | Choice::IfSeveral(name)) = choice;
        let is_needed = matches!(choice, Choice::Named(_))
            || self.open_as_is(Method::GET, "/leader").await?.status() == StatusCode::BAD_REQUEST;
        Ok(if is_needed {
            format!("/leases/{name}")
        } else {
            String::new()
        })
    }

    async fn open_as_is(
        &self,
        method: Method,
        target: &str,
    ) -> Result<Response<Incoming>, BoxError> {
        let url = Url::parse(&format!("http://{}{target}", self.address), &["http"])?;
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
            Some(why) if code == StatusCode::NOT_FOUND && self.names_one() => {
                let is_older = why.starts_with("no such route");
                let why = if is_older {
                    "'--lease' needs a sidecar of 0.2.0 or later"
                } else {
                    why
                };
                CallError::Refused(code, clip(why))
            }
            _ if code == StatusCode::NOT_FOUND => self.no_answer("something else listens there"),
            Some(why) => CallError::Refused(code, clip(why)),
            None => self.no_answer(&format!("something else answered {code}")),
        })
    }

    fn names_one(&self) -> bool {
        let prefix = self.choice.as_ref().and_then(|(_, known)| known.get());
        prefix.is_some_and(|it| !it.is_empty())
    }

    fn no_answer(&self, problem: &str) -> CallError {
        CallError::NoAnswer(self.address.clone(), problem.to_owned())
    }
}
