//! Rules 27 to 30: several Leases among the same pods.

use std::time::Duration;

use simulator::election::Sharing::{self, Slots, Spread};
use simulator::{Act, Edit, Fleet, PodSpec, Weather, fleet_storm};

use crate::{A, AT_ONCE, B, C, D, secs, step_down, usual};

/// The first `running` have joined in their order.
fn fleet(
    sharing: Sharing,
    leases: usize,
    specs: &[PodSpec],
    running: usize,
    script: impl Fn(&mut Fleet),
) {
    for seed in 0..5 {
        let mut fleet = Fleet::new(seed, sharing, leases, specs);
        for pod in 0..running {
            fleet.act(pod, Act::Start);
            fleet.run_for(secs(6.0));
        }
        script(&mut fleet);
        check(&fleet, true, "nothing is broken");
    }
}

#[track_caller]
fn check(fleet: &Fleet, holds: bool, what: &str) {
    let (violation, leaders) = (fleet.violation(), fleet.leaders());
    assert!(
        holds && violation.is_none(),
        "expected that {what}; the referee says {violation:?}, with {leaders:?}"
    );
}

#[track_caller]
fn leads_within(fleet: &mut Fleet, seconds: f64, leads: &[usize]) {
    let met = fleet.run_until(secs(seconds), |it| it.leads() == leads);
    check(
        fleet,
        met,
        &format!("they lead {leads:?} within {seconds} s"),
    );
}

#[track_caller]
fn nothing_moves(fleet: &mut Fleet, seconds: f64) {
    let leaders = fleet.leaders();
    let moved = fleet.run_until(secs(seconds), |it| it.leaders() != leaders);
    check(fleet, !moved, "nothing moves");
}

fn preempting(priority: u16) -> PodSpec {
    PodSpec {
        priority,
        preempt_after: Some(secs(10.0)),
        ..usual()
    }
}

#[test]
fn every_fleet_storm_keeps_the_promises() {
    let number = |name| Some(std::env::var(name).ok()?.parse::<u64>().expect("a number"));
    let (only, runs) = (number("FLEET_SEED"), number("SIM_RUNS").unwrap_or(500));
    let changes = |seed| {
        let fleet = fleet_storm::run(seed, only.is_some());
        if let Some(violation) = fleet.violation() {
            panic!(
                "{}\nbroken: {violation}\nFLEET_SEED={seed} replays it",
                fleet.transcript()
            );
        }
        fleet.changes_of_leader()
    };
    if let Some(seed) = only {
        changes(seed);
        return;
    }
    let changes: usize = (0..runs).map(changes).sum();
    println!("{runs} runs, {changes} changes of leader");
    assert!(changes > runs as usize * 3, "the storms are too mild");
}

#[test]
fn pods_that_start_together_share_new_leases() {
    fleet(Spread, 6, &[usual(); 3], 0, |fleet| {
        [A, B, C]
            .into_iter()
            .for_each(|pod| fleet.act(pod, Act::Start));
        leads_within(fleet, 1.1, &[2, 2, 2]);
    });
}

#[test]
fn released_leases_go_to_those_who_lead_fewest() {
    fleet(Spread, 12, &[usual(); 4], 4, |fleet| {
        leads_within(fleet, 0.0, &[12, 0, 0, 0]);
        nothing_moves(fleet, 60.0);
        fleet.act(A, Act::Stop);
        leads_within(fleet, 12.0 * AT_ONCE, &[0, 4, 4, 4]);
        fleet.act(D, Act::Crash);
        leads_within(fleet, 15.0 + AT_ONCE, &[0, 6, 6, 0]);
    });
}

#[test]
fn a_dead_pod_that_leads_fewer_costs_half_a_beat_for_all() {
    fleet(Spread, 8, &[usual(); 3], 3, |fleet| {
        fleet.act(C, Act::Crash);
        fleet.act(A, Act::Stop);
        leads_within(fleet, 1.0 + AT_ONCE, &[0, 8, 0]);
    });
}

#[test]
fn a_priority_counts_before_the_number_of_leads() {
    let better = PodSpec {
        priority: 200,
        ..usual()
    };
    fleet(Spread, 3, &[usual(), better, usual()], 3, |fleet| {
        fleet.act(A, Act::Stop);
        leads_within(fleet, AT_ONCE, &[0, 3, 0]);
    });
}

#[test]
fn leads_move_one_at_a_time_until_they_are_even() {
    fleet(Spread, 8, &[preempting(100); 3], 1, |fleet| {
        fleet.act(B, Act::Start);
        nothing_moves(fleet, 10.0);
        leads_within(fleet, 12.0, &[4, 4, 0]);
        fleet.act(C, Act::Start);
        let is_two = |it: &Fleet| it.leaders().iter().filter(|it| it.is_none()).count() > 1;
        let two_moved = fleet.run_until(secs(30.0), is_two);
        check(
            fleet,
            !two_moved && fleet.leads() == [3, 3, 2],
            "one moves at a time",
        );
        check(
            fleet,
            fleet.changes_of_leader() == 8 + 4 + 2,
            "one moves at a time, and no more than needed",
        );
        nothing_moves(fleet, 700.0);
    });
}

#[test]
fn two_holders_do_not_both_give_way_to_a_pod_that_needs_one() {
    fleet(Spread, 4, &[preempting(100); 3], 2, |fleet| {
        leads_within(fleet, 15.0, &[2, 2, 0]);
        fleet.act(C, Act::Start);
        leads_within(fleet, 15.0, &[1, 2, 1]);
        nothing_moves(fleet, 60.0);
    });
}

