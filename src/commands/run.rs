//! The sidecar's life, from its flags to its last signal.

use std::io;
use std::process::ExitCode;

use tokio::signal::unix::{Signal, SignalKind, signal};
use tracing::info;

use crate::config::duration::show;
use crate::config::{Config, ConfigError, SidecarFlags};
use crate::election::Fitness;
use crate::http::{self, Listener};
use crate::logging;
use crate::sidecar::{self, Who};

pub fn run(flags: SidecarFlags) -> Result<ExitCode, ConfigError> {
    super::block_on(serve(flags))??;
    Ok(ExitCode::SUCCESS)
}

async fn serve(flags: SidecarFlags) -> Result<(), ConfigError> {
    // First of all, since PID 1 never gets a signal that it has no handler for.
    let mut signals = StopSignals::new()?;
    let config = Config::new(flags)?;
    let api = Listener::bind("--listen", &config.listen)?;
    let probes = Listener::bind("--probe-listen", &config.probe_listen)?;
    let _log = logging::start(&config.log)?;
    info!(
        api = api.addresses(),
        probes = probes.addresses(),
        lease = config.lease.to_string(),
        identity = &*config.me.identity,
        lease_duration = show(config.timings.lease_duration),
        renew_deadline = show(config.timings.renew_deadline),
        retry_period = show(config.timings.retry_period),
        version = env!("CARGO_PKG_VERSION"),
        "listening"
    );

    let who = Who {
        me: config.me,
        lease: config.lease,
        timings: config.timings,
    };
    let handle = sidecar::start(who, config.credentials, Fitness::Fit)?;
    api.serve(http::app_routes(handle.clone()));
    probes.serve(http::probe_routes(handle.clone()));

    signals.next().await;
    tokio::select! {
        () = handle.stop() => info!("stopped"),
        () = signals.next() => info!("stopped at once, on a second signal"),
    }
    Ok(())
}

struct StopSignals {
    terminate: Signal,
    interrupt: Signal,
}

impl StopSignals {
    fn new() -> io::Result<Self> {
        Ok(Self {
            terminate: signal(SignalKind::terminate())?,
            interrupt: signal(SignalKind::interrupt())?,
        })
    }

    async fn next(&mut self) {
        tokio::select! {
            _ = self.terminate.recv() => {}
            _ = self.interrupt.recv() => {}
        }
    }
}
