use rig::{Fault, Request, Rig, Sidecar, Value, json, secs, stays, wait};

use super::{led, wait_for_runs, wait_for_spread, wait_until_ready, worker};
use crate::app::leasehold;
use crate::app::server::Server;
use crate::{SHORT_LEASE, quick_rig, rig};

fn pod(rig: &Rig, id: &str, args: &[&str]) -> Sidecar {
    let sidecar = rig.sidecar(id).slots(2).args(args).start();
    wait_until_ready(&sidecar);
    sidecar
}

fn active(rig: &Rig, id: &str) -> Sidecar {
    let sidecar = pod(rig, id, &[]);
    sidecar.wait_to_lead();
    sidecar
}

#[track_caller]
fn slot(sidecar: &Sidecar) -> u64 {
    let status = sidecar.wait_until("leads", |it| it.is_leader);
    status.json["slot"].as_u64().unwrap()
}

/// What a worker prints for the present lead.
fn run(sidecar: &Sidecar) -> String {
    format!("{} {}", slot(sidecar), sidecar.wait_to_lead())
}

#[test]
fn two_of_four_are_active_and_two_freed_slots_go_to_two_pods() {
    let rig = rig();
    let pods = ["a", "b", "c", "d"].map(|id| rig.sidecar(id).slots(2).start());
    wait_for_spread(&pods.each_ref(), &[0, 0, 1, 1]);
    pods.iter().for_each(wait_until_ready);
    let (first, spares): (Vec<_>, Vec<_>) = pods.iter().partition(|it| it.leads());
    for pod in &first {
        assert_eq!(
            pod.status().lease,
            format!("{}/web-{}", rig.namespace(), slot(pod))
        );
        assert_eq!(pod.probe("/readyz/leader"), 200);
        let reasons = pod
            .statuses()
            .into_iter()
            .map(|it| it.json["ineligible_reason"].clone());
        assert_eq!(
            Vec::from_iter(reasons.filter(|it| !it.is_null())),
            ["other_slot"]
        );
    }
    for pod in &spares {
        let status = pod.status();
        assert_eq!((&*status.state, &*status.name), ("follower", ""));
        assert_eq!(status.lease, format!("{}/web", rig.namespace()));
        assert_eq!(status.json["slot"], Value::Null);
        assert_eq!(
            (pod.probe("/readyz/leader"), pod.api().get("/health").status),
            (503, 200)
        );
        assert_eq!(pod.api().call("PUT", "/holds/job?for=1s").status, 409);
        wait("it lists the active pods first", || {
            let all = crate::roster::candidates(pod);
            Vec::from_iter(all.iter().map(|it| &it["is_leader"])) == [true, true, false, false]
        });
    }

    first.iter().for_each(|it| it.signal(rig::Signal::TERM));

    wait_for_spread(&spares, &[1, 1]);
    assert_eq!(slot(spares[0]) + slot(spares[1]), 1);
    spares.iter().for_each(|it| it.assert_quiet());
}

#[test]
fn too_few_pods_is_a_trouble_until_one_comes() {
    let rig = quick_rig();
    let a = active(&rig, "a");
    let status = a.wait_for_trouble("slot_unfilled");
    assert!(status.is_leader && status.trouble_message().contains("fewer than 2 pods"));
    assert_eq!(
        a.metrics()
            .sum("leasehold_trouble", &[("cause", "slot_unfilled")]),
        1.0
    );
    assert_eq!(a.metrics().total("leasehold_slot"), 1.0);

    let _b = active(&rig, "b");
    a.wait_until("has no trouble", |it| it.cause().is_none());
}

#[test]
fn no_slot_is_taken_before_all_are_read() {
    let rig = rig();
    let a = rig.sidecar("a").slots(2).build();
    let hangs = a
        .proxy()
        .always(|it| it.path.ends_with("/web-1"), Fault::Hang);
    a.start();
    wait("it has read the first", || {
        a.statuses()[0].state == "follower"
    });

    wait("the other is tried again", || hangs.caught().len() > 2);
    assert_eq!(a.statuses()[0].json["ineligible_reason"], "slots_unread");
    assert_eq!(a.status().state, "starting");
    assert!(!a.proxy().requests().iter().any(Request::is_write));
    a.proxy().heal();
    a.wait_to_lead();
}

