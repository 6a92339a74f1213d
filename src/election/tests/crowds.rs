//! Rule 8: what sparing a slow server must never cost.

use std::sync::Arc;

use super::*;

/// Its last write was confirmed that long after it was sent, which was 13 s before its claim ends.
fn leading_after_an_answer_in(seconds: f64) -> Script {
    let mut script = Script::leading();
    let slow = script.next();
    script.wait(seconds);
    script.outbox.clear();
    script.commit(&slow, 12);
    script
}

#[test]
fn a_stuck_handshake_does_not_put_off_a_takeover() {
    let mut script = Script::following();
    let read = script.next();
    script.tell(Input::HandshakeBegan(read.id));
    script.see(released(6));
    assert_eq!(script.writes_sent().len(), 1);
}

#[test]
fn a_stuck_handshake_does_not_put_off_a_release() {
    let mut script = Script::leading();
    let renewal = script.next();
    script.tell(Input::HandshakeBegan(renewal.id));
    script.tell(Input::Stop);
    assert_eq!(script.writes_sent().len(), 1);
}

#[test]
fn the_hedge_in_the_last_beat_of_a_claim_takes_a_new_connection() {
    let mut script = leading_after_an_answer_in(5.5);
    script.wait(7.4);
    let writes = script.writes_sent();
    assert!(writes.len() == 2 && writes[1].new_connection);
}

#[test]
fn a_slow_handshake_does_not_put_off_the_hedge_in_the_last_beat() {
    let mut script = leading_after_an_answer_in(2.5);
    script.wait(5.6);
    let hedge = script.writes_sent().remove(1);
    script.tell(Input::HandshakeBegan(hedge.id));
    script.wait(script.claim_left() - 2.5);
    script.tell(Input::HandshakeEnded(hedge.id));
    script.wait(1.0);
    assert_eq!(script.writes_sent().len(), 1);
}

#[test]
fn a_probes_stuck_handshake_does_not_put_off_a_holders_hedge() {
    let mut script = Script::leading();
    let probe = script.next_probe();
    script.tell(Input::HandshakeBegan(probe.id));
    script.wait(0.8);
    assert_eq!(script.writes_sent().len(), 1);
}

#[test]
fn but_it_puts_off_a_followers_hedge_and_the_next_probe() {
    let mut script = Script::following();
    script.next();
    script.wait(1.0);
    script.outbox.clear();
    script.tell(Input::HandshakeBegan(script.pings[0].id));
    script.wait(5.9);
    assert!(script.outbox.is_empty());
    script.wait(6.0);
    assert!(!script.outbox.is_empty() && script.pings.len() == 1);
    script.wait(0.2);
    assert_eq!(script.pings.len(), 2);
}

#[test]
fn the_wait_for_an_answer_counts_from_the_end_of_the_attempts_handshake() {
    let mut script = Script::leading();
    let renewal = script.next();
    script.tell(Input::HandshakeBegan(renewal.id));
    script.wait(1.0);
    script.tell(Input::HandshakeEnded(renewal.id));
    assert_eq!(script.next_write().1, 2.0);
}

#[test]
fn a_probes_slow_handshake_lengthens_that_wait_and_does_not_restart_it() {
    let mut script = Script::leading();
    let probe = script.next_probe();
    script.tell(Input::HandshakeBegan(probe.id));
    script.next_write();
    script.next_write();
    let last_sent = script.now;
    script.wait(0.1);
    script.tell(Input::HandshakeEnded(probe.id));
    let patience = script.election.pace.usual_wait();
    script.next_write();
    assert!(patience > secs(2.0) && script.now == last_sent + patience);
}

#[test]
fn a_holder_whose_every_answer_is_late_still_gets_a_new_watch() {
    let mut script = leading_after_an_answer_in(2.0);
    script.event(WatchEvent::Ended(WatchEnd::Broken));
    for version in 13..20 {
        script.wait(2.0);
        let renewal = script.writes_sent().remove(0);
        script.answer(&renewal, Answer::Found(stored(&renewal, version)));
    }
    assert!(script.watches.len() > 1);
}

/// Its first read took 0.1 s, so it is patient for 0.2 s with the dry run that it has just sent.
fn checking_that_it_may_write() -> Script {
    first_read_answered_in(0.1)
}

