//! Rule 8: sidecars must not be the load that keeps an API server down. 300 Leases take 60% of it.

use simulator::{Act, Crowd, Weather};

use crate::{A, C, check, keeps_the_lead, script, secs, until_next_renewal, weather};

const LEASES: usize = 300;

/// Gives the seconds until it had settled, and the handshakes for each sidecar.
#[track_caller]
fn weather_it(blow: impl Fn(&mut Crowd)) -> (f64, f64) {
    let mut crowd = Crowd::new(LEASES);
    let before = crowd.capacity().handshakes;
    blow(&mut crowd);
    let took = crowd.settle(secs(60.0)).unwrap_or(secs(60.0));
    crowd.run_for(secs(20.0));
    let harm = (crowd.lapses, crowd.changes_of_leader(), crowd.violation());
    assert!(
        harm == (0, 0, None),
        "expected that no lead is lost, not {harm:?}"
    );
    let handshakes = crowd.capacity().handshakes - before;
    (took.as_secs_f64(), handshakes as f64 / (2 * LEASES) as f64)
}

#[test]
fn a_crowd_that_restarts_at_once_settles() {
    let (took, handshakes) = weather_it(Crowd::restart_all);
    assert!(
        took < 17.0 && handshakes < 3.0,
        "expected that it is brief, not {took} s and {handshakes} handshakes"
    );
}

#[test]
fn a_crowd_does_not_prolong_a_stall() {
    let (took, handshakes) = weather_it(|crowd| {
        crowd.stall(secs(4.0));
        crowd.run_for(secs(4.0));
    });
    assert!(
        took < 12.0 && handshakes < 3.5,
        "expected that it is brief, not {took} s and {handshakes} handshakes"
    );
}

#[test]
fn holders_whose_claims_have_lapsed_still_spare_a_slow_server() {
    let mut crowd = Crowd::new(LEASES);
    crowd.stall(secs(20.0));
    crowd.run_for(secs(20.0));
    let took = crowd.settle(secs(30.0));
    let harm = (crowd.changes_of_leader(), crowd.violation());
    assert!(
        took.is_some() && harm == (0, None),
        "expected that it settles with the same leaders, not {took:?} and {harm:?}"
    );
}

#[test]
fn a_holder_tries_in_every_beat_though_handshakes_stick() {
    script(|world| {
        until_next_renewal(world);
        let stuck = Weather {
            stuck_handshakes: 1.0,
            ..Weather::cut_off()
        };
        weather(world, A, stuck);
        keeps_the_lead(world, 5.5);
        world.act(A, Act::Weather(Weather::default()));
        let renewed = world.run_until(secs(2.02), |it| {
            it.leader_renewed_since(it.time - secs(1.0))
        });
        check(world, renewed, "it renews within a beat");
    });
}

#[test]
fn after_a_late_answer_a_follower_lets_holders_go_first() {
    script(|world| {
        let late = Weather {
            lateness: secs(0.6),
            ..Weather::default()
        };
        weather(world, C, late);
        world.act(C, Act::Start);
        world.run_until(secs(5.0), |it| it.report(C).is_some_and(|it| it.ready));
        let sent = world.sent(C).len();
        world.run_for(secs(1.15));
        check(world, world.sent(C).len() == sent, "its listing waits");
        world.run_for(secs(0.1));
        check(world, world.sent(C).len() == sent + 1, "it lists itself");
    });
}

/// Or the holders of pods that start together would all renew together from then on.
#[test]
fn a_pod_that_joins_does_not_shift_the_renewals() {
    script(|world| {
        until_next_renewal(world);
        let before = world.time;
        world.act(C, Act::Start);
        world.run_for(secs(7.0));
        until_next_renewal(world);
        let shift = (world.time - before).abs_diff(secs(8.0));
        check(world, shift < secs(0.1), "it keeps its place in the period");
    });
}
