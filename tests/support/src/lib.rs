//! Runs the real `leasehold` binary against a real etcd and kube-apiserver, for the tests, the demo
//! and the benchmarks. Every call blocks, and panics with the reason if it cannot do its job.
//!
//! ```ignore
//! let rig = Rig::shared(env!("CARGO_BIN_EXE_leasehold"));
//! let a = rig.sidecar("a").start();
//! a.wait_to_lead();
//! let b = rig.sidecar("b").args(["--drain-timeout", "5s"]).start();
//! b.wait_to_follow("a");
//!
//! a.proxy().once(Request::is_write, Fault::Hang).wait();
//! stays(secs(15), "a leads", || a.leads());
//! a.assert_quiet();
//!
//! a.proxy().cut_off();
//! b.wait_to_lead();
//! assert_eq!(a.wait_for_log("lost the lead").cause(), Some("unreachable"));
//! ```
//!
//! | | |
//! |---|---|
//! | [`Rig`] | One namespace: its Lease, accounts and candidates. Start here |
//! | [`Sidecar`] | One pod's `leasehold`: signals, restarts, log, both listeners, metrics |
//! | [`Proxy`] | Stands between one candidate and the API server: [`Fault`]s and a log of [`Request`]s |
//! | [`Relay`] | Stands in front of one sidecar's peer port, to cut pod-to-pod traffic |
//! | [`Scheduler`] | kube-scheduler, as a real client-go elector |
//! | [`ControlPlane`] | etcd and kube-apiserver, to freeze and restart |
//! | [`Client`] | HTTP with JSON, for the API server and the listeners |
//! | [`Process`] | Any other program, from [`Rig::spawn`] |
//! | [`Chaos`] | A seeded schedule of random faults |
//! | [`wait`], [`wait_for`], [`stays`] | Conditions in place of sleeps |
//!
//! When a test fails, its `Rig` prints every log line, request and fault on one timeline. When it
//! passes, its `Rig` still fails it if two sidecars led at once. No child process or temporary file
//! outlives this process, however it ends.

mod account;
mod chaos;
mod client;
mod control_plane;
mod journal;
mod kubeconfig;
mod log;
mod metrics;
mod observer;
mod pki;
mod port;
mod process;
mod proxy;
mod reaper;
mod relay;
mod rig;
mod scheduler;
mod sidecar;
mod tools;
mod wait;

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

pub use account::{Account, election_rule, rule};
pub use chaos::{Chaos, Strike, agreed_leader};
pub use client::{Client, Response, Stream};
pub use control_plane::{ControlPlane, Fsync};
pub use log::LogLine;
pub use metrics::Metrics;
pub use port::Port;
pub use process::{Memory, Output, Process};
pub use proxy::{Fault, Proxy, Request, Trap, WatchFault, fraction};
pub use relay::Relay;
pub use rig::{LEASE, Rig};
pub use rustix::process::Signal;
pub use scheduler::Scheduler;
pub use serde_json::{Value, json};
pub use sidecar::{Sidecar, SidecarBuilder, Status};
pub use tools::tool;
pub use wait::{PATIENCE, millis, secs, stays, wait, wait_for, wait_within};

static RUNTIME: LazyLock<tokio::runtime::Runtime> = LazyLock::new(|| {
    tokio::runtime::Builder::new_multi_thread()
        // More than there are cores, or the proxies would get no more CPU than any one sidecar.
        .worker_threads(8)
        .enable_all()
        .build()
        .expect("start the rig's runtime")
});

/// Locks through poison, so that one failed test neither fails the others nor hides its own logs.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
