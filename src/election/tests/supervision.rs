//! A server that is promoted, and one that has just started.

use super::*;

/// With its notes, as the API server stores it.
fn commit_whole(script: &mut Script, write: &Request, version: Version) {
    let notes = draft(write).notes.clone().into();
    let lease = Lease {
        notes,
        ..stored(write, version)
    };
    script.answer(write, Answer::Found(lease));
}

fn beside(mut lease: Lease, priority: Priority) -> Lease {
    let roster = [Candidate::new("b", "1").entry(priority, true)];
    lease.notes = (Notes {
        roster: Some(roster.into()),
        ..Notes::default()
    })
    .into();
    lease
}

#[test]
fn a_holder_says_that_it_is_unpromoted_and_takes_that_back_at_once() {
    let mut script = Script::following();
    script.tell(Input::Promoted(Some(3)));
    script.see(released(9));
    let take = script.sent();
    assert!(draft(&take).notes.unpromoted, "3 is an earlier token");
    commit_whole(&mut script, &take, 10);
    assert!(script.writes_sent().is_empty());

    script.tell(Input::Promoted(Some(10)));
    let renewal = script.sent();
    assert!(!draft(&renewal).notes.unpromoted);
    commit_whole(&mut script, &renewal, 11);
    assert!(script.writes_sent().is_empty());
}

#[test]
fn with_no_server_a_holder_never_says_so() {
    let mut script = Script::first_seeing(Answer::Found(released(9)));
    assert!(!draft(&script.sent()).notes.unpromoted);
}

#[test]
fn a_new_server_releases_a_record_of_ours_however_long_that_takes() {
    let mut script = Script::leading();
    script.tell(Input::NewServer);
    assert_eq!(script.token(), None);
    script.wait(60.0);
    let writes = script.writes_sent();
    assert!(writes.iter().all(|it| draft(it).spec.is_release()));

    let (release, _) = script.next_write();
    assert!(draft(&release).spec.is_release());
    script.commit(&release, 12);
    let take = script.sent();
    script.commit(&take, 13);
    assert_eq!(script.token(), Some(13));
}

#[test]
fn a_new_server_waits_out_an_inherited_hold_and_then_releases() {
    let mut script = Script::first_seeing(Answer::Failed {
        may_commit: false,
        retry_after: None,
    });
    script.tell(Input::Fitness(Fitness::Doubtful));
    let read = script.next();
    script.answer(&read, Answer::Found(held_by("a_1", 5)));
    script.tell(Input::NewServer);
    script.tell(Input::Fitness(Fitness::Fit));
    let (write, _) = script.next_write();
    assert!(draft(&write).spec.is_release());
    assert_eq!(script.now, Moment::after_boot(secs(113.0)));
}

#[test]
fn a_takeover_for_the_last_server_that_commits_late_is_released() {
    let mut script = Script::first_seeing(Answer::Found(released(9)));
    let take = script.sent();
    script.tell(Input::NewServer);
    script.commit(&take, 10);
    assert!(script.token().is_none() && draft(&script.sent()).spec.is_release());
}

#[test]
fn a_new_server_gives_a_better_one_a_whole_lease_duration() {
    for (priority, waits) in [(101, 15.0), (100, 0.0)] {
        let mut script = Script::leading();
        script.tell(Input::NewServer);
        let release = script.sent();
        script.see(beside(stored(&release, 12), priority));
        assert_eq!(script.next_write().1, waits);
    }
}

#[test]
fn once_another_has_led_a_server_is_no_longer_new() {
    let mut script = Script::following();
    script.tell(Input::NewServer);
    script.wait(1.0);
    script.see(held_by("c_1", 6));
    let mut release = beside(released(7), 101);
    std::sync::Arc::make_mut(&mut release.notes).id = Some("c".into());
    script.see(release);
    assert_eq!(script.next_write().1, 1.0);
}
