//! The binary as a plugin of the real kubectl.
//!
//! Needs: kubectl

use std::os::unix::fs::symlink;

use rig::{Output, Rig, Sidecar, tool};

use crate::kubectl::{Person, candidate};
use crate::{BINARY, leader, quick_rig};

fn install(rig: &Rig) {
    for name in ["kubectl-leasehold", "kubectl_complete-leasehold"] {
        symlink(BINARY, rig.folder().join(name)).unwrap();
    }
}

fn kubectl(rig: &Rig, access: &Sidecar, line: &str) -> Output {
    let mut command = std::process::Command::new(tool("kubectl"));
    command.env_clear().env("KUBECONFIG", access.kubeconfig());
    command.env("PATH", rig.folder()).env("HOME", rig.folder());
    rig.run(command.env("LEASEHOLD_LEASE", "web").args(line.split(' ')))
}

#[test]
fn the_plugin_and_a_bare_annotation_both_move_the_lead() {
    let rig = quick_rig();
    install(&rig);
    let a = leader(&rig, "a");
    let b = candidate(&rig, "b", 100, &a);
    let person = Person::with(&rig, &["get", "list", "update", "patch"]);
    let run = |line: &str| {
        let output = kubectl(&rig, &person.access, line);
        assert_eq!(output.code, Some(0), "{output:?}");
        output.stdout
    };
    assert!(run("leasehold list").contains("\nweb     a "));
    let line = format!("leasehold -n {} switchover web --to b", rig.namespace());
    assert_eq!(run(&line), "b leads now.\n");
    b.wait_to_lead();

    rig::wait("a is eligible", || {
        person.json("list")["items"][0]["eligible"] == 2
    });
    run("annotate lease web leasehold/switchover=a");
    a.wait_to_lead();
    assert_eq!(
        run("leasehold describe web").matches("switchover").count(),
        2
    );
}

#[test]
fn the_plugin_offers_only_its_own_commands_and_never_starts_a_sidecar() {
    let rig = quick_rig();
    install(&rig);
    let access = rig.sidecar("a").build();
    let run = |line: &str| kubectl(&rig, &access, line);
    let help = run("leasehold");
    assert_eq!(help.code, Some(0));
    assert!(
        help.stdout.contains("Usage: kubectl leasehold [COMMAND]"),
        "{help:?}"
    );
    for line in ["--lease web", "exec -- true", "status", "describe"] {
        let refused = run(&format!("leasehold {line}"));
        assert_eq!(refused.code, Some(2), "{refused:?}");
        assert!(
            refused.stderr.contains("Usage: kubectl leasehold"),
            "{refused:?}"
        );
    }
    assert!(access.proxy().requests().is_empty());

    let offers = |line: &str| {
        let text = run(&format!("__complete leasehold {line}")).stdout;
        let words = text.lines().filter_map(|line| line.split('\t').next());
        words.collect::<Vec<_>>().join(" ")
    };
    assert_eq!(offers(""), "list describe switchover release help :4");
    assert_eq!(offers("switchover web --t"), "--to --timeout :4");
    assert_eq!(offers("list -o "), "json :4");
}
