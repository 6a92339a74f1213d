//! A request as the proxy saw it.

use std::fmt;
use std::time::Instant;

use bytes::Bytes;
use http::HeaderMap;
use serde_json::Value;

#[derive(Clone)]
pub struct Request {
    /// When it reached the proxy.
    pub at: Instant,
    /// Its connection's index in [`Proxy::connections`](super::Proxy::connections).
    pub connection: usize,
    pub method: String,
    pub path: String,
    pub query: String,
    pub headers: HeaderMap,
    /// `Null` unless it is JSON.
    pub body: Value,
    /// The API server's status code, whether or not the client got it.
    pub status: Option<u16>,
    /// When the API server answered.
    pub answered: Option<Instant>,
    /// Whether a fault was applied to it.
    pub faulted: bool,
    /// The id of the candidate that sent it.
    sender: String,
}

impl Request {
    pub(super) fn new(request: &http::Request<Bytes>, connection: usize, sender: &str) -> Self {
        Self {
            at: Instant::now(),
            connection,
            method: request.method().to_string(),
            path: request.uri().path().to_owned(),
            query: request.uri().query().unwrap_or_default().to_owned(),
            headers: request.headers().clone(),
            body: serde_json::from_slice(request.body()).unwrap_or_default(),
            status: None,
            answered: None,
            faulted: false,
            sender: sender.to_owned(),
        }
    }

    /// Matches everything.
    pub fn any(&self) -> bool {
        true
    }

    pub fn is_for_lease(&self) -> bool {
        self.path.starts_with("/apis/coordination.k8s.io/") && self.path.contains("/leases")
    }

    pub fn is_ping(&self) -> bool {
        self.path == "/version"
    }

    /// A GET of a Lease.
    pub fn is_read(&self) -> bool {
        self.is_for_lease() && self.method == "GET" && !self.is_watch()
    }

    /// A watch of anything.
    pub fn is_watch(&self) -> bool {
        self.query
            .split('&')
            .any(|pair| matches!(pair, "watch=true" | "watch=1"))
    }

    /// A write of a Lease, or a dry run of one.
    pub fn is_write_or_dry_run(&self) -> bool {
        self.is_for_lease() && self.method != "GET"
    }

    pub fn is_dry_run(&self) -> bool {
        self.query.contains("dryRun=")
    }

    /// A real write of a Lease: a creation, takeover, renewal or release.
    pub fn is_write(&self) -> bool {
        self.is_write_or_dry_run() && !self.is_dry_run() && !self.is_listing()
    }

    /// A follower's answer to an invitation, which leaves the holder's spec as it is.
    pub fn is_listing(&self) -> bool {
        let annotation = |name| self.body["metadata"]["annotations"][name].as_str();
        let is_anothers = annotation("leasehold/id").is_some_and(|id| id != self.sender);
        let is_kept = annotation("leasehold/written") == self.body["spec"]["renewTime"].as_str();
        let is_used = annotation("leasehold/invitation").is_none();
        self.holder().is_some() && is_anothers && is_kept && is_used
    }

    pub fn is_release(&self) -> bool {
        self.is_write() && self.holder().is_none()
    }

    /// A real write of a Lease that the API server stored.
    pub fn is_committed(&self) -> bool {
        self.is_write() && matches!(self.status, Some(200 | 201))
    }

    /// The `holderIdentity` that it writes.
    pub fn holder(&self) -> Option<&str> {
        self.body["spec"]["holderIdentity"]
            .as_str()
            .filter(|holder| !holder.is_empty())
    }
}

/// Short, and without the headers, which hold a token.
impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let object = self
            .path
            .splitn(2, "/namespaces/")
            .last()
            .unwrap_or_default();
        write!(f, "{} {object}", self.method)?;
        if !self.query.is_empty() {
            write!(f, "?{}", self.query)?;
        }
        if self.is_listing() {
            write!(f, " roster")?;
        }
        if self.is_write_or_dry_run() {
            let version = &self.body["metadata"]["resourceVersion"];
            write!(
                f,
                " holder={:.12} on version {version}",
                self.holder().unwrap_or("none")
            )?;
        }
        write!(f, " (connection {})", self.connection)
    }
}
