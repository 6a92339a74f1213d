//! Every rule but the twelfth, in order.

use super::*;

#[test]
fn clock_anothers_timestamp_does_not_shorten_or_lengthen_the_wait() {
    for stamp in [0, i64::MAX] {
        let mut script = Script::following();
        script.see(lease(
            6,
            Spec::held("b_1".into(), secs(15.0), None, Stamp(stamp), 4),
        ));
        assert_eq!(script.next_write().1, 15.0);
    }
}

#[test]
fn clock_stamps_follow_the_wall_clock_back_and_never_repeat() {
    let mut script = Script::leading();
    script.wall = 500;
    let (first, hedge) = (script.next(), script.next());
    assert_eq!(draft(&first).spec.renewed, Some(Stamp(500)));
    assert_eq!(draft(&hedge).spec.renewed, Some(Stamp(501)));
}

#[test]
fn write_a_missing_lease_is_created_with_no_base() {
    let create = Script::first_seeing(Answer::Missing).sent();
    assert_eq!(draft(&create).base, None);
    assert_eq!(draft(&create).spec.transitions, Some(0));
    assert_ne!(draft(&create).spec.acquired, draft(&create).spec.renewed);
}

#[test]
fn write_transitions_rise_with_the_holder_and_not_with_a_renewal() {
    let mut script = Script::first_seeing(Answer::Found(released(9)));
    let take = script.sent();
    assert_eq!(draft(&take).base, Some(released(9)));
    script.commit(&take, 10);
    let renewal = script.next();
    assert_eq!(draft(&take).spec.transitions, Some(5));
    assert_eq!(draft(&renewal).spec.transitions, Some(5));
    assert_eq!(draft(&renewal).spec.acquired, draft(&take).spec.acquired);
}

#[test]
fn write_transitions_stop_at_their_maximum() {
    let take =
        Script::first_seeing(Answer::Found(lease(9, Spec::released(Stamp(1), i32::MAX)))).sent();
    assert_eq!(draft(&take).spec.transitions, Some(i32::MAX));
}

#[test]
fn news_an_old_event_is_dropped() {
    let mut script = Script::leading();
    script.see(held_by("b_1", 8));
    assert_eq!(script.token(), Some(10));
}

#[test]
fn news_a_read_that_was_overtaken_is_dropped() {
    let mut script = Script::following();
    let read = script.next();
    script.see(held_by("c_1", 7));
    script.answer(&read, Answer::Missing);
    assert_eq!(&*script.report().rival.unwrap().identity, "c_1");
}

#[test]
fn claim_runs_from_when_the_write_was_sent() {
    let mut script = Script::leading();
    let renewal = script.next();
    script.wait(5.0);
    script.answer(&renewal, Answer::Found(stored(&renewal, 12)));
    assert_eq!(script.claim_left(), 8.0);
}

#[test]
fn claim_a_conflict_with_our_own_write_is_success() {
    let mut script = Script::leading();
    let renewal = script.next();
    script.answer(&renewal, Answer::Conflict);
    let read = script.next();
    assert!(matches!(read.call, Call::Read));
    script.answer(&read, Answer::Found(stored(&renewal, 12)));
    assert_eq!((script.token(), script.claim_left()), (Some(10), 12.9));
}

#[test]
fn claim_ends_when_the_record_names_another() {
    let mut script = Script::leading();
    script.see(held_by("b_1", 12));
    assert_eq!(script.election.role(), Role::Follower);
}

#[test]
fn wait_a_running_claim_undoes_a_deletion_at_once() {
    let mut script = Script::leading();
    script.event(WatchEvent::Deleted(12));
    let create = script.sent();
    script.commit(&create, 13);
    assert_eq!(
        (script.token(), draft(&create).spec.transitions),
        (Some(10), Some(5))
    );
}

#[test]
fn wait_a_lapsed_claim_waits_out_an_edit_like_anyone() {
    let mut script = Script::leading();
    script.wait(13.0);
    script.outbox.clear();
    script.see(lease(12, Spec::default()));
    assert_eq!(script.election.role(), Role::Follower);
    assert_eq!(script.next_write().1, 15.0);
}

