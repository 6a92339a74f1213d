//! Every rule but the twelfth, in order.

use super::*;

#[test]
fn clock_anothers_timestamp_does_not_shorten_or_lengthen_the_wait() {
    for stamp in [0, i64::MAX] {
        let mut story = Story::following();
        story.see(lease(
            6,
            Spec::held("b_1".into(), secs(15.0), None, Stamp(stamp), 4),
        ));
        assert_eq!(story.next_write().1, 15.0);
    }
}

#[test]
fn clock_stamps_follow_the_wall_clock_back_and_never_repeat() {
    let mut story = Story::leading();
    story.wall = 500;
    let (first, twin) = (story.next(), story.next());
    assert_eq!(draft(&first).spec.renewed, Some(Stamp(500)));
    assert_eq!(draft(&twin).spec.renewed, Some(Stamp(501)));
}

#[test]
fn write_a_missing_lease_is_created_with_no_base() {
    let create = Story::first_seeing(Answer::Missing).sent();
    assert_eq!(draft(&create).base, None);
    assert_eq!(draft(&create).spec.transitions, Some(0));
    assert_ne!(draft(&create).spec.acquired, draft(&create).spec.renewed);
}

#[test]
fn write_transitions_rise_with_the_holder_and_not_with_a_renewal() {
    let mut story = Story::first_seeing(Answer::Found(released(9)));
    let take = story.sent();
    assert_eq!(draft(&take).base, Some(released(9)));
    story.commit(&take, 10);
    let renewal = story.next();
    assert_eq!(draft(&take).spec.transitions, Some(5));
    assert_eq!(draft(&renewal).spec.transitions, Some(5));
    assert_eq!(draft(&renewal).spec.acquired, draft(&take).spec.acquired);
}

#[test]
fn write_transitions_stop_at_their_maximum() {
    let take =
        Story::first_seeing(Answer::Found(lease(9, Spec::released(Stamp(1), i32::MAX)))).sent();
    assert_eq!(draft(&take).spec.transitions, Some(i32::MAX));
}

#[test]
fn news_an_old_event_is_dropped() {
    let mut story = Story::leading();
    story.see(held_by("b_1", 8));
    assert_eq!(story.token(), Some(10));
}

#[test]
fn news_a_read_that_was_overtaken_is_dropped() {
    let mut story = Story::following();
    let read = story.next();
    story.see(held_by("c_1", 7));
    story.answer(&read, Answer::Missing);
    assert_eq!(
        &*story.election.report(story.now).rival.unwrap().identity,
        "c_1"
    );
}

#[test]
fn news_a_current_read_is_believed_even_after_an_etcd_restore() {
    let mut story = Story::following();
    story.wait(3.75);
    let read = story.sent();
    story.answer(&read, Answer::Found(released(2)));
    assert_eq!(draft(&story.sent()).base, Some(released(2)));
    story.wait(1.0);
    assert!(matches!(story.watches.last().unwrap().call, Call::Watch(2)));
}

#[test]
fn claim_runs_from_when_the_write_was_sent() {
    let mut story = Story::leading();
    let renewal = story.next();
    story.wait(5.0);
    story.answer(&renewal, Answer::Found(stored(&renewal, 12)));
    assert_eq!(story.claim_left(), 8.0);
}

#[test]
fn claim_a_conflict_with_our_own_write_is_success() {
    let mut story = Story::leading();
    let renewal = story.next();
    story.answer(&renewal, Answer::Conflict);
    let read = story.next();
    assert!(matches!(read.call, Call::Read));
    story.answer(&read, Answer::Found(stored(&renewal, 12)));
    assert_eq!((story.token(), story.claim_left()), (Some(10), 12.9));
}

#[test]
fn claim_ends_when_the_record_names_another() {
    let mut story = Story::leading();
    story.see(held_by("b_1", 12));
    assert_eq!(story.election.role(), Role::Follower);
}

#[test]
fn wait_a_running_claim_undoes_a_deletion_at_once() {
    let mut story = Story::leading();
    story.event(WatchEvent::Deleted(12));
    let create = story.sent();
    story.commit(&create, 13);
    assert_eq!(
        (story.token(), draft(&create).spec.transitions),
        (Some(10), Some(5))
    );
}

#[test]
fn wait_a_lapsed_claim_waits_out_an_edit_like_anyone() {
    let mut story = Story::leading();
    story.wait(13.0);
    story.outbox.clear();
    story.see(lease(12, Spec::default()));
    assert_eq!(story.election.role(), Role::Follower);
    assert_eq!(story.next_write().1, 15.0);
}