#[test]
fn a_free_slot_does_not_hide_why_the_pod_cannot_take_it() {
    let rig = quick_rig();
    let a = rig.sidecar("a").slots(3).build();
    let is_later = |it: &Request| it.path.ends_with("/web-1") || it.path.ends_with("/web-2");
    let _hangs = a.proxy().always(is_later, Fault::Hang);
    a.start();

    wait("the first is unfilled, and the next in trouble", || {
        let all = a.statuses();
        all[0].cause() == Some("slot_unfilled") && all[1].cause().is_some()
    });
    assert!(a.status().cause().is_some_and(|it| it != "slot_unfilled"));
}

#[test]
fn no_other_slot_is_taken_while_a_takeover_may_commit() {
    let rig = rig();
    let a = rig.sidecar("a").slots(2).build();
    let hangs = a.proxy().always(Request::is_write, Fault::Hang);
    a.start();

    wait("it has tried several times", || hangs.caught().len() > 3);
    let mut paths = Vec::from_iter(hangs.caught().into_iter().map(|it| it.path));
    paths.dedup();
    assert_eq!(paths.len(), 1, "{paths:?}");
}

#[test]
fn a_restarted_sidecar_keeps_its_slot_and_its_command() {
    let rig = rig();
    let (a, b) = (active(&rig, "a"), active(&rig, "b"));
    // The first slot is free, and would be taken by a pod that did not look at the second.
    let (leaves, stays_on) = if slot(&a) == 0 { (a, b) } else { (b, a) };
    let command = worker(&rig, &stays_on, &[]);
    let first_run = run(&stays_on);
    wait_for_runs(&command, std::slice::from_ref(&first_run));
    assert_eq!(leaves.terminate(), Some(0));

    stays_on.restart();

    assert_eq!(slot(&stays_on), 1);
    let holds = || stays_on.metrics().total("leasehold_holds");
    wait("the hold is extended", || holds() == 1.0);
    assert_eq!(command.stdout().trim(), first_run);
    assert_eq!(command.stderr().matches("stopping").count(), 0);
}

#[test]
fn a_command_is_not_moved_to_another_slot() {
    let rig = quick_rig();
    let a = active(&rig, "a");
    let (command, first_run, first_slot) = (worker(&rig, &a, &[]), run(&a), slot(&a));
    wait_for_runs(&command, std::slice::from_ref(&first_run));

    a.kill();
    let path = rig.lease_path(&format!("web-{first_slot}"));
    let stranger = json!({"spec": {"holderIdentity": "stranger", "leaseDurationSeconds": 600}});
    rig.admin().patch(&path, &stranger).ok();
    a.start();

    assert_ne!(slot(&a), first_slot);
    wait_for_runs(&command, &[first_run, run(&a)]);
}

#[test]
fn pushes_and_the_leader_file_follow_the_pod_from_slot_to_slot() {
    let (rig, hook) = (rig(), Server::start());
    let file = rig.folder().join("leader");
    let a = pod(
        &rig,
        "a",
        &[
            "--webhook",
            &hook.url(),
            "--leader-file",
            file.to_str().unwrap(),
        ],
    );
    let first = slot(&a);
    let in_file = || {
        let content = std::fs::read_to_string(&file).ok()?;
        content.parse::<Value>().unwrap()["slot"].as_u64()
    };
    let told = || {
        let mut slots = Vec::from_iter(hook.calls().iter().map(|it| it.body["slot"].as_u64()));
        slots.dedup();
        Vec::from_iter(slots.into_iter().skip_while(Option::is_none))
    };
    wait("both tell of it", || {
        in_file() == Some(first) && told() == [Some(first)]
    });

    let only_that = format!("/leases/web-{first}/step-down?for=forever");
    a.api().call("POST", &only_that).ok();
    let second = 1 - first;
    wait("both tell of the other", || {
        in_file() == Some(second) && told().len() == 3
    });

    assert_eq!(
        rig.run(leasehold(&a, "step-down").arg("--for=forever"))
            .code,
        Some(0)
    );
    wait("both tell of the end", || {
        in_file().is_none() && told().len() == 4
    });
    assert_eq!(told(), [Some(first), None, Some(second), None]);
    assert!(led(&a).is_empty());
}