#[test]
fn wait_is_the_holders_duration_and_after_an_edit_at_most_ten_of_ours() {
    let long = lease(6, Spec::held("b_1".into(), secs(400.0), None, Stamp(6), 4));
    let mut script = Script::following();
    script.see(long.clone());
    assert_eq!(script.next_write().1, 400.0);

    let mut script = Script::following();
    script.see(long);
    script.event(WatchEvent::Deleted(7));
    assert_eq!(script.next_write().1, 150.0);
}

#[test]
fn identity_a_restarted_sidecar_resumes_once_its_own_write_is_confirmed() {
    let mut script = Script::first_seeing(Answer::Found(held_by("a_1", 5)));
    let write = script.sent();
    assert_eq!(
        (script.token(), draft(&write).spec.transitions),
        (None, Some(4))
    );
    script.commit(&write, 6);
    assert_eq!(script.token(), Some(6));
}

#[test]
fn identity_the_last_processs_late_write_is_inherited_too() {
    let mut script = Script::first_seeing(Answer::Found(held_by("a_1", 5)));
    script.sent();
    script.see(held_by("a_1", 6));
    assert_eq!(draft(&script.sent()).base, Some(held_by("a_1", 6)));
}

#[test]
fn identity_ours_with_a_stamp_that_we_did_not_send_is_another_holder() {
    let mut script = Script::leading();
    script.see(held_by("a_1", 12));
    assert_eq!(script.token(), None);
    assert_eq!(script.next_write().1, 15.0);
}

#[test]
fn renew_comes_a_period_after_the_last_was_sent_with_no_read() {
    let mut script = Script::leading();
    let renewal = script.next();
    script.wait(0.5);
    script.commit(&renewal, 12);
    script.wait(1.499);
    assert!(script.outbox.is_empty());
    script.wait(0.001);
    assert_eq!(draft(&script.sent()).base.as_ref().unwrap().version, 12);
}

#[test]
fn hedge_a_slow_write_gets_hedges_on_the_spare_and_a_new_connection_and_may_still_win() {
    let mut script = Script::leading();
    let (first, hedge) = (script.next(), script.next());
    assert!(!first.new_connection && !hedge.new_connection && hedge.hedge);
    script.wait(0.9);
    assert!(script.writes_sent()[0].new_connection);
    assert!(script.cancelled.is_empty());
    script.answer(&first, Answer::Found(stored(&first, 12)));
    script.answer(&hedge, Answer::Conflict);
    assert_eq!(draft(&script.next()).base.as_ref().unwrap().version, 12);
}

#[test]
fn hedge_a_ninth_replaces_one_in_the_middle_and_the_oldest_is_dropped_at_the_deadline() {
    let mut script = Script::leading();
    script.wait(14.9);
    let writes = script.writes_sent();
    let was_dropped = |script: &Script, index: usize| script.cancelled.contains(&writes[index].id);
    assert!(
        was_dropped(&script, 4)
            && !(0..4)
                .chain(writes.len() - 4..writes.len())
                .any(|index| was_dropped(&script, index))
    );
    script.wait(0.1);
    assert!(was_dropped(&script, 0));
}

#[test]
fn hedge_a_probe_is_given_six_beats() {
    let mut script = Script::leading();
    let probe = script.next_probe();
    script.wait(11.9);
    assert!(!script.cancelled.contains(&probe.id));
    script.wait(0.1);
    assert!(script.cancelled.contains(&probe.id));
}

#[test]
fn hedge_retry_after_is_honoured_but_a_holder_waits_only_a_period() {
    for (mut script, expected) in [(Script::following(), 30.0), (Script::leading(), 2.0)] {
        let request = script.next();
        let refused_at = script.now;
        script.answer(&request, failed(Some(secs(30.0))));
        script.next();
        assert_eq!(script.now.since(refused_at), secs(expected));
    }
}

#[test]
fn hedge_a_throttled_ping_holds_back_no_attempt() {
    for mut script in [Script::following(), Script::leading()] {
        script.next();
        script.wait(1.0);
        script.outbox.clear();
        script.tell(Input::Answer(script.pings[0].id, failed(Some(secs(30.0)))));
        script.wait(0.8);
        assert_eq!(script.outbox.len(), 1);
    }
}

