//! Rules 17 to 22: the ways in which grace could give two leaders. The referee watches for that.

use super::*;

fn heal_peers(world: &mut World, pod: usize) {
    world.act(pod, Act::PeerWeather(Weather::default()));
}

/// A write of `a` has just been stored, and `a` has not heard of it.
fn commit_unseen(world: &mut World) {
    let deaf = Weather {
        answers_lost: 1.0,
        ..Weather::default()
    };
    weather(world, A, deaf);
    until_next_renewal(world);
}

/// `a` gets to read the Lease, but not to write it, and is then cut off.
fn read_and_lose_touch(world: &mut World) {
    world.set_health(Health::WritesFail);
    heal(world, &[A]);
    world.run_for(secs(9.99));
    cut_off(world, &[A]);
    // A write that is on its way must fail too.
    world.run_for(secs(0.01));
    world.set_health(Health::Well);
}

/// Like a tool that drops annotations: `a` and `b` find the same record, without its note.
fn remove_the_note(world: &mut World) {
    world.act(A, Act::SilenceWatch);
    world.act(B, Act::SilenceWatch);
    world.edit(Edit::Duration(secs(1.0)));
    world.edit(Edit::Duration(secs(600.0)));
}

/// `b` has just sent a takeover, which arrives 12 s later. `a` is cut off from everything.
fn lapse_until_a_takeover_is_on_its_way(world: &mut World) {
    until_next_renewal(world);
    cut_off(world, &[A]);
    cut_from_peers(world, A);
    world.hold_up_next_write(B, secs(12.0));
    world.run_for(secs(15.1));
}

#[test]
fn an_outsider_that_reaches_the_server_does_not_lead_before_the_grace_has_run_out() {
    for outsider in [graceful(15), usual(), older()] {
        let outsider = PodSpec {
            clock_rate: 1.14,
            ..outsider
        };
        among(&[graceful(15), graceful(15), outsider], 2, |world| {
            until_next_renewal(world);
            cut_off(world, &[A, B]);
            world.act(C, Act::Start);
            keeps_the_lead(world, 519.9);
            leads_after(world, &[C], 6.0..=6.6);
        });
    }
}

#[test]
fn a_member_with_a_shorter_lease_waits_and_promises_for_the_holders() {
    for outage in [0.0, 60.0] {
        among(&[graceful(30), graceful(5)], 2, |world| {
            cut_off(world, &[A, B]);
            keeps_the_lead(world, outage);
            cut_from_peers(world, A);
            heal(world, &[B]);
            leads_after(world, &[B], 26.0..=30.1);
        });
    }
}

#[test]
fn a_promise_outlasts_a_change_of_the_record() {
    among(&[graceful(60), graceful(2)], 2, |world| {
        // The last held record that the member knows is its own, with its short duration.
        world.act(A, step_down(30.0, None));
        leads_after(world, &[B], 0.0..=AT_ONCE);
        world.run_for(secs(31.0));
        world.act(B, Act::SilenceWatch);
        world.act(B, step_down(0.0, Some("a")));
        leads_after(world, &[A], 0.0..=AT_ONCE);
        cut_off(world, &[A, B]);
        keeps_the_lead(world, 100.0);
        world.edit(Edit::Delete);
        heal(world, &[B]);
        leads_after(world, &[B], 52.0..=62.0);
    });
}

#[test]
fn one_member_that_is_not_reached_stops_the_rounds() {
    among(&[graceful(15); 3], 3, |world| {
        cut_off(world, &[A, B]);
        cut_from_peers(world, C);
        leads_after(world, &[C], 13.0..=15.1);
    });
}

#[test]
fn those_named_in_a_write_that_committed_unseen_are_asked_too() {
    among(&[graceful(15); 3], 2, |world| {
        join_between_renewals(world, C);
        cut_off(world, &[B]);
        cut_from_peers(world, C);
        weather(
            world,
            A,
            Weather {
                answers_lost: 1.0,
                ..Weather::default()
            },
        );
        leads_after(world, &[C], 15.0..=17.1);
    });
}

#[test]
fn rounds_end_when_the_holder_sees_a_deletion() {
    among(&[graceful(15), graceful(15), usual()], 3, |world| {
        cut_off(world, &[B]);
        lose_requests(world, A);
        keeps_the_lead(world, 30.0);
        world.edit(Edit::Delete);
        leads_after(world, &[C], 150.0..=150.2);
    });
}

#[test]
fn a_member_that_finds_the_lease_missing_refuses_however_old_its_last_version() {
    among(&[graceful(15); 2], 2, |world| {
        cut_off(world, &[B]);
        world.run_for(secs(5.0));
        cut_off(world, &[A]);
        world.edit(Edit::Delete);
        heal(world, &[B]);
        leads_after(world, &[B], 15.0..=25.0);
    });
}

