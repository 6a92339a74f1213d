use std::fs;
use std::time::Instant;

use rig::{Chaos, Process, Rig, Sidecar, Signal, secs, stays, wait, wait_for};

use super::{Sent, leasehold, patient_leader, step_down};
use crate::{SHORT_LEASE, follower, leader, quick_rig, rig};

/// Appends `pod token pid` to the shared file for ever.
pub const WORK: &str =
    r#"while :; do echo "$POD_NAME $LEASEHOLD_FENCING_TOKEN $$" >>"$WORK_FILE"; sleep 0.1; done"#;

pub fn exec(rig: &Rig, sidecar: &Sidecar, stop_timeout: &str, script: &str) -> Process {
    let mut command = leasehold(sidecar, "exec");
    command.args(["--stop-timeout", stop_timeout, "--", "sh", "-c", script]);
    command.env("WORK_FILE", rig.folder().join("work"));
    rig.spawn(&format!("{}-exec", sidecar.id()), &mut command)
}

/// A worker that only SIGKILL stops, in a child of the command.
pub fn stubborn(rig: &Rig, sidecar: &Sidecar) -> Process {
    exec(
        rig,
        sidecar,
        "1s",
        &format!("(trap '' TERM; {WORK}) & wait"),
    )
}

#[derive(Clone, Debug, PartialEq)]
pub struct Run {
    pub pod: String,
    pub token: u64,
    pub pid: u32,
}

fn lines(rig: &Rig) -> Vec<Run> {
    let text = fs::read_to_string(rig.folder().join("work")).unwrap_or_default();
    let parse = |line: &str| {
        let mut words = line.strip_suffix('\n')?.split(' ');
        Some(Run {
            pod: words.next()?.to_owned(),
            token: words.next()?.parse().unwrap(),
            pid: words.next()?.parse().unwrap(),
        })
    };
    text.split_inclusive('\n').filter_map(parse).collect()
}

/// Fails if two runs' lines interleave, or a token does not rise with a change of pod.
#[track_caller]
pub fn runs(rig: &Rig) -> Vec<Run> {
    let mut runs = lines(rig);
    runs.dedup();
    for (index, run) in runs.iter().enumerate().skip(1) {
        let before = &runs[index - 1];
        assert!(!runs[..index].contains(run), "interleaved: {runs:?}");
        assert!(
            run.token >= before.token + u64::from(run.pod != before.pod),
            "{runs:?}"
        );
    }
    runs
}

/// Waits for several new lines from this pod, and gives the last.
#[track_caller]
pub fn wait_for_work(rig: &Rig, pod: &str) -> Run {
    let before = lines(rig).len();
    wait_for(&format!("{pod} works"), || {
        let new = lines(rig).split_off(before);
        new.into_iter().filter(|run| run.pod == pod).nth(4)
    })
}

#[track_caller]
pub fn wait_for_output(process: &Process, text: &str) {
    wait(&format!("it prints {text}"), || {
        process.stdout().contains(text)
    });
}

#[test]
fn the_work_moves_with_the_lead_and_comes_back() {
    let rig = rig();
    let a = patient_leader(&rig);
    let b = follower(&rig, "b", &a);
    let workers = [stubborn(&rig, &a), stubborn(&rig, &b)];
    assert_eq!(wait_for_work(&rig, "a").token, a.wait_to_lead());

    step_down(&a, "for=forever").ok();
    assert_eq!(wait_for_work(&rig, "b").token, b.wait_to_lead());
    step_down(&a, "for=0s").ok();
    b.terminate();
    wait_for_work(&rig, "a");
    assert_eq!(runs(&rig).len(), 3);
    assert!(workers.iter().all(Process::is_running));
}

#[test]
fn a_handover_waits_for_the_clean_up_of_the_whole_group() {
    let rig = rig();
    let a = patient_leader(&rig);
    let go_on = rig.folder().join("work");
    let script = r#"(trap 'echo stopping; until [ -e "$WORK_FILE" ]; do sleep 0.1; done; exit' TERM
        echo started; while :; do sleep 0.1; done) & wait"#;
    let worker = exec(&rig, &a, "200s", script);
    wait_for_output(&worker, "started");

    let stepping_down = Sent::to(a.api().address(), "POST /step-down?for=forever");
    wait_for_output(&worker, "stopping");
    stays(secs(2), "a drains", || a.status().state == "draining");
    fs::write(go_on, "").unwrap();
    assert_eq!(stepping_down.answer().0, 200);
}

