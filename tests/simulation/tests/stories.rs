//! Scripted runs at the default timings: the hard cases for safety, and what needs exact times.
//! Each is run with many seeds, under the same referee as the storms.

use std::ops::RangeInclusive;
use std::time::Duration;

use simulator::election::{Fitness, WatchEnd};
use simulator::{Act, Edit, Health, PodSpec, Weather, World};

const A: usize = 0;
const B: usize = 1;
const C: usize = 2;
const SEEDS: u64 = 50;
/// A few one-way trips.
const AT_ONCE: f64 = 0.02;

fn secs(seconds: f64) -> Duration {
    Duration::from_secs_f64(seconds)
}

/// `a` leads and `b` follows; `c` has not started. The story begins anywhere in a retry period.
fn story_with(durations: [u64; 3], story: impl Fn(&mut World)) {
    for seed in 0..SEEDS {
        let mut world = World::new(seed, &durations.map(PodSpec::with_duration));
        world.transcript = Some(Vec::new());
        world.act(A, Act::Start);
        world.run_for(secs(1.0));
        world.act(B, Act::Start);
        world.run_for(secs(5.0));
        story(&mut world);
        check(
            &world,
            !world.referee.excused,
            "the story stays within the limits",
        );
    }
}

fn story(story: impl Fn(&mut World)) {
    story_with([15; 3], story);
}

#[track_caller]
fn check(world: &World, holds: bool, what: &str) {
    if !holds || world.referee.violation.is_some() {
        println!("{}", world.transcript.as_ref().unwrap().join("\n"));
        panic!(
            "expected that {what}; the referee says {:?}",
            world.referee.violation
        );
    }
}

#[track_caller]
fn leads_after(world: &mut World, pods: &[usize], window: RangeInclusive<f64>) {
    let start = world.time;
    let led = world.run_until(secs(*window.end()), |world| {
        world.leader().is_some_and(|(pod, _)| pods.contains(&pod))
    });
    check(
        world,
        led && world.time - start >= secs(*window.start()),
        &format!("{pods:?} leads after {window:?} s"),
    );
}

#[track_caller]
fn keeps_the_lead(world: &mut World, seconds: f64) {
    let leader = world.leader();
    let changed = world.run_until(secs(seconds), |world| world.leader() != leader);
    check(world, leader.is_some() && !changed, "the lead is kept");
}

fn until_next_renewal(world: &mut World) {
    let before = world.lease().cloned();
    world.run_until(secs(60.0), |world| world.lease() != before.as_ref());
    world.run_for(secs(0.01));
}

fn weather(world: &mut World, pod: usize, weather: Weather) {
    world.act(pod, Act::Weather(weather));
}

fn step_down(pause: f64, successor: Option<&str>) -> Act {
    Act::StepDown {
        pause: secs(pause),
        successor: successor.map(Into::into),
    }
}

/// Requests take up to this long to arrive.
fn slow_requests(seconds: f64) -> Weather {
    Weather {
        delayed: 1.0,
        worst_delay: secs(seconds),
        ..Weather::default()
    }
}

mod safety {
    use super::*;

    #[test]
    fn a_newcomer_that_meets_a_reset_spec_waits() {
        story(|world| {
            weather(world, A, Weather::cut_off());
            world.act(B, Act::Crash);
            world.edit(Edit::Reset);
            world.act(C, Act::Start);
            leads_after(world, &[C], 15.0..=15.0 + AT_ONCE);
        });
    }

    #[test]
    fn a_duration_edited_down_to_1_shortens_no_wait() {
        story(|world| {
            weather(world, A, Weather::cut_off());
            world.edit(Edit::Duration(secs(1.0)));
            world.act(C, Act::Start);
            leads_after(world, &[B, C], 15.0..=15.0 + AT_ONCE);
        });
    }

    #[test]
    fn a_holder_cleared_by_hand_is_no_release() {
        story(|world| {
            weather(world, A, Weather::cut_off());
            world.edit(Edit::Duration(secs(1.0)));
            world.edit(Edit::Holder(None));
            leads_after(world, &[B], 15.0..=15.0 + AT_ONCE);
        });
    }

    #[test]
    fn a_spec_that_is_reset_twice_has_not_stood_unchanged() {
        story(|world| {
            world.edit(Edit::Reset);
            weather(world, B, Weather::cut_off());
            keeps_the_lead(world, 10.0);
            weather(world, A, Weather::cut_off());
            world.edit(Edit::Reset);
            weather(world, B, Weather::default());
            leads_after(world, &[B], 15.0..=20.0);
        });
    }

