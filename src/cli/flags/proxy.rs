//! The flags of the proxy.

use std::net::IpAddr;
use std::time::Duration;

use clap::{Args, value_parser};

use crate::election::Timings;
use crate::net::Address;
use crate::peers::MOST_MAPPINGS;
use crate::routing::proxy::{Mapping, Settings};
use crate::util::{ConfigError, duration};

/// Beyond the lease duration: time for a dead leader's successor to take over and get ready.
const EXTRA_WAIT: Duration = Duration::from_secs(5);

#[derive(Args)]
#[command(next_help_heading = "Proxying to the leader")]
pub struct ProxyFlags {
    /// Take TCP connections at LISTEN, and pass them to TARGET in the leader's pod, as in
    /// :6380=localhost:6379. Repeatable. Opens the peer port
    #[arg(long, value_name = "LISTEN=TARGET", value_parser = mapping, value_delimiter = ',')]
    proxy: Vec<Mapping>,

    /// How long a new connection waits for a leader that takes it [default: the lease duration plus 5s]
    #[arg(long, value_name = "DURATION", value_parser = duration::positive, allow_hyphen_values = true)]
    proxy_wait: Option<Duration>,

    /// Beyond this many, new connections are closed
    #[arg(long, value_name = "COUNT", default_value = "10000")]
    #[arg(value_parser = value_parser!(u32).range(1..=1_000_000))]
    proxy_max_connections: u32,
}

fn mapping(text: &str) -> Result<Mapping, String> {
    const FORM: &str = "write LISTEN=TARGET, as in :6380=localhost:6379";
    let (listen, target) = text.trim().split_once('=').ok_or(FORM)?;
    let (listen, target): (Address, Address) = (listen.parse()?, target.parse()?);
    if listen.port == 0 || target.port == 0 || target.host.is_empty() {
        return Err(format!("both need a port, and the target a host; {FORM}"));
    }
    Ok(Mapping { listen, target })
}

/// Unless their hosts plainly differ. A name may stand for anything, such as this pod's Service.
fn may_be_same(one: &Address, other: &Address) -> bool {
    let ips = |address: &Address| {
        let is_plain = address.host == "localhost" || address.host.parse::<IpAddr>().is_ok();
        let found = is_plain.then(|| address.resolve().ok())??;
        let ips = Vec::from_iter(found.iter().map(|it| it.ip().to_canonical()));
        (!ips.iter().any(IpAddr::is_unspecified)).then_some(ips)
    };
    let hosts = ips(one).zip(ips(other));
    one.port == other.port
        && hosts.is_none_or(|(one, other)| one.iter().any(|ip| other.contains(ip)))
}

impl ProxyFlags {
    /// `taken` has the sidecar's other listeners, by flag.
    pub fn check(
        self,
        timings: Timings,
        taken: &[(&str, &Address)],
    ) -> Result<Option<Settings>, ConfigError> {
        for (index, Mapping { listen, target }) in self.proxy.iter().enumerate() {
            let mut listens = self.proxy.iter().map(|it| &it.listen);
            let taken_by = |address| taken.iter().find(|(_, it)| may_be_same(it, address));
            let problem = if index == MOST_MAPPINGS {
                format!("give it {MOST_MAPPINGS} times at most")
            } else if listens.clone().take(index).any(|it| it.port == listen.port) {
                "another '--proxy' listens on that port; give each its own".into()
            } else if let Some((flag, _)) = taken_by(listen) {
                format!("'{flag}' has that port; listen on another")
            } else if listens.any(|it| may_be_same(it, target)) {
                "the target may be the proxy itself, which is a loop; listen on another port than the app's".into()
            } else if let Some((flag, _)) = taken_by(target).filter(|it| it.0 != "--probe-listen") {
                format!(
                    "the target is the sidecar's own '{flag}', which is not for clients; name the app's port"
                )
            } else {
                continue;
            };
            return Err(ConfigError::of(
                "--proxy",
                format!("{listen}={target}"),
                problem,
            ));
        }
        Ok((!self.proxy.is_empty()).then(|| Settings {
            mappings: self.proxy,
            wait: (self.proxy_wait).unwrap_or(timings.lease_duration + EXTRA_WAIT),
            most_connections: self.proxy_max_connections,
        }))
    }
}
