//! Signals.

use std::time::Instant;

use rig::{Request, Signal, secs};

use crate::checks::assert_released;
use crate::{follower, leader, rig, slow_rig};

#[test]
fn sigterm_and_sigint_release_and_exit_0() {
    for signal in [Signal::TERM, Signal::INT] {
        let rig = rig();
        let a = leader(&rig, "a");

        a.signal(signal);

        assert_eq!(a.wait_for_exit(), Some(0));
        assert_released(&rig);
        assert_eq!(a.logged("released the Lease").len(), 1);
        a.assert_quiet();
    }
}

#[test]
fn follower_exits_without_writing() {
    let rig = rig();
    let a = leader(&rig, "a");
    let b = follower(&rig, "b", &a);

    assert_eq!(b.terminate(), Some(0));

    assert!(!b.proxy().requests().iter().any(Request::is_write));
    b.assert_quiet();
}

#[test]
fn sigterm_does_not_wait_for_an_api_server_that_is_gone() {
    let rig = slow_rig();
    let a = rig.sidecar("a").args(["--retry-period", "1s"]).start();
    a.wait_to_lead();
    a.proxy().cut_off();

    let start = Instant::now();
    assert_eq!(a.terminate(), Some(0));

    // Two retry periods and room for a stall, against ten minutes for anything tied to the lease.
    assert!(start.elapsed() < secs(12), "it took {:?}", start.elapsed());
    assert!(a.logged("released the Lease").is_empty());
}

#[test]
fn sigterm_before_any_contact_exits_0() {
    let rig = slow_rig();
    let a = rig.sidecar("a").build();
    a.proxy().cut_off();
    a.start();

    assert_eq!(a.terminate(), Some(0));
}

#[test]
fn second_signal_ends_the_wait_for_a_release() {
    let rig = slow_rig();
    let a = leader(&rig, "a");
    a.proxy().cut_off();

    a.signal(Signal::TERM);
    assert!(!a.wait_for_state("draining").is_leader);
    assert_eq!(
        [a.probe("/readyz/leader"), a.probe("/readyz/holder")],
        [503; 2]
    );

    assert_eq!(a.terminate(), Some(0));
}
