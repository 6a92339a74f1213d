//! The sidecar's life, from its flags to its last signal.

use std::io;
use std::process::ExitCode;
use std::time::Duration;

use tokio::signal::unix::{Signal, SignalKind, signal};
use tracing::info;

use crate::announce::in_cluster::InCluster;
use crate::announce::webhook;
use crate::config::duration::show;
use crate::config::{Config, ConfigError, SidecarFlags};
use crate::election::Fitness;
use crate::http::{Audience, Listener};
use crate::logging;
use crate::sidecar::{self, Who};

/// How long answers in flight, the last webhook and the leader file may delay the exit.
const LONGEST_FAREWELL: Duration = Duration::from_secs(2);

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
    if let Some(file) = &config.app.leader_file {
        file.prepare()?;
    }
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
    let fitness = match config.app.health {
        Some(_) => Fitness::Doubtful,
        None => Fitness::Fit,
    };
    let handle = sidecar::start(who, config.credentials.clone(), fitness)?;
    let in_cluster = InCluster::start(config.announce, config.credentials, handle.clone());
    let connections = api.serve(Audience::App, &handle);
    probes.serve(Audience::Probes, &handle);
    if let Some(gate) = config.app.health {
        tokio::spawn(gate.keep(handle.clone()));
    }
    // Tasks that end by themselves, once they have told of the election's end.
    let mut announcers = Vec::new();
    if let Some(file) = config.app.leader_file {
        announcers.push(tokio::spawn(file.keep(handle.clone())));
    }
    if let Some(url) = config.app.webhook {
        announcers.push(tokio::spawn(webhook::keep(url, handle.clone())));
    }

    signals.next().await;
    let stop = async {
        handle.stop().await;
        let farewell = async {
            for announcer in announcers {
                let _ = announcer.await;
            }
            connections.all_answered().await;
        };
        let farewell = tokio::time::timeout(LONGEST_FAREWELL, farewell);
        let _ = tokio::join!(farewell, in_cluster.finish());
    };
    tokio::select! {
        () = stop => info!("stopped"),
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
