//! One change of leader, as the Lease's history keeps it.

use std::sync::Arc;

use crate::election::Stamp;

pub const MOST_CHANGES: usize = 10;

#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    /// The stamp of the takeover.
    pub at: Stamp,
    /// An id, or the `holderIdentity` of another elector.
    pub from: Option<Arc<str>>,
    pub to: Arc<str>,
    /// Text, so that the reasons of a later release are carried over whole.
    pub reason: Arc<str>,
}

impl Change {
    pub const FIRST: &str = "first";
    pub const EXPIRED: &str = "expired";
    pub const POD_STOPPING: &str = "pod_stopping";
    pub const STEPPED_DOWN: &str = "stepped_down";
    pub const SWITCHOVER: &str = "switchover";
    pub const PREEMPTED: &str = "preempted";
    pub const APP_UNHEALTHY: &str = "app_unhealthy";
    pub const COMMAND_FAILED: &str = "command_failed";
    /// By an elector that gives no reason.
    pub const RELEASED: &str = "released";
}
