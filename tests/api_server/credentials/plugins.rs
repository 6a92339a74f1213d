//! Credential plugins and auth-providers that are untidy, broken, or hang.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use k8s_openapi::jiff::Timestamp;
use rig::{Rig, Sidecar, Value, json, secs, stays, wait, wait_for};

use super::{assert_refused, leads_with, set_user};
use crate::checks::keeps_the_lead;
use crate::{SHORT_LEASE, quick_rig, rig};

const VERSION: &str = "client.authentication.k8s.io/v1";
const NAME: &str = "the credential plugin sh";

/// It hangs in a child, and ends with the test's folder.
const SCRIPT: &str = r#"
    cd "$FOLDER"
    echo SECRET >&2
    echo "$KUBERNETES_EXEC_INFO" >>runs
    case $(cat answer) in
        hang) while [ -e answer ]; do sleep 1; done & echo $! >>hung; wait ;;
        fail) exit 1 ;;
        *) cat answer ;;
    esac
"#;

struct Plugin(PathBuf);

impl Plugin {
    fn of(rig: &Rig, pod: &Sidecar) -> Self {
        let mut user = running(SCRIPT);
        user["exec"]["env"] = json!([{"name": "FOLDER", "value": rig.folder()}]);
        user["exec"]["provideClusterInfo"] = true.into();
        set_user(pod, user);
        Self(rig.folder().into())
    }

    fn will(&self, answer: &str) {
        fs::write(self.0.join("staged"), answer).unwrap();
        fs::rename(self.0.join("staged"), self.0.join("answer")).unwrap();
    }

    fn gives(&self, mut status: Value, seconds: Option<u64>) {
        status["expirationTimestamp"] =
            json!(seconds.map(|it| (Timestamp::now() + secs(it)).to_string()));
        self.will(&credential(status));
    }

    fn lines(&self, file: &str) -> Vec<String> {
        let text = fs::read_to_string(self.0.join(file)).unwrap_or_default();
        text.lines().map(Into::into).collect()
    }

    fn wait_for_hang(&self) -> String {
        wait_for("the plugin hangs", || self.lines("hung").into_iter().next())
    }
}

fn running(script: &str) -> Value {
    json!({"exec": {"apiVersion": VERSION, "command": "sh", "args": ["-c", script], "interactiveMode": "IfAvailable"}})
}

fn printing(text: &str) -> Value {
    running(&format!("printf %s '{text}'"))
}

fn credential(status: Value) -> String {
    json!({"apiVersion": VERSION, "kind": "ExecCredential", "status": status}).to_string()
}

fn token(pod: &Sidecar) -> Value {
    json!({"token": pod.account().token()})
}

fn provider(name: &str, config: Value) -> Value {
    json!({"auth-provider": {"name": name, "config": config}})
}

#[track_caller]
fn wait_for_end(rig: &Rig, pid: &str) {
    wait("the plugin's child is killed", || {
        let state = match fs::read_to_string(format!("/proc/{pid}/stat")) {
            Ok(stat) => stat.rsplit(") ").next().unwrap().to_owned(),
            Err(_) if cfg!(target_os = "linux") => String::new(),
            Err(_) => {
                rig.run(Command::new("ps").args(["-o", "stat=", "-p", pid]))
                    .stdout
            }
        };
        state.is_empty() || state.starts_with('Z')
    });
}

#[track_caller]
fn wait_for_blame(pod: &Sidecar) {
    pod.wait_until("blames the plugin", |status| {
        assert_ne!(status.cause(), Some("unreachable"));
        status.cause() == Some("unauthorized") && status.trouble_message().contains(NAME)
    });
}

#[test]
fn token_that_ends_in_a_newline() {
    leads_with(|_, a, _| printing(&credential(json!({"token": a.account().token() + "\n"}))));
}

#[test]
fn answer_in_yaml() {
    leads_with(|_, a, _| {
        let (token, expiry) = (
            a.account().token(),
            "expirationTimestamp: 9999-01-01T00:00:00Z",
        );
        printing(&format!(
            "kind: ExecCredential\nstatus:\n  {expiry}\n  token: |\n    {token}\n"
        ))
    });
}

