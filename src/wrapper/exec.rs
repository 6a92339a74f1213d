//! `leasehold exec`: runs a command only while this pod leads. `schedule` has the rules.

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::pin::pin;
use std::time::Duration;

use rustix::process::Signal;
use tracing::{info, warn};

use super::attachment::{Attachment, Goodbye};
use super::client::SidecarClient;
use super::group::{self, CANNOT_RUN, Group, TAKEN_SIGNALS, TOKEN_VARIABLE};
use super::hold::Hold;
use super::schedule::{Due, Schedule};
use super::watchdog::Watchdog;
use crate::election::Moment;
use crate::util::ConfigError;
use crate::util::clock::{self, Alarm};
use crate::util::signals::Signals;

pub struct Settings {
    pub sidecar: SidecarClient,
    pub stop_timeout: Duration,
    pub command: Vec<OsString>,
}

/// What follows a run of the command.
enum Next {
    Wait,
    Exit(u8),
    /// On a signal to us.
    Stop(u8),
    /// It ended badly, though nobody had asked it to stop.
    Fail(u8),
    /// Something of it may be alive.
    Abandon,
}

/// Gives the exit status.
pub async fn run(settings: Settings) -> Result<u8, ConfigError> {
    let mut signals = Signals::new(TAKEN_SIGNALS)?;
    group::adopt_orphans();
    let mut attachment = Attachment::new(&settings.sidecar);
    let (exit, goodbye) = loop {
        info!("waiting to lead");
        let mut hold = Hold::new(&settings.sidecar);
        let start = tokio::select! {
            biased;
            () = told_to_end(&mut signals) => None,
            start = hold.acquire(settings.stop_timeout, &mut attachment) => Some(start?),
        };
        let next = match start {
            Some((token, schedule)) => lead(&settings, token, schedule, &hold, &mut signals).await,
            None => Ok(Next::Stop(0)),
        };
        let end = match next {
            // The hold must run out. And we leave at once: as PID 1, that ends the whole container.
            Ok(Next::Abandon) => return Ok(CANNOT_RUN),
            Ok(Next::Wait) => None,
            Ok(Next::Exit(status)) => Some((Ok(status), Goodbye::Done)),
            Ok(Next::Stop(status)) => Some((Ok(status), Goodbye::Stopping)),
            Ok(Next::Fail(status)) => Some((Ok(status), Goodbye::Failed(status))),
            Err(error) => Some((Err(error.into()), Goodbye::Failed(CANNOT_RUN))),
        };
        hold.end().await;
        if let Some(end) = end {
            break end;
        }
    };
    attachment.leave(goodbye).await;
    exit
}

/// With no command running, a signal that asks for a reload or the like has nobody to go to.
async fn told_to_end(signals: &mut Signals) {
    loop {
        match signals.next().await {
            Signal::TERM | Signal::INT | Signal::QUIT => return,
            Signal::CHILD => group::reap_orphans(),
            _ => {}
        }
    }
}

async fn lead(
    settings: &Settings,
    token: u64,
    schedule: Schedule,
    hold: &Hold<'_>,
    signals: &mut Signals,
) -> io::Result<Next> {
    let (program, arguments) = settings
        .command
        .split_first()
        .ok_or(ErrorKind::InvalidInput)?;
    let (alarm, watchdog) = (Alarm::new()?, Watchdog::start()?);
    let mut variables = vec![(TOKEN_VARIABLE, token.to_string())];
    variables.extend(hold.slot().map(|slot| ("LEASEHOLD_SLOT", slot.to_string())));
    match Group::start(
        program,
        arguments,
        &variables,
        watchdog,
        schedule.last_moment(),
    ) {
        Ok(group) => {
            info!(
                pid = group.pid(),
                slot = hold.slot(),
                fencing_token = token,
                fencing_token_str = token.to_string(),
                "started the command"
            );
            Ok(attend(group, token, schedule, hold, signals, alarm).await)
        }
        Err(_) if clock::now() >= schedule.last_moment() => Ok(Next::Wait),
        Err(problem) => Ok(Next::Fail(group::cannot_run(program, &problem))),
    }
}

/// Returns when the whole group is gone, or cannot be killed.
async fn attend(
    mut group: Group,
    token: u64,
    mut schedule: Schedule,
    hold: &Hold<'_>,
    signals: &mut Signals,
    mut alarm: Alarm,
) -> Next {
    let mut extension = pin!(hold.extend_after(schedule.pause_before_extending(clock::now())));
    let mut handover = pin!(hold.handover());
    let (mut exits, mut has_failed, mut is_handing_over) = (false, false, false);
    let (mut last_failure, mut quit_until) = (None, Moment::AT_ONCE);
    let mut is_told_to_end = false;
    loop {
        // The clock is read after the reaping, so that a kill by the watchdog is seen to be due.
        let status = group.reap();
        let now = clock::now();
        match schedule.due(now) {
            Some(Due::Stop) => {
                group.signal_all(Signal::TERM);
                let detail = last_failure.as_deref().unwrap_or("no renewal came in time");
                warn!(
                    detail,
                    "stopping the command, as its hold cannot be extended"
                );
            }
            Some(Due::Kill) => warn!("killing the command"),
            None => {}
        }
        if is_handing_over && schedule.stop(now) {
            group.signal_all(Signal::TERM);
            info!("stopping the command for a handover");
        }

        let mut wake = schedule.wake();
        if let Some(status) = status {
            if schedule.stop(now) {
                // It ended by itself, and must leave nothing behind.
                (exits, has_failed) = (true, status != 0 && now >= quit_until);
                group.signal_all(Signal::TERM);
            }
            if group.is_empty() {
                info!(status, "the command ended");
                return if has_failed {
                    Next::Fail(status)
                } else if is_told_to_end || now < quit_until {
                    Next::Stop(status)
                } else if exits {
                    Next::Exit(status)
                } else {
                    Next::Wait
                };
            }
            wake = schedule.wake().min(now + group::POLL);
        }
        if schedule.is_killed() {
            if !group.kill(now) {
                return Next::Abandon;
            }
            wake = now + group::POLL;
        }

        tokio::select! {
            biased;
            _ = alarm.sleep_until(wake) => {}
            signal = signals.next() => match signal {
                Signal::CHILD => {}
                Signal::TERM | Signal::INT => {
                    is_told_to_end = true;
                    // To many programs a second SIGTERM means "skip the clean-up".
                    if schedule.stop(clock::now()) || signal == Signal::INT {
                        group.signal_all(signal);
                    }
                }
                // The stop signal of some images, and to others a request for a thread dump.
                Signal::QUIT => {
                    quit_until = clock::now() + schedule.stop_timeout();
                    group.forward(signal);
                }
                _ => group.forward(signal),
            },
            () = &mut handover, if !is_handing_over => is_handing_over = true,
            answer = &mut extension, if schedule.is_running() => {
                let now = clock::now();
                last_failure = answer.as_ref().err().map(ToString::to_string);
                if let Ok(grant) = answer && schedule.extend(now, grant.until) {
                    group.allow_until(schedule.last_moment());
                    is_handing_over |= grant.ends_lead(token);
                }
                extension.set(hold.extend_after(schedule.pause_before_extending(now)));
            }
        }
    }
}