#[test]
fn wait_is_the_holders_duration_and_after_an_edit_at_most_ten_of_ours() {
    let long = lease(6, Spec::held("b_1".into(), secs(400.0), None, Stamp(6), 4));
    let mut story = Story::following();
    story.see(long.clone());
    assert_eq!(story.next_write().1, 400.0);

    let mut story = Story::following();
    story.see(long);
    story.event(WatchEvent::Deleted(7));
    assert_eq!(story.next_write().1, 150.0);
}

#[test]
fn identity_a_restarted_sidecar_resumes_once_its_own_write_is_confirmed() {
    let mut story = Story::first_seeing(Answer::Found(held_by("a_1", 5)));
    let write = story.sent();
    assert_eq!(
        (story.token(), draft(&write).spec.transitions),
        (None, Some(4))
    );
    story.commit(&write, 6);
    assert_eq!(story.token(), Some(6));
}

#[test]
fn identity_the_last_processs_late_write_is_inherited_too() {
    let mut story = Story::first_seeing(Answer::Found(held_by("a_1", 5)));
    story.sent();
    story.see(held_by("a_1", 6));
    assert_eq!(draft(&story.sent()).base, Some(held_by("a_1", 6)));
}

#[test]
fn identity_ours_with_a_stamp_that_we_did_not_send_is_another_holder() {
    let mut story = Story::leading();
    story.see(held_by("a_1", 12));
    assert_eq!(story.token(), None);
    assert_eq!(story.next_write().1, 15.0);
}

#[test]
fn renew_comes_a_period_after_the_last_was_sent_with_no_read() {
    let mut story = Story::leading();
    let renewal = story.next();
    story.wait(0.5);
    story.commit(&renewal, 12);
    story.wait(1.499);
    assert!(story.outbox.is_empty());
    story.wait(0.001);
    assert_eq!(draft(&story.sent()).base.as_ref().unwrap().version, 12);
}

#[test]
fn hedge_a_slow_write_gets_a_twin_on_a_new_connection_and_may_still_win() {
    let mut story = Story::leading();
    let (first, twin) = (story.next(), story.next());
    assert!(!first.new_connection && twin.new_connection && twin.twin);
    assert!(story.cancelled.is_empty());
    story.answer(&first, Answer::Found(stored(&first, 12)));
    story.answer(&twin, Answer::Conflict);
    assert_eq!(draft(&story.next()).base.as_ref().unwrap().version, 12);
}

#[test]
fn hedge_a_ninth_replaces_one_in_the_middle_and_the_oldest_is_dropped_at_the_deadline() {
    let mut story = Story::leading();
    story.wait(14.9);
    let writes = story.writes_sent();
    let was_dropped = |story: &Story, index: usize| story.cancelled.contains(&writes[index].id);
    assert!(
        was_dropped(&story, 4)
            && !(0..4)
                .chain(writes.len() - 4..writes.len())
                .any(|index| was_dropped(&story, index))
    );
    story.wait(0.1);
    assert!(was_dropped(&story, 0));
}

#[test]
fn hedge_retry_after_is_honoured_but_a_holder_waits_only_a_period() {
    for (mut story, expected) in [(Story::following(), 30.0), (Story::leading(), 2.0)] {
        let request = story.next();
        let refused_at = story.now;
        story.answer(&request, failed(Some(secs(30.0))));
        story.next();
        assert_eq!(story.now.since(refused_at), secs(expected));
    }
}

#[test]
fn hedge_a_followers_retry_after_does_not_bind_it_as_leader() {
    let mut story = Story::first_seeing(Answer::Found(released(9)));
    let (take, twin) = (story.next(), story.next());
    story.answer(&twin, failed(Some(secs(30.0))));
    story.commit(&take, 10);
    assert!(story.next_write().1 <= 2.0);
}

#[test]
fn hedge_a_server_that_answers_late_gets_no_twin_until_the_claim_is_nearly_gone() {
    let mut story = Story::leading();
    let slow = story.next();
    story.wait(4.0);
    story.outbox.clear();
    story.commit(&slow, 12);
    story.wait(5.8);
    assert_eq!(story.writes_sent().len(), 1);
    story.wait(3.1);
    assert!((1..=2).contains(&story.writes_sent().len()));
}

#[test]
fn hedge_a_follower_backs_off_while_its_requests_hang() {
    let mut story = Story::following();
    story.wait(60.0);
    story.outbox.clear();
    story.wait(60.0);
    assert!(
        (9..=15).contains(&story.outbox.len()),
        "{}",
        story.outbox.len()
    );
}

