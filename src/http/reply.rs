//! The forms that every answer takes.

use std::convert::Infallible;

use bytes::Bytes;
use futures_util::stream::BoxStream;
use http::header::{CACHE_CONTROL, CONTENT_TYPE};
use http::{HeaderValue, StatusCode};
use http_body_util::{Either, Full, StreamBody};
use hyper::body::Frame;
use serde::Serialize;

use crate::sidecar::Gone;

type Frames = BoxStream<'static, Result<Frame<Bytes>, Infallible>>;
type Body = Either<Full<Bytes>, StreamBody<Frames>>;
pub type Response = http::Response<Body>;

/// Becomes `{"error": …}`.
pub struct Refusal(pub StatusCode, pub String);

impl Refusal {
    pub fn bad_request(message: impl Into<String>) -> Self {
        Self(StatusCode::BAD_REQUEST, message.into())
    }

    pub fn unavailable(message: impl Into<String>) -> Self {
        Self(StatusCode::SERVICE_UNAVAILABLE, message.into())
    }

    pub fn into_response(self) -> Response {
        json(self.0, &serde_json::json!({ "error": self.1 }))
    }
}

impl From<Gone> for Refusal {
    fn from(_: Gone) -> Self {
        Self::unavailable("the sidecar is stopping")
    }
}

pub fn json(code: StatusCode, value: &impl Serialize) -> Response {
    let body = serde_json::to_vec(value).unwrap_or_default();
    whole(code, "application/json", body)
}

pub fn whole(code: StatusCode, content_type: &'static str, body: Vec<u8>) -> Response {
    respond(code, Some(content_type), Either::Left(body.into()))
}

pub fn no_content() -> Response {
    respond(StatusCode::NO_CONTENT, None, Either::Left(Full::default()))
}

pub fn event_stream(frames: Frames) -> Response {
    let body = Either::Right(StreamBody::new(frames));
    respond(StatusCode::OK, Some("text/event-stream"), body)
}

fn respond(code: StatusCode, content_type: Option<&'static str>, body: Body) -> Response {
    let mut response = Response::new(body);
    *response.status_mut() = code;
    let headers = response.headers_mut();
    headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    if let Some(content_type) = content_type {
        headers.insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    }
    response
}
