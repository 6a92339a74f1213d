//! `leasehold doctor`: tries what the sidecar would do, changes nothing, and prints the fix.

mod app;
mod election;
mod peers;
mod proxy;
mod routing;

use std::time::Duration;

use k8s_openapi::api::authorization::v1::{ResourceAttributes, SelfSubjectAccessReview};
use kube::Resource;
use serde::de::DeserializeOwned;

use super::Exit;
use super::flags::SidecarFlags;
use crate::cluster::{ApiRequest, Client, Failure, Rule};
use crate::status::Trouble;

const SHORTEST_WAIT: Duration = Duration::from_secs(2);
const LONGEST_WAIT: Duration = Duration::from_secs(10);

pub async fn run(flags: SidecarFlags) -> Exit {
    let config = flags.check()?;
    let on_wait = |plugin: &str| note("credentials", &format!("waiting for {plugin}"));
    config.credentials.start(on_wait).await?;
    let mut doctor = Doctor {
        client: Client::new(config.credentials.clone()),
        patience: (config.elections[0].timings.renew_deadline).clamp(SHORTEST_WAIT, LONGEST_WAIT),
        failed: false,
    };
    // Nothing is tried after a failure that it would only repeat.
    if election::examine(&mut doctor, &config).await.is_some()
        && let Some(routing) = &config.routing
    {
        routing::examine(&mut doctor, routing).await;
    }
    app::examine(&mut doctor, &config).await;
    Ok(doctor.failed.into())
}

struct Doctor {
    client: Client,
    patience: Duration,
    failed: bool,
}

impl Doctor {
    async fn fetch<T: DeserializeOwned>(&self, request: ApiRequest) -> Result<T, Failure> {
        Ok(self.client.fetch_within(self.patience, request).await?.0)
    }

    /// Whether the verb is allowed on all that the rule names.
    async fn may(&self, verb: &str, rule: &Rule, namespace: &str) -> Result<bool, Failure> {
        let reviews = kube::core::Request::new(SelfSubjectAccessReview::url_path(&(), None));
        for place in 0..rule.names.len().max(1) {
            let mut review = SelfSubjectAccessReview::default();
            review.spec.resource_attributes = Some(ResourceAttributes {
                namespace: Some(namespace.into()),
                verb: Some(verb.into()),
                group: Some(rule.group.into()),
                resource: Some(rule.resource.into()),
                name: rule.names.get(place).cloned(),
                ..Default::default()
            });
            let body = serde_json::to_vec(&review).unwrap_or_default();
            review = self
                .fetch(reviews.create(&Default::default(), body))
                .await?;
            let status = review
                .status
                .ok_or(Failure::Garbled("no access review".into()))?;
            if !status.allowed {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn fail_with(&mut self, check: &str, Trouble { cause, message }: Trouble) {
        self.fail(check, &format!("{}: {message}", cause.name()));
    }

    fn fail(&mut self, check: &str, message: &str) {
        self.failed = true;
        print("FAIL", check, message);
    }
}

fn ok(check: &str, message: &str) {
    print("ok", check, message);
}

fn note(check: &str, message: &str) {
    print("note", check, message);
}

fn print(verdict: &str, check: &str, message: &str) {
    super::print(&format!("{verdict:<5} {check:<11} {message}"));
}