#[test]
fn pods_with_different_lists_do_not_hand_a_lead_back_and_forth() {
    fleet(Spread, 5, &[preempting(100); 2], 0, |fleet| {
        (2..5).for_each(|lease| fleet.act_in(lease, A, Act::Weather(Weather::cut_off())));
        fleet.act(A, Act::Start);
        leads_within(fleet, 2.0, &[2, 0]);
        fleet.act(B, Act::Start);
        leads_within(fleet, 20.0, &[1, 4]);
        nothing_moves(fleet, 60.0);
    });
}

#[test]
fn a_spare_takes_a_slot_in_one_write_and_two_slots_go_to_two_pods() {
    fleet(Slots, 2, &[usual(); 5], 5, |fleet| {
        leads_within(fleet, 0.0, &[1, 1, 0, 0, 0]);
        fleet.act(A, Act::Stop);
        leads_within(fleet, AT_ONCE, &[0, 1, 0, 0, 1]);
        fleet.run_for(secs(5.0));
        [B, 4].into_iter().for_each(|pod| fleet.act(pod, Act::Stop));
        leads_within(fleet, 2.0 * AT_ONCE, &[0, 0, 1, 1, 0]);
    });
}

#[test]
fn a_better_spare_replaces_only_the_worst_holder() {
    let specs = [100, 50, 150, 200].map(preempting);
    fleet(Slots, 3, &specs, 4, |fleet| {
        leads_within(fleet, 10.0, &[1, 0, 1, 1]);
        nothing_moves(fleet, 60.0);
        let lost_none = fleet
            .leases
            .iter()
            .all(|it| it.lease().unwrap().notes.history.as_ref().unwrap().len() <= 2);
        check(fleet, lost_none, "one moves at a time");
    });
}

#[test]
fn a_restarted_pod_reads_all_slots_before_it_takes_one() {
    fleet(Slots, 2, &[usual()], 1, |fleet| {
        let own = fleet.leaders().iter().position(Option::is_some).unwrap();
        fleet.act_in(own, A, Act::Hold("job", Duration::MAX));
        fleet.act(A, Act::Crash);
        fleet.act_in(own, A, Act::Weather(Weather::cut_off()));
        fleet.act(A, Act::Start);
        nothing_moves(fleet, 5.0);
        fleet.act_in(own, A, Act::Weather(Weather::default()));
        leads_within(fleet, 8.0, &[1]);
        check(
            fleet,
            fleet.leaders()[own] == Some(A),
            "it has its slot back",
        );
    });
}

#[test]
fn a_pod_that_two_slots_name_at_its_start_comes_to_lead_in_one() {
    fleet(Slots, 2, &[usual(); 2], 2, |fleet| {
        let other = fleet
            .leaders()
            .iter()
            .position(|it| *it == Some(B))
            .unwrap();
        [A, B]
            .into_iter()
            .for_each(|pod| fleet.act(pod, Act::Crash));
        fleet.edit(other, Edit::Holder(Some(fleet.leases[0].identity(A))));
        fleet.act(A, Act::Start);
        nothing_moves(fleet, 12.0);
        leads_within(fleet, 2.0, &[1, 0]);
        nothing_moves(fleet, 60.0);
    });
}

#[test]
fn a_pod_that_a_slot_names_by_an_edit_takes_no_other() {
    fleet(Slots, 2, &[usual(); 2], 1, |fleet| {
        let own = fleet.leaders().iter().position(Option::is_some).unwrap();
        fleet.act(A, step_down(5.0, None));
        fleet.run_for(secs(1.0));
        fleet.edit(own, Edit::Holder(Some(fleet.leases[0].identity(A))));
        leads_within(fleet, 16.0, &[1, 0]);
        check(
            fleet,
            fleet.leaders()[own] == Some(A),
            "it has its slot back",
        );
    });
}

#[test]
fn a_takeover_on_its_way_keeps_the_pod_from_other_slots() {
    fleet(Slots, 2, &[usual(); 3], 3, |fleet| {
        let first = fleet
            .leaders()
            .iter()
            .position(|it| *it == Some(A))
            .unwrap();
        fleet.leases[first].hold_up_next_write(C, secs(0.5));
        fleet.act(A, Act::Stop);
        fleet.run_for(secs(0.1));
        fleet.act(B, Act::Stop);
        nothing_moves(fleet, 0.3);
        leads_within(fleet, 0.2, &[0, 0, 1]);
    });
}

#[test]
fn a_lost_takeover_and_an_edit_do_not_keep_a_pod_from_both_slots() {
    fleet(Slots, 2, &[usual()], 1, |fleet| {
        fleet.act(A, step_down(1.0, None));
        fleet.run_for(secs(0.5));
        fleet.act_in(0, A, Act::Weather(Weather::cut_off()));
        fleet.act_in(1, A, step_down(2.0, None));
        fleet.run_for(secs(1.0));
        fleet.edit(1, Edit::Holder(Some(fleet.leases[0].identity(A))));
        fleet.run_for(secs(0.1));
        fleet.act_in(0, A, Act::Weather(Weather::default()));
        leads_within(fleet, 2.0, &[1]);
    });
}

#[test]
fn a_pod_that_two_slots_name_comes_to_lead_though_its_release_failed() {
    fleet(Slots, 2, &[usual(); 2], 2, |fleet| {
        let other = fleet.leaders().iter().position(|it| *it == Some(B));
        [A, B]
            .into_iter()
            .for_each(|pod| fleet.act(pod, Act::Crash));
        let named = Edit::Holder(Some(fleet.leases[0].identity(A)));
        fleet.edit(other.unwrap(), named);
        fleet.act(A, Act::Start);
        fleet.run_for(secs(1.0));
        fleet.act(A, Act::Weather(Weather::cut_off()));
        fleet.run_for(secs(30.0));
        fleet.act(A, Act::Weather(Weather::default()));
        leads_within(fleet, 300.0, &[1, 0]);
    });
}
