//! The election's thread, used as a library, as no flag gives it more than one election.

use leasehold::cluster::{Credentials, LeaseName, Source};
use leasehold::election::{Candidate, Fitness, Timings};
use leasehold::sidecar::{ElectionThread, Settings};
use rig::{Fault, Request, election_rule, secs, wait};

use crate::{SHORT_LEASE, rig};

#[test]
fn one_elections_trouble_or_end_leaves_the_others_alone() {
    let rig = rig();
    let names = ["mail", "report", "gc"];
    let pod = rig.sidecar("a").role(&names.map(election_rule)).build();
    let credentials = Credentials::load(Source::Flag(pod.kubeconfig())).unwrap();
    let mut thread = ElectionThread::new(credentials, None).unwrap();
    let [mail, report, gc] = names.map(|name| {
        let settings = Settings {
            me: Candidate::new("a", "1"),
            lease: LeaseName {
                namespace: rig.namespace().into(),
                name: name.into(),
            },
            timings: Timings::for_duration(secs(SHORT_LEASE)),
        };
        thread.add(settings, Fitness::Fit).unwrap()
    });
    thread.start().unwrap();
    wait("all three lead", || {
        [&mail, &report, &gc].iter().all(|it| it.status().is_leader)
    });
    let token = gc.status().fencing_token;

    let runtime = leasehold::util::runtime().unwrap();
    runtime.block_on(mail.stop());
    let is_reports = |request: &Request| request.path.ends_with("/report");
    let _hangs = pod.proxy().always(is_reports, Fault::Hang);
    wait("the second lapses", || !report.status().is_leader);

    assert!(mail.has_ended() && !gc.has_ended());
    assert_eq!(
        (gc.status().fencing_token, gc.status().trouble),
        (token, None)
    );
    assert!(report.status().trouble.is_some());
    let has_lost = |metrics: String| {
        let mut lines = metrics.lines();
        lines.any(|line| line.starts_with("leasehold_losses_total") && !line.ends_with(" 0"))
    };
    wait("its loss is counted", || has_lost(report.metrics()));
    assert!(!has_lost(gc.metrics()));
    runtime.block_on(gc.stop());
    runtime.block_on(report.stop());
}
