//! Starts what tells the cluster who leads, and gives it a moment to finish at the exit.

use std::time::Duration;

use tokio::task::JoinHandle;

use super::api::Api;
use super::events::Recorder;
use super::label::LabelRoute;
use super::routing::{Reporter, follow};
use super::service::ServiceRoute;
use crate::cluster::Credentials;
use crate::config::Announce;
use crate::sidecar::Handle;

/// After the release, the withdrawal, the label and the last event together get one retry period,
/// within these bounds.
const SHORTEST_FAREWELL: Duration = Duration::from_secs(3);
const LONGEST_FAREWELL: Duration = Duration::from_secs(10);

pub struct InCluster {
    handle: Handle,
    tasks: Vec<JoinHandle<()>>,
}

impl InCluster {
    pub fn start(settings: Option<Announce>, credentials: Credentials, handle: Handle) -> Self {
        let mut tasks = Vec::new();
        if let Some(Announce {
            service,
            label,
            events,
            pod,
        }) = settings
        {
            let api = Api::new(credentials, handle.clone());
            let [for_service, for_label] = Reporter::pair(&handle);
            if let Some(name) = service {
                let route = ServiceRoute::new(name, pod.clone(), &api, handle.clone());
                tasks.push(tokio::spawn(follow(route, for_service)));
            }
            if let Some(key) = label {
                let route = LabelRoute::new(key, pod.clone(), &api, handle.clone());
                tasks.push(tokio::spawn(follow(route, for_label)));
            }
            if events {
                tasks.push(tokio::spawn(Recorder::new(pod, &api, handle.clone()).run()));
            }
        }
        Self { handle, tasks }
    }

    /// For after the election has ended. If even the release did not get through, nothing will.
    pub async fn finish(self) {
        let report = self.handle.snapshots().borrow().report.clone();
        if report.released || report.rival.is_some() {
            let all = async {
                for task in self.tasks {
                    let _ = task.await;
                }
            };
            let period = self.handle.who().timings.retry_period;
            let limit = period.clamp(SHORTEST_FAREWELL, LONGEST_FAREWELL);
            let _ = tokio::time::timeout(limit, all).await;
        }
    }
}
