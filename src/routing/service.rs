//! `--service`: the leader keeps a Service's EndpointSlices pointed at itself.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{select_all, try_join};
use k8s_openapi::api::core::v1::{self as core, Service};
use k8s_openapi::api::discovery::v1::EndpointSlice;
use kube::core::params::Patch;
use kube::{Resource, ResourceExt};
use tokio::time::{Instant, sleep, sleep_until};
use tracing::info;

use super::objects::{Error, ErrorKind, Objects, Throttle};
use super::pod::{Pod, StoredPod};
use super::reconcile::{Reconciler, Standing, still_leading};
use super::slice;
use super::target::{Family, Target};
use super::vacancy::{self, SUCCESSORS_TURN};
use crate::cluster::{self, Change, Rule, WatchStream};
use crate::election::Version;
use crate::sidecar::Handle;
use crate::util::clock;

/// Also the longest that a watch can be dead unnoticed.
const WATCH_SECONDS: std::ops::Range<u32> = 120..150;
/// Bounds the cost of a fight with something that keeps undoing our writes.
const BETWEEN_REPAIRS: Duration = Duration::from_millis(500);

pub fn service_rule(name: &str) -> Rule {
    Rule::of::<Service>(&[name], &["get", "watch"])
}

pub fn slices_rule(service: &str) -> Rule {
    let [v4, v6] = Family::BOTH.map(|family| family.slice(service));
    Rule::of::<EndpointSlice>(&[&v4, &v6], &["get", "watch", "create", "update", "patch"])
}

pub fn named_ports_rule() -> Rule {
    Rule::of::<core::Pod>(&[], &["get"])
}

pub(super) struct ServiceReconciler {
    handle: Handle,
    pod: Pod,
    name: String,
    services: Objects,
    slices: Objects,
    pods: Objects,
    /// Read once, as a pod's ports never change.
    stored_pod: Option<StoredPod>,
    /// The latest version that we know of the Service and of each slice; 0 if it is missing.
    known: [Version; 3],
    /// For each slice, the version on which a write of ours may yet land.
    in_doubt: [Option<Version>; 2],
    has_led: bool,
    watches: Option<Watches>,
    applied: Instant,
}

/// On the Service and on each slice.
struct Watches {
    streams: [WatchStream; 3],
    until: Instant,
}

impl Reconciler for ServiceReconciler {
    async fn apply(&mut self, standing: Standing) -> Result<(), Error> {
        // Put back only on success, so that whatever goes wrong, the next ones are new.
        let watches = self.watches.take();
        let token = match standing {
            Standing::Starting => return Ok(()),
            Standing::Follower => return self.withdraw().await,
            Standing::Leader(token) => token,
        };
        self.has_led = true;
        self.point_here(token).await?;
        self.applied = Instant::now();
        self.watches = Some(match watches {
            Some(watches) => watches,
            None => {
                // Traffic first. But a watch does not tell of a deletion from before it opened.
                let watches = self.watch().await?;
                self.point_here(token).await?;
                watches
            }
        });
        Ok(())
    }

    async fn await_drift(&mut self) {
        let Some(mut watches) = self.watches.take() else {
            return;
        };
        let streams = watches.streams.iter_mut().zip(self.known);
        let news = select_all(streams.map(|(stream, known)| Box::pin(news(stream, known))));
        let beat = self.handle.settings.timings.beat();
        let alive = tokio::select! {
            (alive, ..) = news => alive,
            () = sleep_until(watches.until) => false,
            // What silenced the election's connection may have silenced these.
            Ok(()) = self.handle.wait_for(|it| it.overdue(clock::now()) >= beat / 4) => false,
        };
        if alive {
            sleep_until(self.applied + BETWEEN_REPAIRS).await;
            self.watches = Some(watches);
        } else {
            // If the API server is gone, the election has noticed by then, and sets our pace.
            sleep(beat * 2).await;
        }
    }
}

/// Waits for a change after `known`. False if the watch ends first.
async fn news(stream: &mut WatchStream, known: Version) -> bool {
    while let Ok(Some(Change::Stored(object) | Change::Deleted(object))) = stream.next().await {
        if cluster::version(object.get()).is_ok_and(|version| version > known) {
            return true;
        }
    }
    false
}

impl ServiceReconciler {
    pub fn new(name: String, pod: Pod, throttle: &Arc<Throttle>) -> Self {
        Self {
            services: throttle.objects(service_rule(&name), &pod.namespace),
            slices: throttle.objects(slices_rule(&name), &pod.namespace),
            pods: throttle.objects(named_ports_rule(), &pod.namespace),
            handle: throttle.handle.clone(),
            pod,
            name,
            stored_pod: None,
            known: [0; 3],
            in_doubt: [None; 2],
            has_led: false,
            watches: None,
            applied: Instant::now(),
        }
    }

