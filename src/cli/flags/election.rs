//! The flags that say who we are, and where we compete.

use std::path::PathBuf;

use clap::Args;

use super::leases;
use crate::cli::environment::{hostname, namespace_from, or_variable, source};
use crate::cluster::Credentials;
use crate::election::{Candidate, Sharing};
use crate::sidecar::Group;
use crate::util::{ConfigError, names, random_seed};

const SERVICE_ACCOUNT_NAMESPACE: &str = "/var/run/secrets/kubernetes.io/serviceaccount/namespace";

#[derive(Args)]
pub struct ElectionFlags {
    /// The Lease to compete for. Pods that give the same name elect one leader [required]
    #[arg(long, visible_alias = "election", value_name = "NAME", value_parser = leases::one)]
    pub lease: Option<String>,

    /// The Lease's namespace [default: POD_NAMESPACE, the service account's, the kubeconfig's]
    #[arg(long, visible_alias = "election-namespace", value_name = "NAME", value_parser = names::namespace)]
    namespace: Option<String>,

    /// The name under which this pod is reported [default: POD_NAME, the hostname]
    #[arg(long, value_parser = names::label_text)]
    id: Option<String>,

    /// Lets a restarted sidecar resume its pod's Lease at once. Never give two running sidecars
    /// the same id and uid [default: POD_UID]
    #[arg(long, value_name = "UID", value_parser = names::label_text)]
    pod_uid: Option<String>,

    /// The address at which followers can reach this pod while it leads [default: POD_IP]
    #[arg(long, value_name = "ADDRESS", value_parser = names::label_text)]
    advertise: Option<String>,

    /// The credentials to use [default: KUBECONFIG, the pod's service account, ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
}

impl ElectionFlags {
    /// Also gives the pod's uid, if that is known.
    pub fn candidate(
        &self,
        group: Option<&Group>,
    ) -> Result<(Candidate, Option<String>), ConfigError> {
        let given =
            |flag: &Option<String>, name| or_variable(flag.clone(), name, names::label_text);
        let uid = given(&self.pod_uid, "POD_UID")?;
        let incarnation = (uid.clone()).unwrap_or_else(|| format!("{:016x}", random_seed()));
        let id = given(&self.id, "POD_NAME")?.map_or_else(hostname, Ok)?;
        let slots = group.filter(|it| it.sharing == Sharing::Slots);
        let me = Candidate {
            group: group.map(|it| it.name.as_str().into()),
            slots: slots.map(|it| it.size),
            address: given(&self.advertise, "POD_IP")?.map(Into::into),
            ..Candidate::new(&id, &incarnation)
        };
        Ok((me, uid))
    }

    /// The credentials, and the Leases' namespace.
    pub fn cluster(self) -> Result<(Credentials, String), ConfigError> {
        let given = or_variable(self.namespace, "POD_NAMESPACE", names::namespace)?;
        let credentials = Credentials::load(source(self.kubeconfig, |_| false))?;
        let name = given
            .or_else(|| std::fs::read_to_string(SERVICE_ACCOUNT_NAMESPACE).ok())
            .unwrap_or_else(|| credentials.namespace());
        let namespace = namespace_from(&credentials, &name)?;
        Ok((credentials, namespace))
    }
}