#[cfg(target_os = "linux")]
#[test]
fn work_that_left_the_group_is_stopped_too() {
    let rig = rig();
    let a = patient_leader(&rig);
    let b = follower(&rig, "b", &a);
    let work = WORK.replace('"', "\\\"").replace('$', "\\$");
    let script = format!("timeout 120 sh -c \"trap '' TERM; {work}\" & wait");
    let _workers = [exec(&rig, &a, "1s", &script), stubborn(&rig, &b)];
    wait_for_work(&rig, "a");
    step_down(&a, "for=forever").ok();
    wait_for_work(&rig, "b");
    assert_eq!(runs(&rig).len(), 2);
}

#[test]
fn a_command_that_ends_on_sigquit_during_a_handover_ends_exec() {
    let rig = rig();
    let a = patient_leader(&rig);
    let script =
        "trap 'echo stopping' TERM; trap 'exit 7' QUIT; echo started; while :; do sleep 0.1; done";
    let worker = exec(&rig, &a, "200s", script);
    wait_for_output(&worker, "started");
    let _stepping_down = Sent::to(a.api().address(), "POST /step-down?for=forever");
    wait_for_output(&worker, "stopping");
    worker.signal(Signal::QUIT);
    assert_eq!(worker.wait_for_exit(), Some(7));
}

/// Whatever `disturb` does to the leader's pod, its work ends before the successor's begins.
fn work_ends_in_time(disturb: fn(&Sidecar, &Process)) -> (Process, Sidecar, Rig) {
    let rig = quick_rig();
    let a = leader(&rig, "a");
    let b = follower(&rig, "b", &a);
    let (worker, _successor) = (stubborn(&rig, &a), stubborn(&rig, &b));
    wait_for_work(&rig, "a");
    disturb(&a, &worker);
    wait_for_work(&rig, "b");
    assert_eq!(runs(&rig).pop().unwrap().pod, "b");
    (worker, a, rig)
}

#[test]
fn a_frozen_sidecar_changes_nothing() {
    let (worker, _a, _rig) = work_ends_in_time(|a, _| a.freeze());
    assert!(worker.is_running());
}

#[test]
fn a_hold_that_runs_out_begins_with_sigterm_and_a_warning() {
    let rig = rig();
    let a = leader(&rig, "a");
    let script = "trap 'echo stopping; exit' TERM; echo started; while :; do sleep 0.1; done";
    let worker = exec(&rig, &a, "8s", script);
    wait_for_output(&worker, "started");
    a.freeze();
    wait_for_output(&worker, "stopping");
    wait("it warns", || {
        worker.stderr().contains("its hold cannot be extended")
    });
}

#[test]
fn a_dead_sidecar_changes_nothing() {
    work_ends_in_time(|a, _| a.kill());
}

#[test]
fn a_frozen_exec_loses_its_command_and_waits_to_lead_when_it_wakes() {
    let (worker, _a, rig) = work_ends_in_time(|a, worker| {
        worker.signal(Signal::STOP);
        step_down(a, "for=forever").ok();
    });
    worker.signal(Signal::CONT);
    wait("it waits again", || {
        worker.stderr().matches("waiting to lead").count() > 1
    });
    assert_eq!(runs(&rig).pop().unwrap().pod, "b");
}

#[test]
fn sigkill_takes_the_whole_group_down() {
    let rig = rig();
    let a = patient_leader(&rig);
    let worker = stubborn(&rig, &a);
    wait_for_work(&rig, "a");
    worker.kill();
    // The output ends only with the last process that shares it.
    assert_eq!(worker.finish().code, None);
}

#[test]
fn a_sidecar_restart_leaves_the_command_running_with_its_token() {
    let rig = rig().with_lease_duration(20);
    let a = leader(&rig, "a");
    let _worker = stubborn(&rig, &a);
    let run = wait_for_work(&rig, "a");
    a.restart();
    assert!(a.wait_to_lead() > run.token);
    stays(secs(18), "there is one run", || runs(&rig) == [run.clone()]);
    assert_eq!(wait_for_work(&rig, "a"), run);
}

