//! The sidecar's flags. Their doc comments are the text of `--help`.

use std::path::PathBuf;

use clap::builder::BoolishValueParser;
use clap::{Args, ValueEnum};
use tracing::level_filters::LevelFilter;

use super::announce::AnnounceFlags;
use super::app::AppFlags;
use super::timings::TimingFlags;
use super::{Address, names};

#[derive(Args)]
pub struct SidecarFlags {
    /// The Lease to compete for. Pods that give the same name elect one leader [required]
    #[arg(long, visible_alias = "election", value_name = "NAME", value_parser = names::object)]
    pub lease: Option<String>,

    /// The Lease's namespace [default: POD_NAMESPACE, the service account's, the kubeconfig's]
    #[arg(long, visible_alias = "election-namespace", value_name = "NAME", value_parser = names::namespace)]
    pub namespace: Option<String>,

    /// The name under which this pod is reported [default: POD_NAME, the hostname]
    #[arg(long, value_parser = names::label_text)]
    pub id: Option<String>,

    /// Lets a restarted sidecar resume its pod's Lease at once. Never give two running sidecars
    /// the same id and uid [default: POD_UID]
    #[arg(long, value_name = "UID", value_parser = names::label_text)]
    pub pod_uid: Option<String>,

    /// The address at which followers can reach this pod while it leads [default: POD_IP]
    #[arg(long, value_name = "ADDRESS", value_parser = names::label_text)]
    pub advertise: Option<String>,

    /// The credentials to use [default: KUBECONFIG, the pod's service account, ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,

    /// Where the app asks who leads
    #[arg(
        long,
        visible_alias = "http",
        value_name = "HOST:PORT",
        default_value = "localhost:4040"
    )]
    pub listen: Address,

    /// Where the kubelet and Prometheus find /healthz, /readyz and /metrics
    #[arg(long, value_name = "HOST:PORT", default_value = ":4041")]
    pub probe_listen: Address,

    /// Has no effect. The retired leader-elector image took it
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    pub use_cluster_credentials: Option<bool>,

    #[command(flatten)]
    pub timings: TimingFlags,

    #[command(flatten)]
    pub app: AppFlags,

    #[command(flatten)]
    pub announce: AnnounceFlags,

    #[command(flatten)]
    pub log: LogFlags,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Log")]
pub struct LogFlags {
    /// json is one object a line
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    pub log_format: LogFormat,

    /// debug adds every request
    #[arg(long, value_name = "LEVEL", default_value = "info", ignore_case = true)]
    pub log_level: LogLevel,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum LogLevel {
    Error,
    #[value(alias = "warning")]
    Warn,
    Info,
    #[value(alias = "trace")]
    Debug,
}

impl From<LogLevel> for LevelFilter {
    fn from(level: LogLevel) -> Self {
        match level {
            LogLevel::Error => Self::ERROR,
            LogLevel::Warn => Self::WARN,
            LogLevel::Info => Self::INFO,
            LogLevel::Debug => Self::DEBUG,
        }
    }
}