#[test]
fn hedge_a_followers_retry_after_does_not_bind_it_as_leader() {
    let mut script = Script::first_seeing(Answer::Found(released(9)));
    let (take, hedge) = (script.next(), script.next());
    script.answer(&hedge, failed(Some(secs(30.0))));
    script.commit(&take, 10);
    assert!(script.next_write().1 <= 2.0);
}

#[test]
fn hedge_a_server_that_answers_late_gets_no_hedge_until_the_claim_is_nearly_gone() {
    let mut script = Script::leading();
    let slow = script.next();
    script.wait(4.0);
    script.outbox.clear();
    script.commit(&slow, 12);
    script.wait(5.8);
    assert_eq!(script.writes_sent().len(), 1);
    script.wait(3.1);
    assert!((1..=2).contains(&script.writes_sent().len()));
}

#[test]
fn hedge_a_follower_backs_off_while_its_requests_hang() {
    let mut script = Script::following();
    script.wait(60.0);
    script.outbox.clear();
    script.wait(60.0);
    assert!(
        (9..=15).contains(&script.outbox.len()),
        "{}",
        script.outbox.len()
    );
}

#[test]
fn hedge_a_server_that_only_says_conflict_is_not_hammered() {
    let mut script = Script::leading();
    let (start, known) = (
        script.now,
        script
            .election
            .view
            .as_ref()
            .unwrap()
            .lease
            .clone()
            .unwrap(),
    );
    for _ in 0..60 {
        let request = script.next();
        let is_read = matches!(request.call, Call::Read);
        script.answer(
            &request,
            if is_read {
                Answer::Found(known.clone())
            } else {
                Answer::Conflict
            },
        );
    }
    assert!(script.now.since(start) > secs(30.0));
}

#[test]
fn hedge_a_conflict_with_no_news_behind_it_costs_the_renew_deadline_at_most() {
    let mut script = Script::first_seeing(Answer::Found(released(9)));
    let take = script.sent();
    script.answer(&take, Answer::Conflict);
    let read = script.next();
    script.wait(10.0);
    script.outbox.clear();
    script.answer(&read, Answer::Found(released(9)));
    script.wait(13.0);
    assert_eq!(script.writes_sent().len(), 1);
}

#[test]
fn hedge_a_quick_answer_does_not_keep_a_slow_one_in_memory() {
    let mut script = Script::following();
    let slow = script.next();
    script.wait(12.0);
    script.answer(&slow, Answer::Found(held_by("b_1", 6)));
    script.outbox.clear();
    let forgotten = script.now + secs(13.0);
    let quick = script.next();
    script.answer(&quick, Answer::Found(held_by("b_1", 7)));
    script.wait(forgotten.since(script.now).as_secs_f64());
    script.see(released(8));
    script.wait(0.9);
    assert_eq!(script.writes_sent().len(), 2);
}

#[test]
fn lapse_needs_no_event_and_the_lead_resumes_with_the_same_token() {
    let mut script = Script::leading();
    assert_eq!(
        script.election.role().leading(script.now + secs(13.0)),
        None
    );
    script.wait(40.0);
    let newest = script.writes_sent().pop().unwrap();
    script.commit(&newest, 12);
    assert_eq!(script.token(), Some(10));
}

#[test]
fn follow_sends_nothing_while_events_come() {
    let mut script = Script::following();
    for version in 6..40 {
        script.wait(2.0);
        script.see(held_by("b_1", version));
    }
    assert_eq!((script.outbox.len(), script.watches.len()), (0, 1));
}

#[test]
fn follow_a_watch_that_missed_something_is_replaced_on_a_new_connection() {
    let mut script = Script::following();
    script.wait(3.75);
    let read = script.sent();
    script.answer(&read, Answer::Found(held_by("b_1", 7)));
    script.wait(0.25);
    assert_eq!(script.cancelled, [script.watches[0].id]);
    assert!(script.watches[1].new_connection && matches!(script.watches[1].call, Call::Watch(7)));
}

#[test]
fn follow_without_the_watch_verb_polls_every_period() {
    let mut script = Script::following();
    script.event(WatchEvent::Ended(WatchEnd::Forbidden));
    script.wait(2.0);
    assert!(matches!(script.sent().call, Call::Read));
}

