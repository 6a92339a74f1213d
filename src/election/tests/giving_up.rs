//! Rule 12, with holds and the health gate.

use super::*;

fn step_down(pause: f64) -> Input {
    Input::StepDown {
        pause: secs(pause),
        successor: None,
    }
}

#[test]
fn a_signal_answers_false_releases_and_stops() {
    let mut story = Story::leading();
    story.tell(Input::Stop);
    let release = story.sent();
    assert!(story.token().is_none() && draft(&release).spec.is_release());
    story.commit(&release, 12);
    assert_eq!(story.election.role(), Role::Stopped);
}

#[test]
fn a_follower_stops_at_once_and_touches_nothing() {
    let mut story = Story::following();
    story.tell(Input::Stop);
    assert_eq!(
        (story.election.role(), story.outbox.len()),
        (Role::Stopped, 0)
    );
}

#[test]
fn a_release_that_loses_to_our_own_renewal_is_sent_again() {
    let mut story = Story::leading();
    let renewal = story.next();
    story.tell(Input::Stop);
    story.sent();
    story.commit(&renewal, 12);
    let again = story.sent();
    assert!(draft(&again).spec.is_release() && draft(&again).base == Some(stored(&renewal, 12)));
}

#[test]
fn a_takeover_in_flight_at_a_signal_is_released_without_leading() {
    let mut story = Story::first_seeing(Answer::Found(released(9)));
    let take = story.sent();
    story.tell(Input::Stop);
    story.commit(&take, 10);
    assert!(story.token().is_none() && draft(&story.sent()).spec.is_release());
}

#[test]
fn a_release_is_tried_for_two_periods() {
    let mut story = Story::leading();
    story.tell(Input::Stop);
    story.wait(3.99);
    assert_eq!(story.election.role(), Role::GivingUp(Reason::Signal));
    story.wait(0.01);
    assert_eq!(story.election.role(), Role::Stopped);
}

#[test]
fn after_a_release_that_is_still_in_flight_only_a_write_that_excludes_it_leads() {
    let mut story = Story::leading();
    story.tell(step_down(0.0));
    let release = story.sent();
    story.wait(4.0);
    let (write, _) = std::iter::repeat_with(|| story.next_write())
        .find(|(write, _)| !draft(write).spec.is_release())
        .unwrap();
    assert!(story.token().is_none() && draft(&write).base == draft(&release).base);
    story.commit(&write, 12);
    assert_eq!(story.token(), Some(12));
}

#[test]
fn a_late_takeover_during_a_pause_is_released() {
    let mut story = Story::first_seeing(Answer::Found(released(9)));
    let take = story.sent();
    story.tell(step_down(60.0));
    story.wait(10.0);
    story.outbox.clear();
    story.see(stored(&take, 10));
    assert!(story.token().is_none() && draft(&story.sent()).spec.is_release());
}

#[test]
fn renewals_go_on_until_the_holds_end() {
    let mut story = Story::leading();
    story.hold("job", 3.0).unwrap();
    story.tell(Input::Stop);
    let renewal = story.next();
    assert!(story.token().is_none() && !draft(&renewal).spec.is_release());
    story.commit(&renewal, 12);
    let (release, after) = story.next_write();
    assert!(draft(&release).spec.is_release() && after == 1.0);
}

#[test]
fn a_hold_must_fit_in_the_claim() {
    let mut story = Story::leading();
    story.wait(1.0);
    assert_eq!(
        story.hold("job", 12.5),
        Err(Denial::TooLong {
            longest: secs(12.0)
        })
    );
    assert_eq!(story.hold("job", 12.0).unwrap().token, 10);
    assert_eq!(Story::following().hold("job", 1.0), Err(Denial::NotLeader));
}

#[test]
fn extending_a_hold_never_shortens_it() {
    let mut story = Story::leading();
    assert_eq!(story.hold("job", 9.0), story.hold("job", 1.0));
}

#[test]
fn a_drain_extends_running_holds_up_to_its_timeout_and_takes_no_new_ones() {
    let mut story = Story::leading();
    story.hold("job", 5.0).unwrap();
    story.tell(step_down(5.0));
    assert_eq!(story.hold("new", 1.0), Err(Denial::Draining));
    for version in 12..20 {
        assert!(story.hold("job", 5.0).unwrap().draining);
        let renewal = story.next();
        story.commit(&renewal, version);
    }
    assert_eq!(
        story.hold("job", 5.0),
        Err(Denial::TooLong { longest: secs(4.0) })
    );
}

#[test]
fn holds_are_limited_and_expired_ones_make_room() {
    let mut story = Story::leading();
    for name in 0..MOST_HOLDS {
        story.hold(&name.to_string(), 1.0).unwrap();
    }
    assert_eq!(story.hold("more", 1.0), Err(Denial::TooMany));
    story.hold("0", 1.0).unwrap();
    story.wait(1.0);
    story.hold("more", 1.0).unwrap();
}

#[test]
fn a_step_down_pauses_a_follower_until_another_ends_the_pause() {
    let mut story = Story::following();
    story.tell(Input::StepDown {
        pause: Duration::MAX,
        successor: None,
    });
    story.see(released(6));
    assert!(story.outbox.is_empty());
    story.tell(step_down(0.0));
    assert_eq!(draft(&story.sent()).base, Some(released(6)));
}

#[test]
fn a_doubtful_app_keeps_a_lead_but_takes_none() {
    let mut leader = Story::leading();
    leader.tell(Input::Fitness(Fitness::Doubtful));
    assert_eq!(leader.token(), Some(10));
    leader.tell(Input::Fitness(Fitness::Unfit));
    assert!(draft(&leader.sent()).spec.is_release());

    let mut follower = Story::following();
    follower.tell(Input::Fitness(Fitness::Doubtful));
    follower.see(released(6));
    assert!(follower.outbox.is_empty());
}