#[test]
fn a_first_dry_run_that_keeps_failing_stays_overdue() {
    let mut script = checking_that_it_may_write();
    let since = script.report().overdue_since.expect("the dry run is due");
    while script.now < since + secs(10.0) {
        let request = script.next();
        script.tell(Input::HandshakeBegan(request.id));
        script.answer(&request, failed(None));
        assert_eq!(script.report().overdue_since, Some(since));
    }
}

#[test]
fn news_brings_no_second_dry_run_beside_one_that_is_not_yet_late() {
    let mut script = checking_that_it_may_write();
    script.sent();
    script.see(held_by("b_1", 6));
    script.wait(0.19);
    assert!(script.outbox.is_empty());
    script.wait(0.02);
    assert!(matches!(script.sent().call, Call::DryRun(_)));
}

#[test]
fn a_first_dry_run_that_is_only_slow_gets_its_probe_later() {
    let mut script = checking_that_it_may_write();
    let probed = |script: &Script| script.outbox.iter().any(|it| matches!(it.call, Call::Read));
    script.wait(2.8);
    assert!(!probed(&script));
    script.wait(0.2);
    assert!(probed(&script));
}

/// Gives its first read.
fn shaking_hands_for(seconds: f64) -> (Script, Request) {
    let mut script = Script::starting();
    let read = script.sent();
    script.tell(Input::HandshakeBegan(read.id));
    script.wait(seconds);
    script.tell(Input::HandshakeEnded(read.id));
    (script, read)
}

#[test]
fn a_first_read_gets_its_hedge_and_its_probe_later_only_after_a_slow_handshake() {
    for (handshake, hedge, probe) in [(0.01, 0.8, 1.0), (0.1, 1.6, 2.0), (0.3, 2.0, 2.5)] {
        let sent_by = |seconds: f64| {
            let (mut script, _) = shaking_hands_for(handshake);
            script.wait(seconds - handshake);
            (script.outbox.len(), script.pings.len())
        };
        let sent = [hedge - 0.09, hedge + 0.09, probe + 0.01].map(sent_by);
        assert_eq!(sent, [(0, 0), (1, 0), (1, 1)], "{handshake}");
    }
}

#[test]
fn a_first_read_that_fails_is_retried_as_soon_as_any_other() {
    let (mut script, read) = shaking_hands_for(0.2);
    script.answer(&read, failed(None));
    script.wait(0.7);
    assert_eq!(script.outbox.len(), 1);
}

fn first_read_answered_in(seconds: f64) -> Script {
    let (mut script, read) = shaking_hands_for(seconds);
    script.answer(&read, Answer::Found(held_by("b_1", 5)));
    script
}

#[test]
fn the_time_that_the_first_read_took_is_not_held_against_the_next_request() {
    let (mut script, read) = shaking_hands_for(0.2);
    script.wait(1.7);
    script.answer(&read, Answer::Found(held_by("b_1", 5)));
    assert_eq!(script.report().overdue_since, Some(script.now));
    script.wait(3.2);
    assert_eq!((script.outbox.len(), script.pings.len()), (1, 0));
}

#[test]
fn the_first_dry_run_does_not_wait_for_the_hedge_of_the_read() {
    let (mut script, read) = shaking_hands_for(0.01);
    script.next();
    script.answer(&read, Answer::Found(held_by("b_1", 5)));
    assert!(matches!(script.sent().call, Call::DryRun(_)));
}

#[test]
fn the_first_dry_run_and_watch_wait_only_for_a_server_that_is_swamped() {
    let sent = |script: &Script| (script.outbox.len(), script.watches.len());
    assert_eq!(sent(&first_read_answered_in(4.2)), (1, 1));

    let mut script = first_read_answered_in(4.4);
    script.wait(6.4);
    assert_eq!(sent(&script), (0, 0));
    script.wait(0.2);
    assert_eq!(sent(&script), (1, 1));
}

#[test]
fn no_dry_run_holds_up_a_restarted_holder_whose_app_is_checked_late() {
    let (mut script, read) = shaking_hands_for(2.0);
    script.tell(Input::Fitness(Fitness::Doubtful));
    script.answer(&read, Answer::Found(held_by("a_1", 5)));
    script.wait(0.1);
    script.tell(Input::Fitness(Fitness::Fit));
    assert!(matches!(script.sent().call, Call::Write(_)));
}

