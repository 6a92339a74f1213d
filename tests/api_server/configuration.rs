//! Flags and variables: what they set, and how bad ones are refused.

use std::fs;
use std::net::TcpListener;
use std::process::Command;

use rig::{Rig, SidecarBuilder};

use crate::rig;

/// Exit 2, with one message that has all of `words`.
#[track_caller]
fn assert_refused(rig: &Rig, command: &mut Command, words: &[&str]) {
    let output = rig.run(command);
    assert_eq!((output.code, &*output.stdout), (Some(2), ""), "{output:?}");
    for word in words {
        assert!(output.stderr.contains(word), "no {word:?} in {output:?}");
    }
    assert_eq!(
        output.stderr.to_lowercase().matches("error:").count(),
        1,
        "{output:?}"
    );
}

#[test]
fn bad_value_is_exit_2_and_names_the_flag_and_the_value() {
    let rig = rig();
    let pod = rig.sidecar("a").build();
    let too_long = "x".repeat(254);
    for (flag, value) in [
        ("--lease", "Not_A_Name"),
        ("--lease", "a/../b"),
        ("--lease", &too_long),
        ("--namespace", "has.dots"),
        ("--lease-duration", "1500ms"),
        ("--lease-duration", "0s"),
        ("--lease-duration", "soon"),
        ("--lease-duration", "99999999999999999999h"),
        ("--renew-deadline", "15s"),
        ("--renew-deadline", "16s"),
        ("--retry-period", "7s"),
        ("--retry-period", "0s"),
        ("--listen", "4040"),
        ("--probe-listen", ":70000"),
        ("--log-format", "xml"),
        ("--log-level", "loud"),
    ] {
        assert_refused(&rig, pod.command().args([flag, value]), &[flag, value]);
    }
    assert!(pod.proxy().connections().is_empty());
}

#[test]
fn bad_variable_is_refused_like_its_flag() {
    let rig = rig();
    let pod = rig.sidecar("a").build();
    assert_refused(
        &rig,
        pod.command().env("LEASEHOLD_LEASE_DURATION", "1500ms"),
        &["--lease-duration", "1500ms"],
    );
}

#[test]
fn an_identity_that_every_pod_would_share_is_refused() {
    let rig = rig();
    let pod = rig.sidecar("a").build();
    for (flag, value) in [("--id", "${POD_NAME}"), ("--pod-uid", "$POD_UID")] {
        let words = [flag, value, "did not expand"];
        assert_refused(&rig, pod.command().args([flag, value]), &words);
    }
}

#[test]
fn a_refusal_shows_the_character_that_is_wrong() {
    let rig = rig();
    let pod = rig.sidecar("a").build();
    for name in ["POD_NAMESPACE", "LEASEHOLD_NAMESPACE"] {
        for (value, shown) in [("default\n", r"'default\n'"), ("default ", "'default '")] {
            assert_refused(&rig, pod.command().env(name, value), &[shown]);
        }
    }
}

#[test]
fn a_leader_file_that_can_only_be_a_folder_is_refused() {
    let rig = rig();
    let pod = rig.sidecar("a").build();
    for end in ["leader/", "leader/.", "leader/.."] {
        let path = format!("{}/{end}", rig.folder().display());
        let words = ["--leader-file", "folder"];
        assert_refused(&rig, pod.command().args(["--leader-file", &path]), &words);
    }
}

#[test]
fn a_flag_that_is_overridden_is_warned_of_without_its_secrets() {
    let rig = rig();
    let hooks = ["SECRET", "last"].map(|path| format!("--webhook=http://127.0.0.1:1/{path}"));
    let flags = ["--lease=other", "--election=web", "--id=same", "--id=same"];
    let a = rig.sidecar("a").args(flags).args(hooks).start();
    assert!(a.status().lease.ends_with("/web"));
    a.wait_for_log("became leader");
    let warnings = a.logged("a flag is given twice, and only the last counts");
    let text = format!("{warnings:?}");
    assert_eq!(warnings.len(), 2, "{text}");
    assert!(text.contains("--lease: other is ignored") && text.contains("--webhook"));
    assert!(!text.contains("SECRET"));
}

#[test]
fn missing_lease_and_unknown_flag_are_exit_2() {
    let rig = rig();
    let pod = rig.sidecar("a").build();
    assert_refused(&rig, pod.command().env("LEASEHOLD_LEASE", ""), &["--lease"]);
    assert_refused(&rig, pod.command().arg("--leese=web"), &["--leese"]);
}

#[test]
fn an_unknown_flag_with_one_dash_is_named_whole() {
    let rig = rig();
    let pod = rig.sidecar("a").build();
    // The second must not pass for `-h`, which exits with 0.
    for (flag, name) in [("-logtostderr", "-logtostderr'"), ("-host=a", "-host'")] {
        assert_refused(&rig, pod.command().arg(flag), &[name]);
    }
    let words = ["--lease-duration", "'soon'"];
    assert_refused(&rig, pod.command().args(["doctor", "-ttl=soon"]), &words);
    assert_refused(&rig, pod.command().args(["--ttl", "-15s"]), &["'-15s'"]);
}

