//! The checks for `--service`, `--label` and `--events`.

use serde_json::Value;

use super::{Doctor, print};
use crate::announce::access::Rule;
use crate::announce::label::own_pod;
use crate::announce::service::Target;
use crate::cluster::{Failure, Progress, Reuse};
use crate::config::Pod;

impl Doctor {
    pub(super) async fn check_announcements(&mut self) -> Option<()> {
        let settings = self.config.announce.clone()?;
        let pod = &settings.pod;
        if let Some(name) = &settings.service {
            self.check_service(name, pod).await;
        }
        if settings.label.is_some() {
            self.check_label(pod).await;
        }
        if settings.events && self.check_rule("events", &Rule::events(), pod).await {
            print("ok", "events", "events can be created");
        }
        Some(())
    }

    async fn check_service(&mut self, name: &str, pod: &Pod) -> Option<()> {
        let may_write = self.check_rule("service", &Rule::slices(name), pod).await;
        let service = self.read("service", Rule::service(name), name, pod).await?;
        let mut own = None;
        if service.as_ref().is_some_and(Target::needs_pod) {
            own = (self.read("service", Rule::named_ports(), &pod.name, pod)).await?;
        }
        let spec = own.as_ref().map(|own| &own["spec"]);
        match Target::of(name, service.as_ref(), pod, spec).fault {
            Some(fault) => self.fail("service", &format!("routing: {fault}")),
            None if may_write => {
                let fine = format!("the Service {name} can be pointed at this pod");
                print("ok", "service", &fine);
            }
            None => {}
        }
        Some(())
    }

    async fn check_label(&mut self, pod: &Pod) -> Option<()> {
        let found = self.read("label", Rule::labels(), &pod.name, pod).await?;
        match own_pod(pod, found) {
            Ok(_) => print(
                "ok",
                "label",
                &format!("the pod {} is ours to label", pod.name),
            ),
            Err(fault) => self.fail("label", &format!("routing: {fault}")),
        }
        Some(())
    }

    /// Checks the whole rule, then reads one object. `None` after a failure, which it has told.
    async fn read(
        &mut self,
        check: &str,
        rule: Rule,
        name: &str,
        pod: &Pod,
    ) -> Option<Option<Value>> {
        self.check_rule(check, &rule, pod).await.then_some(())?;
        let path = format!("{}/{name}", rule.path(&pod.namespace));
        match self.get(path).await {
            Ok(object) => Some(Some(object)),
            Err(failure) if failure.code() == Some(404) => Some(None),
            Err(failure) => {
                let what = format!("could not read {} {name}: {failure}", rule.resource);
                self.fail(check, &what);
                None
            }
        }
    }

    async fn get(&self, path: String) -> Result<Value, Failure> {
        let request = http::Request::get(path)
            .body(Vec::new())
            .map_err(|error| Failure::Garbled(format!("never asked for: {error}")))?;
        let progress = Progress::default();
        let answer = self.client.send(request, Reuse::Newest, &progress);
        let body = progress.within(self.patience(), answer).await?;
        serde_json::from_slice(&body).map_err(|_| Failure::Garbled("not JSON".into()))
    }

    /// Whether all of it is allowed.
    async fn check_rule(&mut self, check: &str, rule: &Rule, pod: &Pod) -> bool {
        match self.missing_verbs(rule, &pod.namespace).await {
            Ok(missing) if missing.is_empty() => return true,
            Ok(missing) => {
                let (verbs, resource) = (missing.join(", "), rule.resource);
                let fix = format!(
                    "forbidden: not allowed to {verbs} {resource}; add this rule to the Role: {rule}"
                );
                self.fail(check, &fix);
            }
            Err(failure) => {
                let doubt = format!("could not ask whether the Role has {rule}: {failure}");
                print("note", check, &doubt);
            }
        }
        false
    }

    async fn missing_verbs(&self, rule: &Rule, namespace: &str) -> Result<Vec<&str>, Failure> {
        let every_name = [String::new()];
        let names = match &rule.names[..] {
            [] => &every_name,
            names => names,
        };
        let mut missing = Vec::new();
        for verb in rule.verbs {
            for name in names {
                let asked = self.is_allowed(namespace, verb, rule.group, rule.resource, name);
                if !asked.await? {
                    missing.push(*verb);
                    break;
                }
            }
        }
        Ok(missing)
    }
}