    async fn point_here(&mut self, token: Version) -> Result<(), Error> {
        let service = self.services.get::<Service>(&self.name);
        let (service, found) = try_join(service, self.read_slices()).await?;
        let [v4, v6] = found.each_ref().map(|it| it.as_ref().map_or(0, version));
        self.known = [service.as_ref().map_or(0, version), v4, v6];
        let mut outcome = Ok(());
        if self.stored_pod.is_none() && service.as_ref().is_some_and(Target::needs_pod) {
            // Without the named ports we still take the traffic away from the old leader.
            outcome = (self.pods.get(&self.pod.name).await).map(|pod| self.stored_pod = pod);
        }
        let target = Target::of(&self.name, service, &self.pod, self.stored_pod.as_ref());
        let mut written = Ok(());
        for (family, found) in Family::BOTH.into_iter().zip(found) {
            written = written.and(self.write_slice(family, found, &target, token).await);
        }
        written.and(outcome)?;
        (target.fault).map_or(Ok(()), |fault| Err(Error::misconfigured(fault)))
    }

    async fn write_slice(
        &mut self,
        family: Family,
        found: Option<EndpointSlice>,
        target: &Target,
        token: Version,
    ) -> Result<(), Error> {
        let name = family.slice(&self.name);
        let found = match found {
            Some(found) => found,
            None if target.address(family).is_none() => return Ok(()),
            None => {
                // The one way to create an object that a Role can limit by name.
                let empty = Patch::Apply(slice::empty(family, target));
                self.slices.patch(&name, empty).await?
            }
        };
        let mark = (&*self.handle.settings.me.identity, token);
        let mut wanted = slice::pointed(found.clone(), family, target, &self.pod, mark);
        if wanted == found {
            return Ok(());
        }
        still_leading(&self.handle, token).await;
        self.in_doubt[family as usize] = Some(version(&found));
        let mut stored = self.slices.replace(&name, &wanted).await;
        // Some clusters let only those who may delete an object change its owner.
        if let Err(Error(ErrorKind::Forbidden, _)) = stored {
            wanted.metadata.owner_references = found.metadata.owner_references.clone();
            if wanted == found {
                return Ok(());
            }
            stored = self.slices.replace(&name, &wanted).await;
        }
        self.known[1 + family as usize] = version(&stored?);
        if target.address(family).is_some() {
            info!(slice = name, "pointed the Service at this pod");
        }
        Ok(())
    }

    /// Empties a slice that points at this pod, also for a sidecar that was killed before it could.
    /// While nobody leads, it empties one that points at another pod too.
    async fn withdraw(&mut self) -> Result<(), Error> {
        if self.has_led {
            sleep(SUCCESSORS_TURN).await;
        } else if self.handle.has_ended() {
            return Ok(());
        }
        let vacancy = self.handle.snapshot().vacancy();
        for (family, found) in Family::BOTH.into_iter().zip(self.read_slices().await?) {
            let Some(found) = found else { continue };
            // In each case this version is from before any successor's write, so it cannot undo one.
            let message = if slice::points_at(&found, &self.handle.settings.me.identity)
                || self.in_doubt[family as usize] == Some(version(&found))
            {
                "withdrew this pod from the Service"
            } else if let Some(since) = vacancy
                && !found.endpoints.is_empty()
                && vacancy::is_confirmed(&self.handle, since).await
            {
                "withdrew the last leader from the Service, as nobody leads"
            } else {
                continue;
            };
            let name = family.slice(&self.name);
            self.slices.replace(&name, &slice::withdrawn(found)).await?;
            info!(slice = name, "{message}");
        }
        self.has_led = false;
        Ok(())
    }

    async fn read_slices(&self) -> Result<[Option<EndpointSlice>; 2], Error> {
        let [v4, v6] = Family::BOTH.map(|family| family.slice(&self.name));
        let (v4, v6) = tokio::join!(self.slices.get(&v4), self.slices.get(&v6));
        Ok([v4?, v6?])
    }

    async fn watch(&self) -> Result<Watches, Error> {
        let seconds = fastrand::u32(WATCH_SECONDS);
        let [v4, v6] = Family::BOTH.map(|family| family.slice(&self.name));
        Ok(Watches {
            until: Instant::now() + Duration::from_secs(seconds.into()),
            streams: [
                self.services.watch(&self.name, seconds).await?,
                self.slices.watch(&v4, seconds).await?,
                self.slices.watch(&v6, seconds).await?,
            ],
        })
    }
}

fn version(object: &impl Resource) -> Version {
    let text = object.resource_version();
    text.and_then(|text| text.parse().ok()).unwrap_or(0)
}
