//! The requests of many elections, with no elector: what the machine can carry at best.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use rig::{Client, LEASE, Rig, Value, election_rule, millis, secs};

use crate::lease_watch::LeaseWatch;
use crate::stage::{side_by_side, sleep_up_to};

/// A sidecar's default.
pub const RETRY_PERIOD: Duration = secs(2);

/// A holder and a follower for each Lease, under a service account like a sidecar's.
pub struct BareLoop<'a>(Vec<(&'a Rig, [Client; 2])>);

impl<'a> BareLoop<'a> {
    /// The sidecars must have gone.
    pub fn on(rigs: &'a [Rig]) -> Self {
        let pair = |rig: &'a Rig| {
            let account = rig.account(&[election_rule(LEASE)]);
            (
                rig,
                [(); 2].map(|()| rig.admin().with_token(&account.token())),
            )
        };
        Self(rigs.iter().map(pair).collect())
    }

    /// Gives `meter`'s readings around `length`, which follows `warm_up`, and each renewal's time.
    pub fn renew<T>(
        &self,
        [warm_up, length]: [Duration; 2],
        meter: impl Fn() -> T,
    ) -> ([T; 2], Vec<Duration>) {
        let start = Instant::now() + warm_up;
        let end = start + length;
        let each = |(rig, clients): &(&Rig, [Client; 2])| {
            sleep_up_to(warm_up / 2);
            let _watches = clients.each_ref().map(|it| LeaseWatch::by(it, rig));
            let mut lease = rig.lease();
            renew_while(rig, &clients[0], &mut lease, || Instant::now() < start);
            renew_while(rig, &clients[0], &mut lease, || Instant::now() < end)
        };
        thread::scope(|scope| {
            let times = scope.spawn(|| side_by_side(&self.0, each).concat());
            let readings = [start, end].map(|at| {
                sleep(at - Instant::now());
                meter()
            });
            (readings, times.join().expect("every write passed"))
        })
    }

    /// Each connects, reads, writes once (a follower as a dry run) and watches, and holders renew
    /// meanwhile. Gives `meter`'s readings before, once all have, and no sooner than `length` in.
    pub fn start_at_once<T>(&self, length: Duration, meter: impl Fn() -> T) -> [T; 3] {
        let count = self.0.len() * 2;
        let (gate, started) = (Barrier::new(count + 1), AtomicUsize::new(0));
        let is_over = AtomicBool::new(false);
        let start = |rig: &Rig, client: Client, holds: bool| {
            let path = rig.lease_path(LEASE);
            gate.wait();
            let lease = client.get(&path).ok();
            let latest = Instant::now() + RETRY_PERIOD;
            let stored = holds.then(|| renew(rig, &client, lease.clone()));
            if !holds {
                client.put(&format!("{path}?dryRun=All"), &lease);
            }
            // As a sidecar times its first renewal.
            let due = latest.min(Instant::now() + RETRY_PERIOD.mul_f64(fastrand::f64()));
            let _watch = LeaseWatch::by(&client, rig);
            started.fetch_add(1, Relaxed);
            sleep(due - Instant::now());
            if let Some(mut lease) = stored {
                renew_while(rig, &client, &mut lease, || !is_over.load(Relaxed));
            }
            while !is_over.load(Relaxed) {
                sleep(RETRY_PERIOD);
            }
        };
        thread::scope(|scope| {
            let mut threads = Vec::new();
            for (rig, clients) in &self.0 {
                for (client, holds) in clients.iter().zip([true, false]) {
                    let client = client.afresh();
                    threads.push(scope.spawn(move || start(rig, client, holds)));
                }
            }
            // The gate must open and the threads end whatever happens, or the scope would not.
            let read = || if_it_lasts(&meter);
            let (before, end) = (read(), Instant::now() + length);
            gate.wait();
            // One that has finished has failed, which the scope tells once the others have ended.
            while started.load(Relaxed) < count && !threads.iter().any(|it| it.is_finished()) {
                sleep(millis(20));
            }
            let settled = read();
            sleep(end - Instant::now());
            let after = read();
            is_over.store(true, Relaxed);
            [before, settled, after].map(|it| it.expect("the meter works"))
        })
    }
}

/// A server that fails the bare loop must not cost the sidecars their figures.
pub fn if_it_lasts<T>(run: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(run)).ok()
}

fn renew_while(
    rig: &Rig,
    client: &Client,
    lease: &mut Value,
    goes_on: impl Fn() -> bool,
) -> Vec<Duration> {
    let mut times = Vec::new();
    while goes_on() {
        let sent = Instant::now();
        *lease = renew(rig, client, lease.take());
        times.push(sent.elapsed());
        sleep(RETRY_PERIOD.saturating_sub(sent.elapsed()));
    }
    times
}

fn renew(rig: &Rig, client: &Client, mut lease: Value) -> Value {
    // The API server stores nothing for a write that changes nothing.
    let stamp = format!("2000-01-01T00:00:00.{:06}Z", fastrand::u32(..1_000_000));
    lease["spec"]["renewTime"] = stamp.into();
    client.put(&rig.lease_path(LEASE), &lease).ok()
}
