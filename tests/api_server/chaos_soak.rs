//! Real processes under random faults, with routing and events switched on.
//!
//! | Variable | |
//! |---|---|
//! | `SOAK_SECONDS` | how long; 60 by default, and at least until every kind of fault has struck |
//! | `SOAK_SEED` | repeats a schedule of faults |
//! | `SOAK_BINARY` | another build of leasehold, such as a release |

use std::env;
use std::time::Instant;

use rig::{
    Chaos, Rig, Sidecar, Stream, Strike, Value, agreed_leader, json, rule, secs, wait, wait_for,
};

use crate::routing::{service_rule, slices_rule};
use crate::{BINARY, label, service};

/// So short that a busy machine adds losses of its own. They are only more faults.
const LEASE_SECONDS: u64 = 3;

/// It outlasts the longest outage here, and can still be waited out.
const GRACE_SECONDS: u64 = 10;

const PODS: [&str; 4] = ["lasting-0", "lasting-1", "mortal-0", "mortal-1"];

/// Over what a sidecar in the same role had at the start. Pools of idle connections fill up.
const MOST_EXTRA_DESCRIPTORS: usize = 6;
/// Over what the first leader had. The heap grows to its busiest moment, and stays there.
const MOST_EXTRA_MEMORY_KIB: u64 = 2048;

#[test]
fn random_faults_never_give_two_leaders_always_leave_one_and_leak_nothing() {
    soak(&[]);
}

/// One pod has none, and so is never a member.
#[test]
fn with_grace_and_faults_between_the_pods_too() {
    soak(&PODS[..3]);
}

fn soak(with_grace: &[&str]) {
    let setting = |name| env::var(name).ok().filter(|value| !value.is_empty());
    let length = secs(setting("SOAK_SECONDS").map_or(60, |seconds| {
        seconds.parse().expect("SOAK_SECONDS is a number")
    }));
    let rig = Rig::shared(setting("SOAK_BINARY").as_deref().unwrap_or(BINARY));
    let rig = service::with_service(rig.with_lease_duration(LEASE_SECONDS));
    let mut slice = SliceHistory::watch(&rig);
    let pods = PODS.map(|id| start(&rig, id, with_grace.contains(&id)));
    let (all, lasting) = (pods.each_ref(), &pods[..2]);
    let mut chaos = Chaos::new(Chaos::seed(), secs(LEASE_SECONDS));
    lasting.iter().for_each(|pod| chaos.keep_alive(pod));

    // It may lack grace, and would then be no measure of the others' descriptors.
    pods[3].api().call("POST", "/step-down?for=5s").ok();
    let (first_leader, _) = wait_until_settled(&rig, &all);
    first_leader.proxy().wait_for_commits(2);
    let first_follower = all.iter().find(|pod| pod.id() != first_leader.id());
    let baseline = Usage::of(first_leader).zip(Usage::of(first_follower.unwrap()));
    let start = Instant::now();
    print_usage("at the start", lasting);
    let (mut strikes, mut tenths_reported) = (0, 0);
    let mut tenth = Vec::new();
    while start.elapsed() < length || strikes < Strike::kinds(&all).len() {
        chaos.strike(&rig, &all);
        strikes += 1;
        rig.assert_never_two_leaders();
        slice.assert_no_old_leader_won();
        // Mostly the next fault lands on the wreckage of the last.
        if strikes % 4 == 0 {
            wait_until_settled(&rig, &all);
        }
        tenth.extend(
            lasting
                .iter()
                .filter_map(|pod| Some((pod.id(), Usage::of(pod)?))),
        );
        if start.elapsed() > length * (tenths_reported + 1) / 10 {
            tenths_reported += 1;
            let when = format!(
                "up to {} s, in the soak with {} pods under grace",
                start.elapsed().as_secs(),
                with_grace.len()
            );
            print_means(&when, lasting, &std::mem::take(&mut tenth));
        }
    }

    // Whatever the faults left behind, the lead must still be able to move.
    let (leader, token) = wait_until_settled(&rig, &all);
    leader.proxy().cut_off();
    wait_for("another leads", || {
        pods.iter()
            .find(|pod| pod.status().fencing_token > Some(token))
    });
    leader.proxy().heal();
    let (_, token) = wait_until_settled(&rig, &all);
    wait("the watch has told of the last leader's slice", || {
        slice.assert_no_old_leader_won();
        slice.token >= token
    });
    if let Some((leader, follower)) = baseline {
        pods.iter()
            .for_each(|pod| assert_no_leak(pod, leader, follower));
    }
    print_usage("at the end", &pods);
    println!(
        "{strikes} faults and {} tenures in {:.0?}",
        rig.tenures(),
        start.elapsed()
    );

    for pod in &pods {
        assert_eq!(pod.terminate(), Some(0));
        let mut alarms = pod.complaints();
        alarms.retain(|line| line.level != "WARN");
        assert!(
            alarms.is_empty(),
            "no fault here needs a person: {alarms:#?}"
        );
    }
}

