//! The forms that every answer takes.

use axum::body::Body;
use axum::response::IntoResponse;
pub use axum::response::Response;
use http::header::{CACHE_CONTROL, CONTENT_TYPE};
use http::{HeaderValue, StatusCode};
use serde::Serialize;

use crate::sidecar::Gone;

const USUAL_BODY: usize = 256;

/// Becomes `{"error": …}`.
pub struct Refusal(pub StatusCode, pub String);

impl Refusal {
    pub fn bad_request(message: impl Into<String>) -> Self {
        Self(StatusCode::BAD_REQUEST, message.into())
    }

    pub fn unavailable(message: impl Into<String>) -> Self {
        Self(StatusCode::SERVICE_UNAVAILABLE, message.into())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        json(self.0, &serde_json::json!({ "error": self.1 }))
    }
}

impl From<Gone> for Refusal {
    fn from(_: Gone) -> Self {
        Self::unavailable("the sidecar is stopping")
    }
}

pub fn json(code: StatusCode, value: &impl Serialize) -> Response {
    let mut body = Vec::with_capacity(USUAL_BODY);
    // Neither a vector nor any of our types can fail.
    let _ = serde_json::to_writer(&mut body, value);
    whole(code, "application/json", body)
}

pub fn whole(code: StatusCode, content_type: &'static str, body: Vec<u8>) -> Response {
    respond(code, Some(content_type), body.into())
}

pub fn no_content() -> Response {
    respond(StatusCode::NO_CONTENT, None, Body::empty())
}

pub fn event_stream(body: Body) -> Response {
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