#[test]
fn follow_one_refused_watch_is_soon_tried_again_and_a_second_is_not() {
    let mut script = Script::following();
    for (wait, watches) in [(4.0, 2), (59.0, 2)] {
        script.event(WatchEvent::Ended(WatchEnd::Forbidden));
        script.wait(wait);
        assert_eq!(script.watches.len(), watches);
    }
    assert!(script.report().watch_forbidden);
}

#[test]
fn check_one_conflict_does_not_show_that_we_may_write() {
    let mut script = Script::first_seeing(Answer::Found(held_by("b_1", 5)));
    for version in 6..9 {
        assert!(!script.report().ready);
        let dry_run = script.sent();
        script.see(held_by("b_1", version));
        script.answer(&dry_run, Answer::Conflict);
    }
    assert!(script.report().ready);
}

#[test]
fn check_no_takeover_until_a_dry_run_passes() {
    let mut script = Script::following();
    script.wait(60.0);
    let is_dry_run = |request: &Request| matches!(request.call, Call::DryRun(_));
    assert!(script.outbox.iter().any(is_dry_run));
    assert!(script.writes_sent().is_empty());
}

#[test]
fn check_the_holder_gets_two_periods_after_an_outage_but_only_once() {
    let mut script = Script::following();
    for recovery in 0..2 {
        script.wait(30.0);
        assert!(script.writes_sent().is_empty());
        let dry_run = std::iter::repeat_with(|| script.next())
            .find(|request| matches!(request.call, Call::DryRun(_)));
        script.outbox.clear();
        script.answer(&dry_run.unwrap(), Answer::Passed);
        script.wait(2.9);
        assert_eq!(script.writes_sent().is_empty(), recovery == 0);
    }
}

#[test]
fn token_is_new_once_another_may_have_led() {
    let mut script = Script::leading();
    script.event(WatchEvent::Deleted(12));
    script.wait(13.0);
    script.outbox.clear();
    let (take, _) = script.next_write();
    script.commit(&take, 50);
    assert_eq!(script.token(), Some(50));
}

#[test]
fn contention_a_pod_that_keeps_losing_races_backs_off_briefly_until_it_wins() {
    let mut script = Script::following();
    let mut delays = Vec::new();
    for round in 0..40 {
        script.see(released(10 + round * 2));
        delays.push(script.next_write().1);
        script.see(held_by("b_1", 11 + round * 2));
    }
    assert_eq!(delays[..2], [0.0, 0.0]);
    assert!(
        delays[2..]
            .iter()
            .all(|delay| 0.0 < *delay && *delay <= 0.1)
    );

    script.see(released(100));
    let (take, _) = script.next_write();
    script.commit(&take, 101);
    script.see(released(102));
    assert_eq!(script.next_write().1, 0.0);
}

#[test]
fn report_a_claim_is_at_risk_from_its_middle_and_stays_so_once_lapsed() {
    let (script, timings) = (Script::leading(), Timings::for_duration(secs(15.0)));
    let risk = |after| (script.election.role()).claim_at_risk(script.now + secs(after), &timings);
    let end = Some(script.now + secs(13.0));
    assert_eq!([risk(6.4), risk(6.5), risk(20.0)], [None, end, end]);
}

#[test]
fn report_wakes_to_tell_that_nobody_has_led_for_two_durations() {
    let mut unfit = Script::following();
    unfit.tell(Input::Fitness(Fitness::Unfit));
    let mut long_lease = Script::following();
    long_lease.see(lease(
        6,
        Spec::held("b_1".into(), secs(60.0), None, Stamp(6), 4),
    ));
    for (mut script, last_led) in [(unfit, 0.0), (Script::leading(), 13.0), (long_lease, 45.0)] {
        let since = script.now + secs(last_led);
        while script.report().leaderless_since.is_none() {
            script.now = script.wake;
            script.advance();
        }
        assert_eq!(script.now, since + secs(30.0));
        assert_eq!(script.report().leaderless_since, Some(since));
        script.see(held_by("c_1", 20));
        assert_eq!(script.report().leaderless_since, None);
    }
}

#[test]
fn report_edits_that_keep_everyone_waiting_are_no_sign_of_a_leader() {
    let mut script = Script::following();
    let since = script.now;
    for version in 6..9 {
        script.wait(10.0);
        script.see(lease(version, Spec::default()));
    }
    assert_eq!(script.report().leaderless_since, Some(since));
}