fn ip(id: &str) -> String {
    let index = PODS.iter().position(|pod| *pod == id).unwrap();
    format!("10.1.0.{}", index + 1)
}

fn start(rig: &Rig, id: &str, has_grace: bool) -> Sidecar {
    let mut pod = label::pod(rig, id, json!({}));
    if has_grace {
        pod = pod.grace(secs(GRACE_SECONDS));
    }
    pod.args(["--service=web", "--events"])
        .env("POD_IP", ip(id))
        .allow(service_rule())
        .allow(slices_rule())
        .allow(rule("", "events", &["create"], &[]))
        .start()
}

/// Waits until one leads, all name it, and the slice and the labels point at it alone.
#[track_caller]
fn wait_until_settled<'a>(rig: &Rig, pods: &[&'a Sidecar]) -> (&'a Sidecar, u64) {
    wait_for("all agree on a leader, and it gets the traffic", || {
        let (leader, token) = agreed_leader(pods)?;
        let is_labelled = |id: &str| {
            let role = if id == leader.id() {
                "leader"
            } else {
                "follower"
            };
            label::labels(rig, id)[label::KEY] == role
        };
        let has_the_slice = service::address(&service::slice(rig)) == ip(leader.id());
        (has_the_slice && PODS.into_iter().all(is_labelled)).then_some((leader, token))
    })
}

/// Every version of the slice that the API server stores.
struct SliceHistory {
    events: Stream,
    /// Of the last leader that it pointed at.
    token: u64,
}

impl SliceHistory {
    fn watch(rig: &Rig) -> Self {
        let slices = format!(
            "/apis/discovery.k8s.io/v1/namespaces/{}/endpointslices",
            rig.namespace()
        );
        let query = "watch=true&resourceVersion=0&timeoutSeconds=10000000";
        let events = rig.admin().stream(&format!("{slices}?{query}"));
        assert_eq!(events.status, 200);
        Self { events, token: 0 }
    }

    #[track_caller]
    fn assert_no_old_leader_won(&mut self) {
        for (_, event) in self.events.arrived() {
            let slice = &event.parse::<Value>().unwrap()["object"];
            if !service::address(slice).is_empty() {
                let token = &slice["metadata"]["annotations"]["leasehold/fencing-token"];
                let token = token.as_str().unwrap().parse().unwrap();
                assert!(token >= self.token, "after token {}: {slice}", self.token);
                self.token = token;
            }
        }
    }
}

#[derive(Clone, Copy, Debug)]
struct Usage {
    descriptors: usize,
    anonymous_kib: u64,
    peak_rss_kib: u64,
}

impl Usage {
    /// `None` anywhere but on Linux.
    fn of(pod: &Sidecar) -> Option<Self> {
        cfg!(target_os = "linux").then(|| {
            let memory = pod.process().memory().expect("it runs");
            Self {
                descriptors: pod.process().descriptors().expect("it runs"),
                anonymous_kib: memory.anonymous,
                peak_rss_kib: memory.peak,
            }
        })
    }
}

#[track_caller]
fn assert_no_leak(pod: &Sidecar, leader: Usage, follower: Usage) {
    let usage = || Usage::of(pod).unwrap();
    // Requests that a fault left hanging are given up in time. A leak stays.
    let what = format!("{}, at {:?}, closes descriptors", pod.id(), usage());
    wait(&what, || {
        let baseline = if pod.leads() { leader } else { follower };
        usage().descriptors <= baseline.descriptors + MOST_EXTRA_DESCRIPTORS
    });
    assert!(
        usage().anonymous_kib <= leader.anonymous_kib + MOST_EXTRA_MEMORY_KIB,
        "{} grew from {leader:?} to {:?}",
        pod.id(),
        usage()
    );
}

fn print_usage(when: &str, pods: &[Sidecar]) {
    for pod in pods {
        if let Some(usage) = Usage::of(pod) {
            println!(
                "{} {when}: peak RSS {} KiB, anonymous {} KiB, {} descriptors",
                pod.id(),
                usage.peak_rss_kib,
                usage.anonymous_kib,
                usage.descriptors
            );
        }
    }
}

/// One sample says little, as it depends on how many connections hang at that moment.
fn print_means(when: &str, pods: &[Sidecar], samples: &[(&str, Usage)]) {
    for pod in pods {
        let own = samples.iter().filter(|(id, _)| *id == pod.id());
        let kib = Vec::from_iter(own.map(|(_, usage)| usage.anonymous_kib));
        if let Some(most) = kib.iter().max() {
            let (count, sum) = (kib.len() as u64, kib.iter().sum::<u64>());
            let (id, mean) = (pod.id(), sum / count);
            println!("{id} {when}: anonymous {mean} KiB on average, {most} at most (n = {count})");
        }
    }
}
