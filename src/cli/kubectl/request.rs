//! The asking side of rule 26: a request in the Lease, from its checks to its withdrawal.

use std::time::Duration;

use rustix::process::Signal;
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::api::{Api, BETWEEN_READS, Error};
use super::output::{age, target};
use super::sighting::Sighting;
use crate::cli::remark;
use crate::cluster::{Failure, SWITCHOVER};
use crate::election::ANYONE;
use crate::util::signals::Signals;
use crate::util::text::reveal;
use crate::util::{ConfigError, duration};

/// Writes race with the holder's renewals.
const MOST_TRIES: usize = 10;

pub struct Request<'a> {
    api: &'a Api,
    lease: &'a str,
    to: &'a str,
    /// The Lease as we first saw it.
    before: &'a Sighting,
    /// The holder, fit to print.
    from: String,
    /// The holder has renewed with the request in place, so its handover has begun.
    is_draining: bool,
}

impl<'a> Request<'a> {
    pub fn new(api: &'a Api, lease: &'a str, to: &'a str, before: &'a Sighting) -> Self {
        let from = reveal(before.leader().unwrap_or_default());
        Self {
            api,
            lease,
            to,
            before,
            from,
            is_draining: false,
        }
    }

    /// Gives the Lease under its next holder. However it ends, our request does not stay.
    pub async fn carry_out(mut self, began: Instant, limit: Duration) -> Result<Sighting, Error> {
        let signals = Signals::new(&[Signal::INT, Signal::TERM, Signal::HUP]);
        let mut signals = signals.map_err(ConfigError::from)?;
        // No signal cuts the write short, or it could arrive after its withdrawal.
        let outcome = match self.ask().await {
            Ok(seen) if !self.is_same_tenure(&seen) => return Ok(seen),
            Ok(asked) => tokio::select! {
                outcome = self.follow(asked) => outcome,
                () = sleep(limit.saturating_sub(began.elapsed())) => Err(Error::Declined(format!("no new leader within {}", duration::show(limit)))),
                _ = signals.next() => Err(Error::Declined("interrupted".into())),
            },
            Err(error) if error.failure().is_some_and(Failure::may_commit) => Err(error),
            Err(error) => return Err(error),
        };
        // Another elector's takeover leaves the request in place.
        if outcome.as_ref().is_ok_and(|after| !self.is_asked(after)) {
            return outcome;
        }
        match self.withdraw().await {
            Ok(false) => {}
            Ok(true) if self.is_draining => remark(&format!(
                "The request is withdrawn, but {} has begun to hand over, and goes on with that.",
                self.from
            )),
            Ok(true) => {
                remark("The request is withdrawn. A holder that has seen it still hands over.")
            }
            Err(error) => remark(&format!(
                "warning: the request may still stand, as {error}. To remove it:\n  \
                 kubectl annotate -n {} lease {} {SWITCHOVER}-",
                self.api.namespace, self.lease
            )),
        }
        outcome
    }

    async fn ask(&self) -> Result<Sighting, Error> {
        let mut fresh = None;
        for _ in 0..MOST_TRIES {
            let has_happened = |it: &mut Sighting| it.leader() == Some(self.to);
            if let Some(seen) = fresh.take_if(has_happened) {
                return Ok(seen);
            }
            let seen = fresh.as_ref().unwrap_or(self.before);
            self.check(seen).map_err(Error::Declined)?;
            match self.write(seen, self.to.into()).await {
                Err(error) if error.is_conflict() => fresh = Some(self.api.get(self.lease).await?),
                outcome => return outcome,
            }
        }
        Err(too_busy())
    }