#[test]
fn stored_token_of_a_provider_that_ends_in_a_newline() {
    for name in ["oidc", "gcp"] {
        leads_with(|_, a, _| provider(name, json!({"id-token": a.account().token() + "\n"})));
    }
}

#[test]
fn gcp_providers_command() {
    leads_with(|_, a, _| {
        provider(
            "gcp",
            json!({"cmd-path": "echo", "cmd-args": a.account().token()}),
        )
    });
    leads_with(|_, a, _| {
        let answer = json!({"credential": {"access_token": a.account().token(), "token_expiry": "2999-01-01T00:00:00Z"}});
        let (token, expiry) = ("{.credential.access_token}", "{.credential.token_expiry}");
        let config = json!({"cmd-path": "echo", "cmd-args": answer.to_string(), "token-key": token, "expiry-key": expiry});
        provider("gcp", config)
    });
}

#[test]
fn broken_plugin_is_exit_2_and_is_never_quoted() {
    let rig = rig();
    let a = rig.sidecar("a").build();
    let giving = |status| printing(&credential(status));
    let one_line = "-----BEGIN PRIVATE KEY----- SECRET";
    for (user, words) in [
        (
            json!({"exec": {"command": "/absent", "args": ["SECRET"]}}),
            "/absent cannot be run",
        ),
        (json!({"exec": {"command": ""}}), "has no command"),
        (
            running("echo SECRET; echo SECRET >&2; exit 7"),
            "sh failed with exit status: 7",
        ),
        (running("yes SECRET"), "more than 1 MiB"),
        (running("yes [ | head -c 200000"), "no ExecCredential"),
        (running(r"printf '\377\376SECRET\0'"), "no ExecCredential"),
        (printing(""), "no ExecCredential"),
        (printing("SECRET"), "no ExecCredential"),
        (giving(json!({"token": ""})), "no ExecCredential"),
        (
            giving(json!({"clientKeyData": "SECRET"})),
            "no ExecCredential",
        ),
        (
            giving(json!({"token": "SECRET\nSECRET"})),
            "no header can carry",
        ),
        (
            giving(json!({"token": "x", "expirationTimestamp": "SECRET"})),
            "RFC 3339",
        ),
        (
            giving(json!({"clientCertificateData": "x", "clientKeyData": one_line})),
            "not valid PEM",
        ),
        (
            provider("oidc", json!({"id-token": "SECRET\nSECRET"})),
            "no header can carry",
        ),
        (
            provider(
                "gcp",
                json!({"cmd-path": "printf", "cmd-args": r"SECRET\nSECRET"}),
            ),
            "no header can carry",
        ),
        (
            provider("azure", json!({"access-token": "SECRET"})),
            "not supported",
        ),
    ] {
        set_user(&a, user);
        assert_refused(&a, words);
    }
}

#[test]
fn plugin_is_told_of_the_cluster_and_is_run_once_for_a_lasting_token() {
    let rig = rig();
    let a = rig.sidecar("a").build();
    let plugin = Plugin::of(&rig, &a);
    plugin.gives(token(&a), Some(3600));
    a.start();
    a.wait_to_lead();
    a.proxy().wait_for_commits(2);

    let [told] = &plugin.lines("runs")[..] else {
        panic!("{:?}", plugin.lines("runs"))
    };
    let told: Value = told.parse().unwrap();
    assert_eq!(told["apiVersion"], VERSION);
    assert_eq!(told["spec"]["interactive"], false);
    assert_eq!(
        told["spec"]["cluster"]["server"],
        format!("https://{}", a.proxy().address())
    );
    assert!(!a.process().stderr().contains("SECRET"));
}

#[test]
fn hang_at_start_is_logged_and_sigterm_ends_it() {
    let rig = rig();
    let a = rig.sidecar("a").build();
    let plugin = Plugin::of(&rig, &a);
    plugin.will("hang");
    a.spawn();

    assert_eq!(
        a.wait_for_log("waiting for credentials").fields["plugin"],
        NAME
    );
    let child = plugin.wait_for_hang();
    assert_eq!(a.terminate(), Some(0));
    assert!(a.logged("listening").is_empty());
    wait_for_end(&rig, &child);
}

