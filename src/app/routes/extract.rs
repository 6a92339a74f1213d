//! What handlers take from a request. A typo must never pass for a default, so no unknown
//! parameter is let through.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody, to_bytes};
use axum::extract::{FromRequest, FromRequestParts, Request};
use http::header::{ORIGIN, USER_AGENT};
use http::request::Parts;
use http::{StatusCode, Uri};
use tokio::time::timeout;

use super::reply::ApiError;
use crate::net::OpenRequest;
use crate::status::{Cause, Status};
use crate::util::text::reveal;

/// No route takes a body. One such as `{}` is let through, as some clients always send one.
const LARGEST_BODY: usize = 16 << 10;
const NO_BODY: &str = "no route takes a body; parameters go in the query, as in ?for=5s";
const LONGEST_BODY_WAIT: Duration = Duration::from_secs(5);

/// Only the pod's own containers get past this.
pub struct FromPod;

impl<S: Sync> FromRequestParts<S> for FromPod {
    type Rejection = ApiError;

    async fn from_request_parts(head: &mut Parts, _: &S) -> Result<Self, ApiError> {
        let forbidden = |why: &str| Err(ApiError(StatusCode::FORBIDDEN, why.into()));
        let open = head.extensions.get::<Arc<OpenRequest>>();
        if !open.is_some_and(|open| open.is_local()) {
            return forbidden("only 127.0.0.1 and ::1 may act on the election");
        }
        // A web page can reach a forwarded port, and its browser always says so in this header.
        if head.headers.contains_key(ORIGIN) {
            return forbidden("a request with an Origin header may not act on the election");
        }
        Ok(Self)
    }
}

/// The path and query of a request.
pub struct Query {
    pub uri: Uri,
    has_more_in_body: bool,
    is_from_first_release: bool,
}

impl<S: Sync> FromRequest<S> for Query {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> Result<Self, ApiError> {
        let (head, body) = request.into_parts();
        if body.size_hint().lower() > LARGEST_BODY as u64 {
            return Err(ApiError(StatusCode::PAYLOAD_TOO_LARGE, NO_BODY.into()));
        }
        let agent = head.headers.get(USER_AGENT);
        Ok(Self {
            is_from_first_release: agent.is_some_and(|agent| agent == "leasehold/0.1.0"),
            uri: head.uri,
            has_more_in_body: !body.is_end_stream() && Box::pin(may_name_parameters(body)).await,
        })
    }
}

/// Neither a form nor JSON can name a parameter without `=` or `:`.
async fn may_name_parameters(body: Body) -> bool {
    match timeout(LONGEST_BODY_WAIT, to_bytes(body, LARGEST_BODY)).await {
        Ok(Ok(body)) => body.contains(&b'=') || body.contains(&b':'),
        _ => true,
    }
}

impl Query {
    /// The commands of 0.1.0 take a cause that they do not know for another program's answer.
    pub fn status_for_client(&self, mut status: Status) -> Status {
        if let Some(trouble) = status
            .trouble
            .as_mut()
            .filter(|_| self.is_from_first_release)
            && !trouble.cause.is_in_first_release()
        {
            trouble.cause = Cause::Blocked;
        }
        status
    }

    pub fn parameters<const N: usize>(
        &self,
        names: [&'static str; N],
    ) -> Result<[Parameter; N], ApiError> {
        if N > 0 && self.has_more_in_body {
            return Err(ApiError::bad_request(NO_BODY));
        }
        let mut found = names.map(|name| Parameter { name, value: None });
        let query = self.uri.query().unwrap_or_default();
        for (name, value) in form_urlencoded::parse(query.as_bytes()) {
            let Some(parameter) = found.iter_mut().find(|it| it.name == name) else {
                let known = if N == 0 {
                    "none on this listener"
                } else {
                    &names.join(" and ")
                };
                let why = format!(
                    "unknown parameter '{}'; this route takes {known}",
                    reveal(&name)
                );
                return Err(ApiError::bad_request(why));
            };
            if parameter.value.replace(value.into_owned()).is_some() {
                return Err(ApiError::bad_request(format!("'{name}' is given twice")));
            }
        }
        Ok(found)
    }
}

pub struct NoParameters;

impl<S: Sync> FromRequest<S> for NoParameters {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> Result<Self, ApiError> {
        let [] = Query::from_request(request, &()).await?.parameters([])?;
        Ok(Self)
    }
}

pub struct Parameter {
    name: &'static str,
    value: Option<String>,
}

impl Parameter {
    pub fn parse<T>(self, parse: fn(&str) -> Result<T, String>) -> Result<Option<T>, ApiError> {
        let Some(value) = &self.value else {
            return Ok(None);
        };
        parse(value).map(Some).map_err(|problem| {
            let (name, value) = (self.name, reveal(value));
            ApiError::bad_request(format!("invalid value '{value}' for '{name}': {problem}"))
        })
    }
}
