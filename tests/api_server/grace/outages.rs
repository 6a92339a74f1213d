//! Outages that the lead outlasts, and those that it does not.

use rig::{ControlPlane, Fault, Fsync, Process, Request, Rig, Sidecar, json, secs, stays, wait};

use super::*;
use crate::app::exec::{WORK, exec, runs, wait_for_work};
use crate::checks::{ONE_LEASE, keeps_the_lead};
use crate::routing::{service_rule, slices_rule, step_down};
use crate::{BINARY, label, service};

/// An election whose leader runs a command under `exec`.
struct Working {
    command: Process,
    pods: Vec<Sidecar>,
    token: u64,
    rig: Rig,
}

impl Working {
    fn start<const N: usize>(rig: Rig, ids: [&str; N]) -> Self {
        let (pods, token) = members(&rig, ids);
        let command = exec(&rig, &pods[0], if is_full() { "5s" } else { "1s" }, WORK);
        wait_for_work(&rig, ids[0]);
        let pods = pods.into();
        Self {
            command,
            pods,
            token,
            rig,
        }
    }

    fn is_as_it_was(&self) -> bool {
        let leader = &self.pods[0];
        let is_in_place =
            |pod: &Sidecar| pod.status().name == leader.id() && pod.probe("/readyz") == 200;
        leader.status().fencing_token == Some(self.token)
            && leader.probe("/readyz/leader") == 200
            && self.pods.iter().all(is_in_place)
    }

    fn assert_nothing_but_the_outage_was_told(&self, cause: &str, began: Instant) {
        let leader = &self.pods[0];
        keeps_the_lead(leader, self.token, secs(0));
        wait_for_work(&self.rig, leader.id());
        assert_eq!(runs(&self.rig).len(), 1, "{}", self.command.stderr());
        assert_eq!(warnings(leader, began), [RESTS]);
        let line = leader.wait_for_log(RESTS);
        // A late answer before the outage puts the probe off, and only that tells of storage.
        let is_probe = |it: &Request| !it.is_for_lease() && it.answered < Some(line.at);
        let sent = leader.proxy().requests_since(began);
        let has_probed = sent.iter().any(|it| it.answered.is_some() && is_probe(it));
        let is_early = !has_probed && line.cause() == Some("unreachable");
        assert!(is_early || line.cause() == Some(cause), "{line:?}");
        let ends = leader.logged("recovered");
        assert_eq!(ends.iter().filter(|line| line.at > began).count(), 1);
        for follower in &self.pods[1..] {
            assert_eq!(warnings(follower, began), [""; 0]);
        }
    }
}

/// With three pods, and beside them with one.
fn lead_outlasts(cause: &str, fake: fn(&Sidecar), real: [fn(&ControlPlane); 2]) {
    let plane = match is_full() {
        true => ControlPlane::start(Fsync::Off),
        false => ControlPlane::shared(),
    };
    let rig = || Rig::on(plane.clone(), BINARY).with_lease_duration(lease().as_secs());
    let (three, one) = (rig(), rig());
    let elections = [
        Working::start(three, ["a", "b", "c"]),
        Working::start(one, ["alone"]),
    ];
    elections.iter().for_each(|it| wait_for_calm(&it.pods[0]));
    let pods = || elections.iter().flat_map(|it| &it.pods);
    let all_goes_on = || elections.iter().all(Working::is_as_it_was);
    let before = grace_left(&elections[0].pods[0]).unwrap();
    assert!((500_000..=520_000).contains(&before), "{before}");

    let began = Instant::now();
    match is_full() {
        true => real[0](&plane),
        false => pods().rev().for_each(fake),
    }
    let length = lease() * if is_full() { 20 } else { 2 };
    stays(length, "the lead goes on", all_goes_on);
    for pod in pods() {
        pod.wait_for_trouble(cause);
    }
    let [a, b] = [&elections[0].pods[0], &elections[0].pods[1]];
    let left = a.metrics().total("leasehold_grace_remaining_seconds");
    assert!(
        0.0 < left && left <= 520.0 - length.as_secs_f64() + 1.0,
        "{left}"
    );
    assert_eq!(grace_left(b), None);
    let printed = elections[0].rig.run(a.command().arg("status")).stdout;
    assert!(
        printed.contains("grace left") && printed.contains(cause),
        "{printed}"
    );

    match is_full() {
        true => real[1](&plane),
        false => pods().for_each(|pod| pod.proxy().heal()),
    }
    wait("no pod is in trouble", || {
        assert!(all_goes_on());
        pods().all(|pod| pod.status().cause().is_none())
    });
    stays(lease() / 2, "nobody takes over", all_goes_on);
    for election in &elections {
        election.assert_nothing_but_the_outage_was_told(cause, began);
    }
}

