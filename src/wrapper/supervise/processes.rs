//! The server, the one hook that may run beside it, and the signals that we get.

use std::ffi::OsStr;

use futures_util::future::OptionFuture;
use rustix::process::Signal;

use super::hook::{Hook, Outcome, Variables};
use crate::election::Moment;
use crate::util::clock::{self, Alarm};
use crate::util::signals::Signals;
use crate::wrapper::group::{self, Group};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Check,
    Follow,
    Promote,
    Demote,
}

pub enum Event {
    HookEnded(Kind, Outcome),
    ServerEnded,
    /// SIGTERM or SIGINT. Others go to the server.
    ToldToEnd(Signal),
    Time,
}

pub struct Processes {
    pub server: Group,
    /// `Err` if it could not be started, until that is told.
    hook: Option<(Kind, Result<Hook, String>)>,
    signals: Signals,
    alarm: Alarm,
}

impl Processes {
    pub fn new(server: Group, signals: Signals, alarm: Alarm) -> Self {
        Self {
            server,
            hook: None,
            signals,
            alarm,
        }
    }

    pub fn running_hook(&self) -> Option<Kind> {
        self.hook.as_ref().map(|(kind, _)| *kind)
    }

    pub fn start_hook(&mut self, kind: Kind, script: &OsStr, with: &Variables, deadline: Moment) {
        self.kill_hook();
        let hook = Hook::start(script, with, deadline);
        self.hook = Some((kind, hook.map_err(|it| format!("cannot run sh: {it}"))));
    }

    pub fn kill_hook(&mut self) {
        self.hook = None;
    }

    /// Safe to cancel.
    pub async fn next(&mut self, wake: Moment) -> Event {
        loop {
            let mut hook = self.hook.as_mut().and_then(|(_, it)| it.as_mut().ok());
            let tell = |pid, status| hook.iter_mut().for_each(|it| it.note_end_of(pid, status));
            if self.server.reap_and_tell(tell).is_some() {
                return Event::ServerEnded;
            }
            let now = clock::now();
            let is_running = hook.is_some_and(|it| !it.is_over(now));
            if let Some((kind, hook)) = self.hook.take_if(|_| !is_running) {
                return Event::HookEnded(kind, hook.and_then(Hook::finish));
            } else if now >= wake {
                return Event::Time;
            }
            let hook = self.hook.as_mut().and_then(|(_, it)| it.as_mut().ok());
            let wake = hook.as_ref().map_or(wake, |it| wake.min(it.deadline));
            tokio::select! {
                biased;
                _ = self.alarm.sleep_until(wake) => {}
                signal = self.signals.next() => match signal {
                    Signal::CHILD => {}
                    Signal::TERM | Signal::INT => return Event::ToldToEnd(signal),
                    _ => self.server.forward(signal),
                },
                Some(()) = OptionFuture::from(hook.map(Hook::read_output)) => {}
            }
        }
    }

    /// Like [`kill`](Self::kill), but the server first gets that signal, and until `kill_at`.
    pub async fn stop(&mut self, signal: Signal, kill_at: Moment) -> Option<u8> {
        self.kill_hook();
        self.server.forward(signal);
        while let Event::ToldToEnd(again) = self.next(kill_at).await {
            self.server.forward(again);
        }
        self.kill().await
    }

    /// Gives the server's status when all that it started is gone, or `None` if something may live.
    pub async fn kill(&mut self) -> Option<u8> {
        self.kill_hook();
        loop {
            let status = self.server.reap();
            if status.is_some() && self.server.is_empty() {
                return status;
            } else if !self.server.kill(clock::now()) {
                return None;
            }
            tokio::time::sleep(group::POLL).await;
        }
    }
}
