//! A release that knows nothing of grace, beside sidecars that have it.

use rig::{Sidecar, wait, wait_for};

use super::Release;
use crate::checks::keeps_the_lead;
use crate::grace::{cut_off, lease, members, pod, rig};

#[test]
fn release_that_reaches_the_api_server_does_not_lead_beside_a_leader_in_grace() {
    for release in Release::all() {
        let rig = rig();
        let (pods, token) = members(&rig, ["a", "b"]);
        let old = rig.sidecar("old").binary(&release.binary()).start();
        old.wait_to_follow("a");

        cut_off(&pods);

        keeps_the_lead(&pods[0], token, lease() * 2);
        assert!(old.logged("became leader").is_empty());
    }
}

#[test]
fn rollout_to_grace_and_back_finishes() {
    for release in Release::all() {
        let rig = rig();
        let old = |id: &str| rig.sidecar(id).binary(&release.binary()).start();
        let mut pods = ["a-0", "a-1", "a-2"].map(old);
        let has_leader = |pods: &[Sidecar]| pods.iter().any(Sidecar::leads);
        let mut roll = |name: &str, start: &dyn Fn(&str) -> Sidecar| {
            for index in 0..pods.len() {
                let new = start(&format!("{name}-{index}"));
                wait("the new pod is ready", || new.probe("/readyz") == 200);
                let replaced = std::mem::replace(&mut pods[index], new);
                assert_eq!(replaced.terminate(), Some(0));
                wait("a pod leads", || has_leader(&pods));
            }
            let status = || pods.iter().map(Sidecar::status).find(|it| it.is_leader);
            wait_for("a pod leads", status).json["grace_remaining_ms"].is_u64()
        };

        assert!(roll("b", &|id| pod(&rig, id).start()));
        assert!(!roll("c", &old));

        assert_eq!(
            rig.lease()["spec"]["leaseDurationSeconds"],
            lease().as_secs()
        );
    }
}
