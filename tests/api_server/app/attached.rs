//! `--app-health attached`.

use std::net::TcpStream;

use rig::{Rig, Sidecar, Signal, secs, stays, wait};

use super::exec::{exec, runs, stubborn, wait_for_work};
use super::failing_commands::failures;
use super::server::Server;
use super::{Sent, hold, step_down};
use crate::{follower, rig, slow_rig};

fn gated(rig: &Rig, id: &str) -> Sidecar {
    rig.sidecar(id).args(["--app-health=attached"]).start()
}

#[track_caller]
fn assert_stays_out(sidecar: &Sidecar, why: &str) {
    sidecar.wait_until(why, |status| {
        status.state == "follower" && status.trouble_message().contains(why)
    });
    stays(secs(2), "it does not lead", || !sidecar.leads());
}

#[test]
fn a_pod_stands_only_while_a_wrapper_is_there_and_starts_and_stops_quietly() {
    let rig = slow_rig();
    let a = gated(&rig, "a");
    assert_stays_out(&a, "no wrapper is attached");
    wait("it is ready, so a rollout goes on", || {
        a.probe("/readyz") == 200
    });
    let doctor = rig.run(a.command().arg("doctor"));
    assert!(
        doctor.code == Some(1) && doctor.stdout.contains("no wrapper"),
        "{doctor:?}"
    );

    let worker = stubborn(&rig, &a);
    wait_for_work(&rig, "a");
    assert_eq!(a.status().cause(), None);
    worker.signal(Signal::TERM);
    worker.finish();
    assert_stays_out(&a, "no wrapper is attached");
    assert_eq!(a.wait_for_log("stepped down").fields["reason"], "signal");
    assert_eq!((rig.holder(), failures(&a)), (String::new(), 0.0));
    assert_eq!(a.terminate(), Some(0));
    a.assert_quiet();
}

#[test]
fn a_wrapper_that_never_comes_is_worth_one_warning() {
    let rig = rig();
    let a = gated(&rig, "a");
    // It refuses its own settings, and so must not attach.
    assert_eq!(exec(&rig, &a, "30s", "true").finish().code, Some(2));
    let warning = a.wait_for_log("the app is unhealthy");
    assert_eq!(warning.cause(), Some("app_unhealthy"));
    assert!(rig.lease().is_null());
}

#[test]
fn one_of_two_wrappers_is_enough() {
    let rig = slow_rig();
    let a = gated(&rig, "a");
    let _stays = Sent::attach(&a, "stays");
    let token = a.wait_to_lead();
    assert_eq!(exec(&rig, &a, "1s", "true").finish().code, Some(0));
    stays(secs(2), "a leads", || {
        a.status().fencing_token == Some(token)
    });
}

#[test]
fn beside_a_url_both_must_pass_however_it_is_written() {
    let app = Server::start();
    let url = format!("{}?a,attached,b", app.url());
    let (both, overridden) = (format!("attached,{url}"), app.url());
    let reversed = format!("{url},attached");
    let flags: [&[&str]; 4] = [
        &["attached", &url],
        &[&overridden, &url, "attached"],
        &[&reversed],
        &[],
    ];
    for checks in flags {
        let rig = slow_rig();
        app.answer(&[200]);
        let a = rig
            .sidecar("a")
            .args(checks.iter().flat_map(|it| ["--app-health", it]));
        let a = a.args(["--app-health-interval=100ms", "--app-health-timeout=80s"]);
        let a = a
            .env(
                "LEASEHOLD_APP_HEALTH",
                if checks.is_empty() { &both } else { "x" },
            )
            .start();
        app.wait_for_more_calls(2);
        assert_stays_out(&a, "no wrapper is attached");
        let _wrapper = Sent::attach(&a, "job");
        a.wait_to_lead();
        assert_eq!(
            a.complaints().len(),
            usize::from(checks.len() == 3),
            "one for two URLs"
        );
        app.answer(&[500]);
        assert_stays_out(&a, "500");
    }
    assert!(
        app.calls()
            .iter()
            .all(|call| call.line == "GET /app?a,attached,b HTTP/1.1")
    );
}

#[test]
fn a_sidecar_restart_costs_neither_the_lead_nor_the_run() {
    let rig = rig().with_lease_duration(20);
    let a = gated(&rig, "a");
    let _worker = stubborn(&rig, &a);
    let run = wait_for_work(&rig, "a");
    let b = follower(&rig, "b", &a);
    let _waiting = stubborn(&rig, &b);
    a.restart();
    assert!(a.wait_to_lead() > run.token);
    stays(secs(22), "there is one run", || runs(&rig) == [run.clone()]);
    assert_eq!(wait_for_work(&rig, "a"), run);
    assert!(a.logged("stepped down").is_empty());
}

#[test]
fn a_restarted_sidecar_keeps_its_lease_for_a_wrapper_that_is_slow_to_return() {
    let rig = slow_rig();
    let a = gated(&rig, "a");
    let _before = Sent::attach(&a, "job");
    a.wait_to_lead();
    let _b = follower(&rig, "b", &a);
    a.restart();
    assert_stays_out(&a, "no wrapper is attached");
    let _after = Sent::attach(&a, "job");
    a.wait_to_lead();
}

#[test]
fn a_disconnect_ends_no_hold_and_shortens_no_pause() {
    let rig = slow_rig();
    let a = rig
        .sidecar("a")
        .args(["--app-health=attached", "--drain-timeout=600s"])
        .start();
    let wrapper = Sent::attach(&a, "first");
    hold(&a, "job", "300s");
    let stepping_down = Sent::to(a.api().address(), "POST /step-down?for=forever");
    a.wait_for_state("draining");
    drop(wrapper);
    a.wait_for_trouble("app_unhealthy");
    stays(secs(2), "a holds the Lease", || {
        rig.holder() == a.identity()
    });

    a.api().delete("/holds/job");
    assert_eq!(stepping_down.answer().0, 200);
    let _wrapper = Sent::attach(&a, "second");
    stays(secs(8), "a does not lead", || !a.leads());
    step_down(&a, "for=0s").ok();
    a.wait_to_lead();
}

#[test]
fn long_polls_do_not_keep_a_wrapper_out_and_a_crowd_does_not_push_it_out() {
    let rig = slow_rig();
    let a = gated(&rig, "a");
    let address = a.api().address();
    let _readers = Vec::from_iter((0..300).map(|_| Sent::to(address, "GET /leader/events")));
    wait("there are too many", || {
        a.api().get("/leader?wait=leader&timeout=0s").status == 429
    });
    let _worker = stubborn(&rig, &a);
    let run = wait_for_work(&rig, "a");

    let _crowd = Vec::from_iter((0..600).map(|_| TcpStream::connect(address).unwrap()));
    let status = Sent::to(address, "GET /leader").answer().1;
    assert_eq!(status["fencing_token"], run.token);
    assert_eq!(wait_for_work(&rig, "a"), run);
}
