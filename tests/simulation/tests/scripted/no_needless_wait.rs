//! How soon the next pod leads.

use super::*;

#[test]
fn a_release_is_taken_with_one_request() {
    script(|world| {
        let before = world.sent(B).len();
        world.act(A, Act::Stop);
        leads_after(world, &[B], 0.0..=AT_ONCE);
        // Its first renewal can leave the instant it leads.
        let sent = world.sent(B)[before..]
            .iter()
            .filter(|at| **at < world.time);
        check(world, sent.count() == 1, "one request was enough");
    });
}

#[test]
fn a_dead_holders_lease_is_taken_as_it_expires() {
    script(|world| {
        until_next_renewal(world);
        world.act(A, Act::Crash);
        leads_after(world, &[B], 14.99..=15.0 + AT_ONCE);
    });
}

#[test]
fn label_edits_do_not_put_off_a_takeover() {
    script(|world| {
        until_next_renewal(world);
        world.act(A, Act::Crash);
        for _ in 0..14 {
            world.run_for(secs(1.0));
            world.edit(Edit::Label);
        }
        leads_after(world, &[B], 0.9..=1.0 + AT_ONCE);
    });
}

#[test]
fn a_follower_asks_nothing_while_the_leader_renews() {
    for durations in [[15, 15, 15], [120, 15, 15]] {
        script_with(durations, |world| {
            let (leader, follower) = (world.sent(A).len(), world.sent(B).len());
            world.run_for(secs(240.0));
            check(
                world,
                world.sent(B).len() == follower,
                "the follower is silent",
            );
            let renewals = (world.sent(A).len() - leader) as u64;
            check(
                world,
                renewals.abs_diff(1800 / durations[A]) <= 1,
                "the leader sends one request a period",
            );
        });
    }
}

#[test]
fn a_dead_watch_is_replaced() {
    script(|world| {
        world.act(B, Act::SilenceWatch);
        world.run_for(secs(4.0));
        world.act(A, Act::Stop);
        leads_after(world, &[B], 0.0..=AT_ONCE);
    });
}

#[test]
fn without_a_watch_a_release_is_found_within_a_period() {
    for seconds in [10.0, 11.0, 12.0, 13.0] {
        script(|world| {
            let forbidden = Weather {
                watch_forbidden: true,
                ..Weather::default()
            };
            weather(world, B, forbidden);
            world.act(B, Act::EndWatch(WatchEnd::Forbidden));
            world.run_for(secs(seconds));
            let told = world.report(B).is_some_and(|it| it.watch_forbidden);
            check(world, told, "it has no watch");
            world.act(A, Act::Stop);
            leads_after(world, &[B], 0.0..=2.0 + AT_ONCE);
        });
    }
}

#[test]
fn a_named_successor_goes_first_and_an_absent_one_costs_its_head_start() {
    script(|world| {
        world.act(C, Act::Start);
        world.run_for(secs(1.0));
        world.act(A, step_down(60.0, Some("c")));
        leads_after(world, &[C], 0.0..=AT_ONCE);
        world.act(C, step_down(60.0, Some("absent")));
        leads_after(world, &[B], 4.0..=4.0 + AT_ONCE);
    });
}

#[test]
fn a_handover_waits_for_the_holds_and_no_longer() {
    script(|world| {
        world.act(A, Act::Hold("long", secs(10.0)));
        world.act(A, Act::Hold("short", secs(6.0)));
        world.act(A, Act::Fitness(Fitness::Unfit));
        world.run_for(secs(1.0));
        world.act(A, Act::EndHold("long"));
        leads_after(world, &[B], 5.0..=5.0 + AT_ONCE);
    });
}

#[test]
fn a_follower_forgets_a_slow_answer() {
    script(|world| {
        let slow = Weather {
            lateness: secs(7.0),
            ..Weather::default()
        };
        weather(world, C, slow);
        world.act(C, Act::Start);
        world.act(B, Act::Crash);
        world.run_for(secs(0.01));
        // The hedges of its first read are lost, so that only the slow answer comes.
        weather(world, C, Weather::cut_off());
        world.run_for(secs(6.99));
        weather(world, C, Weather::default());
        world.run_for(secs(20.0));
        world.hold_up_next_write(C, secs(60.0));
        world.act(A, Act::Stop);
        leads_after(world, &[C], 0.7..=0.9 + AT_ONCE);
    });
}

#[test]
fn of_many_unlisted_followers_few_bid_for_a_release() {
    const PODS: usize = 20;
    among(&[older(); PODS], 1, |world| {
        let everyone: Vec<_> = (0..PODS).collect();
        everyone.iter().for_each(|pod| world.act(*pod, Act::Start));
        let requests = |world: &World| (0..PODS).map(|pod| world.sent(pod).len()).sum::<usize>();
        let mut hand_over = |times| {
            let before = requests(world);
            for _ in 0..times {
                world.run_for(secs(0.2));
                let (leader, _) = world.leader().expect("the last handover ended");
                world.act(leader, step_down(0.1, None));
                leads_after(world, &everyone, 0.0..=0.1 + AT_ONCE);
            }
            (requests(world) - before) / times
        };
        hand_over(10);
        let each = hand_over(10);
        check(world, each < PODS / 2, "under half of them bid");
    });
}
