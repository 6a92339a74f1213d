//! What the cluster sees of the election: a Service's slices, a label, the proxy and Events. No
//! renewal waits for any of it.

mod events;
pub mod label;
mod objects;
pub mod pod;
pub mod proxy;
mod reconcile;
pub mod service;
mod slice;
pub mod target;
mod vacancy;

use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;

use self::events::Recorder;
pub use self::events::rule as events_rule;
use self::label::LabelReconciler;
use self::objects::Throttle;
use self::pod::Pod;
use self::reconcile::follow;
use self::service::ServiceReconciler;
use crate::cluster::Client;
use crate::sidecar::{Elections, Handle, Part};

/// After the release, the withdrawal, the label and the last event together get one retry period,
/// within these bounds.
const SHORTEST_WIND_UP: Duration = Duration::from_secs(3);
const LONGEST_WIND_UP: Duration = Duration::from_secs(10);

pub struct Settings {
    pub service: Option<String>,
    pub label: Option<String>,
    pub events: bool,
    pub pod: Pod,
}

/// Gives what to wait for once the election has ended.
pub fn start(
    settings: Settings,
    client: Client,
    all: &Elections,
) -> impl Future<Output = ()> + use<> {
    let each = all
        .iter()
        .map(|it| start_one(&settings, client.clone(), it.clone()));
    join_all(each).map(drop)
}

fn start_one(
    settings: &Settings,
    client: Client,
    handle: Handle,
) -> impl Future<Output = ()> + use<> {
    let throttle = Throttle::new(client, handle.clone());
    let (pod, mut tasks) = (settings.pod.clone(), Vec::new());
    if let Some(name) = settings.service.clone() {
        let service = ServiceReconciler::new(name, pod.clone(), &throttle);
        tasks.push(tokio::spawn(follow(service, Part::Service, handle.clone())));
    }
    if let Some(key) = settings.label.clone() {
        let label = LabelReconciler::new(key, pod.clone(), &throttle);
        tasks.push(tokio::spawn(follow(label, Part::Label, handle.clone())));
    }
    if settings.events {
        tasks.push(tokio::spawn(Recorder::new(pod, &throttle).run()));
    }
    async move {
        let report = handle.snapshot().report.clone();
        // If even the release did not get through, nothing will.
        if report.released || report.rival.is_some() {
            let period = handle.settings.timings.retry_period;
            let limit = period.clamp(SHORTEST_WIND_UP, LONGEST_WIND_UP);
            let _ = tokio::time::timeout(limit, join_all(tasks)).await;
        }
    }
}
