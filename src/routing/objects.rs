//! Routing's requests: when each may leave, and how long it is waited for.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use kube::core::params::{ListParams, Patch, PatchParams};
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::cluster::{self, ApiRequest, Client, Failure, Grounds, Reuse, Rule, WatchStream};
use crate::election::Moment;
use crate::net::Progress;
use crate::sidecar::{Handle, Snapshot};
use crate::util::clock;

/// A request is given a few times what the last of its kind took, within these bounds. So a hung
/// one is soon sent again, and a slow server or admission webhook is still waited for.
const SHORTEST_PATIENCE: Duration = Duration::from_secs(2);
const LONGEST_PATIENCE: Duration = Duration::from_secs(30);
/// A connection that has been idle for longer may have died unnoticed.
const TRUSTED_IDLENESS: Duration = Duration::from_secs(15);

#[derive(Debug, thiserror::Error)]
#[error("{1}")]
pub struct Error(pub ErrorKind, pub String);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ErrorKind {
    Missing,
    Conflict,
    Forbidden,
    Misconfigured,
    /// It may pass by itself.
    Other,
}

impl Error {
    pub fn misconfigured(message: String) -> Self {
        Self(ErrorKind::Misconfigured, message)
    }

    /// The object has changed or gone since it was read.
    pub fn is_lost_race(&self) -> bool {
        matches!(self.0, ErrorKind::Missing | ErrorKind::Conflict)
    }

    pub fn needs_a_person(&self) -> bool {
        matches!(self.0, ErrorKind::Forbidden | ErrorKind::Misconfigured)
    }
}

/// Whether the election has been waiting for the API server for longer than it ever should.
pub fn struggles(snapshot: &Snapshot) -> bool {
    snapshot.overdue(clock::now()) >= snapshot.settings.timings.beat() / 2
}

/// Shared by one election's routing. The election uses other connections.
pub struct Throttle {
    client: Client,
    pub handle: Handle,
    reuse_until: Mutex<Moment>,
    next_turn: Mutex<Moment>,
}

impl Throttle {
    pub fn new(client: Client, handle: Handle) -> Arc<Self> {
        Arc::new(Self {
            client,
            handle,
            reuse_until: Mutex::default(),
            next_turn: Mutex::default(),
        })
    }

    pub fn objects(self: &Arc<Self>, rule: Rule, namespace: &str) -> Objects {
        Objects {
            throttle: self.clone(),
            all: rule.requests(namespace),
            rule,
            patience: Mutex::default(),
        }
    }

    /// An election in trouble uses most of what one sidecar may send. All else then shares one
    /// request in two beats, which still gets somewhere with a server that is only slow.
    async fn turn(&self) {
        let mut snapshots = self.handle.snapshots();
        while struggles(&snapshots.borrow_and_update()) {
            let (now, gap) = (clock::now(), self.handle.settings.timings.beat() * 2);
            let wait = self.next_turn.lock().since(now);
            if wait.is_zero() {
                return *self.next_turn.lock() = now + gap;
            }
            if let Ok(Err(_ended)) = tokio::time::timeout(wait, snapshots.changed()).await {
                return;
            }
        }
    }
}

/// The objects of one kind in one namespace.
pub struct Objects {
    throttle: Arc<Throttle>,
    all: kube::core::Request,
    rule: Rule,
    /// By verb.
    patience: Mutex<BTreeMap<&'static str, Duration>>,
}

impl Objects {
    /// `None` if there is no such object.
    pub async fn get<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, Error> {
        let request = self.all.get(name, &Default::default());
        match self.send("read", request).await {
            Err(Error(ErrorKind::Missing, _)) => Ok(None),
            found => found.map(Some),
        }
    }

    /// Only their metadata, from the API server's cache.
    pub async fn list<T: DeserializeOwned>(&self, labels: &str) -> Result<T, Error> {
        let which = ListParams::default().labels(labels).at("0");
        self.send("read", self.all.list_metadata(&which)).await
    }

