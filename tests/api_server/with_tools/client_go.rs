//! One Lease shared with real client-go, inside kube-scheduler.
//!
//! Needs: kube-scheduler

use rig::LEASE;

use crate::rig;

#[test]
fn client_go_leads_through_the_proxy() {
    let rig = rig();
    let scheduler = rig.scheduler(LEASE);
    assert_eq!(scheduler.wait_to_lead(), rig.holder());
}
