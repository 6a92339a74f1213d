//! etcd is restored from a snapshot.

use super::*;

const CACHES: [Cache; 2] = [Cache::Kept, Cache::Emptied];

/// Takes a snapshot, and lets the lead go to `b` in writes that the restore will undo.
fn hand_over_after_a_snapshot(world: &mut World, snapshot_of_the_release: bool) {
    world.take_snapshot();
    world.act(A, step_down(1.0, None));
    if snapshot_of_the_release {
        let released = |world: &World| world.lease().is_some_and(|it| it.spec.is_release());
        world.run_until(secs(1.0), released);
        world.take_snapshot();
    }
    world.write_elsewhere(600);
    leads_after(world, &[B], 0.0..=AT_ONCE);
    world.run_for(secs(10.0));
}

/// Waits until the undone lead has ended, and a new one has begun and lasted.
#[track_caller]
fn recovers(world: &mut World, pods: &[usize]) {
    let ended = world.run_until(secs(2.2), |world| world.leader().is_none());
    check(world, ended, "the undone lead ends");
    // A read after 3.75 s of silence, and then the lease duration.
    leads_after(world, pods, 12.0..=18.8);
    keeps_the_lead(world, 60.0);
    let told = |pod: &usize| world.report(*pod).is_some_and(|it| it.rewind.is_some());
    check(world, pods.iter().all(told), "each reports the rewind");
}

fn release_is_taken_within(world: &mut World, seconds: f64) {
    let (leader, _) = world.leader().expect("a pod leads");
    world.act(leader, Act::Stop);
    leads_after(world, &[A, B, C], 0.0..=seconds + AT_ONCE);
}

#[test]
fn one_pod_leads_again_and_handovers_work() {
    for (cache, handover) in [(Cache::Kept, 2.0), (Cache::Emptied, 0.0)] {
        script(|world| {
            hand_over_after_a_snapshot(world, false);
            world.restore(cache);
            recovers(world, &[A, B]);
            release_is_taken_within(world, handover);
        });
    }
}

#[test]
fn a_sidecar_that_starts_afterwards_is_misled_only_once() {
    script(|world| {
        hand_over_after_a_snapshot(world, false);
        world.act(A, Act::Crash);
        world.act(B, Act::Crash);
        world.restore(Cache::Kept);
        world.act(C, Act::Start);
        recovers(world, &[C]);
    });
}

#[test]
fn the_watch_is_used_again_once_etcd_has_passed_the_undone_versions() {
    script(|world| {
        hand_over_after_a_snapshot(world, false);
        world.restore(Cache::Kept);
        recovers(world, &[A, B]);
        world.write_elsewhere(1000);
        world.run_for(secs(5.0));
        release_is_taken_within(world, 0.0);
    });
}

#[test]
fn a_restored_release_is_waited_out() {
    for cache in CACHES {
        script(|world| {
            hand_over_after_a_snapshot(world, true);
            weather(world, B, Weather::cut_off());
            world.restore(cache);
            leads_after(world, &[A], 15.0..=18.85 + AT_ONCE);
        });
    }
}

#[test]
fn a_second_restore_is_survived_like_the_first() {
    for cache in CACHES {
        script(|world| {
            hand_over_after_a_snapshot(world, false);
            for _ in 0..2 {
                world.restore(cache);
                recovers(world, &[A, B]);
            }
        });
    }
}

#[test]
fn a_leader_creates_a_lease_that_the_restore_took_away() {
    for cache in CACHES {
        script(|world| {
            world.edit(Edit::Delete);
            world.take_snapshot();
            world.write_elsewhere(600);
            keeps_the_lead(world, 10.0);
            world.restore(cache);
            let lost =
                world.run_until(secs(60.0), |it| it.leader().is_none_or(|(pod, _)| pod != A));
            check(world, !lost, "the same pod leads throughout");
            release_is_taken_within(world, 2.0);
        });
    }
}

#[test]
fn a_release_that_commits_after_the_restore_is_waited_out_too() {
    for cache in CACHES {
        script(|world| {
            world.act(C, Act::Start);
            // Until it is listed, as that brings an early renewal which would race the release.
            world.run_for(secs(3.0));
            until_next_renewal(world);
            world.take_snapshot();
            world.write_elsewhere(600);
            // The first release hangs, and its hedge does the work.
            world.hold_up_next_write(A, secs(6.0));
            world.act(A, step_down(60.0, Some("b")));
            leads_after(world, &[B], 0.7..=0.9 + AT_ONCE);
            world.run_for(secs(0.01));
            weather(world, B, Weather::cut_off());
            world.restore(cache);
            world.run_for(secs(5.5));
            let released = world.lease().is_some_and(|it| it.spec.is_release());
            check(world, released, "the first release has committed");
            leads_after(world, &[C], 11.0..=13.5);
        });
    }
}
