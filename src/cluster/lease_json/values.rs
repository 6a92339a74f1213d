//! Single values in a Lease: texts and times.

use std::sync::Arc;

use k8s_openapi::jiff::SignedDuration;
use k8s_openapi::jiff::civil::{self, DateTime};
use serde_json::Value;

use crate::election::Stamp;

const EPOCH: DateTime = civil::datetime(1970, 1, 1, 0, 0, 0, 0);

pub fn text(value: &Value) -> Option<Arc<str>> {
    value
        .as_str()
        .filter(|text| !text.is_empty())
        .map(Arc::from)
}

/// The API server always answers in UTC. A civil time, because `Timestamp` ends before 9999 does.
pub fn parse_time(text: &str) -> Option<Stamp> {
    let time: DateTime = text.strip_suffix('Z')?.parse().ok()?;
    time.duration_since(EPOCH)
        .as_micros()
        .try_into()
        .ok()
        .map(Stamp)
}

pub fn render_time(stamp: Stamp) -> String {
    format!(
        "{:.6}Z",
        EPOCH.saturating_add(SignedDuration::from_micros(stamp.0))
    )
}
