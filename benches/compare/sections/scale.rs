//! Many elections on one control plane.

use std::collections::HashMap;
use std::thread::sleep;
use std::time::{Duration, Instant};

use rig::{Sidecar, Signal, millis, secs};

use super::bare_loop::{BareLoop, if_it_lasts};
use super::crowd::Crowd;
use crate::figures::{Figures, quantile};
use crate::lease_watch::{LeaseWatch, Write};
use crate::stage::{Stage, ms};
use crate::usage::{cpu_time, millicores};

/// Renewals are counted in stretches of this length, to see whether they bunch.
const STRETCH: Duration = millis(100);
const AT_REST: Duration = secs(10);

pub fn forty(stage: &Stage) -> Figures {
    measure(stage, "small", stage.pick(40, 4))
}

pub fn four_hundred(stage: &Stage) -> Figures {
    measure(stage, "large", stage.pick(400, 40))
}

fn measure(stage: &Stage, size: &str, leases: usize) -> Figures {
    let mut figures = Figures::default();
    let mut add = |name: &str, value: f64| figures.add(format!("{size}.{name}"), value);
    let crowd = Crowd::prepare(stage, leases);
    let api_server = stage.plane.api_server_pid().expect("it is running");
    let plane = [api_server, stage.plane.etcd().pid()];
    sleep(secs(2));
    let at_rest = plane.map(cpu_time);
    sleep(AT_REST);
    let at_rest = [0, 1].map(|it| millicores(cpu_time(plane[it]) - at_rest[it], AT_REST));

    crowd.start_gently(stage);
    let pods = &crowd.pods;
    let pids = Vec::from_iter(pods.iter().map(|pod| pod.process().pid()));
    let watch = LeaseWatch::of_all(stage.plane.admin());
    let mut holders = HashMap::new();
    while holders.len() < leases {
        let write = watch.next();
        holders.insert(write.namespace, write.holder);
    }
    let first_holders = crowd.holders();
    sleep(stage.pick(secs(15), secs(3)));

    let cpu = || [&plane[..1], &plane[1..], &pids].map(|it| it.iter().copied().map(cpu_time).sum());
    let (before, length) = (Totals::of(pods), stage.pick(secs(300), secs(20)));
    let (since, cpu_before): (_, [Duration; 3]) = (Instant::now(), cpu());
    stage.pass(length);
    let (length, cpu_after) = (since.elapsed(), cpu());
    let (writes, after) = (watch.so_far(), Totals::of(pods));

    // An overloaded API server ends a watch that falls behind. Lasting changes still show.
    let saw_all = (writes.last()).is_some_and(|last| last.at + secs(15) > since + length);
    let moved = |write: &&Write| {
        let earlier = holders.insert(write.namespace.clone(), write.holder.clone());
        earlier.as_ref() != Some(&write.holder)
    };
    let seen = writes.iter().filter(moved).count();
    let lasting = crowd.changes_since(&first_holders);
    add("changes", seen.max(lasting) as f64);
    add("losses", after.losses);
    add("leases", leases as f64);
    add("seconds", length.as_secs_f64());
    let between = (after.at - before.at).as_secs_f64();
    add("requests", (after.requests - before.requests) / between);
    let renewing = after.renewal_seconds - before.renewal_seconds;
    add(
        "renewal",
        renewing * 1000.0 / (after.renewals - before.renewals),
    );
    if saw_all {
        add("bunching", bunching(&writes, since, length));
    }
    for (place, name) in ["api_server", "etcd", "sidecars"].into_iter().enumerate() {
        let used = millicores(cpu_after[place].saturating_sub(cpu_before[place]), length);
        add(name, used - at_rest.get(place).unwrap_or(&0.0));
    }

    stage.say("the same writes from a bare loop");
    pods.iter().for_each(|pod| pod.signal(Signal::KILL));
    drop(watch);
    let spans = stage.pick([secs(30), secs(60)], [secs(3), secs(6)]);
    let bare = || BareLoop::on(&crowd.rigs).renew(spans, || plane.map(cpu_time));
    if let Some(([before, after], writes)) = if_it_lasts(bare) {
        add(
            "bare.renewal",
            ms(writes.iter().sum()) / writes.len() as f64,
        );
        for (place, name) in ["bare.api_server", "bare.etcd"].into_iter().enumerate() {
            let used = millicores(after[place] - before[place], spans[1]);
            add(name, used - at_rest[place]);
        }
    }
    figures
}

/// The 99th percentile of the writes in a stretch, over their mean.
fn bunching(writes: &[Write], since: Instant, length: Duration) -> f64 {
    let mut counts = vec![0.0; length.div_duration_f64(STRETCH) as usize];
    for write in writes.iter().filter(|write| write.at >= since) {
        let stretch = (write.at - since).div_duration_f64(STRETCH) as usize;
        if let Some(count) = counts.get_mut(stretch) {
            *count += 1.0;
        }
    }
    quantile(&counts, 0.99) * counts.len() as f64 / counts.iter().sum::<f64>()
}

/// The sidecars' own counters, added up.
struct Totals {
    /// The middle of the scrape.
    at: Instant,
    requests: f64,
    losses: f64,
    renewals: f64,
    renewal_seconds: f64,
}

impl Totals {
    fn of(pods: &[Sidecar]) -> Self {
        let start = Instant::now();
        let metrics: Vec<_> = pods.iter().map(Sidecar::metrics).collect();
        let at = start + start.elapsed() / 2;
        let sum = |name, labels: &[_]| metrics.iter().map(|it| it.sum(name, labels)).sum();
        let update = [("verb", "update")];
        Self {
            at,
            requests: sum("leasehold_requests_total", &[]),
            losses: sum("leasehold_losses_total", &[]),
            renewals: sum("leasehold_request_duration_seconds_count", &update),
            renewal_seconds: sum("leasehold_request_duration_seconds_sum", &update),
        }
    }
}
