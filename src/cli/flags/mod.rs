//! From flags to each part's settings. Nothing later validates again. The flags' doc comments are
//! the text of `--help`.

mod app;
mod election;
mod grace;
mod log;
mod priority;
mod proxy;
mod routing;
mod timings;

use clap::Args;
use clap::builder::BoolishValueParser;

pub use self::log::LogFlags;
use crate::cluster::Credentials;
use crate::net::Address;
use crate::sidecar;
use crate::util::{ConfigError, logging};

// For the commands that talk to a sidecar.
#[derive(Args)]
pub struct ClientFlags {
    /// The sidecar's --listen address
    // The aliases bring in the variables that a preStop hook shares with the sidecar.
    #[arg(long, aliases = ["listen", "http"], value_name = "HOST:PORT")]
    #[arg(default_value = "localhost:4040")]
    pub sidecar: Address,
}

#[derive(Args)]
pub struct SidecarFlags {
    #[command(flatten)]
    election: election::ElectionFlags,

    /// Where the app asks who leads
    #[arg(long, visible_alias = "http", value_name = "HOST:PORT")]
    #[arg(default_value = "localhost:4040")]
    listen: Address,

    /// Where the kubelet and Prometheus find /healthz, /readyz and /metrics
    #[arg(long, value_name = "HOST:PORT", default_value = ":4041")]
    probe_listen: Address,

    /// Has no effect. The retired leader-elector image took it
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    use_cluster_credentials: Option<bool>,

    #[command(flatten)]
    timings: timings::TimingFlags,

    #[command(flatten)]
    priority: priority::PriorityFlags,

    #[command(flatten)]
    grace: grace::GraceFlags,

    #[command(flatten)]
    app: app::AppFlags,

    #[command(flatten)]
    routing: routing::RoutingFlags,

    #[command(flatten)]
    proxy: proxy::ProxyFlags,

    #[command(flatten)]
    log: LogFlags,
}

pub struct Config {
    pub credentials: Credentials,
    pub election: sidecar::Settings,
    pub has_pod_uid: bool,
    /// Of settings that have no effect here.
    pub warnings: Vec<&'static str>,
    pub app: crate::app::Settings,
    pub peers: Option<crate::peers::Settings>,
    pub routing: Option<crate::routing::Settings>,
    pub proxy: Option<crate::routing::proxy::Settings>,
    pub log: logging::Settings,
}

impl SidecarFlags {
    pub fn check(self) -> Result<Config, ConfigError> {
        let pod_uid = self.election.pod_uid()?;
        let (mut election, credentials) = self.election.check(self.timings.check()?)?;
        let listeners = [
            ("--listen", &self.listen),
            ("--probe-listen", &self.probe_listen),
            ("--peer-listen", &self.grace.peer_listen),
        ];
        let proxy = self.proxy.check(election.timings, &listeners)?;
        Ok(Config {
            warnings: self.priority.apply(&mut election.me)?,
            peers: self
                .grace
                .apply(&mut election, pod_uid.is_some(), proxy.is_some())?,
            has_pod_uid: pod_uid.is_some(),
            routing: self.routing.check(&election, pod_uid)?,
            app: self.app.check(self.listen, self.probe_listen)?,
            log: self.log.into(),
            proxy,
            credentials,
            election,
        })
    }
}
