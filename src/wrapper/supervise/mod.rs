//! `leasehold supervise`: runs a server on every pod, and makes it the primary while this one leads.

mod health;
mod hook;
mod link;
mod primary;
mod processes;
mod replica;
mod supervisor;

use std::io::{self, ErrorKind};

use rustix::process::Signal;
use tracing::info;

use self::health::ServerHealth;
use self::link::{Link, Report};
use self::processes::Processes;
pub use self::supervisor::Settings;
use self::supervisor::{End, Supervisor};
use super::attachment::{Attachment, Goodbye};
use super::group::{self, CANNOT_RUN, Group, TAKEN_SIGNALS};
use super::hold::Hold;
use super::watchdog::Watchdog;
use crate::election::Moment;
use crate::util::ConfigError;
use crate::util::clock::{self, Alarm};
use crate::util::signals::Signals;

/// Gives the exit status.
pub async fn run(settings: Settings) -> Result<u8, ConfigError> {
    let signals = Signals::new(TAKEN_SIGNALS)?;
    group::adopt_orphans();
    let no_command = || io::Error::from(ErrorKind::InvalidInput);
    let (program, arguments) = settings.command.split_first().ok_or_else(no_command)?;
    let (alarm, watchdog) = (Alarm::new()?, Watchdog::start()?);
    let server = match Group::start(program, arguments, &[], watchdog, Moment::NEVER) {
        Ok(server) => server,
        Err(problem) => return Ok(group::cannot_run(program, &problem)),
    };
    info!(pid = server.pid(), "started the server");

    let link = Link::new(settings.sidecar.clone());
    let interval = settings.check.as_ref().map(|_| settings.check_interval);
    let supervisor = Supervisor {
        settings: &settings,
        link: link.clone(),
        processes: Processes::new(server, signals, alarm),
        health: ServerHealth::new(interval, settings.follow.is_some()),
    };
    let attachment = Attachment::kept_by(&settings.sidecar, |name, trying| link.keep(name, trying));
    supervise(supervisor, attachment).await
}

async fn supervise(
    mut it: Supervisor<'_>,
    mut attachment: Attachment<'_>,
) -> Result<u8, ConfigError> {
    let (end, hold) = loop {
        let mut hold = Hold::new(&it.settings.sidecar);
        let end = match it.stand_by(&mut hold, &mut attachment).await {
            Ok((token, schedule)) => it.lead(&hold, token, schedule).await,
            Err(end) => Some(end),
        };
        match end {
            Some(end) => break (end, hold),
            None => hold.end().await,
        }
    };
    let (signal, kill_at, goodbye) = match end {
        End::KillServer => {
            // If something may live, the hold must run out. As PID 1, our exit ends the container.
            let Some(status) = it.processes.kill().await else {
                return Ok(CANNOT_RUN);
            };
            info!(status, "the server ended");
            hold.end().await;
            let failure = (status != 0).then_some(Goodbye::Failed(status));
            attachment.leave(failure.unwrap_or(Goodbye::Done)).await;
            return Ok(status);
        }
        // A replica may take the pod's whole grace period to save its data.
        End::Told(signal) => (signal, Moment::NEVER, Goodbye::Stopping),
        End::Refused(_) => (
            Signal::TERM,
            clock::now() + it.settings.stop_timeout,
            Goodbye::Done,
        ),
    };
    it.processes.kill_hook();
    hold.end().await;
    attachment.leave(goodbye).await;
    // For a sidecar that restarts meanwhile, and knows nothing of the goodbye.
    it.link.tell(Report::default());
    info!("stopping the server");
    let status = it.processes.stop(signal, kill_at).await;
    match end {
        End::Refused(refusal) => Err(refusal),
        _ => Ok(status.unwrap_or(CANNOT_RUN)),
    }
}
