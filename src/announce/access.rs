//! The permissions that each feature needs beyond the Lease.

use std::fmt;

use super::service::Family;

/// One entry of a Role's `rules`.
#[derive(Clone)]
pub struct Rule {
    pub group: &'static str,
    pub resource: &'static str,
    /// Empty for every object of the kind.
    pub names: Vec<String>,
    pub verbs: &'static [&'static str],
}

impl Rule {
    pub fn service(name: &str) -> Self {
        Self {
            names: vec![name.to_owned()],
            ..Self::core("services", &["get", "watch"])
        }
    }

    pub fn slices(service: &str) -> Self {
        Self {
            group: "discovery.k8s.io",
            resource: "endpointslices",
            names: Family::BOTH.map(|family| family.slice(service)).to_vec(),
            verbs: &["get", "watch", "create", "update", "patch"],
        }
    }

    pub fn named_ports() -> Self {
        Self::core("pods", &["get"])
    }

    pub fn labels() -> Self {
        Self::core("pods", &["get", "list", "patch"])
    }

    pub fn events() -> Self {
        Self::core("events", &["create"])
    }

    fn core(resource: &'static str, verbs: &'static [&'static str]) -> Self {
        Self {
            group: "",
            resource,
            names: Vec::new(),
            verbs,
        }
    }

    /// Where such objects are.
    pub fn path(&self, namespace: &str) -> String {
        let resource = self.resource;
        match self.group {
            "" => format!("/api/v1/namespaces/{namespace}/{resource}"),
            group => format!("/apis/{group}/v1/namespaces/{namespace}/{resource}"),
        }
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (group, resource) = (self.group, self.resource);
        write!(
            formatter,
            "{{apiGroups: [{group:?}], resources: [{resource}], "
        )?;
        if !self.names.is_empty() {
            write!(formatter, "resourceNames: {:?}, ", self.names)?;
        }
        write!(formatter, "verbs: [{}]}}", self.verbs.join(", "))
    }
}
