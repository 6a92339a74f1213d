//! A supervised server: one that has just started, and one that is yet to be promoted.

use super::*;

fn restart_empty(world: &mut World, pod: usize) {
    world.act(pod, Act::NewServer);
    world.act(pod, Act::Priority(Some(1)));
    world.act(pod, Act::Fitness(Fitness::Fit));
}

fn is_released(world: &World) -> bool {
    world.lease().is_some_and(|it| it.spec.is_release())
}

#[test]
fn a_server_that_restarts_in_an_outage_leaves_the_lead_to_a_replica() {
    among(&[usual(); 3], 3, |world| {
        cut_off(world, &[A, B, C]);
        restart_empty(world, A);
        check(world, world.leader().is_none(), "the lead ends at once");
        world.run_for(secs(60.0));

        // The API server is back for `a` first, and the record is still its own.
        heal(world, &[A]);
        world.run_until(secs(10.0), |it| is_released(it) || it.leader().is_some());
        check(world, is_released(world), "the record is released");
        // Longer than any turn in line.
        let led = world.run_until(secs(5.0), |it| it.leader().is_some());
        check(world, !led, "the empty server waits");

        heal(world, &[B, C]);
        leads_after(world, &[B, C], 0.0..=9.0);
    });
}

#[test]
fn a_server_that_restarts_with_its_sidecar_releases_only_after_the_last_ones_hold() {
    among(&[usual(); 3], 3, |world| {
        world.act(A, Act::Hold("primary", secs(10.0)));
        world.act(A, Act::Fitness(Fitness::Doubtful));
        restart(world, A);
        world.run_for(secs(1.0));
        restart_empty(world, A);
        leads_after(world, &[B, C], 9.0..=13.0);
    });
}

#[test]
fn followers_learn_of_a_promotion_at_once_and_not_before() {
    let is_followed = |world: &World| {
        let rival = world.report(C).and_then(|it| it.rival);
        rival.is_some_and(|it| &*it.name == "b" && !it.unpromoted)
    };
    among(&[usual(); 3], 3, |world| {
        // With no token yet, this only says that `b` has a server.
        world.act(B, Act::Promote);
        world.act(A, step_down(0.0, Some("b")));
        let is_early = world.run_until(secs(10.0), is_followed);
        check(world, !is_early, "nobody follows it yet");

        until_next_renewal(world);
        world.act(B, Act::Promote);
        let has_heard = world.run_until(secs(AT_ONCE), is_followed);
        check(world, has_heard, "it is followed at once");
    });
}
