//! Outages that outlast the lease, at the default timings.

use std::time::Instant;

use rig::{Fault, Proxy, Request, Rig, Sidecar, secs, stays};

use crate::checks::{ONE_LEASE, logged_at};
use crate::{BINARY, follower, leader, rig};

/// After an outage that hits both, the leader is the one to resume.
fn same_pod_leads_again(rig: &Rig, begin: impl Fn(&Sidecar), end: impl Fn(&Sidecar)) {
    let a = leader(rig, "a");
    let token = a.wait_to_lead();
    let b = follower(rig, "b", &a);

    begin(&b);
    begin(&a);
    a.wait_for_state("unconfirmed");
    stays(secs(10), "nobody leads", || !a.leads() && !b.leads());
    end(&b);
    end(&a);

    assert_eq!(a.wait_to_lead(), token);
    b.wait_to_follow("a");
    a.proxy().wait_for_commits(3);
    assert!(b.logged("became leader").is_empty());
    assert_eq!(logged_at(&b, "ERROR"), [""; 0]);
}

#[test]
fn same_pod_leads_again_after_etcd_was_frozen() {
    let rig = Rig::private(BINARY);
    let plane = rig.control_plane();
    same_pod_leads_again(&rig, |_| plane.freeze_etcd(), |_| plane.thaw_etcd());
}

#[test]
fn same_pod_leads_again_after_only_writes_failed() {
    let fail_writes = |pod: &Sidecar| {
        let fault = Fault::refusal(500, "InternalError", "failed calling webhook");
        pod.proxy().always(Request::is_write_or_dry_run, fault);
    };
    same_pod_leads_again(&rig(), fail_writes, |pod| pod.proxy().heal());
}

#[test]
fn same_pod_leads_again_after_everyone_was_cut_off() {
    same_pod_leads_again(
        &rig(),
        |pod| pod.proxy().cut_off(),
        |pod| pod.proxy().heal(),
    );
}

#[test]
fn outage_sees_at_most_two_requests_a_second_from_each_sidecar() {
    fn fail_all(proxy: &Proxy, fault: Fault) {
        proxy.always(Request::any, fault);
        proxy.close_connections();
    }
    type Outage = (&'static str, fn(&Proxy));
    let outages: [Outage; 7] = [
        ("cut-off", Proxy::cut_off),
        ("hang", |proxy| fail_all(proxy, Fault::Hang)),
        ("drop", |proxy| fail_all(proxy, Fault::Drop)),
        ("http-503", |proxy| fail_all(proxy, Fault::html(503))),
        ("http-429", |proxy| fail_all(proxy, Fault::throttle(0))),
        ("http-409", |proxy| {
            drop(proxy.always(
                Request::is_write_or_dry_run,
                Fault::refusal(409, "Conflict", "modified"),
            ))
        }),
        ("http-401", |proxy| {
            fail_all(proxy, Fault::refusal(401, "Unauthorized", "Unauthorized"))
        }),
    ];
    let rig = rig();
    let pairs = outages.map(|(name, _)| {
        let start = |role| rig.sidecar(&format!("{name}-{role}")).lease(name).start();
        let leader = start("leader");
        leader.wait_to_lead();
        let follower = start("follower");
        follower.wait_to_follow(leader.id());
        [leader, follower]
    });

    let start = Instant::now();
    for (pair, (_, begin)) in pairs.iter().zip(outages) {
        pair.iter().for_each(|pod| begin(pod.proxy()));
    }
    stays(2 * ONE_LEASE, "all run", || {
        pairs.iter().flatten().all(Sidecar::is_running)
    });

    for pod in pairs.iter().flatten() {
        // A request that is cut off shows only as a connection.
        let connections = pod
            .proxy()
            .connections()
            .iter()
            .filter(|&&at| at >= start)
            .count();
        let attempts = connections.max(pod.proxy().requests_since(start).len());
        let allowed = (2.0 * start.elapsed().as_secs_f64()).ceil() as usize;
        assert!(
            (3..=allowed).contains(&attempts),
            "{} made {attempts} attempts, of {allowed} allowed",
            pod.id()
        );
    }
}

#[test]
fn candidate_honours_retry_after() {
    let rig = rig();
    let a = rig.sidecar("a").build();
    let throttled = a.proxy().once(Request::is_read, Fault::throttle(6));
    a.start();

    let told = throttled.wait().at;
    a.wait_to_lead();

    // A hedge may have left before the 429 arrived.
    let raced = a.metrics().total("leasehold_twins_total") > 0.0;
    let next = a
        .proxy()
        .requests()
        .into_iter()
        .find(|request| request.at > told && request.is_for_lease())
        .unwrap();
    assert!(
        raced || next.at >= told + secs(6),
        "{next:?} came after {:?}",
        next.at - told
    );
}

#[test]
fn so_does_its_watch() {
    let rig = rig();
    let a = rig.sidecar("a").build();
    let throttled = a.proxy().once(Request::is_watch, Fault::throttle(6));
    a.start();
    let told = throttled.wait().at;
    let next = a.proxy().wait_for_successes(Request::is_watch);
    assert!(next[0].at >= told + secs(6), "{next:?}");
}

/// The chart's FlowSchema makes room for requests about the Lease, and for no others.
#[test]
fn a_throttled_ping_holds_back_no_write() {
    let rig = rig();
    let a = rig.sidecar("a").build();
    let hung = a.proxy().always(Request::is_read, Fault::Hang);
    let throttled = a.proxy().once(Request::is_ping, Fault::throttle(60));
    a.start();

    let told = throttled.wait().at;
    hung.release();

    let writes = a.proxy().wait_for_successes(Request::is_write);
    assert!(writes[0].at < told + secs(60), "{writes:?}");
}

#[test]
fn a_server_that_shuts_down_is_not_waited_for() {
    let rig = crate::slow_rig();
    let a = crate::leader(&rig, "a");
    let b = crate::follower(&rig, "b", &a);
    b.proxy().wait_for_watch();
    // Were that obeyed, three attempts would outlast any wait of a test.
    b.proxy()
        .always(Request::is_write, Fault::shutting_down(3600));
    a.terminate();
    rig::wait("it has tried three times", || {
        b.proxy()
            .requests()
            .iter()
            .filter(|it| it.is_write())
            .count()
            >= 3
    });
    b.proxy().heal();
    b.wait_to_lead();

    let ended = |outcome| {
        b.metrics()
            .sum("leasehold_requests_total", &[("outcome", outcome)])
    };
    assert!(ended("connection_error") >= 2.0 && ended("throttled") == 0.0);
}