    pub async fn create(&self, object: &impl Serialize) -> Result<Value, Error> {
        let request = self.all.create(&Default::default(), json(object));
        self.send("write", request).await
    }

    pub async fn replace<T: Serialize + DeserializeOwned>(
        &self,
        name: &str,
        object: &T,
    ) -> Result<T, Error> {
        let request = self.all.replace(name, &Default::default(), json(object));
        self.send("write", request).await
    }

    pub async fn patch<T: DeserializeOwned>(
        &self,
        name: &str,
        patch: Patch<impl Serialize>,
    ) -> Result<T, Error> {
        let how = PatchParams::apply("leasehold");
        self.send("write", self.all.patch(name, &how, &patch)).await
    }

    /// Starts from the cached state, as the object's own version may be too old to watch from.
    pub async fn watch(&self, name: &str, seconds: u32) -> Result<WatchStream, Error> {
        let request = cluster::watch_request(&self.all, name, 0, seconds);
        let opened = self.attempt("watch", |reuse, progress| async move {
            self.throttle.client.watch(request, reuse, &progress).await
        });
        opened.await
    }

    async fn send<T: DeserializeOwned>(
        &self,
        verb: &'static str,
        request: ApiRequest,
    ) -> Result<T, Error> {
        let answer = self.attempt(verb, |reuse, progress| async move {
            let client = &self.throttle.client;
            let (object, _) = client.fetch(request, reuse, &progress).await?;
            // A write on an object with no version would not be fenced.
            cluster::version(object.get()).map(|_| object)
        });
        cluster::typed(&answer.await?).map_err(|it| self.error(verb, it))
    }

    async fn attempt<T, F: Future<Output = Result<T, Failure>>>(
        &self,
        verb: &'static str,
        request: impl FnOnce(Reuse, Progress) -> F,
    ) -> Result<T, Error> {
        self.throttle.turn().await;
        let (sent, progress) = (clock::now(), Progress::default());
        let learnt = self.patience.lock().get(verb).copied().unwrap_or_default();
        let limit = learnt.clamp(SHORTEST_PATIENCE, LONGEST_PATIENCE);
        let is_trusted = sent < *self.throttle.reuse_until.lock();
        let reuse = if is_trusted {
            Reuse::Newest
        } else {
            Reuse::Never
        };
        let outcome = cluster::within(limit, &progress, request(reuse, progress.clone())).await;
        let now = clock::now();
        let (patience, reuse_until) = match outcome {
            Ok(_) | Err(Failure::Refused(_)) => (now.since(sent) * 4, now + TRUSTED_IDLENESS),
            Err(_) => (now.since(sent) * 2, Moment::AT_ONCE),
        };
        self.patience.lock().insert(verb, patience);
        *self.throttle.reuse_until.lock() = reuse_until;
        outcome.map_err(|failure| self.error(verb, failure))
    }

    fn error(&self, verb: &str, failure: Failure) -> Error {
        let (resource, rule) = (self.rule.resource, &self.rule);
        let message = match failure.grounds() {
            Some(Grounds::MissingPermission(_)) => format!(
                "not allowed to {verb} {resource}; add this rule to the Role: {rule}; the API server said: {failure}"
            ),
            Some(Grounds::RestrictedAddress) => format!(
                "could not {verb} {resource}: {failure}; on OpenShift, add create on endpointslices/restricted to the Role"
            ),
            _ => format!("could not {verb} {resource}: {failure}"),
        };
        let kind = match failure.code() {
            Some(404) => ErrorKind::Missing,
            Some(409) => ErrorKind::Conflict,
            Some(403) => ErrorKind::Forbidden,
            Some(400 | 422) => ErrorKind::Misconfigured,
            _ => ErrorKind::Other,
        };
        Error(kind, message)
    }
}

fn json(object: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(object).unwrap_or_default()
}
