//! From flags to each part's settings. Nothing later validates again. The flags' doc comments are
//! the text of `--help`.

mod app;
mod election;
mod grace;
mod leases;
mod log;
mod priority;
mod proxy;
mod routing;
mod timings;

use std::ffi::OsString;

use clap::Args;
use clap::builder::BoolishValueParser;

pub use self::log::LogFlags;
use crate::cluster::{Credentials, LeaseName, switchover_target};
use crate::election::Sharing;
use crate::net::Address;
use crate::sidecar;
use crate::util::names;
use crate::util::{ConfigError, logging};
use crate::wrapper::client::{Choice, SidecarClient};

/// An id, as people type it or as kubectl prints it.
pub fn candidate(text: &str) -> Result<String, String> {
    names::label_text(&switchover_target(text))
}

// For the commands that talk to a sidecar.
#[derive(Args)]
pub struct ClientFlags {
    /// The sidecar's --listen address
    // The aliases bring in the variables that a preStop hook shares with the sidecar.
    #[arg(long, aliases = ["listen", "http"], value_name = "HOST:PORT")]
    #[arg(default_value = "localhost:4040")]
    sidecar: Address,

    /// Which of its elections, if it has several
    #[arg(long, value_name = "NAME", value_parser = names::object)]
    lease: Option<String>,
}

impl ClientFlags {
    /// `command` is what a wrapper runs, whose flags are not ours.
    pub fn client(self, command: &[OsString]) -> SidecarClient {
        // The variable may be meant for a sidecar, which a flag of its own can override.
        let is_given = (std::env::args_os().rev().skip(command.len()))
            .any(|it| it == "--lease" || it.as_encoded_bytes().starts_with(b"--lease="));
        let choice = self.lease.map(|name| match is_given {
            true => Choice::Named(name),
            false => Choice::IfSeveral(name),
        });
        SidecarClient::new(self.sidecar, choice)
    }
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
    group: leases::GroupFlags,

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
    /// At least one. They differ only in their Lease.
    pub elections: Vec<sidecar::Settings>,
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
        let timings = self.timings.check()?;
        let leases = self.group.check(self.election.lease.clone())?;
        let group = leases[0].1.as_ref();
        let (mut me, pod_uid) = self.election.candidate(group)?;
        let (credentials, namespace) = self.election.cluster()?;
        let listeners = [
            ("--listen", &self.listen),
            ("--probe-listen", &self.probe_listen),
            ("--peer-listen", &self.grace.peer_listen),
        ];
        let proxy = self.proxy.check(timings, &listeners)?;
        let app = self.app.check(self.listen, self.probe_listen)?;
        if let Some(group) = group {
            let are_slots = group.sharing == Sharing::Slots;
            let for_one = [
                ("--service", self.routing.service.is_some()),
                ("--label", self.routing.label.is_some()),
                ("--proxy", proxy.is_some()),
                ("--leader-file", app.leader_file.is_some() && !are_slots),
                ("--app-health supervised", app.needs_supervisor && are_slots),
            ];
            if let Some((flag, _)) = for_one.iter().find(|(_, is_given)| *is_given) {
                return Err(leases::refusal(flag, group.sharing));
            }
        }
        let warnings = self.priority.apply(&mut me)?;
        let peers = (self.grace).apply(&mut me, timings, pod_uid.is_some(), proxy.is_some())?;
        let elections = Vec::from_iter(leases.into_iter().map(|(name, group)| {
            let namespace = namespace.clone();
            sidecar::Settings {
                me: me.clone(),
                lease: LeaseName { namespace, name },
                timings,
                group,
            }
        }));
        Ok(Config {
            has_pod_uid: pod_uid.is_some(),
            routing: self.routing.check(&elections[0], pod_uid)?,
            log: self.log.into(),
            warnings,
            peers,
            app,
            proxy,
            credentials,
            elections,
        })
    }
}
