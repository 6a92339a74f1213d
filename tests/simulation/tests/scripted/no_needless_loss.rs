//! What must not cost the lead.

use super::*;

#[test]
fn thirty_percent_of_requests_hanging_for_an_hour_keeps_the_lead() {
    script(|world| {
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
    script(|world| {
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

/// The table in docs/outages.md. The hangs begin anywhere between two probes.
#[test]
fn a_slow_server_on_which_writes_also_hang_keeps_the_lead() {
    for (answers_take, hangs) in [(1.0, 4), (2.0, 2), (2.5, 1), (3.0, 1)] {
        for seed in 0..300 {
            let duration = [5, 15, 60][seed as usize % 3];
            let scale = duration as f64 / 15.0;
            let world = &mut prepared(seed, &[duration; 2]);
            let slow = Weather {
                lateness: secs(answers_take * scale),
                ..Weather::default()
            };
            weather(world, A, slow);
            keeps_the_lead(world, (20.0 + seed as f64 * 0.2) * scale);
            world.hold_up_next_writes(A, hangs, secs(60.0 * scale));
            keeps_the_lead(world, 30.0 * scale);
        }
    }
}

#[test]
fn eight_requests_hanging_for_good_keeps_the_lead() {
    script(|world| {
        until_next_renewal(world);
        weather(world, A, Weather::cut_off());
        keeps_the_lead(world, 11.5);
        weather(world, A, Weather::default());
        keeps_the_lead(world, 30.0);
    });
}

#[test]
fn a_slow_answer_still_counts_while_eight_requests_hang() {
    script(|world| {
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

/// With only five in flight, a newer request would replace the third too soon.
#[test]
fn a_slow_third_request_keeps_the_lead_after_two_have_hung() {
    script(|world| {
        until_next_renewal(world);
        world.act(A, Act::SilenceWatch);
        weather(world, A, Weather::cut_off());
        keeps_the_lead(world, 3.2);
        let slow = Weather {
            lateness: secs(4.5),
            ..Weather::default()
        };
        weather(world, A, slow);
        keeps_the_lead(world, 30.0);
    });
}

#[test]
fn old_events_from_a_lagging_watch_do_not_cost_a_new_lead() {
    script(|world| {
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
    script(|world| {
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
            script(|world| {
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
fn slow_answers_before_a_shared_outage_do_not_cost_the_head_start() {
    for (is_silent, seconds) in (8..=24).flat_map(|it| [(false, it), (true, it)]) {
        script(|world| {
            let slow = Weather {
                lateness: secs(4.0),
                ..Weather::default()
            };
            weather(world, A, slow);
            world.run_for(secs(10.0));
            let before = world.leader();
            heal(world, &[A]);
            match is_silent {
                true => (A..=C).for_each(|pod| weather(world, pod, Weather::cut_off())),
                false => world.set_health(Health::Down),
            }
            world.run_for(secs(seconds.into()));
            heal(world, &[A, B, C]);
            world.set_health(Health::Well);
            world.run_for(secs(8.0));
            check(world, world.leader() == before, "the token is the same");
        });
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
        script(|world| {
            outage(world);
            world.run_for(secs(120.0));
            let retried = world.sent(A).len() > 25 && world.sent(B).len() > 25;
            check(world, retried, "both go on trying");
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

#[test]
fn writes_that_commit_and_are_answered_with_an_error_keep_the_lead() {
    for watch in [None, Some(Act::SilenceWatch)] {
        script(|world| {
            watch.iter().for_each(|act| world.act(A, act.clone()));
            world.set_health(Health::WritesTimeOut);
            keeps_the_lead(world, 60.0);
            world.act(A, Act::Stop);
            leads_after(world, &[B], 0.0..=2.0);
        });
    }
}
