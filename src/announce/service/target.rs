//! Where a Service's traffic should go on this pod. No I/O.

use std::net::IpAddr;

use serde_json::{Value, json};

use crate::config::Pod;
use crate::text::clip;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    V4,
    V6,
}

impl Family {
    pub const BOTH: [Self; 2] = [Self::V4, Self::V6];

    pub fn name(self) -> &'static str {
        match self {
            Self::V4 => "IPv4",
            Self::V6 => "IPv6",
        }
    }

    pub fn slice(self, service: &str) -> String {
        format!("{service}-leasehold-{}", self.name().to_lowercase())
    }

    fn of(ip: IpAddr) -> Self {
        if ip.is_ipv4() { Self::V4 } else { Self::V6 }
    }
}

#[derive(Default)]
pub struct Target {
    pub service: String,
    /// `None` if the Service is missing.
    pub uid: Option<String>,
    pub headless: bool,
    /// As an EndpointSlice lists them.
    pub ports: Vec<Value>,
    /// What keeps some or all of the traffic from arriving, and the fix.
    pub fault: Option<String>,
    ips: Vec<IpAddr>,
}

impl Target {
    /// Whether some target port is a name, which only the pod's spec can resolve.
    pub fn needs_pod(service: &Value) -> bool {
        list(&service["spec"]["ports"]).any(|port| port["targetPort"].is_string())
    }

    /// What rules out a Service, whichever pod leads.
    fn objection(name: &str, service: Option<&Value>) -> Option<String> {
        let Some(spec) = service.map(|service| &service["spec"]) else {
            return Some(format!(
                "the Service {name} does not exist; create it, with no selector"
            ));
        };
        if spec["type"] == "ExternalName" {
            return Some(format!(
                "the Service {name} is an ExternalName, which has no endpoints; give it another type"
            ));
        }
        let selector = spec["selector"].as_object();
        selector.is_some_and(|labels| !labels.is_empty()).then(|| {
            format!("the Service {name} has a selector, so Kubernetes chooses its pods; create it again without one")
        })
    }

    pub fn of(name: &str, service: Option<&Value>, pod: &Pod, pod_spec: Option<&Value>) -> Self {
        let fault = Self::objection(name, service);
        let service = service.unwrap_or(&Value::Null);
        let spec = &service["spec"];
        let mut target = Self {
            service: name.to_owned(),
            uid: service["metadata"]["uid"].as_str().map(str::to_owned),
            headless: spec["clusterIP"] == "None",
            fault,
            ..Self::default()
        };
        if target.fault.is_none() {
            target.add_ips(spec, pod);
            for port in list(&spec["ports"]) {
                target.add_port(port, pod_spec.unwrap_or(&Value::Null));
            }
        }
        target
    }

    pub fn address(&self, family: Family) -> Option<IpAddr> {
        (self.ips.iter().copied()).find(|ip| Family::of(*ip) == family)
    }

    fn add_ips(&mut self, spec: &Value, pod: &Pod) {
        let served = |family: Family| list(&spec["ipFamilies"]).any(|name| name == family.name());
        self.ips = pod.ips.clone();
        self.ips.retain(|ip| served(Family::of(*ip)));
        let lacking = Family::BOTH
            .into_iter()
            .find(|family| served(*family) && self.address(*family).is_none());
        let local = ["externalTrafficPolicy", "internalTrafficPolicy"]
            .iter()
            .any(|policy| spec[policy] == "Local");
        let name = &self.service;
        // A headless Service with no selector gets both families, even in a cluster that has one.
        if let Some(family) = lacking.filter(|_| !self.headless || self.ips.is_empty()) {
            self.fault = Some(format!(
                "the Service {name} takes {}, and no such address of this pod is known; set POD_IPS from status.podIPs",
                family.name()
            ));
        } else if local && pod.node.is_none() {
            self.fault = Some(format!(
                "the Service {name} has a Local traffic policy; set NODE_NAME from spec.nodeName"
            ));
        }
    }

    fn add_port(&mut self, port: &Value, pod_spec: &Value) {
        let number = match &port["targetPort"] {
            Value::String(name) => match container_port(pod_spec, name, &port["protocol"]) {
                Some(number) => number,
                None => {
                    self.fault = Some(format!(
                        "the Service {} has the target port {}, but no container of this pod has a port with that name and protocol",
                        self.service,
                        clip(name)
                    ));
                    return;
                }
            },
            number => number,
        };
        let name = port["name"].as_str().unwrap_or_default();
        let mut entry = json!({"name": name, "protocol": port["protocol"], "port": number});
        if let Some(protocol) = port.get("appProtocol") {
            entry["appProtocol"] = protocol.clone();
        }
        self.ports.push(entry);
    }
}

/// As Kubernetes looks for it: in the containers, then in the native sidecars.
fn container_port<'a>(pod_spec: &'a Value, name: &str, protocol: &Value) -> Option<&'a Value> {
    let sidecars = list(&pod_spec["initContainers"]).filter(|it| it["restartPolicy"] == "Always");
    list(&pod_spec["containers"])
        .chain(sidecars)
        .flat_map(|container| list(&container["ports"]))
        .find(|port| port["name"] == name && port["protocol"] == *protocol)
        .map(|port| &port["containerPort"])
}

fn list(value: &Value) -> std::slice::Iter<'_, Value> {
    value.as_array().map_or(&[][..], Vec::as_slice).iter()
}
