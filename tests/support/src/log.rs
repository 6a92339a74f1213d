//! A sidecar's log, parsed.

use std::fmt;
use std::time::Instant;

use serde_json::Value;

#[derive(Clone)]
pub struct LogLine {
    /// When the rig read it.
    pub at: Instant,
    /// Empty for a line that is not JSON, such as a panic.
    pub level: String,
    pub message: String,
    pub fields: Value,
    pub text: String,
}

impl LogLine {
    pub(crate) fn parse((at, text): (Instant, String)) -> Self {
        let fields: Value = serde_json::from_str(&text).unwrap_or_default();
        Self {
            at,
            level: fields["level"].as_str().unwrap_or_default().to_owned(),
            message: fields["message"].as_str().unwrap_or(&text).to_owned(),
            fields,
            text,
        }
    }

    pub fn cause(&self) -> Option<&str> {
        self.fields["cause"].as_str()
    }

    /// A warning, an error, or something that is no log line at all.
    pub fn is_above_info(&self) -> bool {
        !matches!(self.level.as_str(), "INFO" | "DEBUG" | "TRACE")
    }
}

impl fmt::Debug for LogLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