#[test]
fn a_failing_command_gives_its_slot_to_a_spare_and_counts_once() {
    let rig = rig();
    let (a, _b) = (active(&rig, "a"), active(&rig, "b"));
    let (spare, freed) = (pod(&rig, "c", &[]), slot(&a));

    assert_eq!(rig.run(leasehold(&a, "exec").arg("false")).code, Some(1));

    assert_eq!(slot(&spare), freed);
    assert_eq!(a.metrics().total("leasehold_command_failures_total"), 1.0);
    assert_eq!(a.status().json["command_failures"]["count"], 1);
}

#[test]
fn supervise_is_refused() {
    let rig = rig();
    let a = pod(&rig, "a", &["--app-health=attached"]);
    let args = ["--promote=true", "--demote=true", "sleep", "600"];
    let output = rig.run(leasehold(&a, "supervise").args(args));
    assert_eq!(output.code, Some(2));
    assert!(output.stderr.contains("'--slots'"), "{output:?}");
}

#[test]
fn a_rollout_to_more_slots_shares_the_old_ones() {
    let rig = rig();
    let (a, b) = (active(&rig, "a"), active(&rig, "b"));
    let new = ["c", "d", "e"].map(|id| rig.sidecar(id).slots(3).start());
    wait_for_spread(&new.each_ref(), &[0, 0, 1]);
    assert!(a.leads() && b.leads());

    assert_eq!([a.terminate(), b.terminate()], [Some(0); 2]);

    wait_for_spread(&new.each_ref(), &[1, 1, 1]);
    assert_eq!(new.iter().map(slot).sum::<u64>(), 3);
}

#[test]
fn with_grace_a_pod_that_has_a_slot_does_not_cost_the_other_its_own() {
    let rig = quick_rig();
    let [a, b] = ["a", "b"].map(|id| rig.sidecar(id).slots(2).grace(secs(600)).start());
    let token = a.wait_to_lead();
    b.wait_to_lead();
    [&a, &b].into_iter().for_each(wait_until_ready);

    // An eligible member that reaches the API server would refuse its promise.
    a.proxy().cut_off();

    stays(secs(SHORT_LEASE * 3 / 2), "both lead", || {
        a.status().fencing_token == Some(token) && b.leads()
    });
}

#[test]
fn a_slow_webhook_learns_of_a_loss_before_the_next_slot() {
    let (rig, hook) = (rig(), Server::start());
    let a = pod(&rig, "a", &["--webhook", &hook.url(), "--priority=0"]);
    wait("it is told of a spare", || {
        (hook.calls().iter()).any(|it| it.body["state"] == "follower")
    });
    let before = hook.calls().len();
    let told =
        || Vec::from_iter((hook.calls()[before..].iter()).map(|it| it.body["slot"].as_u64()));
    hook.hang();
    a.api().call("PUT", "/priority?value=1").ok();
    let first = slot(&a);
    wait("the call hangs", || told() == [Some(first)]);
    hook.answer(&[200]);

    let stranger = json!({"spec": {"holderIdentity": "stranger", "leaseDurationSeconds": 600}});
    let path = rig.lease_path(&format!("web-{first}"));
    rig.admin().patch(&path, &stranger).ok();

    wait("it is told of the other", || {
        told().contains(&Some(1 - first))
    });
    assert_eq!(told(), [Some(first), None, Some(1 - first)]);
}
