//! Requests for objects other than the Lease, on connections that the election does not use.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use http::header::{ACCEPT, CONTENT_TYPE};
use http::{Method, Request};
use serde_json::Value;

use super::access::Rule;
use crate::clock;
use crate::cluster::{Client, Credentials, Failure, Progress, Reuse, WatchStream};
use crate::election::{Moment, Version};
use crate::sidecar::{Handle, Snapshot};

/// A request is given a few times what the last of its kind took, within these bounds. So a hung
/// one is soon sent again, and a slow server or admission webhook is still waited for.
const SHORTEST_PATIENCE: Duration = Duration::from_secs(2);
const LONGEST_PATIENCE: Duration = Duration::from_secs(30);
/// A connection that has been idle for longer may have died unnoticed.
const TRUSTED_IDLENESS: Duration = Duration::from_secs(15);

const JSON: &str = "application/json";
const ONLY_METADATA: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

/// Why something could not be done.
#[derive(Clone, Debug)]
pub struct Problem {
    pub message: String,
    /// The API server's own status code.
    pub code: Option<u16>,
    /// It will not pass without a person.
    pub lasting: bool,
}

impl Problem {
    pub fn lasting(message: String) -> Self {
        Self {
            message,
            code: None,
            lasting: true,
        }
    }

    /// The object has changed or gone since it was read.
    pub fn is_lost_race(&self) -> bool {
        matches!(self.code, Some(404 | 409))
    }
}

/// Clones share their connections and their pace.
#[derive(Clone)]
pub struct Api {
    client: Client,
    handle: Handle,
    pace: Arc<Mutex<Pace>>,
}

#[derive(Default)]
struct Pace {
    reuse_until: Moment,
    next_turn: Moment,
}

impl Api {
    pub fn new(credentials: Credentials, handle: Handle) -> Self {
        Self {
            client: Client::new(credentials),
            handle,
            pace: Arc::default(),
        }
    }

    pub fn objects(&self, rule: Rule, namespace: &str) -> Objects {
        Objects {
            api: self.clone(),
            path: rule.path(namespace),
            rule,
            read_patience: Mutex::default(),
            write_patience: Mutex::default(),
        }
    }

    /// An election in trouble uses most of what one sidecar may send. All else then shares one
    /// request in two beats, which still gets somewhere with a server that is only slow.
    async fn turn(&self) {
        let mut snapshots = self.handle.snapshots();
        while struggles(&snapshots.borrow_and_update()) {
            let (now, gap) = (clock::now(), self.handle.who().timings.beat() * 2);
            let wait = self.pace().next_turn.since(now);
            if wait.is_zero() {
                self.pace().next_turn = now + gap;
                return;
            }
            if let Ok(Err(_ended)) = tokio::time::timeout(wait, snapshots.changed()).await {
                return;
            }
        }
    }

    async fn attempt<T, F: Future<Output = Result<T, Failure>>>(
        &self,
        patience: &Mutex<Duration>,
        request: impl FnOnce(Reuse, Progress) -> F,
    ) -> Result<T, Failure> {
        self.turn().await;
        let (sent, progress) = (clock::now(), Progress::default());
        let limit = (*lock(patience)).clamp(SHORTEST_PATIENCE, LONGEST_PATIENCE);
        let reuse = if sent < self.pace().reuse_until {
            Reuse::Newest
        } else {
            Reuse::Never
        };
        let outcome = progress
            .within(limit, request(reuse, progress.clone()))
            .await;
        let (now, mut pace) = (clock::now(), self.pace());
        (*lock(patience), pace.reuse_until) = match outcome {
            Ok(_) | Err(Failure::Refused(_)) => (now.since(sent) * 4, now + TRUSTED_IDLENESS),
            Err(_) => (now.since(sent) * 2, Moment::AT_ONCE),
        };
        outcome
    }

    fn pace(&self) -> MutexGuard<'_, Pace> {
        lock(&self.pace)
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Whether the election has been waiting for the API server for longer than it ever should.
pub fn struggles(snapshot: &Snapshot) -> bool {
    is_overdue_by(snapshot, snapshot.who.timings.beat() / 2)
}

pub fn is_overdue_by(snapshot: &Snapshot, length: Duration) -> bool {
    let since = snapshot.report.overdue_since;
    since.is_some_and(|since| clock::now().since(since) >= length)
}

/// The objects of one kind in one namespace. Names must be safe in a URL.
pub struct Objects {
    api: Api,
    rule: Rule,
    path: String,
    read_patience: Mutex<Duration>,
    write_patience: Mutex<Duration>,
}

impl Objects {
    /// `None` if there is no such object.
    pub async fn get(&self, name: &str) -> Result<Option<Value>, Problem> {
        let found = self.send(Method::GET, format!("/{name}"), JSON, None);
        match found.await {
            Err(problem) if problem.code == Some(404) => Ok(None),
            found => found.map(Some),
        }
    }

