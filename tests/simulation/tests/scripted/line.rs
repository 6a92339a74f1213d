//! Rules 24 to 26, and the history: who leads next, and why.

use super::*;

fn priorities<const PODS: usize>(priorities: [u16; PODS]) -> [PodSpec; PODS] {
    priorities.map(|priority| PodSpec {
        priority,
        ..usual()
    })
}

fn preempting<const PODS: usize>(of: [u16; PODS]) -> [PodSpec; PODS] {
    let preempt_after = Some(secs(60.0));
    priorities(of).map(|spec| PodSpec {
        preempt_after,
        ..spec
    })
}

fn switchover(world: &mut World, to: &str) {
    world.edit(Edit::Switchover(to.into()));
}

fn is_asked(world: &World) -> bool {
    world
        .lease()
        .is_some_and(|it| it.notes.switchover.is_some())
}

fn history(world: &World) -> Vec<String> {
    let history = world.lease().and_then(|it| it.notes.history.clone());
    let tell = |it: &Change| {
        format!(
            "{} {} {}",
            it.from.as_deref().unwrap_or("-"),
            it.to,
            it.reason
        )
    };
    history.unwrap_or_default().iter().map(tell).collect()
}

#[track_caller]
fn last_change_is(world: &World, change: &str) {
    let history = history(world);
    let is_last = history.last().is_some_and(|last| last == change);
    check(
        world,
        is_last,
        &format!("the history ends in '{change}': {history:?}"),
    );
}

#[test]
fn the_highest_priority_takes_a_release_and_the_others_send_nothing() {
    among(&priorities([100, 200, 150, 150]), 4, |world| {
        let before = [world.sent(C).len(), world.sent(D).len()];
        world.act(A, Act::Stop);
        leads_after(world, &[B], 0.0..=AT_ONCE);
        keeps_the_lead(world, 30.0);
        let after = [world.sent(C).len(), world.sent(D).len()];
        check(world, after == before, "the others sent nothing");
    });
}

#[test]
fn the_highest_priority_takes_over_as_the_lease_expires_though_the_holder_was_higher() {
    among(&priorities([300, 200, 100]), 3, |world| {
        until_next_renewal(world);
        world.act(A, Act::Crash);
        leads_after(world, &[B], 14.99..=15.0 + AT_ONCE);
    });
}

#[test]
fn after_an_outage_that_the_holder_did_not_survive_the_line_still_counts() {
    among(&priorities([100, 200, 100]), 3, |world| {
        world.set_health(Health::Frozen);
        world.act(A, Act::Crash);
        world.run_for(secs(20.0));
        world.set_health(Health::Well);
        leads_after(world, &[B], 0.0..=4.1);
    });
}

#[test]
fn among_equals_the_latest_to_join_is_first_and_a_restart_keeps_its_place() {
    among(&[usual(); 3], 3, |world| {
        restart(world, B);
        world.run_for(secs(5.0));
        world.act(A, Act::Stop);
        leads_after(world, &[C], 0.0..=AT_ONCE);
    });
}

#[test]
fn a_dead_pod_ahead_costs_half_a_beat_or_a_twentieth_and_all_of_them_two_beats() {
    for (ahead, wait) in [(&[200][..], 1.0), (&[100], 0.1), (&[200; 6], 4.0)] {
        let all = [100, 100].iter().chain(ahead);
        let specs = Vec::from_iter(all.map(|it| priorities([*it])[0]));
        among(&specs, specs.len(), |world| {
            (C..specs.len()).for_each(|pod| world.act(pod, Act::Crash));
            world.act(A, Act::Stop);
            leads_after(world, &[B], wait..=wait + AT_ONCE);
            world.run_for(secs(20.0));
            check(
                world,
                listed(world) == "b",
                "those who missed their turn are dropped",
            );
        });
    }
}