#[test]
fn an_api_hiccup_leaves_the_command_running() {
    let rig = rig().with_lease_duration(30);
    let a = leader(&rig, "a");
    let _worker = stubborn(&rig, &a);
    let run = wait_for_work(&rig, "a");
    a.proxy().cut_off();
    a.wait_for_log("claim at risk");
    a.proxy().heal();
    stays(secs(14), "there is one run", || runs(&rig) == [run.clone()]);
    assert_eq!(wait_for_work(&rig, "a"), run);
}

#[test]
fn after_an_outage_the_command_starts_again() {
    let rig = quick_rig();
    let a = leader(&rig, "a");
    let worker = stubborn(&rig, &a);
    let first = wait_for_work(&rig, "a");
    a.proxy().cut_off();
    a.wait_for_state("unconfirmed");
    wait("the command ends", || {
        worker.stderr().contains("the command ended")
    });
    a.proxy().heal();
    let second = wait_for_work(&rig, "a");
    assert!(second.pid != first.pid && second.token == first.token);
}

#[test]
fn it_ends_with_the_commands_status_leaving_no_process_and_no_hold() {
    let rig = rig();
    let a = patient_leader(&rig);
    for (script, status) in [
        ("true", 0),
        ("sleep 1000 & exit 7", 7),
        ("kill -KILL $$", 137),
    ] {
        assert_eq!(exec(&rig, &a, "200s", script).finish().code, Some(status));
    }
    let folder = rig.folder().to_str().unwrap();
    for (program, status) in [("no-such-program", 127), (folder, 126)] {
        assert_eq!(
            rig.run(leasehold(&a, "exec").args(["--stop-timeout=200s", "--", program]))
                .code,
            Some(status)
        );
    }
    // A hold for that stop timeout would outlast the wait.
    wait("no hold is left", || {
        a.metrics().value("leasehold_holds", &[]) == 0.0
    });
}

#[test]
fn signals_are_forwarded_and_sigterm_ends_it() {
    let rig = rig();
    let a = patient_leader(&rig);
    let b = follower(&rig, "b", &a);
    let script = "trap 'echo hup' HUP; trap 'echo usr1' USR1; trap 'exit 9' TERM
        echo started; while :; do sleep 0.1; done";
    let (working, waiting) = (exec(&rig, &a, "200s", script), exec(&rig, &b, "5s", script));
    wait_for_output(&working, "started");
    wait("it waits", || waiting.stderr().contains("waiting to lead"));
    for (signal, echo) in [(Signal::HUP, "hup"), (Signal::USR1, "usr1")] {
        waiting.signal(signal);
        working.signal(signal);
        wait_for_output(&working, echo);
    }
    for (worker, status) in [(working, 9), (waiting, 0)] {
        worker.signal(Signal::TERM);
        assert_eq!(worker.finish().code, Some(status));
    }
}

