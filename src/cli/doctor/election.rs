//! The checks for the election itself.

use std::time::Duration;

use super::{Doctor, note, ok, peers};
use crate::cli::flags::Config;
use crate::cluster::{self, Leases, Reuse, Verb};
use crate::election::{Answer, Call, Draft, Lease, Notes, Spec};
use crate::net::Progress;
use crate::sidecar::{Causes, Outcome, Settings};
use crate::status::{Cause, Trouble};
use crate::util::clock;
use crate::util::duration::show;
use crate::util::text::clip;

const MOST_DRY_RUNS: usize = 3;

struct Checks<'a> {
    doctor: &'a mut Doctor,
    settings: &'a Settings,
    leases: Leases,
    causes: Causes,
    slowest: Duration,
}

/// `None` if it did not get as far as reading every Lease.
pub(super) async fn examine(doctor: &mut Doctor, config: &Config) -> Option<()> {
    let (credentials, first) = (&config.credentials, &config.elections[0]);
    // Requests about the Lease can have room though a ping is throttled, so the read must tell.
    let ping = Checks::new(doctor, first, config).call(Call::Ping).await;
    if let Some(trouble) = ping.err().filter(|it| it.cause != Cause::Throttled) {
        doctor.fail_with("connection", trouble);
        return None;
    }
    let server = credentials.server();
    ok(
        "connection",
        &format!("{server} answers, with credentials from {credentials}"),
    );

    let mut leases = Vec::new();
    for settings in &config.elections {
        leases.push(Checks::new(doctor, settings, config).all().await);
    }
    let leases: Vec<_> = leases.into_iter().collect::<Option<_>>()?;
    if first.slot().is_some() {
        let held = leases
            .iter()
            .flatten()
            .filter(|it| it.spec.holder.is_some());
        let (held, count) = (held.count(), leases.len());
        let verdict = if held == count { ok } else { note };
        verdict(
            "slots",
            &format!("{held} of {count} are held; each takes an eligible pod"),
        );
    }
    if !config.has_pod_uid {
        let why = "without POD_UID or --pod-uid, a restarted leader has to wait for its own Lease to expire";
        note("identity", why);
    }
    // The same pods are listed in all of them.
    let lease = leases
        .iter()
        .flatten()
        .max_by_key(|it| it.spec.holder.is_some());
    peers::examine(doctor, config, lease).await;
    super::proxy::examine(doctor, config, lease).await;
    Some(())
}

impl<'a> Checks<'a> {
    fn new(doctor: &'a mut Doctor, settings: &'a Settings, config: &Config) -> Self {
        Self {
            leases: Leases::new(doctor.client.clone(), settings.lease.clone()),
            causes: Causes::new(settings, &config.credentials),
            slowest: Duration::ZERO,
            doctor,
            settings,
        }
    }

    /// Gives the Lease, if it could be read.
    async fn all(&mut self) -> Option<Option<Lease>> {
        let lease = self.read().await?;
        let holder = match lease.as_ref().map(|lease| &lease.spec.holder) {
            Some(Some(holder)) => &format!("is held by {}", clip(holder)),
            Some(None) => "has no holder",
            None => "does not exist yet",
        };
        ok(
            "read",
            &format!("the Lease {} {holder}", self.settings.lease),
        );
        self.write(lease.clone()).await;
        self.create().await;
        self.watch().await;
        self.latency();
        self.timings(lease.as_ref());
        Some(lease)
    }

    async fn read(&mut self) -> Option<Option<Lease>> {
        Some(match self.require("read", Call::Read).await? {
            Answer::Found(lease) => Some(lease),
            _ => None,
        })
    }

    /// A conflict comes before admission, so it settles nothing.
    async fn write(&mut self, mut base: Option<Lease>) -> Option<()> {
        let Settings { me, timings, .. } = self.settings;
        for _ in 0..MOST_DRY_RUNS {
            let (holder, duration) = (me.identity.clone(), timings.lease_duration);
            let spec = Spec::held(holder, duration, None, clock::wall(), 0);
            let notes = Notes {
                id: Some(me.id.clone()),
                ..Notes::default()
            };
            let dry_run = Call::DryRun(Draft { base, spec, notes });
            if let Answer::Passed = self.require("write", dry_run).await? {
                ok("write", "a dry run got through");
                return Some(());
            }
            base = self.read().await?;
        }
        let overtaken = "it is allowed, but a renewal overtook every dry run";
        note("write", overtaken);
        Some(())
    }

