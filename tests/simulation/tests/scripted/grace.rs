//! Rules 17 to 22: what grace gives, and what it leaves as it was.

use super::*;

const D_SECONDS: f64 = 15.0;

fn grace_report(world: &World, pod: usize) -> GraceReport {
    world.report(pod).unwrap_or_default().grace
}

#[test]
fn an_outage_of_twenty_lease_durations_costs_nothing() {
    for (pods, outage) in [
        (3, Health::Down),
        (3, Health::Frozen),
        (1, Health::Down),
        (1, Health::Frozen),
    ] {
        among(&[graceful(15); 3][..pods], pods, |world| {
            world.set_health(outage);
            for _ in 0..20 * 15 {
                keeps_the_lead(world, 1.0);
                // More than `exec` needs for its stop timeout.
                world.act(A, Act::Hold("job", secs(8.0)));
            }
            check(
                world,
                world.referee.holds_granted == 300,
                "every hold is granted",
            );
            check(
                world,
                grace_report(world, A).rests_on_peers,
                "it rests on the peers",
            );
            for report in (B..pods).filter_map(|pod| world.report(pod)) {
                let is_calm = report.leaderless_since.or(report.vacant_since).is_none();
                check(world, is_calm, "the members know that it leads");
            }
            world.set_health(Health::Well);
            keeps_the_lead(world, 60.0);
            check(
                world,
                !grace_report(world, A).rests_on_peers,
                "that is over",
            );
        });
    }
}

#[test]
fn the_server_may_return_for_the_followers_eight_seconds_sooner() {
    among(&[graceful(15); 3], 3, |world| {
        cut_off(world, &[A, B, C]);
        keeps_the_lead(world, 20.0 * D_SECONDS);
        heal(world, &[B, C]);
        keeps_the_lead(world, 8.0);
        heal(world, &[A]);
        keeps_the_lead(world, 60.0);
    });
}

#[test]
fn at_rest_there_are_only_pings_and_the_same_requests() {
    among(&[graceful(15); 2], 2, |world| {
        let before = [world.sent(A).len(), world.sent(B).len()];
        keeps_the_lead(world, 240.0);
        let sent = [
            world.sent(A).len() - before[A],
            world.sent(B).len() - before[B],
        ];
        let lines = world.transcript.as_ref().unwrap();
        let has_asked = lines.iter().any(|line| line.contains("Promise"));
        check(
            world,
            sent == [120, 0] && !has_asked,
            "nothing more is asked",
        );
    });
}

#[test]
fn a_leader_that_is_killed_or_cut_off_from_everything_is_replaced_after_d() {
    for is_killed in [true, false] {
        among(&[graceful(15); 3], 3, |world| {
            until_next_renewal(world);
            cut_off(world, &[A]);
            cut_from_peers(world, A);
            is_killed.then(|| world.act(A, Act::Crash));
            leads_after(world, &[C], 14.99..=D_SECONDS + AT_ONCE);
        });
    }
}

#[test]
fn a_leader_that_alone_is_cut_off_is_replaced_within_d_and_three_periods() {
    for (leader, member) in [(15, 15), (60, 5)] {
        among(&[graceful(leader), graceful(member)], 2, |world| {
            until_next_renewal(world);
            cut_off(world, &[A]);
            leads_after(world, &[B], leader as f64..=leader as f64 * 1.4);
            keeps_the_lead(world, 60.0);
        });
    }
}

#[test]
fn a_silent_member_makes_the_lead_lapse_and_it_comes_back_with_its_token() {
    among(&[graceful(15); 3], 3, |world| {
        let before = world.leader();
        world.set_health(Health::Down);
        keeps_the_lead(world, 30.0);
        world.act(C, Act::Pause);
        world.run_for(secs(20.0));
        let report = grace_report(world, A);
        let is_told = report.lasts_until.is_none() && report.unreachable.len() == 1;
        check(
            world,
            world.leader().is_none() && is_told,
            "it has lapsed, and tells why",
        );
        world.act(C, Act::Resume);
        leads_after(world, &[A], 0.0..=AT_ONCE);
        check(world, world.leader() == before, "the token is the same");
    });
}

