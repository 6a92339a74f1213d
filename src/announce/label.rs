//! `--label`: each pod labels itself, and the leader takes `leader` off all others.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{sleep, timeout};
use tracing::info;

use super::access::Rule;
use super::api::{Api, Objects, Problem, version};
use super::routing::{Route, Standing, still_leading};
use crate::config::{FENCE_LABEL, LEASE_LABEL, Pod, names};
use crate::election::Version;
use crate::sidecar::Handle;

const LEADER: &str = "leader";
const FOLLOWER: &str = "follower";

/// The leader checks every third of the lease duration, within these bounds.
const SOONEST_CHECK: Duration = Duration::from_secs(1);
const LATEST_CHECK: Duration = Duration::from_secs(10);

pub struct LabelRoute {
    handle: Handle,
    pod: Pod,
    key: String,
    pods: Objects,
    /// What our pod was last labelled for. `None` while a write of ours may yet land.
    applied: Option<Standing>,
}

impl Route for LabelRoute {
    async fn apply(&mut self, standing: Standing) -> Result<(), Problem> {
        match standing {
            Standing::Leader(token) => return self.lead(token).await,
            // A restarted leader that resumes at once should not drop out of its Service.
            Standing::Starting => {
                let _ = timeout(self.handle.who().timings.beat(), self.handle.ended()).await;
            }
            Standing::Follower => {}
        }
        if self.applied != Some(Standing::Follower) {
            self.label_self(Standing::Follower).await?;
        }
        Ok(())
    }

    async fn await_drift(&mut self) {
        let duration = self.handle.who().timings.lease_duration;
        sleep((duration / 3).clamp(SOONEST_CHECK, LATEST_CHECK)).await;
    }
}

impl LabelRoute {
    pub fn new(key: String, pod: Pod, api: &Api, handle: Handle) -> Self {
        Self {
            pods: api.objects(Rule::labels(), &pod.namespace),
            handle,
            pod,
            key,
            applied: None,
        }
    }

    async fn lead(&mut self, token: Version) -> Result<(), Problem> {
        let standing = Standing::Leader(token);
        let is_new = self.applied != Some(standing);
        let mut outcome = Ok(());
        if is_new {
            outcome = self.label_self(standing).await;
        }
        let lease = &self.handle.who().lease.name;
        let leaders = format!("{LEASE_LABEL}={lease},{}={LEADER}", self.key);
        let (ours, others): (Vec<_>, Vec<_>) = (self.pods.list(&leaders).await?.into_iter())
            .partition(|pod| pod["metadata"]["name"] == self.pod.name);
        if !is_new && ours.is_empty() {
            outcome = self.label_self(standing).await;
        }
        for pod in others {
            still_leading(&self.handle, token).await;
            outcome = outcome.and(self.write(&pod, FOLLOWER).await);
        }
        outcome
    }

    /// Writes even if the label looks right: a late write, ours or another's, may be on its way.
    async fn label_self(&mut self, standing: Standing) -> Result<(), Problem> {
        let found = self.pods.get(&self.pod.name).await?;
        let pod = own_pod(&self.pod, found).map_err(Problem::lasting)?;
        let mut value = FOLLOWER;
        if let Standing::Leader(token) = standing {
            still_leading(&self.handle, token).await;
            value = LEADER;
        }
        self.applied = None;
        self.write(&pod, value).await?;
        self.applied = Some(standing);
        Ok(())
    }

    async fn write(&self, pod: &Value, value: &str) -> Result<(), Problem> {
        let name = names::object(pod["metadata"]["name"].as_str().unwrap_or_default())
            .map_err(|_| Problem::lasting("the API server gave a pod with no valid name".into()))?;
        let version = version(pod).to_string();
        let labels = json!({
            &self.key: value,
            LEASE_LABEL: self.handle.who().lease.name,
            FENCE_LABEL: version,
        });
        let patch = json!({"metadata": {"resourceVersion": version, "labels": labels}});
        self.pods.merge(&name, &patch).await?;
        info!(pod = name, label = self.key, value, "labelled a pod");
        Ok(())
    }
}

/// A StatefulSet gives the name to a new pod while the old one may still be running.
pub fn own_pod(pod: &Pod, found: Option<Value>) -> Result<Value, String> {
    let Pod {
        namespace, name, ..
    } = pod;
    let found = found.ok_or_else(|| {
        format!("there is no pod {namespace}/{name} to label; set POD_NAME and POD_NAMESPACE from the downward API")
    })?;
    match &pod.uid {
        Some(uid) if found["metadata"]["uid"] != *uid => Err(format!(
            "the pod {namespace}/{name} does not have our uid, so it is not ours to label; set POD_UID from metadata.uid"
        )),
        _ => Ok(found),
    }
}
