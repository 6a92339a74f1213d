//! `leasehold doctor`: tries what the sidecar would do, changes nothing, and prints the fix.

mod announce;

use std::process::ExitCode;
use std::time::Duration;

use http::Request;
use http::header::CONTENT_TYPE;
use serde_json::{Value, json};

use crate::clock;
use crate::cluster::diagnosis::{Diagnosis, Outcome};
use crate::cluster::{Client, Failure, Leases, Progress, Reuse, Verb};
use crate::config::duration::show;
use crate::config::{Config, ConfigError, SidecarFlags};
use crate::election::{Answer, Call, Draft, Lease, Notes, Spec};
use crate::status::{Cause, Trouble};
use crate::text::clip;

const LONGEST_WAIT: Duration = Duration::from_secs(10);
const MOST_DRY_RUNS: usize = 3;
const SHORTEST_WAIT: Duration = Duration::from_secs(2);

pub fn run(flags: SidecarFlags) -> Result<ExitCode, ConfigError> {
    let config = Config::new(flags)?;
    let client = Client::new(config.credentials.clone());
    let mut doctor = Doctor {
        leases: Leases::new(client.clone(), config.lease.clone()),
        diagnosis: Diagnosis::new(
            config.lease.clone(),
            config.credentials.server(),
            config.timings,
        ),
        client,
        config,
        slowest: Duration::ZERO,
        failed: false,
    };
    super::block_on(doctor.examine())?;
    Ok(if doctor.failed {
        ExitCode::FAILURE
    } else {
        ExitCode::SUCCESS
    })
}

struct Doctor {
    config: Config,
    client: Client,
    leases: Leases,
    diagnosis: Diagnosis,
    slowest: Duration,
    failed: bool,
}

impl Doctor {
    /// Stops at a failure that every later check would only repeat.
    async fn examine(&mut self) -> Option<()> {
        let credentials = self.config.credentials.clone();
        self.attempt("connection", Call::Ping).await?;
        print(
            "ok",
            "connection",
            &format!(
                "{} answers, with credentials from {credentials}",
                credentials.server()
            ),
        );

        let lease = self.read_lease().await?;
        let holder = match lease.as_ref().map(|lease| &lease.spec.holder) {
            Some(Some(holder)) => format!("is held by {}", clip(holder)),
            Some(None) => "has no holder".to_owned(),
            None => "does not exist yet".to_owned(),
        };
        print(
            "ok",
            "read",
            &format!("the Lease {} {holder}", self.config.lease),
        );

        self.check_write(lease.clone()).await;
        self.check_create().await;
        self.check_watch().await;
        self.check_latency();
        self.check_timings(lease.as_ref());
        self.check_announcements().await
    }

    /// A conflict comes before admission, so it settles nothing.
    async fn check_write(&mut self, mut lease: Option<Lease>) -> Option<()> {
        for _ in 0..MOST_DRY_RUNS {
            if let Answer::Passed = self.attempt("write", self.dry_run(lease)).await? {
                print("ok", "write", "a dry run got through");
                return Some(());
            }
            lease = self.read_lease().await?;
        }
        print(
            "note",
            "write",
            "it is allowed, but a renewal overtook every dry run",
        );
        Some(())
    }

    async fn read_lease(&mut self) -> Option<Option<Lease>> {
        Some(match self.attempt("read", Call::Read).await? {
            Answer::Found(lease) => Some(lease),
            _ => None,
        })
    }

    fn dry_run(&self, base: Option<Lease>) -> Call {
        let (me, timings) = (&self.config.me, &self.config.timings);
        let spec = Spec::held(
            me.identity.clone(),
            timings.lease_duration,
            None,
            clock::wall(),
            0,
        );
        Call::DryRun(Draft {
            base,
            spec,
            notes: Notes {
                id: Some(me.id.clone()),
                ..Notes::default()
            },
        })
    }

    /// A dry run on a Lease that exists does not try `create`.
    async fn check_create(&mut self) {
        let lease = &self.config.lease;
        match self
            .is_allowed(
                &lease.namespace,
                "create",
                "coordination.k8s.io",
                "leases",
                &lease.name,
            )
            .await
        {
            Ok(true) => print("ok", "create", "the Lease can be created"),
            Ok(false) => {
                let fix = format!(
                    "not allowed to create the Lease; add this rule to the Role: {}",
                    lease.role_rule()
                );
                self.fail("create", &format!("forbidden: {fix}"));
            }
            Err(failure) => print(
                "note",
                "create",
                &format!("could not ask whether it is allowed: {failure}"),
            ),
        }
    }

    async fn check_watch(&mut self) {
        match self.timed(&Call::Watch(0)).await {
            Ok(_) => print("ok", "watch", "a watch opens"),
            Err(outcome) => {
                let Trouble { cause, message } = self.explain(&outcome);
                print(
                    "note",
                    "watch",
                    &format!(
                        "followers will poll, and hand over more slowly. {}: {message}",
                        cause.name()
                    ),
                );
            }
        }
    }