#[test]
fn a_member_out_of_reach_is_asked_again_after_the_lapse() {
    among(&[graceful(15); 2], 2, |world| {
        world.set_health(Health::Down);
        cut_from_peers(world, B);
        world.run_for(secs(40.0));
        world.act(B, Act::PeerWeather(Weather::default()));
        leads_after(world, &[A], 0.0..=2.0 + AT_ONCE);
    });
}

#[test]
fn a_member_that_died_thirty_five_seconds_before_the_outage_is_not_missed() {
    among(&[graceful(15); 3], 3, |world| {
        world.act(B, Act::Crash);
        world.run_for(secs(35.0));
        world.set_health(Health::Down);
        keeps_the_lead(world, 60.0);
    });
}

#[test]
fn a_member_that_restarted_before_the_outage_is_asked_under_its_new_key() {
    among(&[graceful(15); 2], 2, |world| {
        until_next_renewal(world);
        restart(world, B);
        world.run_for(secs(0.1));
        world.set_health(Health::Down);
        keeps_the_lead(world, 60.0);
    });
}

#[test]
fn a_blocked_member_is_told_of_before_any_outage_and_stays_one() {
    among(&[graceful(15); 2], 2, |world| {
        cut_from_peers(world, B);
        keeps_the_lead(world, 15.1);
        let is_missed = world.run_until(secs(120.0), |world| {
            let report = grace_report(world, A);
            report.unreachable.is_empty() || report.lasts_until.is_some() || !world.is_member(B)
        });
        check(world, !is_missed, "it is told of all the time");
        world.act(B, Act::PeerWeather(Weather::default()));
        keeps_the_lead(world, 5.1);
        check(
            world,
            grace_report(world, A).lasts_until.is_some(),
            "grace is in force again",
        );
    });
}

#[test]
fn one_refusal_fails_only_its_round() {
    among(&[graceful(15); 2], 2, |world| {
        cut_off(world, &[A, B]);
        keeps_the_lead(world, 30.0);
        heal(world, &[B]);
        let refused = world.run_until(secs(10.0), |it| grace_report(it, A).lasts_until.is_none());
        check(world, refused, "it refuses");
        cut_off(world, &[B]);
        keeps_the_lead(world, 60.0);
    });
}

#[test]
fn a_member_with_old_news_of_an_earlier_holder_promises() {
    among(&[graceful(15); 3], 3, |world| {
        cut_off(world, &[B]);
        world.act(A, step_down(0.0, Some("c")));
        leads_after(world, &[C], 0.0..=AT_ONCE);
        cut_off(world, &[A, C]);
        keeps_the_lead(world, 60.0);
    });
}

#[test]
fn a_member_that_would_not_take_over_does_not_refuse() {
    among(&[graceful(15); 2], 2, |world| {
        world.act(B, Act::Fitness(Fitness::Unfit));
        cut_off(world, &[A]);
        keeps_the_lead(world, 60.0);
        // The lead can come back, so its route must stay.
        cut_from_peers(world, B);
        world.run_for(secs(60.0));
        let is_vacant = world.report(B).is_some_and(|it| it.vacant_since.is_some());
        check(world, !is_vacant, "the Lease does not count as vacant");
    });
    among(&[graceful(15); 2], 1, |world| {
        // The note that names it is sent, and never stored.
        join_between_renewals(world, B);
        cut_off(world, &[A]);
        keeps_the_lead(world, 60.0);
    });
}

#[test]
fn a_promise_does_not_hold_up_a_release() {
    among(&[graceful(15); 2], 2, |world| {
        cut_off(world, &[A, B]);
        keeps_the_lead(world, 20.0);
        heal(world, &[A, B]);
        world.act(A, Act::Stop);
        leads_after(world, &[B], 0.0..=AT_ONCE);
    });
}

