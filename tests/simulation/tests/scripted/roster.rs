//! Rules 15, 16 and 23: getting listed, and getting dropped.

use super::*;

fn start_all(world: &mut World) {
    world.all().for_each(|pod| world.act(pod, Act::Start));
}

fn awaits_listing(world: &World, pod: usize) -> bool {
    world.report(pod).is_some_and(|it| it.awaits_listing)
}

/// The most conflicts that the pod has met between two of its stored writes.
fn most_conflicts_in_a_row(world: &World, id: &str) -> usize {
    let (own, stored) = (format!(" {id:<6} <- answer"), format!("[{id}_0,"));
    let lines = world.transcript.as_ref().unwrap();
    let renewals = lines.split(|line| line.contains("stores") && line.contains(&stored));
    let is_conflict = |line: &&String| line.contains(&own) && line.ends_with("Conflict");
    let counts = renewals.map(|lines| lines.iter().filter(is_conflict).count());
    counts.max().unwrap_or_default()
}

#[test]
fn a_newcomer_is_listed_at_once_with_one_write() {
    among(&[usual(); 2], 1, |world| {
        world.act(B, Act::Start);
        world.run_for(secs(2.0 + AT_ONCE * 2.0));
        check(world, listed(world) == "a b", "both are listed");
    });
}

#[test]
fn under_a_long_lease_pods_do_not_wait_for_a_renewal() {
    among(&[PodSpec::with_duration(600); 4], 1, |world| {
        start_all(world);
        world.run_for(secs(2.0));
        check(world, world.roster().len() == 4, "all are listed");
    });
}

#[test]
fn pods_that_come_and_go_together_all_get_their_turn() {
    among(&[usual(); 13], 7, |world| {
        (7..13).for_each(|pod| world.act(pod, Act::Start));
        (B..7).for_each(|pod| world.act(pod, Act::Stop));
        world.run_for(secs(4.1));
        let is_right = |pod| world.entry(pod).is_some() != (B..7).contains(&pod);
        check(
            world,
            world.all().all(is_right),
            "only the new ones are listed",
        );
    });
}

#[test]
fn a_priority_that_flaps_adds_two_writes_a_second_at_most() {
    among(&[usual(); 2], 2, |world| {
        let requests = |world: &World| world.sent(A).len() + world.sent(B).len();
        let before = requests(world);
        for priority in 1..=600 {
            world.act(B, Act::Priority(Some(priority)));
            keeps_the_lead(world, 0.1);
        }
        let renewals = 30;
        check(
            world,
            requests(world) - before <= renewals + 122,
            "it is listed once a second",
        );
    });
}

#[test]
fn at_rest_a_follower_sends_a_request_in_ten_minutes_and_a_dead_one_is_dropped() {
    among(&[usual(); 4], 4, |world| {
        world.act(C, Act::Crash);
        let before = world.sent(B).len();
        keeps_the_lead(world, 600.0 + 20.0);
        check(world, listed(world) == "a b d", "the dead one is dropped");
        keeps_the_lead(world, 3000.0);
        let sent = world.sent(B).len() - before;
        check(
            world,
            (5..=6).contains(&sent),
            "it answers six doubts in an hour",
        );
    });
}

#[test]
fn a_crowd_that_joins_costs_a_renewal_one_conflict_at_most() {
    crowd(30, 1, |world| {
        let slow = Weather {
            lateness: secs(0.5),
            watch_lag: secs(60.0),
            ..Weather::default()
        };
        weather(world, A, slow);
        start_all(world);
        keeps_the_lead(world, 120.0);
        check(
            world,
            most_conflicts_in_a_row(world, "a") == 1,
            "a renewal meets one conflict",
        );
        check(world, world.roster().len() == 30, "all are listed");
    });
}

#[test]
fn a_leader_whose_answers_are_slow_invites_nobody() {
    among(&[usual(); 2], 1, |world| {
        let slow = Weather {
            lateness: secs(6.0),
            ..Weather::default()
        };
        weather(world, A, slow);
        keeps_the_lead(world, 20.0);
        world.act(B, Act::Start);
        keeps_the_lead(world, 60.0);
        check(world, listed(world) == "a", "nobody was listed");
    });
}

#[test]
fn an_answer_that_is_lost_is_not_repeated_before_the_next_invitation() {
    among(&[usual(); 2], 2, |world| {
        lose_requests(world, B);
        let before = world.sent(B).len();
        world.act(B, Act::Priority(Some(7)));
        world.run_for(secs(20.0));
        check(
            world,
            world.sent(B).len() - before <= 11,
            "it writes once for each invitation",
        );
    });
}

#[test]
fn thirty_pods_that_are_doubted_at_once_all_stay_listed() {
    crowd(32, 31, |world| {
        let (late, followers) = (31, B..31);
        followers.clone().for_each(|pod| world.act(pod, Act::Pause));
        world.act(A, Act::Stop);
        world.run_for(secs(0.1));
        world.act(late, Act::Start);
        leads_after(world, &[late], 0.0..=AT_ONCE);
        followers.for_each(|pod| world.act(pod, Act::Resume));
        let dropped = world.run_until(secs(120.0), |world| world.roster().len() < 31);
        let is_settled = world.roster().iter().all(|entry| entry.doubt.is_none());
        check(world, !dropped && is_settled, "none is dropped");
    });
}

