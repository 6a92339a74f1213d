//! The sidecar, as `status`, `step-down` and `exec` reach it.

use std::fmt;
use std::process::ExitCode;
use std::time::Duration;

use bytes::Bytes;
use clap::Args;
use http::{Method, StatusCode};
use http_body_util::{BodyExt, Limited};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::config::Address;
use crate::config::duration::show;
use crate::election::Timings;
use crate::http::Url;
use crate::status::TimingsInMillis;
use crate::text::{clip, explain};

/// For an answer that the sidecar gives at once.
pub const PATIENCE: Duration = Duration::from_secs(5);
const LARGEST_ANSWER: usize = 2 << 20;

#[derive(Args)]
pub struct Remote {
    /// The sidecar's --listen address
    #[arg(long, value_name = "HOST:PORT", default_value = "localhost:4040")]
    sidecar: Address,
}

#[derive(Debug)]
pub enum Failure {
    NoAnswer(String),
    Refused(StatusCode, String),
}

impl Remote {
    pub async fn ask<T: DeserializeOwned>(
        &self,
        method: Method,
        target: String,
        limit: Duration,
    ) -> Result<T, Failure> {
        let body = self.call(method, target, limit).await?;
        serde_json::from_slice(&body).map_err(|_| self.no_answer("something else listens there"))
    }

    pub async fn timings(&self) -> Result<Timings, Failure> {
        let found: TimingsInMillis = self.ask(Method::GET, "/timings".into(), PATIENCE).await?;
        Ok(Timings {
            lease_duration: Duration::from_millis(found.lease_duration_ms),
            renew_deadline: Duration::from_millis(found.renew_deadline_ms),
            retry_period: Duration::from_millis(found.retry_period_ms),
            drain_timeout: Duration::from_millis(found.drain_timeout_ms),
        })
    }

    pub async fn call(
        &self,
        method: Method,
        target: String,
        limit: Duration,
    ) -> Result<Bytes, Failure> {
        let exchange = async {
            let url = Url::plain(&self.sidecar, target);
            let (head, body) = url.call(method, Bytes::new()).await?.into_parts();
            let body = Limited::new(body, LARGEST_ANSWER).collect().await;
            let body = body.map_err(|error| explain(&*error))?;
            Ok((head.status, body.to_bytes()))
        };
        let (code, body) = tokio::time::timeout(limit, exchange)
            .await
            .unwrap_or_else(|_| Err(format!("waited {}", show(limit))))
            .map_err(|problem| self.no_answer(&problem))?;
        if code.is_success() {
            return Ok(body);
        }
        let refusal: Value = serde_json::from_slice(&body).unwrap_or_default();
        Err(match refusal["error"].as_str() {
            _ if code == StatusCode::NOT_FOUND => self.no_answer("something else listens there"),
            Some(why) => Failure::Refused(code, clip(why)),
            None => self.no_answer(&format!("something else answered {code}")),
        })
    }

    fn no_answer(&self, problem: &str) -> Failure {
        Failure::NoAnswer(format!(
            "no answer from the sidecar at {}: {problem}; '--sidecar' must name its '--listen' address",
            self.sidecar
        ))
    }
}

impl Failure {
    pub fn report(&self, code: u8) -> ExitCode {
        eprintln!("error: {self}");
        ExitCode::from(code)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoAnswer(message) => formatter.write_str(message),
            Self::Refused(code, why) => write!(formatter, "the sidecar answered {code}: {why}"),
        }
    }
}
