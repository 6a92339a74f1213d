//! From flags to checked values. Nothing later validates again.

pub mod address;
mod announce;
mod app;
mod cli;
pub mod duration;
mod flags;
pub mod names;
mod timings;

use std::fmt;

pub use address::Address;
pub use announce::{Announce, FENCE_LABEL, LEASE_LABEL, Pod};
pub use app::AppConfig;
pub use cli::{Cli, Command};
pub use flags::{LogFlags, LogFormat, SidecarFlags};

use crate::cluster::{Credentials, LeaseName};
use crate::election::{Candidate, Timings};

/// One message that names the flag, the value and the fix. The process exits with 2.
#[derive(Debug, PartialEq, Eq)]
pub struct ConfigError(pub String);

impl ConfigError {
    pub fn of(flag: &str, value: impl fmt::Display, problem: impl fmt::Display) -> Self {
        let value = crate::text::clip(&value.to_string());
        Self(format!("invalid value '{value}' for '{flag}': {problem}"))
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

/// The system refused something that every start needs, such as a thread or a descriptor.
impl From<std::io::Error> for ConfigError {
    fn from(error: std::io::Error) -> Self {
        Self(format!("cannot start: {error}"))
    }
}

pub struct Config {
    pub lease: LeaseName,
    pub me: Candidate,
    pub pod_uid: Option<String>,
    pub timings: Timings,
    pub announce: Option<Announce>,
    pub credentials: Credentials,
    pub listen: Address,
    pub probe_listen: Address,
    pub app: AppConfig,
    pub log: LogFlags,
}

impl Config {
    pub fn new(flags: SidecarFlags) -> Result<Self, ConfigError> {
        let name = flags.lease.ok_or_else(|| {
            ConfigError(
                "'--lease' is missing: name the Lease to compete for, as in --lease my-app".into(),
            )
        })?;
        let timings = flags.timings.check()?;
        let id = match or_variable(flags.id, "POD_NAME", names::label_text)? {
            Some(id) => id,
            None => hostname()?,
        };
        let pod_uid = or_variable(flags.pod_uid, "POD_UID", names::label_text)?;
        let address = or_variable(flags.advertise, "POD_IP", names::label_text)?;
        let namespace = or_variable(flags.namespace, "POD_NAMESPACE", names::namespace)?;

        let credentials = Credentials::find(flags.kubeconfig)?;
        let namespace = match namespace {
            Some(namespace) => namespace,
            None => credentials.default_namespace()?,
        };
        let incarnation = pod_uid
            .clone()
            .unwrap_or_else(|| format!("{:016x}", random_seed()));
        let lease = LeaseName { namespace, name };
        Ok(Self {
            announce: (flags.announce).check(&lease, pod_uid.as_deref(), address.as_deref())?,
            lease,
            me: Candidate {
                identity: format!("{id}_{incarnation}").into(),
                id: id.into(),
                address: address.map(Into::into),
            },
            pod_uid,
            timings,
            credentials,
            listen: flags.listen,
            probe_listen: flags.probe_listen,
            app: flags.app.check()?,
            log: flags.log,
        })
    }
}

/// From the system's generator, which std's hasher is keyed with. Identities must never collide.
pub fn random_seed() -> u64 {
    std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), 0)
}

/// An empty variable counts as unset.
pub fn variable(name: &str) -> Option<String> {
    let value = std::env::var_os(name).filter(|value| !value.is_empty())?;
    Some(value.to_string_lossy().into_owned())
}

/// A flag's value, else that of a variable from the downward API.
pub fn or_variable<T>(
    flag: Option<T>,
    name: &str,
    parse: fn(&str) -> Result<T, String>,
) -> Result<Option<T>, ConfigError> {
    match (flag, variable(name)) {
        (None, Some(value)) => parse(&value)
            .map(Some)
            .map_err(|problem| ConfigError::of(name, value, problem)),
        (flag, _) => Ok(flag),
    }
}

fn hostname() -> Result<String, ConfigError> {
    let name = rustix::system::uname()
        .nodename()
        .to_string_lossy()
        .into_owned();
    names::label_text(&name)
        .map_err(|problem| ConfigError(format!("the hostname is no id: {problem}; set '--id'")))
}
