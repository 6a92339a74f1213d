//! A peer port that is blocked before any outage.

use super::*;
use crate::checks::keeps_the_lead;

#[test]
fn blocked_peer_shows_in_trouble_the_log_a_metric_and_doctor() {
    let rig = rig();
    let ([a, b, c], token) = members(&rig, ["a", "b", "c"]);
    let gauges = || {
        let names = ["unreachable_peers", "grace_remaining_seconds"];
        names.map(|name| a.metrics().total(&format!("leasehold_{name}")))
    };
    let doctor = |pod: &Sidecar| rig.run(pod.command().arg("doctor"));
    let healthy = doctor(&a);
    assert_eq!(
        healthy.stdout.matches("ok    peers").count(),
        3,
        "{healthy:?}"
    );
    assert!(!healthy.stdout.contains("FAIL  timings"), "{healthy:?}");

    c.relay().refuse();
    let status = a.wait_for_trouble("peer_unreachable");
    let who = format!("c at {}", c.relay().address());
    assert!(status.trouble_message().contains(&who), "{status:?}");
    assert_eq!((grace_left(&a), gauges()), (None, [1.0, 0.0]));
    let blocked = doctor(&b);
    assert_eq!(blocked.code, Some(1));
    let line = format!("FAIL  peers       peer_unreachable: cannot connect to {who}");
    assert!(blocked.stdout.contains(&line), "{blocked:?}");

    // It lives and says so through the API server, so it stays a member.
    keeps_the_lead(&a, token, lease() * 3 / 2);
    assert!(is_member(&rig, &c));
    assert_eq!(a.logged("a peer does not answer").len(), 1);

    c.relay().heal();
    a.wait_until("has no trouble", |status| status.cause().is_none());
    assert!(matches!(gauges(), [0.0, 500.0..=520.0]), "{:?}", gauges());
}

#[test]
fn doctor_tells_of_a_port_that_takes_connections_and_answers_nothing() {
    let rig = rig();
    let ([a, b], _) = members(&rig, ["a", "b"]);
    b.relay().cut_off();
    a.wait_for_trouble("peer_unreachable");

    let doctor = rig.run(a.command().arg("doctor"));

    let line = "FAIL  peers       peer_unreachable: no answer from b";
    assert!(doctor.stdout.contains(line), "{doctor:?}");
}