#[test]
fn port_in_use_is_exit_2_before_any_write() {
    let rig = rig();
    let pod = rig.sidecar("a").build();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    for flag in ["--listen", "--probe-listen"] {
        assert_refused(
            &rig,
            pod.command().args([flag, &address]),
            &[flag, &address],
        );
    }
    assert!(rig.lease().is_null());
}

#[test]
fn broken_or_missing_kubeconfig_is_exit_2() {
    let rig = rig();
    let pod = rig.sidecar("a").build();
    let path = rig.folder().join("config").display().to_string();
    assert_refused(
        &rig,
        pod.command().args(["--kubeconfig", &path]),
        &["--kubeconfig", &path],
    );
    for content in ["clusters: [", "", "current-context: nowhere"] {
        fs::write(&path, content).unwrap();
        assert_refused(
            &rig,
            pod.command().args(["--kubeconfig", &path]),
            &["--kubeconfig", &path],
        );
        assert_refused(&rig, pod.command().env("KUBECONFIG", &path), &[&path]);
    }
    assert_refused(&rig, pod.command().env("KUBECONFIG", ""), &["--kubeconfig"]);
}

#[test]
fn help_and_version_need_no_cluster() {
    let rig = rig();
    let help = rig.run(rig.command().arg("--help"));
    assert_eq!(help.code, Some(0));
    for word in [
        "--lease",
        "LEASEHOLD_LEASE",
        "--lease-duration",
        "15s",
        "4040",
        "/leader",
        "doctor",
    ] {
        assert!(help.stdout.contains(word), "no {word:?} in the help");
    }

    let version = rig.run(rig.command().arg("--version"));
    assert_eq!(version.code, Some(0));
    assert_eq!(
        version.stdout.trim(),
        concat!("leasehold ", env!("CARGO_PKG_VERSION"))
    );
}

#[test]
fn durations_are_read_as_in_go() {
    let rig = rig();
    for (written, seconds) in [("20", 20), ("1m30s", 90), ("0.5m", 30), ("21000ms", 21)] {
        let name = format!("lease-{seconds}");
        let a = rig
            .sidecar("a")
            .lease(&name)
            .args(["--lease-duration", written])
            .start();
        a.wait_to_lead();
        let lease = rig.admin().get(&rig.lease_path(&name)).ok();
        assert_eq!(lease["spec"]["leaseDurationSeconds"], seconds);
    }
}

#[test]
fn renew_deadline_bounds_the_claim() {
    let rig = rig().with_lease_duration(600);
    for (lease, args, longest) in [
        ("derived", &[][..], 520_000),
        ("given", &["--renew-deadline", "5m"], 300_000),
    ] {
        let a = rig.sidecar("a").lease(lease).args(args).start();
        let left = a
            .wait_until("leads", |status| status.is_leader)
            .expires_in_ms
            .unwrap();
        assert!((longest - 30_000..=longest).contains(&left), "{left} ms");
    }
}

#[test]
fn flag_beats_variable_and_empty_variable_is_unset() {
    let rig = rig();
    let id = |builder: SidecarBuilder| builder.start().status().id;
    let pod = || rig.sidecar("from-pod-name");

    assert_eq!(id(pod()), "from-pod-name");
    assert_eq!(id(pod().env("LEASEHOLD_ID", "")), "from-pod-name");
    assert_eq!(id(pod().env("LEASEHOLD_ID", "variable")), "variable");
    assert_eq!(
        id(pod().env("LEASEHOLD_ID", "variable").args(["--id", "flag"])),
        "flag"
    );
    assert_eq!(id(pod().args(["--id", "first", "--id", "last"])), "last");
    let hostname = rig.run(Command::new("uname").arg("-n")).stdout;
    assert_eq!(id(pod().env("POD_NAME", "")), hostname.trim());
}

#[test]
fn namespace_comes_from_the_flag_then_the_pod_then_the_kubeconfig() {
    let rig = rig();
    let lease = |builder: SidecarBuilder| builder.start().status().lease;
    let in_pod = || rig.sidecar("a").env("POD_NAMESPACE", "of-the-pod");

    assert_eq!(
        lease(in_pod().args(["--namespace", "of-the-flag"])),
        "of-the-flag/web"
    );
    assert_eq!(lease(in_pod()), "of-the-pod/web");
    assert_eq!(lease(rig.sidecar("a")), format!("{}/web", rig.namespace()));
}

#[test]
fn kubeconfig_is_found_in_the_home_folder() {
    let rig = rig();
    let a = rig
        .sidecar("a")
        .env("KUBECONFIG", "")
        .env("HOME", rig.folder())
        .build();
    fs::create_dir(rig.folder().join(".kube")).unwrap();
    fs::copy(a.kubeconfig(), rig.folder().join(".kube/config")).unwrap();

    a.start();
    a.wait_to_lead();
}
