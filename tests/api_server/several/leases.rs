use rig::{Fault, Request, Rig, Sidecar, Signal, secs, stays, wait};

use super::{led, wait_for_runs, wait_for_spread, wait_until_ready, worker};
use crate::app::leasehold;
use crate::app::server::Server;
use crate::{SHORT_LEASE, leader, quick_rig, rig};

const JOBS: [&str; 3] = ["mail", "report", "gc"];

fn pod(rig: &Rig, id: &str, args: &[&str]) -> Sidecar {
    let sidecar = rig.sidecar(id).leases(&JOBS).args(args).start();
    wait_until_ready(&sidecar);
    sidecar
}

fn first_pod(rig: &Rig, args: &[&str]) -> Sidecar {
    let a = pod(rig, "a", args);
    wait_for_spread(&[&a], &[3]);
    a
}

#[test]
fn each_election_has_its_routes_and_the_plain_ones_name_them() {
    let rig = rig();
    let a = first_pod(&rig, &[]);
    let api = a.api();
    for (method, route) in [
        ("GET", "/leader"),
        ("GET", "/leader?wait=leader"),
        ("GET", "/candidates"),
        ("GET", "/readyz/leader"),
        ("PUT", "/holds/job?for=1s"),
        ("DELETE", "/holds/job"),
        ("PUT", "/priority?value=7"),
    ] {
        let plain = api.call(method, route);
        assert_eq!(plain.status, 400, "{route}");
        assert!(plain.body.contains("mail, report, gc"), "{plain:?}");
        assert!(
            api.call(method, &format!("/leases/gc{route}")).status < 300,
            "{route}"
        );
        let unknown = api.call(method, &format!("/leases/web{route}"));
        assert_eq!(unknown.status, 404, "{route}");
        assert!(unknown.body.contains("mail, report, gc"), "{unknown:?}");
    }
    let priorities = a
        .statuses()
        .into_iter()
        .map(|it| it.json["priority"].clone());
    assert_eq!(Vec::from_iter(priorities), [100, 100, 7]);

    let events = api.stream("/leases/mail/leader/events");
    assert!(
        events
            .next_line()
            .unwrap()
            .1
            .contains(r#""is_leader":true"#)
    );
    api.call("POST", "/leases/mail/step-down?for=forever").ok();
    while !events
        .next_line()
        .unwrap()
        .1
        .contains(r#""is_leader":false"#)
    {}
    assert_eq!(led(&a), ["report", "gc"]);
    let probes = JOBS.map(|job| a.probe(&format!("/leases/{job}/readyz/leader")));
    assert_eq!(probes, [503, 200, 200]);
    assert_eq!([a.probe("/readyz"), a.probe("/healthz")], [200, 200]);
}

#[test]
fn one_lease_has_those_routes_too_and_keeps_its_labels() {
    let rig = rig();
    let a = rig.sidecar("a").leases(&["mail"]).start();
    let token = a.wait_to_lead();
    assert_eq!(
        a.api().get("/leases/mail/leader").ok()["fencing_token"],
        token
    );
    assert_eq!(led(&a), ["mail"]);
    let text = a.metrics().text;
    assert_eq!(text.matches("lease=").count(), 1, "{text}");
}

#[test]
fn metrics_log_and_webhook_say_which_lease() {
    let (rig, hook) = (rig(), Server::start());
    let a = first_pod(&rig, &["--webhook", &hook.url()]);
    a.api()
        .call("POST", "/leases/gc/step-down?for=forever")
        .ok();

    let metrics = a.metrics();
    for (job, leads) in JOBS.into_iter().zip([1.0, 1.0, 0.0]) {
        let lease = format!("{}/{job}", rig.namespace());
        let labels = [("lease", &*lease), ("name", job)];
        assert_eq!(
            metrics.value("leader_election_master_status", &labels),
            leads
        );
        assert_eq!(metrics.value("leasehold_build_info", &labels[..1]), 1.0);
        wait("the log and the webhook name it", || {
            let is_told = |it: &rig::Value| it["lease"] == lease;
            a.logged("became leader")
                .iter()
                .any(|it| is_told(&it.fields))
                && (hook.calls().iter())
                    .any(|it| is_told(&it.body) && it.body["is_leader"] == (leads > 0.0))
        });
    }
    for line in metrics.text.lines().filter(|it| it.starts_with("lea")) {
        assert_eq!(line.matches("lease=").count(), 1, "{line}");
    }
    assert_eq!(metrics.text.matches("# TYPE leasehold_state ").count(), 1);
}

#[test]
fn commands_take_a_lease_and_step_down_gives_up_all_without_one() {
    let rig = rig();
    let a = first_pod(&rig, &[]);
    let run = |command: &str, args: &[&str]| rig.run(leasehold(&a, command).args(args));

    assert_eq!(
        run("step-down", &["--lease=gc", "--for=forever"]).code,
        Some(0)
    );
    assert_eq!(run("status", &["--lease", "gc"]).code, Some(1));
    assert_eq!(run("status", &["--lease=mail"]).code, Some(0));
    let by_variable = rig.run(leasehold(&a, "status").env("LEASEHOLD_LEASE", "gc"));
    assert_eq!(by_variable.code, Some(1));
    let all = run("status", &[]);
    assert_eq!(
        (all.code, all.stdout.matches("state").count()),
        (Some(2), 3)
    );
    let hooks = ["--promote=true", "--demote=true"];
    for (command, args) in [
        ("status", &["--lease=web"][..]),
        ("exec", &["--lease=web", "true"]),
        ("exec", &["true"]),
        ("supervise", &[hooks[0], hooks[1], "sleep", "600"]),
    ] {
        let output = run(command, args);
        assert_eq!(output.code, Some(2), "{output:?}");
        let names = ["mail, report, gc", "needs '--lease'"];
        assert!(
            names.iter().any(|it| output.stderr.contains(it)),
            "{output:?}"
        );
    }

    assert_eq!(run("step-down", &["--for=forever"]).code, Some(0));
    assert!(led(&a).is_empty());
    for job in JOBS {
        let lease = rig.admin().get(&rig.lease_path(job)).ok();
        assert_eq!(lease["spec"]["holderIdentity"], "");
    }
}

#[test]
fn a_variable_that_is_meant_for_another_sidecar_does_not_mislead_a_command() {
    let rig = rig();
    let a = leader(&rig, "a");
    let status = rig.run(leasehold(&a, "status").env("LEASEHOLD_LEASE", "other"));
    assert_eq!(status.code, Some(0), "{status:?}");
    let mut exec = leasehold(&a, "exec");
    let exec = rig.run(
        exec.env("LEASEHOLD_LEASE", "other")
            .args(["echo", "--lease=x"]),
    );
    assert_eq!(exec.stdout, "--lease=x\n", "{exec:?}");
}

#[test]
fn a_wrapper_counts_for_its_own_lease() {
    let rig = rig();
    let a = pod(&rig, "a", &["--app-health=attached"]);
    let [mail, _gc] = ["mail", "gc"].map(|job| worker(&rig, &a, &["--lease", job]));
    wait("two lead", || led(&a) == ["mail", "gc"]);
    let token = a.statuses()[0].fencing_token.unwrap();
    wait_for_runs(&mail, &[format!("none {token}")]);

    mail.signal(Signal::TERM);
    wait("only gc leads", || led(&a) == ["gc"]);
}

#[test]
fn a_stopping_pods_leads_are_shared_out() {
    let rig = rig();
    let a = first_pod(&rig, &[]);
    let others = ["b", "c", "d"].map(|id| pod(&rig, id, &[]));
    assert_eq!(led(&a), JOBS);

    assert_eq!(a.terminate(), Some(0));

    wait_for_spread(&others.each_ref(), &[1, 1, 1]);
    others.iter().for_each(Sidecar::assert_quiet);
}

#[test]
fn with_preemption_leads_move_until_they_are_even_and_then_stay() {
    let rig = quick_rig();
    let preempt = ["--preempt-after=1s"];
    let a = first_pod(&rig, &preempt);
    let b = pod(&rig, "b", &preempt);
    wait_for_spread(&[&a, &b], &[1, 2]);
    let c = pod(&rig, "c", &preempt);
    wait_for_spread(&[&a, &b, &c], &[1, 1, 1]);

    stays(secs(4), "each leads one", || {
        [&a, &b, &c].iter().all(|it| led(it).len() == 1)
    });
    let reasons = a
        .logged("stepped down")
        .into_iter()
        .map(|it| it.fields["reason"].clone());
    assert_eq!(Vec::from_iter(reasons), ["preempted"; 2]);
    assert_eq!(rig.tenures(), 5);
}

#[test]
fn one_lease_in_trouble_leaves_the_others_alone() {
    let rig = quick_rig();
    let a = first_pod(&rig, &[]);
    let before = a.statuses();

    let is_reports = |request: &Request| request.path.ends_with("/report");
    let _hangs = a.proxy().always(is_reports, Fault::Hang);
    let lost = a.wait_for_log("lost the lead");

    assert_eq!(lost.fields["lease"], before[1].lease);
    for (before, after) in before.iter().zip(a.statuses()) {
        let is_hit = before.lease.ends_with("/report");
        assert_eq!(after.fencing_token == before.fencing_token, !is_hit);
        assert_eq!(after.cause().is_some(), is_hit);
        let losses = a
            .metrics()
            .sum("leasehold_losses_total", &[("lease", &before.lease)]);
        assert_eq!(losses > 0.0, is_hit);
    }
}

#[test]
fn every_lead_outlasts_an_outage_with_grace() {
    let rig = quick_rig();
    let start = |id| {
        rig.sidecar(id)
            .leases(&JOBS)
            .grace(secs(600))
            .args(["--preempt-after=0s"])
            .start()
    };
    let (a, b) = (start("a"), start("b"));
    wait_for_spread(&[&a, &b], &[1, 2]);
    [&a, &b].into_iter().for_each(wait_until_ready);
    let tokens =
        || [&a, &b].map(|it| Vec::from_iter(it.statuses().iter().map(|it| it.fencing_token)));
    let before = tokens();

    [&a, &b].into_iter().for_each(|it| it.proxy().cut_off());

    stays(secs(SHORT_LEASE * 3 / 2), "the same pods lead", || {
        tokens() == before
    });
}