    /// A dry run on a Lease that exists does not try `create`.
    async fn create(&mut self) {
        let (rule, namespace) = (self.settings.lease.rule(), &self.settings.lease.namespace);
        match self.doctor.may("create", &rule, namespace).await {
            Ok(true) => ok("create", "the Lease can be created"),
            Ok(false) => {
                let fix =
                    format!("not allowed to create the Lease; add this rule to the Role: {rule}");
                self.doctor
                    .fail_with("create", Cause::Forbidden.because(fix));
            }
            Err(failure) => {
                let doubt = format!("could not ask whether it is allowed: {failure}");
                note("create", &doubt);
            }
        }
    }

    async fn watch(&mut self) {
        let Err(Trouble { cause, message }) = self.call(Call::Watch(0)).await else {
            return ok("watch", "a watch opens");
        };
        let effect = "followers will poll, and hand over more slowly";
        note("watch", &format!("{effect}. {}: {message}", cause.name()));
    }

    fn latency(&mut self) {
        let deadline = self.settings.timings.renew_deadline;
        if self.slowest >= deadline / 4 {
            return (self.doctor).fail_with("latency", self.causes.slow(self.slowest));
        }
        let (slowest, deadline) = (show(self.slowest), show(deadline));
        let fine =
            format!("the slowest request took {slowest}, against a renew deadline of {deadline}");
        ok("latency", &fine);
    }

    fn timings(&mut self, lease: Option<&Lease>) {
        let timings = self.settings.timings;
        let stored = lease.and_then(|it| it.spec.duration).unwrap_or_default();
        let with_grace = lease.and_then(|it| it.notes.grace.as_deref());
        let asked = with_grace.map_or(stored, |it| it.duration);
        if asked > timings.longest_sane_wait() {
            let why = format!(
                "the Lease asks for a wait of {}, so we would be blocked for that long if its holder went silent; \
                 match --lease-duration to the holder's or, once that is gone for good, delete the Lease",
                show(asked)
            );
            return (self.doctor).fail_with("timings", Cause::Blocked.because(why));
        }
        let margin = timings.lease_duration - timings.renew_deadline;
        let (wait, spare) = (show(timings.lease_duration), show(margin));
        let fine = format!("a dead leader is replaced after {wait}, with a margin of {spare}");
        ok("timings", &fine);
        if with_grace.is_some() {
            let wait = show(stored);
            let trade = format!(
                "the holder has an outage grace of {wait}; if it dies, pods that it has not listed with grace wait that long"
            );
            note("timings", &trade);
        }
        let is_foreign = lease.is_some_and(|it| it.spec.holder.is_some() && it.notes.id.is_none());
        if is_foreign && margin < Duration::from_secs(1) {
            let fix = "another elector holds the Lease, and client-go needs a margin of 1s; lower --renew-deadline";
            self.doctor.fail("timings", fix);
        }
        if asked > timings.lease_duration {
            let fix = "deleting or editing the Lease is safe only while all candidates use the same --lease-duration";
            let differs = format!("the holder's lease duration is {}; {fix}", show(asked));
            note("timings", &differs);
        }
    }

    async fn require(&mut self, check: &str, call: Call) -> Option<Answer> {
        let answer = self.call(call).await;
        answer.map_err(|it| self.doctor.fail_with(check, it)).ok()
    }

    async fn call(&mut self, call: Call) -> Result<Answer, Trouble> {
        let (verb, sent, progress) = (Verb::of(&call), clock::now(), Progress::default());
        let answer = self.leases.call(&call, Reuse::Newest, &progress);
        let answer = cluster::within(self.doctor.patience, &progress, answer).await;
        let outcome = Outcome {
            verb,
            sent,
            ended: clock::now(),
            conflict: false,
            failure: answer.as_ref().err().cloned(),
        };
        if answer.is_ok() {
            self.slowest = self.slowest.max(outcome.took());
        }
        // The checks run in order, so a request's verb tells what has worked before it.
        let of_hang = || (self.causes).of_hang(&outcome, verb != Verb::Ping, verb == Verb::DryRun);
        answer.map_err(|_| self.causes.of_one_answer(&outcome).unwrap_or_else(of_hang))
    }
}