    #[test]
    fn a_longer_lease_is_waited_out_even_when_it_is_deleted() {
        story_with([60, 15, 15], |world| {
            weather(world, A, Weather::cut_off());
            world.edit(Edit::Delete);
            leads_after(world, &[B], 60.0..=60.0 + AT_ONCE);
        });
    }

    #[test]
    fn a_step_down_that_ends_with_its_release_in_flight_does_not_lead_on() {
        story(|world| {
            weather(world, A, slow_requests(30.0));
            world.run_for(secs(2.0));
            world.act(A, step_down(0.0, None));
            world.run_for(secs(60.0));
            weather(world, A, Weather::default());
            world.run_for(secs(60.0));
            keeps_the_lead(world, 30.0);
        });
    }

    #[test]
    fn a_release_that_was_never_answered_leaves_no_claim_to_undo_an_edit() {
        story(|world| {
            weather(
                world,
                A,
                Weather {
                    answers_lost: 1.0,
                    ..Weather::default()
                },
            );
            world.act(A, step_down(60.0, None));
            leads_after(world, &[B], 0.0..=AT_ONCE);
            weather(world, B, Weather::cut_off());
            world.edit(Edit::Reset);
            world.act(C, Act::Start);
            weather(world, A, Weather::default());
            leads_after(world, &[C], 15.0..=15.0 + AT_ONCE);
        });
    }

    #[test]
    fn a_stale_read_after_a_takeover_does_not_cost_the_lead() {
        story(|world| {
            world.act(A, Act::Crash);
            weather(
                world,
                B,
                Weather {
                    lateness: secs(12.0),
                    ..Weather::default()
                },
            );
            world.run_for(secs(4.0));
            weather(world, B, Weather::default());
            leads_after(world, &[B], 0.0..=20.0);
            keeps_the_lead(world, 30.0);
        });
    }

    #[test]
    fn two_followers_that_dry_run_at_once_make_one_leader() {
        story(|world| {
            world.act(C, Act::Start);
            until_next_renewal(world);
            world.act(A, Act::Crash);
            leads_after(world, &[B, C], 14.9..=15.0 + AT_ONCE);
            keeps_the_lead(world, 30.0);
        });
    }

    #[test]
    fn a_create_that_commits_after_a_second_deletion_is_an_edit() {
        story(|world| {
            // Its creates hang in the network, and it goes on hearing.
            world.edit(Edit::Delete);
            weather(
                world,
                A,
                Weather {
                    requests_lost: 1.0,
                    ..Weather::default()
                },
            );
            world.run_for(secs(10.0));
            world.hold_up_next_write(A, secs(6.0));
            leads_after(world, &[B], 0.0..=5.0 + AT_ONCE);
            world.run_for(secs(0.1));
            weather(world, B, Weather::cut_off());
            world.edit(Edit::Delete);
            world.run_for(secs(2.0));
            let holder = world.lease().and_then(|lease| lease.spec.holder.clone());
            check(
                world,
                holder == Some(world.identity(A)),
                "the late create has committed",
            );
            weather(world, A, Weather::default());
            leads_after(world, &[A], 13.0..=20.0);
        });
    }

    #[test]
    fn a_hold_outlasts_a_restart_and_a_signal() {
        story(|world| {
            world.act(A, Act::Hold("job", secs(10.0)));
            world.act(A, Act::Crash);
            world.act(A, Act::Start);
            leads_after(world, &[A], 0.0..=AT_ONCE);
            world.act(A, Act::Stop);
            leads_after(world, &[B], 12.9..=13.0 + AT_ONCE);
        });
    }
}

mod no_needless_loss {
    use super::*;

    #[test]
    fn thirty_percent_of_requests_hanging_for_an_hour_keeps_the_lead() {
        story(|world| {
            weather(
                world,
                A,
                Weather {
                    requests_lost: 0.3,
                    ..Weather::default()
                },
            );
            keeps_the_lead(world, 3600.0);
        });
    }

    #[test]
    fn every_answer_six_seconds_late_keeps_the_lead() {
        story(|world| {
            weather(
                world,
                A,
                Weather {
                    lateness: secs(6.0),
                    ..Weather::default()
                },
            );
            keeps_the_lead(world, 120.0);
        });
    }

    #[test]
    fn eight_requests_hanging_for_good_keeps_the_lead() {
        story(|world| {
            until_next_renewal(world);
            weather(world, A, Weather::cut_off());
            keeps_the_lead(world, 11.5);
            weather(world, A, Weather::default());
            keeps_the_lead(world, 30.0);
        });
    }

