//! The election's calls as HTTP requests, and their answers in its terms.

use kube::core::params::PostParams;
use kube::core::request::Error::BuildRequest;

use super::client::{ApiRequest, Client, watch_request};
use super::failure::{Failure, Grounds};
use super::lease_json::{self, LeaseName, Lists};
use super::pool::Reuse;
use super::watch_stream::{Change, WatchStream};
use crate::election::{Answer, Call, Draft, Version, WatchEnd, WatchEvent};
use crate::net::Progress;

/// Below the 90 s after which the API server closes an idle connection: see [`Reuse::Oldest`].
const WATCH_SECONDS: std::ops::Range<u32> = 65..85;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Get,
    Create,
    Update,
    DryRun,
    Roster,
    Watch,
    Ping,
}

impl Verb {
    pub fn of(call: &Call) -> Self {
        match call {
            Call::Read => Self::Get,
            Call::Write(Draft { base: None, .. }) => Self::Create,
            Call::Write(_) => Self::Update,
            Call::DryRun(_) => Self::DryRun,
            Call::Roster { .. } => Self::Roster,
            Call::Watch(_) => Self::Watch,
            Call::Ping => Self::Ping,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Get => "get",
            Self::Create => "create",
            Self::Update => "update",
            Self::DryRun => "dry_run",
            Self::Roster => "roster",
            Self::Watch => "watch",
            Self::Ping => "version",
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
        let request = self.request(call);
        if let Call::Watch(_) = call {
            self.client.watch(request, reuse, progress).await?;
            return Ok(Answer::Passed);
        }
        let failure = match (call, self.client.fetch(request, reuse, progress).await) {
            (Call::Ping, Ok(_)) => return Ok(Answer::Passed),
            (Call::DryRun(_), Ok((it, _))) if lease_json::is_lease(it.get()) => {
                return Ok(Answer::Passed);
            }
            (_, Ok((json, _))) => return lease_json::parse(json.get()).map(Answer::Found),
            (_, Err(failure)) => failure,
        };
        let is_missing = failure.grounds() == Some(&Grounds::MissingLease);
        let lost_race = is_missing
            || failure.code() == Some(409)
            || failure.grounds() == Some(&Grounds::MissingVersion);
        match call {
            Call::Read if is_missing => Ok(Answer::Missing),
            Call::Write(_) | Call::DryRun(_) | Call::Roster { .. } if lost_race => {
                Ok(Answer::Conflict)
            }
            // Being refused /version is an answer from the API server all the same.
            Call::Ping if failure.code() == Some(403) => Ok(Answer::Passed),
            _ => Err(failure),
        }
    }

    pub async fn follow(&self, from: Version, reuse: Reuse, progress: &Progress) -> LeaseWatch {
        let request = self.request(&Call::Watch(from));
        LeaseWatch {
            stream: self.client.watch(request, reuse, progress).await,
            lists: Lists::default(),
        }
    }

    fn request(&self, call: &Call) -> ApiRequest {
        let LeaseName { namespace, name } = &self.name;
        let all = self.name.rule().requests(namespace);
        match call {
            Call::Read => all.get(name, &Default::default()),
            Call::Write(draft) | Call::DryRun(draft) => {
                let how = PostParams {
                    dry_run: matches!(call, Call::DryRun(_)),
                    field_manager: None,
                };
                all.replace(name, &how, lease_json::render(&self.name, draft))
            }
            Call::Roster { base, roster } => {
                let body = lease_json::render_listing(base, roster);
                // The API server keeps one time for each manager, and the holder's tells of renewals.
                let how = PostParams {
                    dry_run: false,
                    field_manager: Some("leasehold-roster".into()),
                };
                all.replace(name, &how, body)
            }
            Call::Watch(from) => watch_request(&all, name, *from, fastrand::u32(WATCH_SECONDS)),
            Call::Ping => (http::Request::get("/version").body(Vec::new())).map_err(BuildRequest),
        }
    }
}

pub struct LeaseWatch {
    stream: Result<WatchStream, Failure>,
    lists: Lists,
}

impl LeaseWatch {
    /// The next event. An `Ended` is the last, and comes with what went wrong, if anything did.
    pub async fn next(&mut self) -> (WatchEvent, Option<Failure>) {
        let failure = match self.next_event().await {
            Ok(event) => return (event, None),
            Err(failure) => failure,
        };
        let end = match failure.code() {
            Some(403) => WatchEnd::Forbidden,
            Some(code) if code == 410 || self.stream.is_ok() => WatchEnd::BadVersion,
            _ => (failure.retry_after()).map_or(WatchEnd::Broken, WatchEnd::Throttled),
        };
        (WatchEvent::Ended(end), Some(failure))
    }

    async fn next_event(&mut self) -> Result<WatchEvent, Failure> {
        let stream = self.stream.as_mut().map_err(|failure| failure.clone())?;
        Ok(match stream.next().await? {
            Some(Change::Stored(object)) => {
                WatchEvent::Stored(lease_json::parse_next(object.get(), &mut self.lists)?)
            }
            Some(Change::Deleted(object)) => {
                WatchEvent::Deleted(lease_json::version(object.get())?)
            }
            None => WatchEvent::Ended(WatchEnd::Finished),
        })
    }
}
