//! When a follower may take it that nobody leads, and clear up after a leader that died.

use std::time::Duration;

use crate::election::Moment;
use crate::sidecar::{Handle, Snapshot};
use crate::util::clock;

/// kube-proxy applies one change a second, so a withdrawal just before the successor's write
/// would refuse connections for that long. The successor gets this much time to write first.
pub const SUCCESSORS_TURN: Duration = Duration::from_millis(500);
/// Each answer of a server that stays slow counts as the end of an outage.
const MOST_TURNS: usize = 5;

/// Whether the vacancy that began then goes on. Ask when the API server has just answered. That may
/// have been the end of an outage, or one may end while we wait. Either way the holder gets its time
/// to renew, and then the Lease is read once more.
pub async fn is_confirmed(handle: &Handle, since: Moment) -> bool {
    let (asked, turn) = (clock::now(), handle.settings.timings.two_periods());
    let goes_on = |snapshot: &Snapshot| snapshot.vacancy() == Some(since);
    let mut start = asked;
    for _ in 0..MOST_TURNS {
        let known = handle.wait_for(|it| !goes_on(it) || it.report.answered > start + turn);
        if known.await.is_err() || !goes_on(&handle.snapshot()) {
            return false;
        }
        match handle.snapshot().report.recovered {
            Some(recovered) if recovered > start => start = recovered,
            _ => break,
        }
    }
    true
}