#[cfg(target_os = "linux")]
#[test]
fn orphans_are_reaped_and_a_killed_watchdog_is_replaced() {
    use rustix::process::{Pid, Resource, Rlimit, getrlimit, kill_process, prlimit};

    let rig = rig();
    let a = patient_leader(&rig);
    let script = "trap '' USR1; (sleep 1000 & echo $!); sleep 1000 &
        trap 'echo usr1' USR1; echo started; while :; do wait; done";
    let worker = exec(&rig, &a, "1s", script);
    wait_for_output(&worker, "started");
    let children = || -> Vec<i32> {
        let is_child = |pid: &i32| {
            let status = fs::read_to_string(format!("/proc/{pid}/status"));
            status.is_ok_and(|status| status.contains(&format!("PPid:\t{}\n", worker.pid())))
        };
        let entries = fs::read_dir("/proc").unwrap().flatten();
        let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        pids.filter(is_child).collect()
    };
    let watchdog = || {
        let command_line = |pid: &i32| fs::read_to_string(format!("/proc/{pid}/cmdline"));
        children()
            .into_iter()
            .find(|pid| command_line(pid).is_ok_and(|line| line.contains("exec-watchdog")))
    };
    let kill = |pid| kill_process(Pid::from_raw(pid).unwrap(), Signal::KILL).unwrap();

    let orphan = worker.stdout().lines().next().unwrap().parse().unwrap();
    wait("it is adopted", || children().contains(&orphan));
    kill(orphan);
    wait("it is reaped", || !children().contains(&orphan));

    let first = wait_for("there is a watchdog", watchdog);
    kill(first);
    let second = wait_for("there is another", || {
        watchdog().filter(|pid| *pid != first)
    });

    let limit_descriptors = |limit| {
        let (current, maximum) = (Some(limit), getrlimit(Resource::Nofile).maximum);
        let pid = Pid::from_raw(worker.pid().cast_signed());
        prlimit(pid, Resource::Nofile, Rlimit { current, maximum }).unwrap()
    };
    let usual = limit_descriptors(0).current.unwrap();
    kill(second);
    wait("a replacement fails", || {
        worker.stderr().contains("cannot replace the watchdog")
    });
    limit_descriptors(usual);
    wait("it is tried again", || watchdog().is_some());
    // It has its orders by the time that the next signal is forwarded.
    worker.signal(Signal::USR1);
    wait_for_output(&worker, "usr1");
    worker.kill();
    assert_eq!(worker.finish().code, None);
}

#[test]
fn a_stop_timeout_that_the_lease_cannot_cover_is_refused_on_a_follower_too() {
    let rig = rig();
    let a = leader(&rig, "a");
    let b = follower(&rig, "b", &a);
    let refused = exec(&rig, &b, "30s", "true").finish();
    assert_eq!(refused.code, Some(2));
    assert!(
        refused.stderr.contains("'--stop-timeout'") && refused.stderr.contains("use 8.75s or less")
    );
    assert_eq!(exec(&rig, &a, "8.75s", "true").finish().code, Some(0));
}

#[test]
fn it_waits_for_a_sidecar_that_starts_later() {
    let rig = rig();
    let a = rig.sidecar("a").build();
    let worker = exec(&rig, &a, "1s", "true");
    wait("it warns", || worker.stderr().contains("cannot get a hold"));
    a.start();
    assert_eq!(worker.finish().code, Some(0));
}

/// `SOAK_SECONDS` makes it longer, and `SOAK_SEED` repeats its faults.
#[test]
fn two_workers_never_interleave_under_the_faults_of_the_soak() {
    let seconds = std::env::var("SOAK_SECONDS")
        .ok()
        .filter(|text| !text.is_empty());
    let length = secs(seconds.map_or(60, |text| text.parse().unwrap()));
    let rig = quick_rig();
    let a = leader(&rig, "a");
    let b = follower(&rig, "b", &a);
    let workers = [stubborn(&rig, &a), stubborn(&rig, &b)];
    let mut chaos = Chaos::new(Chaos::seed(), secs(SHORT_LEASE));
    let start = Instant::now();
    while start.elapsed() < length {
        chaos.strike(&rig, &[&a, &b]);
        runs(&rig);
    }
    // Whatever the faults were, each worker gets a turn.
    for (next, other) in [(&a, &b), (&b, &a)] {
        step_down(next, "for=0s").ok();
        step_down(other, "for=forever").ok();
        wait_for_work(&rig, next.id());
    }
    println!(
        "{} runs wrote {} lines",
        runs(&rig).len(),
        lines(&rig).len()
    );
    assert!(workers.iter().all(Process::is_running));
}

#[test]
fn a_token_that_falls_starts_the_command_again() {
    let rig = crate::slow_rig().unobserved();
    let a = rig.sidecar("a").args(["--drain-timeout=600s"]).build();
    a.proxy().lengthen_versions(true);
    a.start();
    let _worker = exec(&rig, &a, "1s", WORK);
    let high = wait_for_work(&rig, "a").token;
    a.kill();
    a.proxy().lengthen_versions(false);
    a.start();
    let low = a.wait_to_lead();
    assert!(low < high);
    wait("it works with the new token", || {
        wait_for_work(&rig, "a").token == low
    });
}