#[test]
fn lead_outlasts_the_api_server() {
    let real = [
        ControlPlane::kill_api_server,
        ControlPlane::start_api_server,
    ];
    lead_outlasts("unreachable", |pod| pod.proxy().refuse(), real);
}

#[test]
fn lead_outlasts_etcd() {
    let hang = |pod: &Sidecar| drop(pod.proxy().always(Request::is_for_lease, Fault::Hang));
    lead_outlasts(
        "storage",
        hang,
        [ControlPlane::freeze_etcd, ControlPlane::thaw_etcd],
    );
}

#[test]
fn lead_stays_if_the_server_is_back_for_the_followers_8_s_sooner() {
    let rig = crate::rig();
    let (pods, token) = members(&rig, ["a", "b", "c"]);
    cut_off(&pods);
    keeps_the_lead(&pods[0], token, ONE_LEASE);

    heal(&pods[1..]);
    keeps_the_lead(&pods[0], token, secs(8));
    heal(&pods[..1]);

    pods[0].wait_for_log("recovered");
    keeps_the_lead(&pods[0], token, secs(4));
    assert_eq!(rig.tenures(), 1);
}

#[test]
fn silent_member_stops_the_lead_until_it_answers_again() {
    let rig = rig();
    let (pods, token) = members(&rig, ["a", "b", "c"]);
    let [a, _, c] = &pods;
    let began = cut_off(&pods);
    a.wait_for_log(RESTS);

    c.relay().cut_off();
    let silent = Instant::now();
    let status = a.wait_for_state("unconfirmed");
    assert!(
        status.trouble_message().contains("no answer from c at"),
        "{status:?}"
    );
    let rest = (lease() * 4 / 3).saturating_sub(silent.elapsed());
    stays(rest, "nobody leads", || !pods.iter().any(Sidecar::leads));
    c.relay().heal();

    assert_eq!(a.wait_to_lead(), token);
    assert!(grace_left(a).is_some());
    heal(&pods);
    a.wait_for_log("recovered");
    let mut told = warnings(a, began);
    told.sort();
    assert_eq!(
        told,
        [
            "a peer does not answer",
            "claim at risk",
            "lost the lead",
            RESTS
        ]
    );
    assert_eq!(rig.tenures(), 1);
}

#[test]
fn broken_and_silenced_connections_between_pods_cost_no_lead() {
    let rig = rig();
    let (pods, token) = members(&rig, ["a", "b"]);
    let [a, b] = &pods;
    cut_off(&pods);
    a.wait_for_log(RESTS);
    let before = b.relay().connections();

    b.relay().close_connections();
    keeps_the_lead(a, token, lease() / 2);
    b.relay().silence_connections();
    keeps_the_lead(a, token, lease() * 5 / 4);

    assert!(b.relay().connections() >= before + 2);
}

#[test]
fn member_that_died_before_the_outage_is_not_waited_for() {
    let rig = rig();
    let ([a, b, c], token) = members(&rig, ["a", "b", "c"]);
    c.kill();
    let died = Instant::now();
    wait("c is no member", || !is_member(&rig, &c));
    println!("a dead member was dropped after {:.1?}", died.elapsed());
    assert!(!is_full() || died.elapsed() < secs(60));
    a.proxy().wait_for_commits(1);

    let pods = [a, b];
    cut_off(&pods);
    keeps_the_lead(&pods[0], token, lease() * 5 / 4);
}

