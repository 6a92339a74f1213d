//! `--service`: the leader keeps a Service's EndpointSlices pointed at itself.

mod slice;
mod target;

use std::time::Duration;

use futures_util::future::{join, select_all, try_join};
use serde_json::Value;
use tokio::time::{Instant, sleep, sleep_until};
use tracing::info;

pub use self::target::{Family, Target};
use super::access::Rule;
use super::api::{Api, Objects, Problem, is_overdue_by, version};
use super::routing::{Route, Standing, still_leading};
use crate::cluster::{Change, WatchStream};
use crate::config::Pod;
use crate::election::Version;
use crate::sidecar::Handle;

/// kube-proxy applies one change a second, so a withdrawal just before the successor's write
/// would refuse connections for that long. The successor gets this much time to write first.
const SUCCESSORS_TURN: Duration = Duration::from_millis(500);
/// Also the longest that a watch can be dead unnoticed.
const WATCH_SECONDS: std::ops::Range<u64> = 120..150;
/// Bounds the cost of a fight with something that keeps undoing our writes.
const BETWEEN_REPAIRS: Duration = Duration::from_millis(500);

pub struct ServiceRoute {
    handle: Handle,
    pod: Pod,
    name: String,
    services: Objects,
    slices: Objects,
    pods: Objects,
    /// Read once, as a pod's ports never change.
    pod_spec: Option<Value>,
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

impl Route for ServiceRoute {
    async fn apply(&mut self, standing: Standing) -> Result<(), Problem> {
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
        let (mut snapshots, beat) = (self.handle.snapshots(), self.handle.who().timings.beat());
        let alive = tokio::select! {
            (alive, ..) = news => alive,
            () = sleep_until(watches.until) => false,
            // What silenced the election's connection may have silenced these.
            Ok(_) = snapshots.wait_for(|snapshot| is_overdue_by(snapshot, beat / 4)) => false,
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
        if version(&object) > known {
            return true;
        }
    }
    false
}

impl ServiceRoute {
    pub fn new(name: String, pod: Pod, api: &Api, handle: Handle) -> Self {
        Self {
            services: api.objects(Rule::service(&name), &pod.namespace),
            slices: api.objects(Rule::slices(&name), &pod.namespace),
            pods: api.objects(Rule::named_ports(), &pod.namespace),
            handle,
            pod,
            name,
            pod_spec: None,
            known: [0; 3],
            in_doubt: [None; 2],
            has_led: false,
            watches: None,
            applied: Instant::now(),
        }
    }

    async fn point_here(&mut self, token: Version) -> Result<(), Problem> {
        let (service, found) = try_join(self.services.get(&self.name), self.read_slices()).await?;
        self.known = [&service, &found[0], &found[1]].map(|it| it.as_ref().map_or(0, version));
        // Without the named ports we still take the traffic away from the old leader.
        let unread = self.read_pod_for(service.as_ref()).await.err();
        let target = Target::of(
            &self.name,
            service.as_ref(),
            &self.pod,
            self.pod_spec.as_ref(),
        );
        let mut outcome = Ok(());
        for (family, found) in Family::BOTH.into_iter().zip(found) {
            outcome = outcome.and(self.write_slice(family, found, &target, token).await);
        }
        outcome?;
        match unread.or(target.fault.map(Problem::lasting)) {
            Some(problem) => Err(problem),
            None => Ok(()),
        }
    }

    async fn read_pod_for(&mut self, service: Option<&Value>) -> Result<(), Problem> {
        if self.pod_spec.is_none() && service.is_some_and(Target::needs_pod) {
            let pod = self.pods.get(&self.pod.name).await?;
            self.pod_spec = pod.map(|pod| pod["spec"].clone());
        }
        Ok(())
    }

    async fn write_slice(
        &mut self,
        family: Family,
        found: Option<Value>,
        target: &Target,
        token: Version,
    ) -> Result<(), Problem> {
        let name = family.slice(&self.name);
        let found = match found {
            Some(found) => found,
            None if target.address(family).is_none() => return Ok(()),
            None => {
                let empty = slice::empty(&name, family, target);
                self.slices.apply(&name, &empty).await?
            }
        };
        let mark = (&*self.handle.who().me.identity.clone(), token);
        let mut wanted = slice::pointed(&found, family, target, &self.pod, mark);
        if wanted == found {
            return Ok(());
        }
        still_leading(&self.handle, token).await;
        self.in_doubt[family as usize] = Some(version(&found));
        let mut stored = self.slices.replace(&name, &wanted).await;
        // Some clusters let only those who may delete an object change its owner.
        if matches!(
            stored,
            Err(Problem {
                code: Some(403),
                ..
            })
        ) {
            slice::keep_owners(&mut wanted, &found);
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

    /// Also run at the start, for a pod whose last sidecar was killed before it could.
    async fn withdraw(&mut self) -> Result<(), Problem> {
        if self.has_led {
            sleep(SUCCESSORS_TURN).await;
        } else if self.handle.has_ended() {
            return Ok(());
        }
        let who = self.handle.who();
        for (family, found) in Family::BOTH.into_iter().zip(self.read_slices().await?) {
            let Some(found) = found else { continue };
            // Either way this version is from our own tenure, so it is no successor's write.
            if slice::points_at(&found, &who.me.identity)
                || self.in_doubt[family as usize] == Some(version(&found))
            {
                let name = family.slice(&self.name);
                let withdrawn = slice::withdrawn(found);
                self.slices.replace(&name, &withdrawn).await?;
                info!(slice = name, "withdrew this pod from the Service");
            }
        }
        self.has_led = false;
        Ok(())
    }

    async fn read_slices(&self) -> Result<[Option<Value>; 2], Problem> {
        let [v4, v6] = Family::BOTH.map(|family| family.slice(&self.name));
        let (v4, v6) = join(self.slices.get(&v4), self.slices.get(&v6)).await;
        Ok([v4?, v6?])
    }

    async fn watch(&self) -> Result<Watches, Problem> {
        let length = Duration::from_secs(fastrand::u64(WATCH_SECONDS));
        let [v4, v6] = Family::BOTH.map(|family| family.slice(&self.name));
        Ok(Watches {
            until: Instant::now() + length,
            streams: [
                self.services.watch(&self.name, length).await?,
                self.slices.watch(&v4, length).await?,
                self.slices.watch(&v6, length).await?,
            ],
        })
    }
}
