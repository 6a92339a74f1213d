//! `list`, `describe`, `switchover` and `release`, and what `step-down` tells.

mod looking;
mod release;
mod step_down;
mod switchover;

use std::process::Command;

use rig::{LEASE, Output, Process, Proxy, Rig, Sidecar, Value, json, rule, wait};

/// Someone with a kubeconfig, whose Role has only some verbs on Leases.
pub struct Person<'a> {
    rig: &'a Rig,
    /// Never started. It lends its account, its kubeconfig and its proxy.
    pub access: Sidecar,
}

pub fn lease_rule(verbs: &[&str]) -> Value {
    let names: &[_] = if verbs.contains(&"list") {
        &[]
    } else {
        &[LEASE]
    };
    rule("coordination.k8s.io", "leases", verbs, names)
}

impl<'a> Person<'a> {
    pub fn with(rig: &'a Rig, verbs: &[&str]) -> Self {
        let access = rig.sidecar("person").role(&[lease_rule(verbs)]).build();
        Self { rig, access }
    }

    pub fn who_may_write(rig: &'a Rig) -> Self {
        Self::with(rig, &["get", "update"])
    }

    fn proxy(&self) -> &Proxy {
        self.access.proxy()
    }

    fn command(&self, line: &str) -> Command {
        let mut command = self.rig.command();
        command.env("KUBECONFIG", self.access.kubeconfig());
        command.args(line.split(' '));
        command
    }

    fn spawn(&self, line: &str) -> Process {
        self.rig.spawn("person", &mut self.command(line))
    }

    #[track_caller]
    pub fn succeeds(&self, line: &str) -> Output {
        let output = self.spawn(line).finish();
        assert_eq!(output.code, Some(0), "{output:?}");
        output
    }

    #[track_caller]
    pub fn fails(&self, line: &str, why: &str) -> Output {
        failed(&self.spawn(line), why)
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.succeeds(&format!("{line} -o json")).stdout).unwrap()
    }
}

#[track_caller]
fn failed(process: &Process, why: &str) -> Output {
    let output = process.finish();
    assert_eq!(output.code, Some(1), "{output:?}");
    assert!(output.stderr.contains(why), "{output:?}");
    output
}

#[track_caller]
fn wait_for_remark(process: &Process, text: &str) {
    wait(&format!("it says {text}"), || {
        process.stderr().contains(text)
    });
}

/// The switchover that the Lease asks for.
pub fn request(rig: &Rig) -> Value {
    rig.lease()["metadata"]["annotations"]["leasehold/switchover"].clone()
}

/// Starts a follower, and waits until the leader lists it.
#[track_caller]
pub fn candidate(rig: &Rig, id: &str, priority: u16, leader: &Sidecar) -> Sidecar {
    let sidecar = rig.sidecar(id).args([format!("--priority={priority}")]);
    let sidecar = sidecar.start();
    wait(&format!("{id} is listed"), || {
        let all = leader.api().get("/candidates").ok();
        (all["candidates"].as_array().unwrap().iter()).any(|it| it["id"] == id)
    });
    sidecar
}

/// Writes the Lease as a holder would that keeps the roster, and that `b` follows.
fn write_as_holder(rig: &Rig, seconds: u64, edit: impl Fn(&mut Value)) {
    const AT: &str = "2001-01-01T00:00:01.000000Z";
    let entry = |id| json!({"id": id, "uid": "1", "priority": 100, "eligible": true});
    rig.edit_lease(|lease| {
        lease["spec"] = json!({
            "holderIdentity": "ghost_1", "leaseDurationSeconds": seconds, "leaseTransitions": 7,
            "acquireTime": "2001-01-01T00:00:00.000000Z", "renewTime": AT,
        });
        lease["metadata"]["labels"] = json!({"leasehold/election": "true"});
        lease["metadata"]["annotations"] = json!({
            "leasehold/holder": "ghost_1", "leasehold/id": "ghost", "leasehold/written": AT,
            "leasehold/roster": json!([entry("ghost"), entry("b")]).to_string(),
        });
        edit(&mut lease["metadata"]["annotations"]);
    });
}

/// A holder with an hour of grace and a lease duration of 2 s.
fn write_as_holder_with_grace(rig: &Rig) {
    let note =
        json!({"grace_s": 3600, "duration_s": 2, "period_us": 250_000, "members": ["ghost_1"]});
    write_as_holder(rig, 3600, |all| {
        all["leasehold/grace"] = note.to_string().into()
    });
}

/// The words of each line.
fn words(text: &str) -> Vec<Vec<&str>> {
    (text.lines().map(|line| line.split_whitespace().collect())).collect()
}