#[test]
fn a_later_watch_waits_for_a_server_that_is_only_slow() {
    let mut script = first_read_answered_in(0.1);
    let dry_run = script.sent();
    script.wait(3.0);
    script.answer(&dry_run, Answer::Passed);
    script.event(WatchEvent::Ended(WatchEnd::Finished));
    script.wait(5.9);
    assert_eq!(script.watches.len(), 1);
    script.wait(0.2);
    assert_eq!(script.watches.len(), 2);
}

/// The seconds from the answer to a takeover until the first renewal.
fn first_renewal_after_an_answer_in(seconds: f64) -> f64 {
    let mut script = Script::first_seeing(Answer::Found(released(9)));
    let (take, _) = script.next_write();
    script.wait(seconds);
    script.outbox.clear();
    script.commit(&take, 10);
    script.next_write().1
}

#[test]
fn the_wait_for_the_first_renewal_counts_from_the_answer_and_ends_within_a_period() {
    let [at_once, soon, late] = [0.0, 0.1, 1.9].map(first_renewal_after_an_answer_in);
    assert!(at_once < 1.9 && soon == at_once, "{at_once}, {soon}");
    assert!(late > 0.0 && late < 0.11, "{late}");
}

#[test]
fn no_probe_leaves_with_the_hedge_of_a_slow_handshake() {
    let mut script = Script::starting();
    let read = script.sent();
    script.tell(Input::HandshakeBegan(read.id));
    script.wait(6.1);
    assert_eq!((script.outbox.len(), script.pings.len()), (1, 0));
}

#[test]
fn probes_of_a_slow_server_are_eight_latencies_apart() {
    let mut script = leading_after_an_answer_in(2.5);
    let mut answer_late_until_a_probe = || {
        let before = script.pings.len();
        while script.pings.len() == before {
            let renewal = script.writes_sent().remove(0);
            script.wait(2.5);
            let version = script
                .election
                .view
                .as_ref()
                .unwrap()
                .lease
                .as_ref()
                .unwrap()
                .version;
            script.commit(&renewal, version + 1);
        }
        script.now
    };
    let (first, second) = (answer_late_until_a_probe(), answer_late_until_a_probe());
    assert_eq!(second.since(first), secs(20.0));
}

#[test]
fn one_quick_renewal_halves_the_latency_once() {
    let mut script = leading_after_an_answer_in(2.0);
    let quick = script.next();
    script.commit(&quick, 13);
    assert_eq!(script.election.pace.usual_wait(), secs(2.0));
}

/// The watch is silent, and each read brings news. Gives how many watches replaced it.
fn new_watches_in_a_minute(answers_take: f64) -> usize {
    let mut script = Script::following();
    let (end, mut version) = (script.now + secs(55.0), 5);
    while script.now < end {
        let read = script.next();
        script.wait(answers_take);
        script.outbox.clear();
        version += 1;
        script.answer(&read, Answer::Found(held_by("b_1", version)));
    }
    script.watches.len() - 1
}

#[test]
fn a_watch_that_stays_silent_is_replaced_less_often() {
    // After 3.75 s, then 7.5 s more, and then every 15 s.
    assert_eq!(new_watches_in_a_minute(0.01), 4);
}

#[test]
fn a_slow_servers_silent_watch_is_left_alone() {
    assert_eq!(new_watches_in_a_minute(0.6), 0);
}

fn throttled() -> Answer {
    Answer::Failed {
        may_commit: false,
        retry_after: Some(secs(1.0)),
    }
}

#[test]
fn a_server_that_throttles_is_spared_handshakes_unless_a_claim_is_at_stake() {
    let mut script = Script::leading();
    let (mut with_claim, mut without) = (Vec::new(), Vec::new());
    while without.len() < 4 {
        let request = script.next();
        match (&request.call, script.token()) {
            (Call::Write(_), Some(_)) => with_claim.push(request.new_connection),
            (Call::Write(_), None) => without.push(request.new_connection),
            _ => {}
        }
        script.answer(&request, throttled());
    }
    assert_eq!(with_claim[..4], [false, false, true, true]);
    assert_eq!(without[1..], [false; 3]);
}