#[test]
fn rounds_go_on_through_a_drain() {
    among(&[graceful(15); 2], 2, |world| {
        world.set_health(Health::Down);
        world.act(A, Act::Hold("job", secs(5.0)));
        world.act(A, Act::Stop);
        for _ in 0..14 {
            world.run_for(secs(1.0));
            world.act(A, Act::Hold("job", secs(5.0)));
        }
        check(
            world,
            world.referee.holds_granted == 15,
            "every hold is granted",
        );
    });
}

#[test]
fn a_write_that_is_confirmed_late_shortens_no_claim() {
    among(&[graceful(15); 2], 2, |world| {
        cut_off(world, &[B]);
        world.hold_up_next_write(A, secs(30.0));
        lose_requests(world, A);
        keeps_the_lead(world, 60.0);
    });
}

#[test]
fn a_member_goes_by_d_from_the_first_note_that_names_it_and_for_the_last_held_record() {
    among(&[graceful(15); 2], 1, |world| {
        join_between_renewals(world, B);
        check(
            world,
            world.report(B).is_some_and(|it| it.awaits_listing),
            "it is not ready yet",
        );
        until_next_renewal(world);
        world.act(A, Act::Crash);
        leads_after(world, &[B], 14.9..=D_SECONDS + AT_ONCE);
    });
    among(&[graceful(15), graceful(15), usual()], 3, |world| {
        world.act(A, Act::Stop);
        leads_after(world, &[C], 0.0..=AT_ONCE);
        world.act(C, Act::Crash);
        leads_after(world, &[B], 14.9..=D_SECONDS + AT_ONCE);
    });
}

#[test]
fn a_member_notices_a_dead_watch_as_soon_as_without_grace() {
    among(&[graceful(15); 2], 2, |world| {
        world.act(B, Act::SilenceWatch);
        world.act(A, Act::Stop);
        leads_after(world, &[B], 0.0..=3.75 + AT_ONCE);
    });
}

#[test]
fn with_all_members_dead_a_newcomer_waits_g_and_says_so() {
    // The second is the same pod, restarted with grace off.
    for (newcomer, spec) in [(C, graceful(15)), (B, usual())] {
        among(&[graceful(15); 3], 2, |world| {
            world.act(A, Act::Crash);
            world.act(B, Act::Crash);
            world.act(newcomer, Act::Configure(spec));
            world.act(newcomer, Act::Start);
            world.run_for(secs(15.1));
            let report = world.report(newcomer).unwrap();
            let is_told = report.grace.waiting_until.is_some() && report.blocked_for.is_none();
            check(world, is_told, "it tells of its wait");
            leads_after(world, &[newcomer], 584.0..=585.0);
        });
    }
}

#[test]
fn pods_that_are_all_replaced_cleanly_do_not_wait() {
    among(&[graceful(15); 4], 3, |world| {
        [B, C, A]
            .into_iter()
            .for_each(|pod| world.act(pod, Act::Stop));
        world.run_for(secs(5.0));
        world.act(D, Act::Start);
        leads_after(world, &[D], 0.0..=AT_ONCE);
    });
}

#[test]
fn a_rollout_to_grace_and_back_finishes_with_a_leader_throughout() {
    among(&[older(); 3], 3, |world| {
        for spec in [graceful(15), older()] {
            for pod in [C, B, A] {
                world.act(pod, Act::Stop);
                world.run_for(secs(0.3));
                check(world, world.leader().is_some(), "there is a leader");
                world.run_until(secs(4.0), |world| world.report(pod).is_none());
                for act in [Act::Replace, Act::Configure(spec), Act::Start] {
                    world.act(pod, act);
                }
                let is_ready = |it: &World| {
                    it.report(pod)
                        .is_some_and(|it| it.ready && !it.awaits_listing)
                };
                let became_ready = world.run_until(secs(6.1), is_ready);
                check(world, became_ready, "the new pod is ready");
            }
        }
    });
}