#[test]
fn hang_at_start_is_killed_and_the_plugin_is_run_again() {
    let rig = rig();
    let a = rig.sidecar("a").build();
    let plugin = Plugin::of(&rig, &a);
    plugin.will("hang");
    a.spawn();
    let child = plugin.wait_for_hang();
    plugin.will("fail");

    wait_for_end(&rig, &child);
    wait_for_blame(&a);
    plugin.gives(token(&a), None);
    a.wait_to_lead();
}

#[test]
fn hang_after_a_refusal_is_killed_and_the_plugin_is_run_again() {
    let rig = rig();
    let a = rig.sidecar("a").build();
    let plugin = Plugin::of(&rig, &a);
    plugin.gives(json!({"token": "revoked"}), None);
    a.start();
    a.wait_for_trouble("unauthorized");
    plugin.will("hang");
    let child = plugin.wait_for_hang();
    wait_for_blame(&a);

    plugin.gives(token(&a), None);
    a.wait_to_lead();
    wait_for_end(&rig, &child);
}

#[test]
fn hung_refresh_costs_no_lead_until_the_token_expires() {
    let rig = quick_rig();
    let a = rig.sidecar("a").build();
    let plugin = Plugin::of(&rig, &a);
    plugin.gives(token(&a), Some(40));
    a.start();
    let fencing_token = a.wait_to_lead();
    plugin.will("hang");

    plugin.wait_for_hang();
    keeps_the_lead(&a, fencing_token, secs(SHORT_LEASE + 2));
    wait_for_blame(&a);
    assert_eq!(
        a.wait_for_log("lost the lead").cause(),
        Some("unauthorized")
    );

    plugin.gives(token(&a), None);
    assert_eq!(a.wait_to_lead(), fencing_token);
}

#[test]
fn failing_refresh_is_one_warning_and_needs_no_kubeconfig() {
    let rig = rig();
    let a = rig.sidecar("a").build();
    let plugin = Plugin::of(&rig, &a);
    plugin.gives(token(&a), Some(40));
    a.start();
    let fencing_token = a.wait_to_lead();
    fs::remove_file(a.kubeconfig()).unwrap();
    plugin.will("fail");

    wait("it has failed twice", || plugin.lines("runs").len() > 3);
    assert_eq!(a.logged("cannot refresh the credentials").len(), 1);
    keeps_the_lead(&a, fencing_token, secs(0));
}

#[test]
fn token_that_has_expired_only_by_our_clock_is_used() {
    let rig = rig();
    let a = rig.sidecar("a").build();
    Plugin::of(&rig, &a).gives(token(&a), Some(0));
    a.start();
    a.wait_to_lead();
    stays(secs(3), "a leads", || a.leads());
}

#[test]
fn refreshed_client_certificate_replaces_the_old_one_on_every_connection() {
    let rig = rig();
    let a = rig.sidecar("a").without_proxy().build();
    let plugin = Plugin::of(&rig, &a);
    let certificate = |user: &str| {
        let (certificate, key) = rig.control_plane().client_certificate(user);
        json!({"clientCertificateData": certificate, "clientKeyData": key})
    };
    plugin.gives(certificate(&a.account().user()), Some(10));
    a.start();
    a.wait_to_lead();

    // Nothing fails on the old connection, so only a change of user shows that it was left.
    plugin.gives(certificate("somebody-else"), None);
    let status = a.wait_for_trouble("forbidden");
    assert!(
        status.trouble_message().contains("somebody-else"),
        "{status:?}"
    );
}

#[test]
fn several_leases_share_one_run_of_the_plugin_and_one_thread() {
    let rig = rig();
    let a = rig.sidecar("a").leases(&["mail", "report", "gc"]).build();
    let plugin = Plugin::of(&rig, &a);
    plugin.gives(token(&a), None);
    a.start();
    wait("it leads all three", || {
        a.statuses().iter().all(|it| it.is_leader)
    });
    assert_eq!(plugin.lines("runs").len(), 1);
    if cfg!(target_os = "linux") {
        let threads = fs::read_dir(format!("/proc/{}/task", a.process().pid())).unwrap();
        let names = threads.filter_map(|it| fs::read(it.ok()?.path().join("comm")).ok());
        assert_eq!(names.filter(|name| name == b"election\n").count(), 1);
    }
}