/// With 120 s of grace and one member, who promises for that long and then refuses. Gives the
/// seconds, since the last renewal, of the writes that took a new connection.
fn handshakes_while_throttled(promises_for: u64) -> Vec<u64> {
    let mut script = Script::leading();
    script.election.me.outage_grace = Some(secs(120.0));
    let write = script.next();
    let (identity, key) = (Arc::<str>::from("b_1"), Key([1; 32]));
    let mut notes = draft(&write).notes.clone();
    let (own, address) = (notes.roster.unwrap()[0].clone(), "b:4042".into());
    let member = Entry {
        identity: identity.clone(),
        id: "b".into(),
        peer: Some(Peer { address, key }),
        grace: true,
        ..own.clone()
    };
    let roster = [own, member];
    notes.grace = script.election.note_for(&roster);
    notes.roster = Some(roster.into());
    let with_note = Lease {
        notes: notes.into(),
        ..stored(&write, 12)
    };
    script.answer(&write, Answer::Found(with_note));
    let (start, mut handshakes_at) = (script.now, Vec::new());
    while script.token().is_some() {
        let request = script.next();
        let at = script.now.since(start).as_secs();
        for Ask { number, .. } in std::mem::take(&mut script.asks) {
            let identity = identity.clone();
            let (from, yes) = (Signer { identity, key }, at < promises_for);
            script.tell(Input::Reply(Reply { from, number, yes }));
        }
        if matches!(request.call, Call::Write(_)) && request.new_connection {
            handshakes_at.push(at);
        }
        script.answer(&request, throttled());
    }
    handshakes_at
}

#[test]
fn it_is_spared_them_too_while_grace_carries_the_claim() {
    // A claim is at risk in its last 6.5 s. It ends after 104 s, or after 41 s if refused at 30.
    for (promises_for, first) in [(120, 97..100), (30, 30..34)] {
        let mut at = handshakes_while_throttled(promises_for);
        at.retain(|at| *at > 6);
        assert!(at.len() >= 4 && first.contains(&at[0]), "{at:?}");
    }
}

#[test]
fn a_retry_in_the_last_beat_leaves_a_server_that_has_only_just_begun_to_throttle() {
    let mut script = leading_after_an_answer_in(5.5);
    let renewal = script.next();
    script.wait(script.claim_left() - 2.1);
    assert!(script.writes_sent().is_empty());
    script.answer(&renewal, throttled());
    let (retry, _) = script.next_write();
    assert!(script.token().is_some() && retry.new_connection);
}

#[test]
fn a_throttled_watch_waits_as_it_was_told_and_keeps_its_connection() {
    let mut script = Script::following();
    script.event(WatchEvent::Ended(WatchEnd::Throttled(secs(9.0))));
    script.wait(8.9);
    assert_eq!(script.watches.len(), 1);
    script.wait(0.2);
    assert!(!script.watches[1].new_connection);
}

/// Its claim has lapsed, and then a handshake has taken 4 s.
fn lapsed_on_a_slow_server() -> Script {
    let mut script = Script::leading();
    script.wait(12.0);
    let last = script.writes_sent().pop().unwrap();
    script.tell(Input::HandshakeBegan(last.id));
    script.wait(4.0);
    script.tell(Input::HandshakeEnded(last.id));
    script.outbox.clear();
    script
}

#[test]
fn a_lapsed_holder_stops_sparing_a_slow_server_that_has_gone_silent() {
    let mut script = lapsed_on_a_slow_server();
    script.wait(30.0);
    script.outbox.clear();
    script.wait(30.0);
    assert!(script.writes_sent().len() >= 10);
}

#[test]
fn or_that_has_gone_down() {
    let mut script = lapsed_on_a_slow_server();
    let request = script.next();
    script.answer(&request, failed(None));
    script.wait(3.0);
    assert!(!script.writes_sent().is_empty());
}

#[test]
fn a_late_answer_to_a_roster_write_tells_of_a_slow_server() {
    let mut script = Script::following();
    let notes = Arc::new(Notes {
        keeps_roster: true,
        invitation: true,
        ..Notes::default()
    });
    script.see(Lease {
        notes,
        ..held_by("b_1", 6)
    });
    let listing = script.sent();
    assert!(matches!(listing.call, Call::Roster { .. }));
    script.wait(0.6);
    script.answer(&listing, Answer::Conflict);
    assert!(script.election.pace.is_slow());
}