#[test]
fn restarted_member_cannot_promise_for_its_former_self() {
    let rig = rig();
    let (pods, token) = members(&rig, ["a", "b"]);
    let [a, b] = &pods;
    cut_off(&pods);
    a.wait_for_log(RESTS);

    b.restart();
    a.wait_for_state("unconfirmed");

    heal(&pods);
    assert_eq!(a.wait_to_lead(), token);
    wait("grace is in force again", || grace_left(a).is_some());
}

#[test]
fn lead_ends_with_the_grace_and_only_then_does_a_newcomer_lead() {
    let rig = rig();
    let a = rig.sidecar("a").grace(lease() * 2).start();
    a.wait_to_lead();
    let began = cut_off(std::slice::from_ref(&a));
    let newcomer = rig.sidecar("newcomer").start();

    newcomer.wait_to_lead();

    assert_eq!(a.status().state, "unconfirmed");
    assert_eq!(
        warnings(&a, began),
        [RESTS, "claim at risk", "lost the lead"]
    );
    assert!(a.wait_for_log("lost the lead").at < newcomer.wait_for_log("became leader").at);
}

#[test]
fn no_other_sidecar_leads_or_withdraws_the_route_of_a_leader_in_grace() {
    let rig = service::with_service(rig());
    let routed = |id: &str, ip: &str| {
        let pod = label::pod(&rig, id, json!({})).args(["--service=web"]);
        (pod.env("POD_IP", ip).allow(service_rule())).allow(slices_rule())
    };
    let pods = [("a", "10.1.0.1"), ("b", "10.1.0.2"), ("paused", "10.1.0.3")];
    let (pods, token) = start_members(&rig, pods.map(|(id, ip)| routed(id, ip).grace(GRACE)));
    let [a, _, paused] = &pods;
    let is_routed = || {
        service::address(&service::slice(&rig)) == "10.1.0.1"
            && label::labels(&rig, "a")[label::KEY] == "leader"
    };
    wait("a gets the traffic", is_routed);
    // It reaches the API server throughout, but would not take over.
    step_down(paused);

    cut_off(&pods[..2]);
    let newcomers = [
        routed("plain", "10.1.0.4").start(),
        routed("with-grace", "10.1.0.5").grace(GRACE).start(),
    ];
    let goes_on = || a.status().fencing_token == Some(token) && is_routed();
    stays(lease() * 3 / 2, "a leads and gets the traffic", goes_on);
    for newcomer in &newcomers {
        assert_eq!(newcomer.wait_for_trouble("waiting_out_grace").name, "a");
    }

    // The leader stops, but may come back with its token.
    paused.relay().cut_off();
    stays(lease() * 3 / 2, "a gets the traffic", is_routed);
    assert_eq!(rig.tenures(), 1);
}

#[test]
fn requests_at_rest_are_the_same_as_without_grace() {
    let (with, without) = (crate::rig(), crate::rig());
    let (graced, _) = members(&with, ["a", "b"]);
    let leader = crate::leader(&without, "a");
    let follower = crate::follower(&without, "b", &leader);
    wait("b is listed", || follower.probe("/readyz") == 200);
    graced[0].proxy().wait_for_calm();
    leader.proxy().wait_for_calm();

    let start = Instant::now();
    leader.proxy().wait_for_commits(8);
    let count = |pod: &Sidecar| pod.proxy().requests_since(start).len() - hedges(pod, start);

    assert!(count(&graced[0]).abs_diff(count(&leader)) <= 1);
    assert_eq!(count(&graced[1]), count(&follower));
    assert_eq!(graced[1].relay().connections(), 1);
}

/// What a busy machine adds: writes that lost to another like them.
fn hedges(pod: &Sidecar, since: Instant) -> usize {
    let requests = pod.proxy().requests_since(since);
    requests.iter().filter(|it| it.status == Some(409)).count()
}
