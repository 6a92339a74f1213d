//! Which election a request is about: the one under whose name it comes, or all.

use std::ops::Deref;
use std::sync::Arc;

use axum::extract::FromRequestParts;
use http::StatusCode;
use http::request::Parts;

use super::reply::ApiError;
use crate::app::attachments::Attachments;
use crate::sidecar::Elections;
use crate::util::text::reveal;

pub const PREFIX: &str = "/leases/";

pub struct Directory {
    all: Arc<Target>,
    named: Vec<(String, Arc<Target>)>,
}

pub struct Target {
    pub elections: Elections,
    /// One for each of those.
    pub attachments: Vec<Arc<Attachments>>,
}

impl Target {
    fn new(attachments: Vec<Arc<Attachments>>) -> Arc<Self> {
        let handles = Vec::from_iter(attachments.iter().map(|it| it.handle.clone()));
        let elections = Elections::of(handles);
        Arc::new(Self {
            elections,
            attachments,
        })
    }

    pub fn has_one_status(&self) -> bool {
        self.elections.len() == 1 || self.elections.are_slots()
    }
}

impl Directory {
    pub fn new(attachments: Vec<Arc<Attachments>>) -> Arc<Self> {
        let by_name = |one: &Arc<Attachments>| {
            let name = one.handle.settings.lease.name.clone();
            (name, Target::new(vec![one.clone()]))
        };
        let mut named = Vec::from_iter(attachments.iter().map(by_name));
        let all = Target::new(attachments);
        let slots = all.elections.first().settings.group.as_ref();
        let slots = slots.filter(|_| all.elections.are_slots());
        named.extend(slots.map(|group| (group.name.clone(), all.clone())));
        Arc::new(Self { all, named })
    }

    fn names(&self) -> String {
        Vec::from_iter(self.named.iter().map(|(name, _)| &**name)).join(", ")
    }
}

/// For a route that can act on several elections.
pub struct Any(pub Arc<Target>);

impl FromRequestParts<Arc<Directory>> for Any {
    type Rejection = ApiError;

    async fn from_request_parts(head: &mut Parts, all: &Arc<Directory>) -> Result<Self, ApiError> {
        let Some(rest) = head.uri.path().strip_prefix(PREFIX) else {
            return Ok(Self(all.all.clone()));
        };
        let wanted = rest.split('/').next().unwrap_or_default();
        let found = all.named.iter().find(|(name, _)| name == wanted);
        found.map(|(_, it)| Self(it.clone())).ok_or_else(|| {
            let (wanted, names) = (reveal(wanted), all.names());
            let why = format!("this sidecar has no Lease '{wanted}', but {names}");
            ApiError(StatusCode::NOT_FOUND, why)
        })
    }
}

/// For a route about one election, or about whichever slot the pod holds.
pub struct One(pub Arc<Target>);

impl FromRequestParts<Arc<Directory>> for One {
    type Rejection = ApiError;

    async fn from_request_parts(head: &mut Parts, all: &Arc<Directory>) -> Result<Self, ApiError> {
        let Any(target) = Any::from_request_parts(head, all).await?;
        if target.has_one_status() {
            return Ok(Self(target));
        }
        Err(ApiError::bad_request(format!(
            "this sidecar has several Leases: {}; name one, with {PREFIX}NAME before the route or '--lease NAME' for a command",
            all.names()
        )))
    }
}

impl Deref for One {
    type Target = Elections;

    fn deref(&self) -> &Elections {
        &self.0.elections
    }
}

impl Deref for Any {
    type Target = Elections;

    fn deref(&self) -> &Elections {
        &self.0.elections
    }
}