#[test]
fn a_pod_goes_by_its_present_priority_and_not_by_its_entry() {
    among(&priorities([100, 300, 200]), 3, |world| {
        until_next_renewal(world);
        world.act(A, Act::Crash);
        // This uses up the last invitation.
        world.act(C, Act::Priority(Some(201)));
        world.run_for(secs(1.0));
        world.act(B, Act::Priority(Some(1)));
        leads_after(world, &[C], 14.9..=15.0 + AT_ONCE);
    });
}

#[test]
fn the_last_holder_stands_last_and_a_new_pod_of_its_name_does_not() {
    among(&priorities([200, 100]), 2, |world| {
        world.act(A, step_down(0.0, None));
        leads_after(world, &[B], 0.0..=AT_ONCE);
    });
    among(&priorities([200, 100]), 2, |world| {
        until_next_renewal(world);
        world.act(A, Act::Replace);
        world.act(A, Act::Start);
        leads_after(world, &[A], 15.0..=15.0 + AT_ONCE);
    });
}

#[test]
fn an_unlisted_pod_lets_only_higher_priorities_go_first() {
    for (listed, wait) in [(200, 1.0), (100, 0.0)] {
        among(&priorities([100, listed, 100]), 2, |world| {
            world.act(B, Act::Crash);
            world.act(A, Act::Stop);
            world.run_for(secs(1.0));
            world.act(C, Act::Start);
            leads_after(world, &[C], wait..=wait + AT_ONCE);
        });
    }
}

#[test]
fn priority_zero_never_leads_and_a_leader_that_gets_it_hands_over() {
    among(&priorities([100, 0]), 2, |world| {
        world.act(A, Act::Priority(Some(0)));
        let led = world.run_until(secs(60.0), |world| world.leader().is_some());
        check(world, !led, "nobody leads");
        let is_told = |pod| world.report(pod).is_some_and(|it| it.nobody_stands);
        check(
            world,
            is_told(A) && is_told(B),
            "both tell that nobody stands",
        );
        world.act(A, Act::Priority(None));
        leads_after(world, &[A], 0.0..=AT_ONCE);
    });
}

#[test]
fn a_better_pod_displaces_no_leader_by_default() {
    among(&priorities([1, 1000]), 2, |world| {
        keeps_the_lead(world, 1500.0)
    });
}

#[test]
fn a_better_pod_preempts_once_it_has_been_eligible_for_long_enough() {
    among(&preempting([100, 200, 100]), 1, |world| {
        world.act(C, Act::Start);
        keeps_the_lead(world, 100.0);
        world.act(B, Act::Start);
        keeps_the_lead(world, 50.0);
        world.act(B, Act::Fitness(Fitness::Doubtful));
        keeps_the_lead(world, 3.0);
        world.act(B, Act::Fitness(Fitness::Fit));
        leads_after(world, &[B], 60.0..=64.1);
        last_change_is(world, "a b preempted");
        let stands = world.report(A).is_some_and(|it| it.ineligible.is_none());
        check(world, stands, "the last leader does not pause");
        keeps_the_lead(world, 200.0);
    });
}

#[test]
fn a_better_pod_that_is_dead_costs_no_lead() {
    among(&preempting([100, 200]), 2, |world| {
        world.act(B, Act::Crash);
        keeps_the_lead(world, 100.0);
        check(world, listed(world) == "a", "it is dropped");
    });
}

#[test]
fn a_switchover_goes_to_its_target_or_to_the_first_in_line() {
    among(&priorities([100, 50, 200]), 3, |world| {
        switchover(world, "b");
        leads_after(world, &[B], 0.0..=AT_ONCE);
        last_change_is(world, "a b switchover");
        keeps_the_lead(world, 30.0);
        switchover(world, "any");
        leads_after(world, &[C], 0.0..=AT_ONCE);
        keeps_the_lead(world, 30.0);
    });
}

