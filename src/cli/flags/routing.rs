//! The flags that tell the cluster who leads: `--service`, `--label` and `--events`.

use std::net::IpAddr;

use clap::Args;
use clap::builder::BoolishValueParser;

use crate::cli::environment::{hostname, or_variable};
use crate::routing::Settings;
use crate::routing::label::{FENCE_LABEL, LEASE_LABEL};
use crate::routing::pod::Pod;
use crate::sidecar;
use crate::util::{ConfigError, names};

const LONGEST_LABEL_WORD: usize = 63;

#[derive(Args)]
#[command(next_help_heading = "Routing and events")]
pub struct RoutingFlags {
    /// Point this Service, which must have no selector, at the leader. Needs POD_IP, or POD_IPS
    /// for dual stack
    #[arg(long, value_name = "NAME", value_parser = names::namespace)]
    pub service: Option<String>,

    /// Set this label of the pod to leader or follower. The pod is POD_NAME, else the hostname
    #[arg(long, value_name = "KEY", value_parser = label_key)]
    pub label: Option<String>,

    /// Record becoming leader, stepping down and losing the lead as Kubernetes Events
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    events: Option<bool>,
}

impl RoutingFlags {
    /// `None` if none is given.
    pub fn check(
        self,
        sidecar::Settings { me, lease, .. }: &sidecar::Settings,
        uid: Option<String>,
    ) -> Result<Option<Settings>, ConfigError> {
        let events = self.events == Some(true);
        if self.service.is_none() && self.label.is_none() && !events {
            return Ok(None);
        }
        if let Some(key) = &self.label
            && lease.name.len() > LONGEST_LABEL_WORD
        {
            let problem = format!(
                "the Lease's name becomes a label too, so shorten '--lease' to {LONGEST_LABEL_WORD} characters"
            );
            return Err(ConfigError::of("--label", key, problem));
        }
        let pod = Pod {
            namespace: or_variable(None, "POD_NAMESPACE", names::namespace)?
                .unwrap_or_else(|| lease.namespace.clone()),
            name: match or_variable(None, "POD_NAME", names::object)? {
                Some(name) => name,
                None => names::object(&hostname()?.to_lowercase()).map_err(|_| {
                    ConfigError("the hostname is no pod's name; set POD_NAME".into())
                })?,
            },
            uid,
            node: or_variable(None, "NODE_NAME", names::object)?,
            ips: match &self.service {
                Some(service) => pod_ips(service, me.address.as_deref())?,
                None => Vec::new(),
            },
        };
        Ok(Some(Settings {
            service: self.service,
            label: self.label,
            events,
            pod,
        }))
    }
}

fn pod_ips(service: &str, address: Option<&str>) -> Result<Vec<IpAddr>, ConfigError> {
    let ips = match or_variable(None, "POD_IPS", ip_list)? {
        None => or_variable(None, "POD_IP", ip_list)?,
        found => found,
    };
    ips.or_else(|| ip_list(address?).ok()).ok_or_else(|| {
        let problem = "the pod's IP is not known; set POD_IP from the downward API's status.podIP";
        ConfigError::of("--service", service, problem)
    })
}

fn ip_list(text: &str) -> Result<Vec<IpAddr>, String> {
    let ips: Result<_, _> = text.split(',').map(|ip| ip.trim().parse()).collect();
    ips.map_err(|_| "write IP addresses with commas between them, as in 10.0.0.7,fd00::7".into())
}

fn label_key(key: &str) -> Result<String, String> {
    if [LEASE_LABEL, FENCE_LABEL].contains(&key) {
        return Err("leasehold sets that label for itself; use leasehold/role, for example".into());
    }
    let (prefix, name) = key.split_once('/').unwrap_or(("none", key));
    let plain = |c: char| c.is_ascii_alphanumeric();
    let valid = names::object(prefix).is_ok()
        && name.len() <= LONGEST_LABEL_WORD
        && name.starts_with(plain)
        && name.ends_with(plain)
        && name.chars().all(|c| plain(c) || "-_.".contains(c));
    valid.then(|| key.to_owned()).ok_or_else(|| {
        format!(
            "give only the key: up to {LONGEST_LABEL_WORD} letters, digits, '-', '_' and '.', with a letter \
             or digit at each end and optionally a domain in front, as in example.com/role"
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn label_keys_are_checked_as_kubernetes_would() {
        for key in ["role", "Is_Leader.v2", "example.com/role"] {
            assert!(label_key(key).is_ok(), "{key}");
        }
        let long = "a".repeat(64);
        for key in [
            "",
            "/a",
            "a/",
            "a/b/c",
            "A/b",
            "-a",
            "a=b",
            "a,b",
            &long,
            LEASE_LABEL,
        ] {
            assert!(label_key(key).is_err(), "{key}");
        }
    }
}