#[test]
fn a_member_that_sees_the_duration_edited_refuses() {
    among(&[graceful(15), graceful(15), usual()], 3, |world| {
        world.act(B, Act::Fitness(Fitness::Unfit));
        cut_off(world, &[A]);
        keeps_the_lead(world, 30.0);
        world.edit(Edit::Duration(secs(1.0)));
        leads_after(world, &[C], 150.0..=150.2);
    });
}

#[test]
fn a_write_that_comes_back_with_its_duration_edited_gives_no_grace() {
    among(&[graceful(15), usual()], 2, |world| {
        commit_unseen(world);
        world.edit(Edit::Duration(secs(1.0)));
        read_and_lose_touch(world);
        leads_after(world, &[B], 140.0..=140.2);
    });
}

#[test]
fn a_write_that_comes_back_without_its_note_gives_no_grace() {
    among(&[graceful(15); 2], 2, |world| {
        commit_unseen(world);
        remove_the_note(world);
        // A round is due by the time that it comes back.
        cut_off(world, &[A]);
        world.run_for(secs(5.0));
        read_and_lose_touch(world);
        leads_after(world, &[B], 0.0..=10.0);
    });
}

#[test]
fn a_promise_binds_on_a_record_that_has_lost_its_note() {
    among(&[graceful(15); 2], 2, |world| {
        until_next_renewal(world);
        world.set_health(Health::WritesFail);
        remove_the_note(world);
        world.run_for(secs(5.0));
        // From here on the member's news is older than the holder's, but of the same record.
        cut_off(world, &[B]);
        world.edit(Edit::Label);
        read_and_lose_touch(world);
        keeps_the_lead(world, 30.0);
        heal(world, &[B]);
        leads_after(world, &[B], 13.0..=26.0);
    });
}

#[test]
fn the_grace_counts_from_when_the_write_was_sent_however_late_it_comes_back() {
    among(&[graceful(15), usual()], 2, |world| {
        commit_unseen(world);
        cut_off(world, &[A]);
        world.run_for(secs(100.0));
        // Reads have become rare by now.
        (0..6).for_each(|_| read_and_lose_touch(world));
        leads_after(world, &[B], 439.9..=440.2);
    });
}

#[test]
fn a_member_that_has_taken_over_refuses() {
    among(&[graceful(15); 2], 2, |world| {
        cut_off(world, &[A]);
        cut_from_peers(world, A);
        leads_after(world, &[B], 13.0..=15.1);
        heal_peers(world, A);
        keeps_the_lead(world, 30.0);
    });
}

#[test]
fn a_member_that_has_sent_a_takeover_refuses() {
    among(&[graceful(15); 2], 2, |world| {
        lapse_until_a_takeover_is_on_its_way(world);
        lose_requests(world, B);
        heal_peers(world, A);
        leads_after(world, &[B], 11.0..=12.0);
    });
}

#[test]
fn a_restarted_member_cannot_answer_for_its_former_self() {
    among(&[graceful(15); 2], 2, |world| {
        lapse_until_a_takeover_is_on_its_way(world);
        restart(world, B);
        world.run_until(secs(1.0), |it| {
            it.report(B).is_some_and(|it| it.rival.is_some())
        });
        cut_off(world, &[B]);
        heal_peers(world, A);
        world.run_for(secs(12.0));
        heal(world, &[B]);
        restart(world, B);
        leads_after(world, &[B], 0.0..=AT_ONCE);
    });
}

#[test]
fn a_question_under_a_key_that_is_not_listed_is_ignored() {
    among(&[graceful(15); 2], 2, |world| {
        cut_off(world, &[B]);
        restart(world, A);
        leads_after(world, &[A], 0.0..=AT_ONCE);
        cut_off(world, &[A]);
        world.run_for(secs(13.1));
        check(world, world.leader().is_none(), "the lead lapses");
    });
}

#[test]
fn a_member_that_has_seen_a_rewind_trusts_no_version() {
    among(&[graceful(15); 2], 2, |world| {
        world.take_snapshot();
        world.write_elsewhere(600);
        world.run_for(secs(5.0));
        cut_off(world, &[A]);
        cut_from_peers(world, A);
        world.restore(Cache::Emptied);
        leads_after(world, &[B], 15.0..=20.0);
        heal_peers(world, A);
        keeps_the_lead(world, 30.0);
    });
}

#[test]
fn late_and_repeated_answers_extend_only_their_own_round() {
    let late = Weather {
        lateness: secs(12.0),
        ..Weather::default()
    };
    let repeated = Weather {
        duplicated: 1.0,
        worst_delay: secs(60.0),
        ..Weather::default()
    };
    for (pod, weather) in [(A, late), (B, repeated)] {
        among(&[graceful(15); 2], 2, |world| {
            cut_off(world, &[A, B]);
            world.act(pod, Act::PeerWeather(weather));
            keeps_the_lead(world, 60.0);
            cut_from_peers(world, B);
            heal(world, &[B]);
            leads_after(world, &[B], 13.0..=15.1);
            keeps_the_lead(world, 30.0);
        });
    }
}
