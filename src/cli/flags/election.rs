//! The flags that say who we are, and where we compete.

use std::path::PathBuf;

use clap::Args;

use super::leases::{self, GroupFlags};
use crate::cli::environment::{hostname, kubeconfigs, or_variable, variable};
use crate::cluster::{Credentials, LeaseName, Source};
use crate::election::{Candidate, Sharing, Timings};
use crate::sidecar::Settings;
use crate::util::{ConfigError, names, random_seed};

const SERVICE_ACCOUNT_NAMESPACE: &str = "/var/run/secrets/kubernetes.io/serviceaccount/namespace";

#[derive(Args)]
pub struct ElectionFlags {
    /// The Lease to compete for. Pods that give the same name elect one leader [required]
    #[arg(long, visible_alias = "election", value_name = "NAME", value_parser = leases::one)]
    lease: Option<String>,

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
    pub fn pod_uid(&self) -> Result<Option<String>, ConfigError> {
        or_variable(self.pod_uid.clone(), "POD_UID", names::label_text)
    }

    pub fn check(
        self,
        group: GroupFlags,
        timings: Timings,
    ) -> Result<(Vec<Settings>, Credentials), ConfigError> {
        let incarnation = (self.pod_uid()?).unwrap_or_else(|| format!("{:016x}", random_seed()));
        let leases = group.check(self.lease)?;
        let id = or_variable(self.id, "POD_NAME", names::label_text)?.map_or_else(hostname, Ok)?;
        let group = leases[0].1.as_ref();
        let me = Candidate {
            group: group.map(|it| it.name.as_str().into()),
            slots: group
                .filter(|it| it.sharing == Sharing::Slots)
                .map(|it| it.size),
            address: or_variable(self.advertise, "POD_IP", names::label_text)?.map(Into::into),
            ..Candidate::new(&id, &incarnation)
        };
        let namespace = or_variable(self.namespace, "POD_NAMESPACE", names::namespace)?;
        // The first source that is there must work: falling back would hide a broken kubeconfig.
        let credentials = Credentials::load(match (self.kubeconfig, kubeconfigs()) {
            (Some(path), _) => Source::Flag(path),
            (None, Some(paths)) => Source::Variable(paths),
            (None, None) if variable("KUBERNETES_SERVICE_HOST").is_some() => Source::InCluster,
            (None, None) => Source::Home(std::env::home_dir().unwrap_or_else(|| "/".into())),
        })?;
        let namespace = namespace.map_or_else(|| default_namespace(&credentials), Ok)?;
        let settings = |(name, group)| Settings {
            me: me.clone(),
            lease: LeaseName {
                namespace: namespace.clone(),
                name,
            },
            timings,
            group,
        };
        Ok((leases.into_iter().map(settings).collect(), credentials))
    }
}

fn default_namespace(credentials: &Credentials) -> Result<String, ConfigError> {
    let of_pod = std::fs::read_to_string(SERVICE_ACCOUNT_NAMESPACE);
    let namespace = of_pod.unwrap_or_else(|_| credentials.namespace());
    names::namespace(namespace.trim()).map_err(|problem| {
        let problem = format!("{problem}; it came from {credentials}");
        ConfigError::of("--namespace", &namespace, problem)
    })
}