#[test]
fn a_pod_that_comes_under_a_listed_name_gets_its_predecessor_dropped() {
    among(&[usual(); 2], 2, |world| {
        world.act(B, Act::Replace);
        world.act(B, Act::Start);
        world.run_for(secs(22.0));
        check(
            world,
            listed(world) == "a b" && world.entry(B).is_some(),
            "only the new one is listed",
        );
    });
}

#[test]
fn an_expired_holder_is_dropped_by_its_successor() {
    among(&[usual(); 3], 3, |world| {
        world.act(A, Act::Crash);
        world.run_for(secs(15.0 + 17.0));
        check(world, listed(world) == "b c", "the dead one is dropped");
    });
}

#[test]
fn pods_beyond_the_thirty_second_are_quiet_and_ready_and_can_lead() {
    crowd(34, 33, |world| {
        let (unlisted, newcomer) = (32, 33);
        let before = world.sent(unlisted).len();
        world.act(newcomer, Act::Start);
        world.run_for(secs(1.0));
        check(world, !awaits_listing(world, newcomer), "it is ready");
        world.run_for(secs(60.0));
        check(
            world,
            world.sent(unlisted).len() == before,
            "it sends nothing",
        );
        (A..unlisted).for_each(|pod| world.act(pod, Act::Crash));
        leads_after(world, &[unlisted, newcomer], 13.0..=15.0 + AT_ONCE);
        let is_listed = world
            .leader()
            .and_then(|(pod, _)| world.entry(pod))
            .is_some();
        check(
            world,
            is_listed && world.roster().len() == 32,
            "it lists itself in another's place",
        );
    });
}

#[test]
fn a_pod_that_exits_takes_itself_off_or_tries_for_two_beats() {
    among(&[usual(); 4], 4, |world| {
        let exits_after = |world: &mut World, pod| {
            let start = world.time;
            world.act(pod, Act::Stop);
            world.run_until(secs(60.0), |world| world.report(pod).is_none());
            (world.time - start).as_secs_f64()
        };
        until_next_renewal(world);
        let took = exits_after(world, B);
        check(
            world,
            took < AT_ONCE && listed(world) == "a c d",
            "it is off at once",
        );
        weather(world, C, Weather::cut_off());
        let took = exits_after(world, C);
        check(world, (4.0..4.01).contains(&took), "it tries for two beats");
        let took = exits_after(world, A);
        check(
            world,
            took < AT_ONCE && listed(world) == "c d",
            "a release takes it off",
        );
    });
}

#[test]
fn the_only_pod_exits_at_once_after_its_release() {
    among(&[usual()], 1, |world| {
        world.act(A, step_down(600.0, None));
        world.run_for(secs(0.1));
        world.act(A, Act::Stop);
        check(world, world.report(A).is_none(), "it has exited");
    });
}

#[test]
fn the_roster_and_the_history_outlive_a_deletion_and_a_reset() {
    for edit in [Edit::Delete, Edit::Reset] {
        among(&[usual(); 3], 3, |world| {
            world.edit(edit.clone());
            keeps_the_lead(world, AT_ONCE);
            let history = world.lease().and_then(|it| it.notes.history.clone());
            let is_kept = history.is_some_and(|it| it.len() == 1) && listed(world) == "a b c";
            check(world, is_kept, "both are back");
        });
    }
}

#[test]
fn an_older_holder_meets_no_roster_write_and_keeps_nobody_waiting() {
    among(&[usual(), older(), usual()], 2, |world| {
        // It takes over from a holder whose last invitation is still in the annotations.
        world.act(A, Act::Crash);
        leads_after(world, &[B], 13.0..=15.1);
        world.act(C, Act::Start);
        world.run_for(secs(0.1));
        check(world, !awaits_listing(world, C), "it is ready");
        keeps_the_lead(world, 60.0);
        world.act(C, Act::Stop);
        let is_untouched = listed(world) == "a" && most_conflicts_in_a_row(world, "b") <= 1;
        check(
            world,
            is_untouched && world.report(C).is_none(),
            "nothing was written",
        );
    });
}

#[test]
fn readiness_waits_to_be_listed_for_a_lease_duration_at_most() {
    among(&[usual(); 3], 1, |world| {
        until_next_renewal(world);
        world.act(B, Act::Start);
        world.run_for(secs(0.1));
        check(world, !awaits_listing(world, B), "it is ready once listed");
        world.act(C, Act::Start);
        world.run_until(secs(1.0), |it| {
            it.report(C).is_some_and(|it| it.rival.is_some())
        });
        lose_requests(world, C);
        world.run_for(secs(14.9));
        check(world, awaits_listing(world, C), "it waits");
        world.run_for(secs(0.2));
        check(
            world,
            !awaits_listing(world, C) && listed(world) == "a b",
            "it waits no longer",
        );
    });
}
