//! Counting connections, for the limit, the metrics and the log.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use prometheus::{IntCounter, IntGauge, Result};
use tracing::warn;

use crate::sidecar::Handle;

const BETWEEN_WARNINGS: Duration = Duration::from_secs(60);

pub struct Counts {
    most: IntGauge,
    pub open: IntGauge,
    waiting: IntGauge,
    pub refused: Failures,
    pub timed_out: Failures,
}

/// One connection's share of the limit, until dropped.
pub struct Permit(IntGauge);

pub struct Failures {
    count: IntCounter,
    warned: Mutex<Option<Instant>>,
}

impl Counts {
    #[rustfmt::skip]
    pub fn new(handle: &Handle, most: u32) -> Result<Self> {
        let gauge = |name, help| handle.add_metric(IntGauge::new(name, help)?);
        let failures = |name, help| -> Result<_> {
            Ok(Failures { count: handle.add_metric(IntCounter::new(name, help)?)?, warned: Mutex::default() })
        };
        let counts = Self {
            most: gauge("leasehold_proxy_max_connections", "The limit on open and waiting connections together.")?,
            open: gauge("leasehold_proxy_open_connections", "Connections that are passed to the app or the leader.")?,
            waiting: gauge("leasehold_proxy_waiting_connections", "Connections that have not got through yet.")?,
            refused: failures("leasehold_proxy_refused_connections_total", "Connections that were closed at the limit.")?,
            timed_out: failures("leasehold_proxy_timed_out_connections_total", "Connections that waited in vain.")?,
        };
        counts.most.set(most.into());
        Ok(counts)
    }

    /// As one that waits.
    pub fn admit(&self) -> Option<Permit> {
        let has_room = self.open.get() + self.waiting.get() < self.most.get();
        has_room.then(|| Permit::among(&self.waiting))
    }

    pub fn opened(&self, _waiting: Permit) -> Permit {
        Permit::among(&self.open)
    }
}

impl Permit {
    fn among(gauge: &IntGauge) -> Self {
        gauge.inc();
        Self(gauge.clone())
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.0.dec();
    }
}

impl Failures {
    pub fn count(&self, detail: &str) {
        self.count.inc();
        let mut warned = self.warned.lock();
        if warned.is_none_or(|at| at.elapsed() >= BETWEEN_WARNINGS) {
            *warned = Some(Instant::now());
            let so_far = self.count.get();
            warn!(detail, so_far, "the proxy turned a connection away");
        }
    }
}
