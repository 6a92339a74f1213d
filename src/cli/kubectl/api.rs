//! Reading and writing Leases. Waits are reads at intervals, so that nobody needs `watch`.

use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease as Typed;
use kube::core::Request;
use kube::core::params::{ListParams, PostParams};
use serde_json::Value;

use super::sighting::Sighting;
use crate::cluster::{ApiRequest, Client, Credentials, Failure, Grounds, Rule};
use crate::util::{ConfigError, clock};

pub const BETWEEN_READS: Duration = Duration::from_millis(250);
/// For one request.
const PATIENCE: Duration = Duration::from_secs(10);
const PAGE: u32 = 100;
const MOST_PAGES: u32 = 1000;
const EVERYWHERE: &str = "/apis/coordination.k8s.io/v1/leases";
/// Apart from the sidecars', so that a write of ours is not timed as the holder's renewal.
const FIELD_MANAGER: &str = "kubectl-leasehold";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error("{message}")]
    Request { message: String, failure: Failure },
    #[error("{0}")]
    Declined(String),
}

impl Error {
    pub fn failure(&self) -> Option<&Failure> {
        match self {
            Self::Request { failure, .. } => Some(failure),
            _ => None,
        }
    }

    pub fn is_conflict(&self) -> bool {
        self.failure().and_then(Failure::code) == Some(409)
    }

    pub fn is_missing(&self) -> bool {
        self.failure().and_then(Failure::grounds) == Some(&Grounds::MissingLease)
    }
}

pub struct Api {
    client: Client,
    server: String,
    pub namespace: String,
}

impl Api {
    pub fn new(credentials: Credentials, namespace: String) -> Self {
        Self {
            server: credentials.server(),
            client: Client::new(credentials),
            namespace,
        }
    }

    pub async fn get(&self, name: &str) -> Result<Sighting, Error> {
        let request = self.leases().get(name, &Default::default());
        self.one(request, "get", name).await
    }

    /// Conditional on the uid and resourceVersion in `object`.
    pub async fn update(&self, name: &str, object: &Value) -> Result<Sighting, Error> {
        let how = PostParams {
            dry_run: false,
            field_manager: Some(FIELD_MANAGER.into()),
        };
        let request = self.leases().replace(name, &how, object.to_string().into());
        self.one(request, "update", name).await
    }

    /// Gives each Lease to `take`, so that no more than a page of them is kept.
    pub async fn list(
        &self,
        everywhere: bool,
        selection: ListParams,
        mut take: impl FnMut(Sighting),
    ) -> Result<(), Error> {
        let (leases, place) = match everywhere {
            true => (Request::new(EVERYWHERE), "all namespaces".to_owned()),
            false => (self.leases(), format!("namespace {}", self.namespace)),
        };
        let rule = Rule::of::<Typed>(&[], &["list"]);
        let explain = |failure| self.explain(failure, "list", &format!("Leases in {place}"), &rule);
        let mut page = selection.limit(PAGE);
        for _ in 0..MOST_PAGES {
            let answer = self.client.fetch_within(PATIENCE, leases.list(&page)).await;
            let (mut list, now): (Value, _) = answer.map_err(explain)?;
            let Value::Array(items) = list["items"].take() else {
                return Err(explain(Failure::Garbled("not a list".into())));
            };
            for mut item in items {
                // A list's items leave their kind out.
                if let Value::Object(fields) = &mut item {
                    fields.insert("kind".into(), "Lease".into());
                }
                take(Sighting::new(item, now.map(clock::stamp)).map_err(explain)?);
            }
            match list["metadata"]["continue"].as_str() {
                None | Some("") => return Ok(()),
                Some(token) => page = page.continue_token(token),
            }
        }
        Err(Error::Declined(format!(
            "the list of Leases in {place} has over {MOST_PAGES} pages; name a namespace with '-n'"
        )))
    }

    fn leases(&self) -> Request {
        Rule::of::<Typed>(&[], &[]).requests(&self.namespace)
    }

    async fn one(&self, request: ApiRequest, verb: &str, name: &str) -> Result<Sighting, Error> {
        let answer = self.client.fetch_within(PATIENCE, request).await;
        let sighting =
            answer.and_then(|(object, now)| Sighting::new(object, now.map(clock::stamp)));
        sighting.map_err(|failure| {
            let verbs: &[_] = if verb == "get" { &["get"] } else { &["update"] };
            let what = format!("the Lease {}/{name}", self.namespace);
            self.explain(failure, verb, &what, &Rule::of::<Typed>(&[name], verbs))
        })
    }

    fn explain(&self, failure: Failure, verb: &str, what: &str, rule: &Rule) -> Error {
        let message = match failure.grounds() {
            Some(Grounds::MissingLease) => format!("{what} does not exist"),
            Some(Grounds::MissingPermission(_)) => {
                format!("you may not {verb} {what}; that takes the rule {rule}")
            }
            _ => format!("cannot {verb} {what} at {}: {failure}", self.server),
        };
        Error::Request { message, failure }
    }
}
