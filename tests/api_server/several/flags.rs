use crate::rig;

#[test]
fn what_needs_one_election_is_refused_with_the_reason() {
    let rig = rig();
    let pod = rig.sidecar("a").env("LEASEHOLD_LEASE", "").build();
    let many = Vec::from_iter((0..65).map(|it| format!("job-{it}"))).join(",");
    let (many, long) = (
        format!("--leases={many}"),
        format!("--lease={} --slots=11", "a".repeat(251)),
    );
    for (flags, reason) in [
        (
            "--leases=a,b --service=web",
            "'--service' can only mean one",
        ),
        ("--leases=a,b --label=role", "'--label' can only mean one"),
        (
            "--leases=a,b --proxy=:81=localhost:80",
            "'--proxy' can only mean one",
        ),
        (
            "--leases=a,b --leader-file=x",
            "'--leader-file' can only mean one",
        ),
        (
            "--lease=a --slots=2 --service=web",
            "'--service' is made for one",
        ),
        (
            "--lease=a --slots=2 --label=role",
            "'--label' is made for one",
        ),
        (
            "--lease=a --slots=2 --proxy=:81=localhost:80",
            "'--proxy' is made for one",
        ),
        (
            "--lease=a --slots=2 --app-health=supervised",
            "supervised' is made for one",
        ),
        ("--lease=a --leases=b,c", "not both"),
        ("--lease=a,b", "use '--leases'"),
        (
            "--leases=a,b --slots=2",
            "'--slots' goes with one '--lease'",
        ),
        ("--slots=2", "'--lease' is missing"),
        ("--lease=a --slots=0", "from 1 to 64"),
        ("--lease=a --slots -1", "from 1 to 64"),
        ("--lease=a --slots=65", "from 1 to 64"),
        ("--leases=a,b,a", "'a' is given twice"),
        ("--leases=a,B", "in 'B'"),
        ("--leases=,", "1 to 64 names"),
        (&many, "1 to 64 names"),
        (&long, "room for a number"),
    ] {
        let output = rig.run(pod.command().args(flags.split(' ')));
        assert_eq!(output.code, Some(2), "{flags}: {output:?}");
        assert!(output.stderr.contains(reason), "{flags}: {output:?}");
    }
    assert!(pod.proxy().requests().is_empty());
}

#[test]
fn a_list_is_read_as_people_write_it() {
    let rig = rig();
    let builder = rig.sidecar("a").leases(&["mail", "report", "gc"]);
    let a = builder
        .env("LEASEHOLD_LEASES", " mail, report\r\ngc,\n")
        .start();
    super::wait_for_spread(&[&a], &[3]);
    assert_eq!(super::led(&a), ["mail", "report", "gc"]);
}