    fn check(&self, seen: &Sighting) -> Result<(), String> {
        let (from, to, notes) = (&self.from, reveal(self.to), &seen.lease.notes);
        if !self.is_same_tenure(seen) {
            return Err(format!("{from} stopped leading before it could be asked"));
        } else if seen.leader().is_none() {
            return Err("nobody leads, so there is nobody to ask".into());
        } else if seen.stopped_renewing() == Some(true) {
            let silence = age(seen.silence().unwrap_or_default());
            return Err(format!(
                "{from} cannot be asked: it has not renewed for {silence}"
            ));
        } else if !notes.keeps_roster {
            return Err(format!(
                "{from} cannot be asked: it keeps no candidate list, so it is another elector or \
                 leasehold 0.1.0. Stop its pod, or for 0.1.0 run `leasehold step-down` in it"
            ));
        } else if let Some(other) = notes.switchover.as_ref().filter(|_| !self.is_asked(seen)) {
            return Err(format!("a switchover to {} is under way", target(other)));
        }
        let all = seen.candidates();
        let ids = all.successors().map(|it| it.id.as_str());
        let line = Vec::from_iter(ids.filter(|id| seen.leader() != Some(id)));
        let choice = match line.is_empty() {
            true => format!("nobody is eligible to follow {from}"),
            false => format!("these are eligible: {}", reveal(&line.join(", "))),
        };
        match self.to {
            ANYONE if line.is_empty() => Err(choice),
            id if id == ANYONE || line.contains(&id) => Ok(()),
            id if all.candidates.iter().any(|it| it.id == id) => {
                Err(format!("{to} is not eligible; {choice}"))
            }
            _ => Err(format!("{to} is not a candidate; {choice}")),
        }
    }

    async fn follow(&mut self, mut last: Sighting) -> Result<Sighting, Error> {
        let (from, to) = (self.from.clone(), target(self.to));
        remark(&format!("Asked {from} to hand over to {to}."));
        let patience = self.before.patience();
        let (mut renewed, mut is_failing) = (Instant::now(), false);
        loop {
            sleep(BETWEEN_READS).await;
            let asked_at = Instant::now();
            let seen = match self.api.get(self.lease).await {
                Ok(seen) => seen,
                Err(error) => {
                    if !std::mem::replace(&mut is_failing, true) {
                        remark(&format!("warning: {error}; trying again"));
                    }
                    let throttled = error.failure().and_then(Failure::retry_after);
                    sleep(throttled.unwrap_or_default()).await;
                    continue;
                }
            };
            if seen.leader().is_none() {
                continue;
            } else if !self.is_same_tenure(&seen) {
                return Ok(seen);
            } else if seen.lease.notes.switchover.is_none() && !self.is_draining {
                return Err(Error::Declined(match self.check(&seen) {
                    Err(why) => format!("{from} refused: {why}"),
                    Ok(()) => format!("{from} refused, or somebody removed the request"),
                }));
            } else if seen.lease.spec != last.lease.spec {
                renewed = Instant::now();
                if !std::mem::replace(&mut self.is_draining, true) {
                    remark(&format!("{from} is waiting for its holds to end."));
                }
            } else if asked_at.saturating_duration_since(renewed) > patience {
                let silence = age(patience);
                let why = format!("{from} cannot be asked: it has not answered in {silence}");
                return Err(Error::Declined(why));
            }
            last = seen;
        }
    }

    /// Tells whether there was a request to remove.
    async fn withdraw(&self) -> Result<bool, Error> {
        for _ in 0..MOST_TRIES {
            let seen = match self.api.get(self.lease).await {
                Ok(seen) if self.is_asked(&seen) => seen,
                Err(error) if !error.is_missing() => return Err(error),
                _ => return Ok(false),
            };
            match self.write(&seen, Value::Null).await {
                Err(error) if error.is_conflict() => {}
                outcome => return outcome.map(|_| true),
            }
        }
        Err(too_busy())
    }

    /// Null removes the request.
    async fn write(&self, base: &Sighting, request: Value) -> Result<Sighting, Error> {
        let mut object = base.object.clone();
        if let Some(Value::Object(all)) = object.pointer_mut("/metadata/annotations") {
            match request {
                Value::Null => all.remove(SWITCHOVER),
                request => all.insert(SWITCHOVER.into(), request),
            };
        }
        self.api.update(self.lease, &object).await
    }

    fn is_asked(&self, seen: &Sighting) -> bool {
        seen.lease.notes.switchover.as_deref() == Some(self.to)
    }

    fn is_same_tenure(&self, seen: &Sighting) -> bool {
        let (now, then) = (&seen.lease.spec, &self.before.lease.spec);
        (&now.holder, now.acquired) == (&then.holder, then.acquired)
    }
}

fn too_busy() -> Error {
    Error::Declined(format!(
        "the Lease changed under each of {MOST_TRIES} writes"
    ))
}
