//! Where connections go. Each belongs to the route on which it was opened, and ends with it.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::timeout;

use crate::election::{Moment, Peer, Role, Version};
use crate::sidecar::{Handle, Snapshot};
use crate::util::clock;

#[derive(Clone, PartialEq)]
pub enum Way {
    /// This pod serves, with that token.
    App(Version),
    /// By identity. Whether it serves is for it to say.
    Leader(Arc<str>, Peer),
    /// And why.
    Nowhere(&'static str),
}

pub struct Route {
    pub way: Way,
    /// Moved on only while it lies ahead. So a lapse ends the route even if the election wakes
    /// first from a pause, and renews the same token.
    until: Mutex<Moment>,
}

impl Route {
    pub fn of(snapshot: &Snapshot) -> Arc<Self> {
        let (way, until) = way(snapshot, clock::now());
        let until = Mutex::new(until);
        Arc::new(Self { way, until })
    }

    /// The clock is read last, so a pause on the way can only turn the answer false.
    pub fn may_pass(&self, handle: &Handle) -> bool {
        let Way::App(token) = self.way else {
            return true;
        };
        let (until, snapshot) = (*self.until.lock(), handle.snapshot());
        let now = clock::now();
        now < until && snapshot.serving(now) == Some(token)
    }

    /// Keeps the deadline up to date, and returns when the route is over.
    pub async fn follow(&self, snapshots: &mut watch::Receiver<Snapshot>) {
        while let Some(until) = self.renew(snapshots) {
            let change = async {
                if snapshots.changed().await.is_err() {
                    std::future::pending().await
                }
            };
            let _ = timeout(until.since(clock::now()), change).await;
        }
    }

    fn renew(&self, snapshots: &mut watch::Receiver<Snapshot>) -> Option<Moment> {
        let (snapshot, mut until) = (snapshots.borrow_and_update(), self.until.lock());
        let (report, now) = (&snapshot.report, clock::now());
        // A leader outlasts the deletion of its Lease, and so do the hops to it.
        let has_no_news =
            report.role == Role::Follower && report.rival.is_none() && !report.released;
        if has_no_news && matches!(self.way, Way::Leader(..)) {
            return Some(*until);
        }
        let (way, new_until) = way(&snapshot, now);
        (way == self.way && now < *until).then(|| {
            *until = new_until;
            new_until
        })
    }
}

/// A holder whose record has run out still counts: we may be the one who is cut off from the API
/// server, or it may lead on its outage grace.
fn way(snapshot: &Snapshot, now: Moment) -> (Way, Moment) {
    if let Some(token) = snapshot.serving(now) {
        return (Way::App(token), snapshot.serving_until());
    }
    let (report, me) = (&snapshot.report, &snapshot.settings.me);
    let peer = |identity: &Arc<str>| {
        let entry = report.roster.iter().find(|it| it.identity == *identity);
        entry?.peer.clone()
    };
    let rival = report.rival.as_ref().map(|rival| &rival.identity);
    let way = match rival
        .filter(|it| **it != me.identity)
        .map(|it| (it, peer(it)))
    {
        None => Way::Nowhere("no pod is serving"),
        Some((_, None)) => Way::Nowhere("the leader has no --proxy"),
        Some(_) if peer(&me.identity) != me.peer => Way::Nowhere("this pod is not in the roster"),
        Some((identity, Some(peer))) => Way::Leader(identity.clone(), peer),
    };
    (way, Moment::NEVER)
}