    fn check_latency(&mut self) {
        if self.slowest >= self.config.timings.renew_deadline / 4 {
            return self.fail_with("latency", self.diagnosis.slow(self.slowest));
        }
        let (slowest, deadline) = (show(self.slowest), show(self.config.timings.renew_deadline));
        print(
            "ok",
            "latency",
            &format!("the slowest request took {slowest}, against a renew deadline of {deadline}"),
        );
    }

    fn check_timings(&mut self, lease: Option<&Lease>) {
        let timings = self.config.timings;
        let margin = timings.lease_duration - timings.renew_deadline;
        let asked = lease
            .and_then(|lease| lease.spec.duration)
            .unwrap_or_default();
        let foreign =
            lease.is_some_and(|lease| lease.spec.holder.is_some() && lease.notes.id.is_none());
        if asked > timings.longest_sane_wait() {
            let why = format!(
                "the Lease asks for a wait of {}, so we would be blocked for that long if its holder went silent; \
                 match --lease-duration to the holder's or, once that is gone for good, delete the Lease",
                show(asked)
            );
            return self.fail_with("timings", Cause::Blocked.because(why));
        }
        print(
            "ok",
            "timings",
            &format!(
                "a dead leader is replaced after {}, with a margin of {}",
                show(timings.lease_duration),
                show(margin)
            ),
        );
        if foreign && margin < Duration::from_secs(1) {
            self.fail("timings", "another elector holds the Lease, and client-go needs a margin of 1s; lower --renew-deadline");
        }
        if asked > timings.lease_duration {
            let fix = "deleting or editing the Lease is safe only while all candidates use the same --lease-duration";
            print(
                "note",
                "timings",
                &format!("the holder's lease duration is {}; {fix}", show(asked)),
            );
        }
        if self.config.pod_uid.is_none() {
            print(
                "note",
                "identity",
                "without POD_UID or --pod-uid, a restarted leader has to wait for its own Lease to expire",
            );
        }
    }

    async fn is_allowed(
        &self,
        namespace: &str,
        verb: &str,
        group: &str,
        resource: &str,
        name: &str,
    ) -> Result<bool, Failure> {
        let access = json!({"namespace": namespace, "verb": verb, "group": group, "resource": resource, "name": name});
        let review = json!({"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectAccessReview", "spec": {"resourceAttributes": access}});
        let request = Request::post("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews")
            .header(CONTENT_TYPE, "application/json")
            .body(review.to_string().into_bytes())
            .map_err(|error| Failure::Garbled(format!("never asked for: {error}")))?;
        let progress = Progress::default();
        let body = progress
            .within(
                self.patience(),
                self.client.send(request, Reuse::Newest, &progress),
            )
            .await?;
        let review: Value = serde_json::from_slice(&body).unwrap_or_default();
        review["status"]["allowed"]
            .as_bool()
            .ok_or_else(|| Failure::Garbled("no access review".into()))
    }

    async fn attempt(&mut self, check: &str, call: Call) -> Option<Answer> {
        let answer = self.timed(&call).await;
        answer
            .map_err(|outcome| self.fail_with(check, self.explain(&outcome)))
            .ok()
    }

    async fn timed(&mut self, call: &Call) -> Result<Answer, Box<Outcome>> {
        let (sent, progress) = (clock::now(), Progress::default());
        let answer = progress
            .within(
                self.patience(),
                self.leases.call(call, Reuse::Newest, &progress),
            )
            .await;
        let ended = clock::now();
        if answer.is_ok() {
            self.slowest = self.slowest.max(ended.since(sent));
        }
        answer.map_err(|failure| {
            Box::new(Outcome {
                verb: Verb::of(call),
                sent,
                ended,
                failure: Some(failure),
            })
        })
    }

    fn patience(&self) -> Duration {
        self.config
            .timings
            .renew_deadline
            .clamp(SHORTEST_WAIT, LONGEST_WAIT)
    }

    /// The checks run in order, so a request's verb tells what has worked before it.
    fn explain(&self, outcome: &Outcome) -> Trouble {
        let plain = outcome
            .failure
            .as_ref()
            .and_then(|failure| self.diagnosis.plain_cause(outcome.verb, failure));
        plain.unwrap_or_else(|| {
            self.diagnosis.deeper_cause(
                outcome,
                outcome.verb != Verb::Version,
                outcome.verb == Verb::DryRun,
            )
        })
    }

    fn fail_with(&mut self, check: &str, trouble: Trouble) {
        self.fail(
            check,
            &format!("{}: {}", trouble.cause.name(), trouble.message),
        );
    }

    fn fail(&mut self, check: &str, message: &str) {
        self.failed = true;
        print("FAIL", check, message);
    }
}

fn print(verdict: &str, check: &str, message: &str) {
    super::print(&format!("{verdict:<5} {check:<11} {message}"));
}
