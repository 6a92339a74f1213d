//! The hard cases for one leader.

use super::*;

#[test]
fn a_newcomer_that_meets_a_reset_spec_waits() {
    script(|world| {
        weather(world, A, Weather::cut_off());
        world.act(B, Act::Crash);
        world.edit(Edit::Reset);
        world.act(C, Act::Start);
        leads_after(world, &[C], 15.0..=15.0 + AT_ONCE);
    });
}

#[test]
fn a_duration_edited_down_to_1_shortens_no_wait() {
    script(|world| {
        weather(world, A, Weather::cut_off());
        world.edit(Edit::Duration(secs(1.0)));
        world.act(C, Act::Start);
        leads_after(world, &[B, C], 15.0..=15.0 + AT_ONCE);
    });
}

#[test]
fn a_holder_cleared_by_hand_is_no_release() {
    script(|world| {
        weather(world, A, Weather::cut_off());
        world.edit(Edit::Duration(secs(1.0)));
        world.edit(Edit::Holder(None));
        leads_after(world, &[B], 15.0..=15.0 + AT_ONCE);
    });
}

#[test]
fn a_spec_that_is_reset_twice_has_not_stood_unchanged() {
    script(|world| {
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
    script_with([60, 15, 15], |world| {
        weather(world, A, Weather::cut_off());
        world.edit(Edit::Delete);
        leads_after(world, &[B], 60.0..=60.0 + AT_ONCE);
    });
}

#[test]
fn a_step_down_that_ends_with_its_release_in_flight_does_not_lead_on() {
    script(|world| {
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
    script(|world| {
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
    script(|world| {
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
    among(&[older(); 3], 3, |world| {
        until_next_renewal(world);
        world.act(A, Act::Crash);
        leads_after(world, &[B, C], 14.9..=15.0 + AT_ONCE);
        keeps_the_lead(world, 30.0);
    });
}

#[test]
fn a_create_that_commits_after_a_second_deletion_is_an_edit() {
    script(|world| {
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
        heal(world, &[A]);
        world.edit(Edit::Delete);
        world.run_for(secs(2.0));
        let holder = world.lease().and_then(|lease| lease.spec.holder.clone());
        check(
            world,
            holder == Some(world.identity(A)),
            "the late create has committed",
        );
        leads_after(world, &[A], 13.0..=20.0);
    });
}

#[test]
fn a_takeover_after_an_unseen_tenure_has_a_new_token() {
    script(|world| {
        lose_requests(world, A);
        world.edit(Edit::Delete);
        world.run_for(secs(1.0));
        cut_off(world, &[A]);
        leads_after(world, &[B], 13.0..=14.1);
        world.act(B, Act::Crash);
        world.run_for(secs(15.0));
        world.edit(Edit::Delete);
        heal(world, &[A]);
        leads_after(world, &[A], 0.0..=25.0);
    });
}

#[test]
fn a_hold_outlasts_a_restart_and_a_signal() {
    script(|world| {
        world.act(A, Act::Hold("job", secs(10.0)));
        world.act(A, Act::Crash);
        world.act(A, Act::Start);
        leads_after(world, &[A], 0.0..=AT_ONCE);
        world.act(A, Act::Stop);
        leads_after(world, &[B], 12.9..=13.0 + AT_ONCE);
    });
}
