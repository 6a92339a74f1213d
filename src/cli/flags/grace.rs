//! The flags for leading through an outage, and for the port that this needs.

use std::net::IpAddr;
use std::time::Duration;

use clap::Args;

use super::timings::lease_duration;
use crate::cli::environment::or_variable;
use crate::election::{Candidate, Timings};
use crate::net::Address;
use crate::peers;
use crate::status::millis;
use crate::util::duration::show;
use crate::util::{ConfigError, names};

#[derive(Args)]
#[command(next_help_heading = "Leading through an outage")]
pub struct GraceFlags {
    /// While the API server is down, the leader goes on for most of this long, as long as all other
    /// candidates agree. If all of them die, new pods wait this long [default: off]
    #[arg(long, value_name = "DURATION", value_parser = lease_duration, allow_hyphen_values = true)]
    outage_grace: Option<Duration>,

    /// Where the other pods' sidecars connect to this one. Open only with --outage-grace or --proxy
    #[arg(long, value_name = "HOST:PORT", default_value = ":4042")]
    pub peer_listen: Address,

    /// The address at which they reach that port [default: POD_IP and that port]
    #[arg(long, value_name = "HOST:PORT", value_parser = reachable)]
    peer_advertise: Option<Address>,
}

fn reachable(text: &str) -> Result<Address, String> {
    let address: Address = names::label_text(text)?.parse()?;
    let is_wildcard = (address.host.parse()).is_ok_and(|ip: IpAddr| ip.is_unspecified());
    if address.host.is_empty() || is_wildcard || address.port == 0 {
        return Err("name a host and a port that other pods can reach, as in 10.1.2.3:4042".into());
    }
    Ok(address)
}

fn ip(text: &str) -> Result<IpAddr, String> {
    let fix = "that is no IP address; set it from status.podIP, or give '--peer-advertise'";
    text.parse().map_err(|_| fix.into())
}

impl GraceFlags {
    /// `None` if no peer port is needed.
    pub fn apply(
        self,
        me: &mut Candidate,
        timings: Timings,
        has_pod_uid: bool,
        has_proxy: bool,
    ) -> Result<Option<peers::Settings>, ConfigError> {
        match self.outage_grace {
            Some(grace) => check(grace, timings, has_pod_uid)?,
            None if has_proxy => {}
            None => return Ok(None),
        }
        let advertise = match self.peer_advertise {
            Some(address) => address,
            None => Address {
                host: or_variable(None, "POD_IP", ip)?.map(|ip| ip.to_string()).ok_or_else(|| {
                    let problem = "the other candidates need an address for this one; set POD_IP from status.podIP, or '--peer-advertise'";
                    match self.outage_grace {
                        Some(grace) => ConfigError::of("--outage-grace", show(grace), problem),
                        None => ConfigError(format!("with '--proxy', {problem}")),
                    }
                })?,
                port: self.peer_listen.port,
            },
        };
        me.outage_grace = self.outage_grace;
        Ok(Some(peers::Settings {
            listen: self.peer_listen,
            advertise,
        }))
    }
}

fn check(grace: Duration, timings: Timings, has_pod_uid: bool) -> Result<(), ConfigError> {
    let refusal = |problem: &str| ConfigError::of("--outage-grace", show(grace), problem);
    if grace <= timings.lease_duration {
        let duration = show(timings.lease_duration);
        let problem = format!("it must be above the lease duration of {duration}");
        return Err(refusal(&problem));
    }
    // The first round begins two periods into a claim, and must end within it.
    if timings.renew_deadline < timings.retry_period * 5 / 2 {
        return Err(refusal(&format!(
            "a '--renew-deadline' of {} leaves no time to ask the peers; set '--retry-period' to {} or less",
            show(timings.renew_deadline),
            show(Duration::from_millis(millis(
                timings.renew_deadline * 2 / 5
            )))
        )));
    }
    if !has_pod_uid {
        return Err(refusal(
            "without a pod uid, a restarted sidecar would wait all that time for its own Lease; set POD_UID from metadata.uid, or '--pod-uid'",
        ));
    }
    Ok(())
}