    #[test]
    fn a_slow_answer_still_counts_while_eight_requests_hang() {
        story(|world| {
            until_next_renewal(world);
            weather(world, A, Weather::cut_off());
            keeps_the_lead(world, 8.0);
            world.act(A, Act::SilenceWatch);
            weather(
                world,
                A,
                Weather {
                    lateness: secs(1.5),
                    ..Weather::default()
                },
            );
            keeps_the_lead(world, 30.0);
        });
    }

    #[test]
    fn old_events_from_a_lagging_watch_do_not_cost_a_new_lead() {
        story(|world| {
            weather(
                world,
                A,
                Weather {
                    watch_lag: secs(3.0),
                    ..Weather::default()
                },
            );
            world.run_for(secs(4.0));
            world.act(A, step_down(0.0, Some("a")));
            leads_after(world, &[A], 0.0..=AT_ONCE);
            keeps_the_lead(world, 30.0);
        });
    }

    #[test]
    fn edits_and_deletions_keep_the_lead() {
        story(|world| {
            for edit in [
                Edit::Delete,
                Edit::Reset,
                Edit::Label,
                Edit::Holder(None),
                Edit::Duration(secs(1.0)),
            ] {
                world.edit(edit.clone());
                keeps_the_lead(world, 20.0);
                world.act(A, Act::SilenceWatch);
                world.edit(edit);
                keeps_the_lead(world, 20.0);
            }
        });
    }

    #[test]
    fn after_a_shared_outage_the_same_pod_leads_with_the_same_token() {
        for health in [
            Health::Frozen,
            Health::Down,
            Health::WritesFail,
            Health::Throttling,
        ] {
            for seconds in [14.0, 15.0, 16.0, 25.0, 300.0] {
                story(|world| {
                    let before = world.leader();
                    world.set_health(health);
                    world.run_for(secs(seconds));
                    world.set_health(Health::Well);
                    leads_after(world, &[A], 0.0..=2.0);
                    check(world, world.leader() == before, "the token is the same");
                    keeps_the_lead(world, 30.0);
                });
            }
        }
    }

    #[test]
    fn an_outage_sees_at_most_two_requests_a_second() {
        let outages: [fn(&mut World); 4] = [
            |world| world.set_health(Health::Down),
            |world| world.set_health(Health::Frozen),
            |world| world.set_health(Health::WritesFail),
            |world| {
                [A, B]
                    .into_iter()
                    .for_each(|pod| weather(world, pod, Weather::cut_off()))
            },
        ];
        for outage in outages {
            story(|world| {
                outage(world);
                world.run_for(secs(120.0));
                let too_dense = |pod| {
                    world.sent(pod)[5..]
                        .windows(21)
                        .any(|times| times[20] - times[0] < secs(10.0))
                };
                check(
                    world,
                    !too_dense(A) && !too_dense(B),
                    "no 10 s have over 20 requests",
                );
            });
        }
    }
}

mod no_needless_wait {
    use super::*;

    #[test]
    fn a_release_is_taken_with_one_request() {
        story(|world| {
            let before = world.sent(B).len();
            world.act(A, Act::Stop);
            leads_after(world, &[B], 0.0..=AT_ONCE);
            check(
                world,
                world.sent(B).len() == before + 1,
                "one request was enough",
            );
        });
    }

    #[test]
    fn a_dead_holders_lease_is_taken_as_it_expires() {
        story(|world| {
            until_next_renewal(world);
            world.act(A, Act::Crash);
            leads_after(world, &[B], 14.99..=15.0 + AT_ONCE);
        });
    }

    #[test]
    fn label_edits_do_not_put_off_a_takeover() {
        story(|world| {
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
            story_with(durations, |world| {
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
        story(|world| {
            world.act(B, Act::SilenceWatch);
            world.run_for(secs(4.0));
            world.act(A, Act::Stop);
            leads_after(world, &[B], 0.0..=AT_ONCE);
        });
    }

    #[test]
    fn without_a_watch_a_release_is_found_within_a_period() {
        story(|world| {
            world.act(B, Act::EndWatch(WatchEnd::Forbidden));
            world.run_for(secs(10.0));
            world.act(A, Act::Stop);
            leads_after(world, &[B], 0.0..=2.0 + AT_ONCE);
        });
    }

    #[test]
    fn a_named_successor_goes_first_and_an_absent_one_costs_its_head_start() {
        story(|world| {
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
        story(|world| {
            world.act(A, Act::Hold("long", secs(10.0)));
            world.act(A, Act::Hold("short", secs(6.0)));
            world.act(A, Act::Fitness(Fitness::Unfit));
            world.run_for(secs(1.0));
            world.act(A, Act::EndHold("long"));
            leads_after(world, &[B], 5.0..=5.0 + AT_ONCE);
        });
    }
}
