//! The flags that connect the sidecar to its app.

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use clap::builder::{PathBufValueParser, TypedValueParser};

use crate::app::{Gate, LeaderFile, Settings};
use crate::net::{Address, Url};
use crate::util::{ConfigError, duration};

// The URLs are plain text here, as clap would print a bad one with its password.
#[derive(Args)]
#[command(next_help_heading = "The app")]
pub struct AppFlags {
    /// Lead only while this passes: an http(s):// URL that answers 200 to 399, tcp://HOST:PORT, or
    /// attached or supervised, for while `leasehold exec` or `supervise` is connected. For both,
    /// repeat it or write attached,URL
    #[arg(long, value_name = "CHECK")]
    app_health: Vec<String>,

    /// The time between health checks
    #[arg(long, value_name = "DURATION", default_value = "1s")]
    #[arg(value_parser = duration::positive, allow_hyphen_values = true)]
    app_health_interval: Duration,

    /// How long one health check may take
    #[arg(long, value_name = "DURATION", default_value = "1s")]
    #[arg(value_parser = duration::positive, allow_hyphen_values = true)]
    app_health_timeout: Duration,

    /// A leader gives up after this many failed checks in a row
    #[arg(long, value_name = "COUNT", default_value = "3")]
    #[arg(value_parser = threshold, allow_hyphen_values = true)]
    app_health_threshold: u32,

    /// An http(s):// URL that gets the status by POST on each change
    #[arg(long, value_name = "URL")]
    webhook: Option<String>,

    /// A file that exists while this pod leads, with the status and when it expires
    #[arg(long, value_name = "FILE", value_parser = PathBufValueParser::new().try_map(file))]
    leader_file: Option<PathBuf>,
}

impl AppFlags {
    pub fn check(self, listen: Address, probe_listen: Address) -> Result<Settings, ConfigError> {
        let (mut needs_wrapper, mut needs_supervisor, mut last_url) = (false, false, None);
        for check in self.app_health {
            let supervised = without("supervised", &check);
            let rest = supervised.or_else(|| without("attached", &check));
            needs_supervisor |= supervised.is_some();
            needs_wrapper |= rest.is_some();
            if rest != Some(None) {
                last_url = Some(rest.flatten().unwrap_or(&check).to_owned());
            }
        }
        let health = url("--app-health", last_url, &["http", "https", "tcp"]).map_err(|error| {
            ConfigError(format!(
                "{error}; it also takes attached, or attached,URL, and likewise supervised"
            ))
        })?;
        Ok(Settings {
            listen,
            probe_listen,
            needs_wrapper,
            needs_supervisor,
            health: health.map(|url| Gate {
                url,
                interval: self.app_health_interval,
                timeout: self.app_health_timeout,
                threshold: self.app_health_threshold,
            }),
            webhook: url("--webhook", self.webhook, &["http", "https"])?,
            leader_file: self.leader_file.map(LeaderFile::new),
        })
    }
}

/// If `check` is that word, alone or beside a URL: the URL. Not split at commas, as a URL may have some.
fn without<'a>(word: &str, check: &'a str) -> Option<Option<&'a str>> {
    let after = check.strip_prefix(word).and_then(|it| it.strip_prefix(','));
    let before = check.strip_suffix(word).and_then(|it| it.strip_suffix(','));
    (after.or(before).map(Some)).or((check == word).then_some(None))
}

fn url(flag: &str, text: Option<String>, schemes: &[&str]) -> Result<Option<Url>, ConfigError> {
    let Some(text) = text else { return Ok(None) };
    // Many services put a webhook's secret in its path.
    let has_path = text.matches('/').count() > 2;
    let may_be_secret = has_path || text.contains(['@', '?', '#']);
    let shown = if may_be_secret { "(not shown)" } else { &text };
    Url::parse(&text, schemes)
        .map(Some)
        .map_err(|problem| ConfigError::of(flag, shown, problem))
}

fn file(path: PathBuf) -> Result<PathBuf, &'static str> {
    // `Path` overlooks a last `/` or `/.`, with which the system would never make a file.
    let name = path.file_name().map(|name| name.as_bytes());
    let is_last = name.is_some_and(|name| path.as_os_str().as_bytes().ends_with(name));
    (is_last.then_some(path)).ok_or("that is a folder; name a file, as in /run/leasehold/leader")
}

fn threshold(text: &str) -> Result<u32, &'static str> {
    let count = text.parse().ok().filter(|count| *count > 0);
    count.ok_or("use a whole number, 1 or more")
}
