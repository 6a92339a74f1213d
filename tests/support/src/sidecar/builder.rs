//! Describing a sidecar before it starts.

use std::ffi::{OsStr, OsString};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value;

use super::{Sidecar, Witness};
use crate::kubeconfig::Kubeconfig;
use crate::{Client, LEASE, Port, Proxy, Relay, Rig, election_rule, lock};

/// By default a sidecar has a pod uid, a proxy, an account with only [`election_rule`], JSON logs
/// and listeners on 127.0.0.1. All of that is passed in variables, so any argument overrides it.
pub struct SidecarBuilder<'rig> {
    rig: &'rig Rig,
    id: String,
    binary: PathBuf,
    lease: String,
    /// With `--leases` or `--slots`.
    several: Vec<String>,
    args: Vec<OsString>,
    env: Vec<(OsString, OsString)>,
    role: Option<Vec<Value>>,
    extra_rules: Vec<Value>,
    proxy_ip: Option<IpAddr>,
    relay: Option<Relay>,
}

impl<'rig> SidecarBuilder<'rig> {
    pub(crate) fn new(rig: &'rig Rig, id: &str) -> Self {
        Self {
            rig,
            id: id.to_owned(),
            binary: rig.binary.clone(),
            lease: LEASE.to_owned(),
            several: Vec::new(),
            args: Vec::new(),
            env: Vec::new(),
            role: None,
            extra_rules: Vec::new(),
            proxy_ip: Some(Ipv4Addr::LOCALHOST.into()),
            relay: None,
        }
    }

    /// Runs another `leasehold` than the rig's.
    pub fn binary(mut self, path: &Path) -> Self {
        path.clone_into(&mut self.binary);
        self
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.args
            .extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    /// Sets or replaces a variable. To leasehold, an empty one is unset.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.push((name.into(), value.as_ref().to_owned()));
        self
    }

    /// Contends for another Lease than [`LEASE`].
    pub fn lease(mut self, name: &str) -> Self {
        name.clone_into(&mut self.lease);
        self
    }

    /// Contends for each of these.
    pub fn leases(mut self, names: &[impl ToString]) -> Self {
        self.several = names.iter().map(ToString::to_string).collect();
        let list = self.several.join(",");
        self.env("LEASEHOLD_LEASE", "")
            .env("LEASEHOLD_LEASES", list)
    }

    /// Contends for one of this many slots of [`LEASE`].
    pub fn slots(mut self, count: usize) -> Self {
        self.several = (0..count).map(|slot| format!("{LEASE}-{slot}")).collect();
        self.env("LEASEHOLD_SLOTS", count.to_string())
    }

    /// Gives it this `--outage-grace`, and a peer port behind a [`Relay`].
    pub fn grace(self, grace: Duration) -> Self {
        self.peer_port()
            .env("LEASEHOLD_OUTAGE_GRACE", grace.as_secs().to_string())
    }

    /// Puts its peer port, if it opens one, behind a [`Relay`].
    pub fn peer_port(mut self) -> Self {
        let relay = Relay::start(&self.id, &self.rig.journal);
        let (listen, advertise) = (relay.target(), relay.address());
        self.relay = Some(relay);
        self.env("LEASEHOLD_PEER_LISTEN", listen.to_string())
            .env("LEASEHOLD_PEER_ADVERTISE", advertise.to_string())
    }

    /// Adds a [`rule`](crate::rule) to its Role.
    pub fn allow(mut self, rule: Value) -> Self {
        self.extra_rules.push(rule);
        self
    }

    /// Gives it these rules in place of the election's.
    pub fn role(mut self, rules: &[Value]) -> Self {
        self.role = Some(rules.to_vec());
        self
    }

    /// Its API server is at `[::1]`.
    pub fn over_ipv6(mut self) -> Self {
        self.proxy_ip = Some(Ipv6Addr::LOCALHOST.into());
        self
    }

    /// It talks straight to the API server.
    pub fn without_proxy(mut self) -> Self {
        self.proxy_ip = None;
        self
    }

    /// Starts it, and waits until it listens.
    #[track_caller]
    pub fn start(self) -> Sidecar {
        let sidecar = self.build();
        sidecar.start();
        sidecar
    }

    /// Prepares all but the process, so that faults can be in place for its first request.
    pub fn build(self) -> Sidecar {
        let (rig, id) = (self.rig, &self.id);
        let plane = rig.control_plane();
        let role = self.role.unwrap_or_else(|| match &*self.several {
            [] => vec![election_rule(&self.lease)],
            several => several.iter().map(|it| election_rule(it)).collect(),
        });
        let account = rig.account(&[role, self.extra_rules].concat());
        let proxy = self
            .proxy_ip
            .map(|ip| Proxy::start(id, ip, plane.admin(), &rig.journal));
        let (server, ca) = match &proxy {
            Some(proxy) => (proxy.address(), proxy.ca()),
            None => (plane.admin().address(), plane.ca()),
        };
        let kubeconfig = Kubeconfig::new(server, &ca, &account.token(), rig.namespace());
        let ports = [Port::reserve(), Port::reserve()];

        let defaults = [
            ("POD_NAME", id.clone()),
            (
                "POD_UID",
                format!(
                    "{:08x}-0000-4000-8000-{:012x}",
                    fastrand::u32(..),
                    fastrand::u32(..)
                ),
            ),
            ("LEASEHOLD_LEASE", self.lease),
            ("LEASEHOLD_LISTEN", ports[0].address().to_string()),
            ("LEASEHOLD_PROBE_LISTEN", ports[1].address().to_string()),
            ("LEASEHOLD_LOG_FORMAT", "json".to_owned()),
            ("KUBECONFIG", kubeconfig.path().display().to_string()),
        ];
        let duration = rig
            .lease_duration
            .map(|seconds| ("LEASEHOLD_LEASE_DURATION", format!("{seconds}s")));
        let defaults = defaults
            .into_iter()
            .chain(duration)
            .map(|(name, value)| (name.into(), value.into()));

        let mut candidates = lock(&rig.candidates);
        let witness = Witness {
            observer: rig.observer.clone(),
            candidate: candidates.len(),
            has_several: self.several.len() > 1,
            has_slots: self.env.iter().any(|(name, _)| name == "LEASEHOLD_SLOTS"),
            became_leader: Arc::default(),
        };
        candidates.push(proxy.as_ref().map(Proxy::request_log));
        Sidecar {
            id: id.clone(),
            binary: Mutex::new(self.binary),
            args: self.args,
            env: defaults.chain(self.env).collect(),
            runs: Mutex::default(),
            listeners: Mutex::new(ports.each_ref().map(|port| Client::new(port.address()))),
            polling: Mutex::default(),
            witness,
            proxy,
            relay: self.relay,
            account,
            kubeconfig,
            journal: rig.journal.clone(),
            _ports: ports,
        }
    }
}