#[test]
fn hedge_a_server_that_only_says_conflict_is_not_hammered() {
    let mut story = Story::leading();
    let (start, known) = (
        story.now,
        story.election.view.as_ref().unwrap().lease.clone().unwrap(),
    );
    for _ in 0..60 {
        let request = story.next();
        let is_read = matches!(request.call, Call::Read);
        story.answer(
            &request,
            if is_read {
                Answer::Found(known.clone())
            } else {
                Answer::Conflict
            },
        );
    }
    assert!(story.now.since(start) > secs(30.0));
}

#[test]
fn lapse_needs_no_event_and_the_lead_resumes_with_the_same_token() {
    let mut story = Story::leading();
    assert_eq!(story.election.role().leading(story.now + secs(13.0)), None);
    story.wait(40.0);
    let newest = story.writes_sent().pop().unwrap();
    story.commit(&newest, 12);
    assert_eq!(story.token(), Some(10));
}

#[test]
fn follow_sends_nothing_while_events_come() {
    let mut story = Story::following();
    for version in 6..40 {
        story.wait(2.0);
        story.see(held_by("b_1", version));
    }
    assert_eq!((story.outbox.len(), story.watches.len()), (0, 1));
}

#[test]
fn follow_a_watch_that_missed_something_is_replaced_on_a_new_connection() {
    let mut story = Story::following();
    story.wait(3.75);
    let read = story.sent();
    story.answer(&read, Answer::Found(held_by("b_1", 7)));
    story.wait(0.25);
    assert_eq!(story.cancelled, [story.watches[0].id]);
    assert!(story.watches[1].new_connection && matches!(story.watches[1].call, Call::Watch(7)));
}

#[test]
fn follow_without_the_watch_verb_polls_every_period() {
    let mut story = Story::following();
    story.event(WatchEvent::Ended(WatchEnd::Forbidden));
    story.wait(2.0);
    assert!(matches!(story.sent().call, Call::Read));
}

#[test]
fn follow_one_refused_watch_is_soon_tried_again_and_a_second_is_not() {
    let mut story = Story::following();
    for (wait, watches) in [(4.0, 2), (59.0, 2)] {
        story.event(WatchEvent::Ended(WatchEnd::Forbidden));
        story.wait(wait);
        assert_eq!(story.watches.len(), watches);
    }
    assert!(story.election.report(story.now).watch_forbidden);
}

#[test]
fn look_one_conflict_does_not_show_that_we_may_write() {
    let mut story = Story::first_seeing(Answer::Found(held_by("b_1", 5)));
    for version in 6..9 {
        assert!(!story.election.report(story.now).ready);
        let dry_run = story.sent();
        story.see(held_by("b_1", version));
        story.answer(&dry_run, Answer::Conflict);
    }
    assert!(story.election.report(story.now).ready);
}

#[test]
fn look_no_takeover_until_a_dry_run_passes() {
    let mut story = Story::following();
    story.wait(60.0);
    assert!(story.writes_sent().is_empty());
}

#[test]
fn look_the_holder_gets_two_periods_after_an_outage_but_only_once() {
    let mut story = Story::following();
    for recovery in 0..2 {
        story.wait(30.0);
        assert!(story.writes_sent().is_empty());
        let dry_run = std::iter::repeat_with(|| story.next())
            .find(|request| matches!(request.call, Call::DryRun(_)));
        story.outbox.clear();
        story.answer(&dry_run.unwrap(), Answer::Passed);
        story.wait(2.9);
        assert_eq!(story.writes_sent().is_empty(), recovery == 0);
    }
}

#[test]
fn token_is_new_once_another_may_have_led() {
    let mut story = Story::leading();
    story.event(WatchEvent::Deleted(12));
    story.wait(13.0);
    story.outbox.clear();
    let (take, _) = story.next_write();
    story.commit(&take, 50);
    assert_eq!(story.token(), Some(50));
}

#[test]
fn crowd_a_pod_that_keeps_losing_races_hesitates_briefly_until_it_wins() {
    let mut story = Story::following();
    let mut delays = Vec::new();
    for round in 0..40 {
        story.see(released(10 + round * 2));
        delays.push(story.next_write().1);
        story.see(held_by("b_1", 11 + round * 2));
    }
    assert_eq!(delays[..2], [0.0, 0.0]);
    assert!(
        delays[2..]
            .iter()
            .all(|delay| 0.0 < *delay && *delay <= 0.1)
    );

    story.see(released(100));
    let (take, _) = story.next_write();
    story.commit(&take, 101);
    story.see(released(102));
    assert_eq!(story.next_write().1, 0.0);
}