#[test]
fn a_switchover_to_anyone_passes_over_the_holder_that_has_just_expired() {
    among(&priorities([300, 200, 100]), 3, |world| {
        world.act(A, Act::Crash);
        leads_after(world, &[B], 13.0..=15.0 + AT_ONCE);
        switchover(world, "any");
        leads_after(world, &[C], 0.0..=AT_ONCE);
    });
}

#[test]
fn a_holder_does_not_hand_over_to_its_own_name() {
    among(&[usual()], 1, |world| {
        world.act(A, Act::Replace);
        world.act(A, Act::Start);
        leads_after(world, &[A], 15.0..=15.0 + AT_ONCE);
        for target in ["a", "any"] {
            switchover(world, target);
            keeps_the_lead(world, 2.1);
            check(world, !is_asked(world), "the request is removed");
        }
        check(world, listed(world) == "a a", "the old pod was listed");
    });
}

#[test]
fn a_switchover_to_a_pod_that_cannot_lead_is_refused_and_removed() {
    among(&priorities([100, 0]), 2, |world| {
        for target in ["b", "any", "a", "misspelt", ""] {
            switchover(world, target);
            keeps_the_lead(world, 2.1);
            check(world, !is_asked(world), "the request is removed");
        }
    });
}

#[test]
fn a_switchover_stays_while_the_holds_end_and_names_no_pod_that_has_stopped_standing() {
    among(&[usual(); 3], 3, |world| {
        world.act(A, Act::Hold("job", secs(10.0)));
        switchover(world, "b");
        world.run_for(secs(5.0));
        check(world, is_asked(world), "the request stays");
        world.act(B, Act::Fitness(Fitness::Unfit));
        leads_after(world, &[C], 4.9..=5.0 + AT_ONCE);
    });
}

#[test]
fn a_takeover_removes_a_switchover_that_was_never_answered() {
    among(&priorities([100, 200, 100]), 3, |world| {
        world.act(A, Act::Crash);
        switchover(world, "c");
        leads_after(world, &[B], 13.0..=15.0 + AT_ONCE);
        keeps_the_lead(world, 30.0);
    });
}

#[test]
fn the_history_tells_why_each_leader_went() {
    let forever = Act::StepDown {
        pause: Duration::MAX,
        successor: None,
    };
    let failed = Act::HandOver {
        reason: Reason::CommandFailed,
        pause: secs(5.0),
    };
    for (act, reason) in [
        (Act::Crash, "expired"),
        (Act::Stop, "pod_stopping"),
        (forever, "pod_stopping"),
        (step_down(5.0, None), "stepped_down"),
        (Act::Priority(Some(0)), "stepped_down"),
        (Act::Fitness(Fitness::Unfit), "app_unhealthy"),
        (failed, "command_failed"),
    ] {
        among(&[usual(); 2], 2, |world| {
            world.act(A, act.clone());
            leads_after(world, &[B], 0.0..=15.1);
            let expected = ["- a first".to_owned(), format!("a b {reason}")];
            check(
                world,
                history(world) == expected,
                &format!("the reason is {reason}"),
            );
        });
    }
    among(&[older(), usual()], 2, |world| {
        world.act(A, Act::Stop);
        leads_after(world, &[B], 0.0..=AT_ONCE);
        last_change_is(world, "a b released");
    });
}

#[test]
fn the_history_keeps_ten_changes_and_a_restart_or_a_lapse_is_none() {
    among(&[usual(); 2], 2, |world| {
        restart(world, A);
        world.run_for(secs(1.0));
        world.set_health(Health::Down);
        world.run_for(secs(30.0));
        world.set_health(Health::Well);
        leads_after(world, &[A], 0.0..=2.0);
        check(world, history(world) == ["- a first"], "nothing was added");
        for _ in 0..11 {
            world.run_for(secs(3.0));
            switchover(world, "any");
        }
        leads_after(world, &[B], 0.0..=AT_ONCE);
        check(world, history(world).len() == 10, "ten are kept");
        last_change_is(world, "a b switchover");
    });
}