    /// Their metadata, from the API server's cache.
    pub async fn list(&self, labels: &str) -> Result<Vec<Value>, Problem> {
        let labels: String = form_urlencoded::byte_serialize(labels.as_bytes()).collect();
        let query = format!("?labelSelector={labels}&resourceVersion=0");
        let list = self.send(Method::GET, query, ONLY_METADATA, None).await?;
        Ok(list["items"].as_array().cloned().unwrap_or_default())
    }

    pub async fn create(&self, object: &Value) -> Result<Value, Problem> {
        self.send(Method::POST, String::new(), JSON, Some(object))
            .await
    }

    /// Creates an object in the one way that a Role can limit by name. The version in `object`
    /// counts only if it exists already.
    pub async fn apply(&self, name: &str, object: &Value) -> Result<Value, Problem> {
        let target = format!("/{name}?fieldManager=leasehold");
        let format = "application/apply-patch+yaml";
        self.send(Method::PATCH, target, format, Some(object)).await
    }

    pub async fn replace(&self, name: &str, object: &Value) -> Result<Value, Problem> {
        self.send(Method::PUT, format!("/{name}"), JSON, Some(object))
            .await
    }

    pub async fn merge(&self, name: &str, patch: &Value) -> Result<Value, Problem> {
        let format = "application/merge-patch+json";
        self.send(Method::PATCH, format!("/{name}"), format, Some(patch))
            .await
    }

    /// Starts from the cached state, as the object's own version may be too old to watch from.
    pub async fn watch(&self, name: &str, length: Duration) -> Result<WatchStream, Problem> {
        let query = format!(
            "?watch=true&fieldSelector=metadata.name%3D{name}&resourceVersion=0&timeoutSeconds={}",
            length.as_secs()
        );
        let request = self.request(&Method::GET, &query, JSON, None)?;
        let opened = self
            .api
            .attempt(&self.read_patience, |reuse, progress| async move {
                self.api.client.watch(request, reuse, &progress).await
            });
        opened
            .await
            .map_err(|failure| self.problem("watch", &failure))
    }

    async fn send(
        &self,
        method: Method,
        target: String,
        format: &'static str,
        body: Option<&Value>,
    ) -> Result<Value, Problem> {
        let request = self.request(&method, &target, format, body)?;
        let (verb, patience) = match body {
            Some(_) => ("write", &self.write_patience),
            None => ("read", &self.read_patience),
        };
        let answer = self.api.attempt(patience, |reuse, progress| async move {
            let body = self.api.client.send(request, reuse, &progress).await?;
            serde_json::from_slice(&body)
                .ok()
                .filter(|object: &Value| version(object) > 0)
                .ok_or_else(|| Failure::Garbled("not from an API server".into()))
        });
        answer.await.map_err(|failure| self.problem(verb, &failure))
    }

    fn request(
        &self,
        method: &Method,
        target: &str,
        format: &'static str,
        body: Option<&Value>,
    ) -> Result<Request<Vec<u8>>, Problem> {
        Request::builder()
            .method(method)
            .uri(format!("{}{target}", self.path))
            .header(if body.is_some() { CONTENT_TYPE } else { ACCEPT }, format)
            .body(body.map(Value::to_string).unwrap_or_default().into_bytes())
            .map_err(|error| Problem::lasting(format!("cannot ask for {}: {error}", self.path)))
    }

    fn problem(&self, verb: &str, failure: &Failure) -> Problem {
        let (resource, rule) = (self.rule.resource, &self.rule);
        let message = match failure.refusal() {
            Some(refusal) if refusal.is_missing_permission() => format!(
                "not allowed to {verb} {resource}; add this rule to the Role: {rule}; the API server said: {refusal}"
            ),
            _ => format!("could not {verb} {resource}: {failure}"),
        };
        Problem {
            message,
            code: failure.code(),
            lasting: matches!(failure.code(), Some(400 | 403 | 422)),
        }
    }
}

/// An object's resourceVersion, or 0. One that has a version is a map, and so is its metadata.
pub fn version(object: &Value) -> Version {
    let text = object["metadata"]["resourceVersion"].as_str();
    text.and_then(|text| text.parse().ok()).unwrap_or(0)
}
