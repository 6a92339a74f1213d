//! Grace must not slow an ordinary change of leader.

use rig::{Signal, agreed_leader, wait_for};

use super::*;

/// `fifteenths` of the lease duration are seconds at the default timings.
fn is_replaced_within(fifteenths: u32, fault: impl Fn(&[Sidecar])) {
    let rig = rig();
    let (pods, token) = members(&rig, ["a", "b", "c"]);
    fault(&pods);
    let struck = Instant::now();

    let (successor, next) = wait_for("b or c leads", || agreed_leader(&[&pods[1], &pods[2]]));

    let took = successor.wait_for_log("became leader").at - struck;
    println!("a successor after {took:.2?}, of {fifteenths} s allowed at the defaults");
    assert!(!is_full() || took < lease() * fifteenths / 15 + rig::millis(500));
    assert!(next > token);
    assert!(!pods[0].try_status().is_ok_and(|it| it.is_leader));
}

#[test]
fn killed_leader_is_replaced_after_the_lease_duration() {
    is_replaced_within(15, |pods| pods[0].kill());
}

#[test]
fn leader_cut_off_from_everything_is_replaced_after_the_lease_duration() {
    is_replaced_within(15, |pods| {
        pods.iter().for_each(|pod| pod.relay().cut_off());
        pods[0].proxy().cut_off();
    });
}

#[test]
fn leader_alone_cut_off_from_the_api_server_is_replaced() {
    is_replaced_within(21, |pods| pods[0].proxy().cut_off());
}

#[test]
fn pods_that_are_all_replaced_cleanly_leave_no_wait() {
    let rig = rig();
    let (old, _) = members(&rig, ["a", "b", "c"]);
    old.iter().for_each(|pod| pod.signal(Signal::TERM));
    for pod in &old {
        assert_eq!(pod.wait_for_exit(), Some(0));
    }

    let new = pod(&rig, "d").start();

    new.wait_to_lead();
    assert!(new.logged("waiting out the holder's grace").is_empty());
}

#[test]
fn leader_that_restarts_in_its_pod_resumes_with_a_new_key() {
    let rig = rig();
    let (pods, _) = members(&rig, ["a", "b"]);
    pods[0].restart();
    let token = pods[0].wait_to_lead();
    pods[0].proxy().wait_for_commits(2);

    cut_off(&pods);

    let leads = || pods[0].status().fencing_token == Some(token);
    rig::stays(lease() * 5 / 4, "a leads", leads);
}

#[test]
fn newcomer_after_all_were_killed_says_how_long_it_waits_and_the_way_out() {
    let rig = rig();
    let (old, _) = members(&rig, ["a", "b"]);
    old.iter().for_each(Sidecar::kill);
    let (killed, new) = (Instant::now(), pod(&rig, "c").start());

    let first = new.wait_for_trouble("waiting_out_grace");
    let way_out = format!(
        "leasehold release web --namespace {} --force",
        rig.namespace()
    );
    for words in ["waits 5", &way_out] {
        assert!(first.trouble_message().contains(words), "{first:?}");
    }
    rig::stays(lease() * 3 / 2, "it waits", || {
        new.status().cause() == Some("waiting_out_grace")
    });
    assert_ne!(new.status().trouble_message(), first.trouble_message());
    assert_eq!(warnings(&new, killed), ["waiting out the holder's grace"]);
    let doctor = rig.run(new.command().arg("doctor"));
    assert!(doctor.stdout.contains("FAIL  grace"), "{doctor:?}");

    // The commands of 0.1.0 know no such cause.
    let agent = [("user-agent", "leasehold/0.1.0")];
    let told = new.api().send("GET", "/leader", &agent, "").ok();
    assert_eq!(told["trouble"]["cause"], "blocked");
}
