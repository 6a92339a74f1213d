//! The election's calls as HTTP requests, and their answers in its terms.

use std::fmt;

use http::header::CONTENT_TYPE;
use http::{Method, Request};
use k8s_openapi::api::coordination::v1::Lease as Typed;
use kube::Resource;

use super::{Change, Client, Failure, Progress, Reuse, WatchStream, lease_json};
use crate::election::{Answer, Call, Draft, Version, WatchEnd, WatchEvent};

/// Below the 90 s after which the API server closes an idle connection: see [`Reuse::Oldest`].
const WATCH_SECONDS: std::ops::Range<u32> = 65..85;

/// Both parts are checked names, safe in a URL.
#[derive(Clone, Debug)]
pub struct LeaseName {
    pub namespace: String,
    pub name: String,
}

impl fmt::Display for LeaseName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.namespace, self.name)
    }
}

impl LeaseName {
    /// All that the election needs, as an entry of a Role's `rules`.
    pub fn role_rule(&self) -> String {
        let name = &self.name;
        format!(
            "{{apiGroups: [coordination.k8s.io], resources: [leases], \
             resourceNames: [\"{name}\"], verbs: [get, watch, update, create]}}"
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Get,
    Create,
    Update,
    DryRun,
    Watch,
    Version,
}

impl Verb {
    pub fn of(call: &Call) -> Self {
        match call {
            Call::Read => Self::Get,
            Call::Write(Draft { base: None, .. }) => Self::Create,
            Call::Write(_) => Self::Update,
            Call::DryRun(_) => Self::DryRun,
            Call::Watch(_) => Self::Watch,
            Call::Ping => Self::Version,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Get => "get",
            Self::Create => "create",
            Self::Update => "update",
            Self::DryRun => "dry_run",
            Self::Watch => "watch",
            Self::Version => "version",
        }
    }
}

#[derive(Clone)]
pub struct Leases {
    client: Client,
    name: LeaseName,
}

impl Leases {
    pub fn new(client: Client, name: LeaseName) -> Self {
        Self { client, name }
    }

    /// For a watch this only tells whether one can be opened.
    pub async fn call(
        &self,
        call: &Call,
        reuse: Reuse,
        progress: &Progress,
    ) -> Result<Answer, Failure> {
        let request = self.request(call)?;
        if let Call::Watch(_) = call {
            return self
                .client
                .watch(request, reuse, progress)
                .await
                .map(|_| Answer::Passed);
        }
        match (call, self.client.send(request, reuse, progress).await) {
            (Call::Read | Call::Write(_), Ok(body)) => {
                lease_json::parse_bytes(&body).map(Answer::Found)
            }
            (Call::DryRun(_), Ok(body)) if lease_json::is_lease(&body) => Ok(Answer::Passed),
            (Call::Ping, Ok(body)) if body.trim_ascii_start().starts_with(b"{") => {
                Ok(Answer::Passed)
            }
            (_, Ok(_)) => Err(Failure::Garbled("not from an API server".into())),
            (Call::Read, Err(failure)) if is_missing(&failure) => Ok(Answer::Missing),
            (Call::Write(_) | Call::DryRun(_), Err(failure)) if is_lost_race(&failure) => {
                Ok(Answer::Conflict)
            }
            // Being refused /version is an answer from the API server all the same.
            (Call::Ping, Err(failure)) if failure.code() == Some(403) => Ok(Answer::Passed),
            (_, Err(failure)) => Err(failure),
        }
    }

    pub async fn follow(&self, from: Version, reuse: Reuse) -> LeaseWatch {
        let opening = async {
            self.client
                .watch(
                    self.request(&Call::Watch(from))?,
                    reuse,
                    &Progress::default(),
                )
                .await
        };
        LeaseWatch(opening.await)
    }

    fn request(&self, call: &Call) -> Result<Request<Vec<u8>>, Failure> {
        let all = Typed::url_path(&(), Some(&self.name.namespace));
        let name = &self.name.name;
        let (path, draft) = match call {
            Call::Read => (format!("{all}/{name}"), None),
            Call::Write(draft) => (format!("{all}/{name}"), Some(draft)),
            Call::DryRun(draft) => (format!("{all}/{name}?dryRun=All"), Some(draft)),
            Call::Watch(from) => {
                let seconds = fastrand::u32(WATCH_SECONDS);
                let only_ours = format!("fieldSelector=metadata.name%3D{name}");
                (
                    format!(
                        "{all}?watch=true&{only_ours}&resourceVersion={from}&timeoutSeconds={seconds}"
                    ),
                    None,
                )
            }
            Call::Ping => ("/version".to_owned(), None),
        };
        let request = Request::builder().uri(path);
        let request = match draft {
            Some(draft) => {
                let request = request
                    .method(Method::PUT)
                    .header(CONTENT_TYPE, "application/json");
                request.body(lease_json::render(&self.name, draft))
            }
            None => request.body(Vec::new()),
        };
        request.map_err(|error| Failure::Garbled(format!("never asked for: {error}")))
    }
}

pub struct LeaseWatch(Result<WatchStream, Failure>);

impl LeaseWatch {
    /// The next event. An `Ended` is the last, and comes with what went wrong, if anything did.
    pub async fn next(&mut self) -> (WatchEvent, Option<Failure>) {
        let failure = match self.next_event().await {
            Ok(event) => return (event, None),
            Err(failure) => failure,
        };
        let end = match failure.code() {
            Some(403) => WatchEnd::Forbidden,
            Some(code) if code == 410 || self.0.is_ok() => WatchEnd::BadVersion,
            _ => WatchEnd::Broken,
        };
        (WatchEvent::Ended(end), Some(failure))
    }

    async fn next_event(&mut self) -> Result<WatchEvent, Failure> {
        Ok(
            match self
                .0
                .as_mut()
                .map_err(|failure| failure.clone())?
                .next()
                .await?
            {
                Some(Change::Stored(object)) => WatchEvent::Stored(lease_json::parse(&object)?),
                Some(Change::Deleted(object)) => WatchEvent::Deleted(lease_json::version(&object)?),
                None => WatchEvent::Ended(WatchEnd::Finished),
            },
        )
    }
}

/// A 404 that does not name the Lease may come from a server that lacks the whole API.
fn is_missing(failure: &Failure) -> bool {
    failure.code() == Some(404)
        && failure
            .refusal()
            .is_some_and(|refusal| refusal.kind == "leases")
}

/// A create that comes second is refused as an update with no version.
fn is_lost_race(failure: &Failure) -> bool {
    match failure.code() {
        Some(409) => true,
        Some(422) => failure
            .refusal()
            .is_some_and(|refusal| refusal.field == "metadata.resourceVersion"),
        _ => is_missing(failure),
    }
}
