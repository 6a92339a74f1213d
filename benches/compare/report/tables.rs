//! The Markdown tables. A row whose section has not been run says so.

use std::collections::BTreeMap;

use super::time;
use crate::elector::Kind;
use crate::figures::{Figures, quantile};

/// leasehold's result, what it is compared with, and whether it meets the target.
type Cells = Option<(String, String, bool)>;
type Row = (&'static str, &'static str, fn(&Figures) -> Cells);

const NOT_RUN: &str = "not run";

pub fn all(figures: &Figures) -> String {
    let settings: Vec<_> = figures.settings.iter().map(String::as_str).collect();
    format!(
        "Measured with {}. Times are median / worst.\n\n{}\n{}\n{}\n{}\n{}",
        settings.join("; and in part with "),
        targets(figures),
        proxy(figures),
        faults(figures),
        crowd(figures),
        scale(figures)
    )
}

const TARGETS: &[Row] = &[
    ("Release to next holder", "1.2 × one write", |it| {
        near_the_floor(it, "handover.leasehold", 1.2)
    }),
    ("The same, with 20 candidates", "1.2 × one write", |it| {
        near_the_floor(it, "handover.20", 1.2)
    }),
    (
        "The same, with 18 of them paused",
        "1.2 × one write",
        |it| near_the_floor(it, "handover.20.apart", 1.2),
    ),
    ("A handover, against client-go", "100 × faster", |it| {
        let lead = it.median("handover.client-go")? / it.median("handover.leasehold")?;
        let theirs = client_go(spread(it, "handover.client-go"));
        Some((format!("{lead:.0} × faster"), theirs, lead >= 100.0))
    }),
    ("Takeover after a crash, past expiry", "15 / 100 ms", |it| {
        let name = "crash.leasehold";
        let met = it.median(name)? <= 15.0 && it.max(name)? <= 100.0;
        let theirs = client_go(spread(it, "crash.client-go"));
        Some((spread(it, name)?, theirs, met))
    }),
    ("1 s lease: last renewal to next holder", "1.1 s", |it| {
        alone(spread(it, "crash.1s")?, it.median("crash.1s")? <= 1100.0)
    }),
    ("1 s lease: false losses", "0", |it| {
        let (losses, length) = (it.sum("quiet.losses")?, length(it, "quiet")?);
        alone(format!("{losses} in {length}"), losses == 0.0)
    }),
    ("Leads lost with 30% of requests hanging", "0", |it| {
        let lost = |name| Some(format!("{} of {}", it.sum(name)?, it.samples(name)?.len()));
        let ours = format!("{} in {}", lost("hangs.leasehold")?, length(it, "hangs")?);
        let met = it.sum("hangs.leasehold")? == 0.0;
        Some((ours, client_go(lost("hangs.client-go")), met))
    }),
    ("Requests a minute: leader, follower", "30, 0", |it| {
        let rates = |kind: Kind| {
            let rate = |role| it.max(&kind.key(&format!("requests.{role}")));
            rate("leader").zip(rate("follower"))
        };
        let show = |(leader, follower): (f64, f64)| format!("{leader:.0}, {follower:.0}");
        let (ours, theirs) = (rates(Kind::Leasehold)?, rates(Kind::ClientGo));
        let met = ours.0.round() <= 30.0 && ours.1 == 0.0;
        Some((show(ours), client_go(theirs.map(show)), met))
    }),
    ("Peak RSS, anonymous RSS", "7, 1.5 MiB", |it| {
        memory(it, "memory")
    }),
    ("The same, after those hangs", "7, 1.5 MiB", |it| {
        memory(it, "hangs")
    }),
    ("Static binary, compressed image", "7.5, 3.5 MiB", |it| {
        let (binary, image) = (it.max("size.binary")?, it.max("size.image")?);
        let met = binary <= 7.5 && image <= 3.5;
        alone(format!("{binary:.2}, {image:.2} MiB"), met)
    }),
    ("Idle CPU: leader, follower", "1 millicore", |it| {
        let (leader, follower) = (it.max("cpu.leader")?, it.max("cpu.follower")?);
        let met = leader.max(follower) < 1.0;
        alone(format!("{leader:.2}, {follower:.2} millicores"), met)
    }),
    ("Start to first true answer", "50 ms", |it| {
        alone(spread(it, "start")?, it.median("start")? <= 50.0)
    }),
    ("`GET /leader` under wrk", "0.7 × nginx", |it| {
        let (ours, nginx) = (it.median("http.leasehold")?, it.median("http.nginx")?);
        let result = format!("{ours:.0} a second: {:.2} ×", ours / nginx);
        let theirs = format!("nginx: {nginx:.0} a second");
        Some((result, theirs, ours >= 0.7 * nginx))
    }),
    ("Meanwhile, the latest renewal", "100 ms late", |it| {
        let late = it.max("http.late")?.max(0.0);
        alone(format!("{} late", time(late)), late <= 100.0)
    }),
    ("Meanwhile, peak RSS", "7 MiB", |it| {
        let peak = it.max("http.memory")?;
        alone(format!("{peak:.1} MiB"), peak <= 7.0)
    }),
    ("`--proxy`: requests a second", "1 × HAProxy", |it| {
        beside_haproxy(it, "requests", 1.0)
    }),
    ("`--proxy`: bulk throughput", "0.9 × HAProxy", |it| {
        beside_haproxy(it, "bulk", 0.9)
    }),
    ("`--proxy`: an idle connection", "8 KiB", |it| {
        let idle = |path| it.max(&format!("proxy.{path}.leasehold.idle"));
        let most = idle("direct")?.max(idle("hop")?);
        alone(format!("{most:.1} KiB"), most <= 8.0)
    }),
    (
        "`--leases`: peak RSS for each further Lease",
        "150 KiB",
        |it| {
            let each = it.max("further_lease")?;
            alone(format!("{each:.0} KiB"), each <= 150.0)
        },
    ),
    ("A crowd: API server CPU for each sidecar", "1.5 ×", |it| {
        let (small, large) = ("crowd.small.cpu", "crowd.large.cpu");
        let ratio = it.mean(large)? / it.mean(small)?;
        let by_medians = it.median(large)? / it.median(small)?;
        let mean_and_range = |name| {
            let (least, most) = (quantile(it.samples(name)?, 0.0), it.max(name)?);
            Some(format!(
                "{:.1} ms ({least:.1} to {most:.1})",
                it.mean(name)?
            ))
        };
        Some((
            format!(
                "{ratio:.2} ×, or {by_medians:.2} × by medians: {}",
                mean_and_range(large)?
            ),
            format!("a sixth of the crowd: {}", mean_and_range(small)?),
            ratio <= 1.5,
        ))
    }),
    (
        "A crowd: time to settle, changes of leader",
        "30 s, 0",
        |it| {
            let (took, changes) = (
                it.max("crowd.large.settled")?,
                it.sum("crowd.large.changes")?,
            );
            alone(
                format!("{took:.1} s at worst, {changes}"),
                took <= 30.0 && changes == 0.0,
            )
        },
    ),
    (
        "Many Leases at rest: lapses, changes of leader",
        "0, 0",
        |it| {
            let both =
                |name| Some(it.sum(&format!("small.{name}"))? + it.sum(&format!("large.{name}"))?);
            let (lapses, changes) = (both("losses")?, both("changes")?);
            alone(format!("{lapses}, {changes}"), lapses + changes == 0.0)
        },
    ),
];

fn targets(figures: &Figures) -> String {
    let mut table = "| | leasehold | Beside it | Target | |\n|---|---|---|---|---|\n".to_owned();
    for (what, target, cells) in TARGETS {
        let (ours, theirs, verdict) = match cells(figures) {
            Some((ours, theirs, met)) => (ours, theirs, if met { "met" } else { "**missed**" }),
            None => (NOT_RUN.to_owned(), String::new(), ""),
        };
        table += &format!("| {what} | {ours} | {theirs} | {target} | {verdict} |\n");
    }
    table
}

fn near_the_floor(figures: &Figures, name: &str, most: f64) -> Cells {
    let floor = format!("{name}.floor");
    let ratio = figures.median(name)? / figures.median(&floor)?;
    Some((
        format!("{ratio:.2} ×: {}", spread(figures, name)?),
        format!("one Lease write: {}", spread(figures, &floor)?),
        ratio <= most,
    ))
}

fn beside_haproxy(figures: &Figures, load: &str, least: f64) -> Cells {
    let ratio = |path| {
        let rates = |who| figures.samples(&format!("proxy.{path}.{who}.{load}"));
        let rounds = rates("leasehold")?.iter().zip(rates("haproxy")?);
        let ratios = Vec::from_iter(rounds.map(|(ours, theirs)| ours / theirs));
        Some(quantile(&ratios, 0.5))
    };
    let (direct, hop) = (ratio("direct")?, ratio("hop")?);
    let result = format!("{direct:.2} ×, and {hop:.2} × over a hop");
    alone(result, direct.min(hop) >= least)
}

fn proxy(figures: &Figures) -> String {
    let head = "| Through the proxy | The leader's | HAProxy | A follower's | Two HAProxies |";
    let mut table = format!("{head}\n|---|---|---|---|---|\n");
    for (what, name, factor, decimals) in [
        ("Requests a second", "requests", 1.0, 0),
        ("CPU for each, µs", "requests.cpu", 1e6, 1),
        ("GiB a second", "bulk", 1.0, 2),
        ("CPU for each, ms", "bulk.cpu", 1e3, 0),
        ("New connections a second", "connections", 1.0, 0),
        ("CPU for each, µs", "connections.cpu", 1e6, 0),
        ("An idle connection in each process, KiB", "idle", 1.0, 1),
    ] {
        let paths = [
            "direct.leasehold",
            "direct.haproxy",
            "hop.leasehold",
            "hop.haproxy",
        ];
        let cells = paths.map(|path| {
            let value = figures.median(&format!("proxy.{path}.{name}"));
            value.map_or(NOT_RUN.into(), |it| format!("{:.decimals$}", it * factor))
        });
        table += &format!("| {what} | {} |\n", cells.join(" | "));
    }
    table
}

fn memory(figures: &Figures, when: &str) -> Cells {
    let peak = figures.max(&format!("{when}.peak"))?;
    let anonymous = figures.max(&format!("{when}.anonymous"))?;
    let met = peak <= 7.0 && anonymous <= 1.5;
    alone(format!("{peak:.1}, {anonymous:.1} MiB"), met)
}

fn alone(result: String, met: bool) -> Cells {
    Some((result, String::new(), met))
}

fn client_go(result: Option<String>) -> String {
    format!("client-go: {}", result.as_deref().unwrap_or(NOT_RUN))
}

fn spread(figures: &Figures, name: &str) -> Option<String> {
    let (median, worst) = (time(figures.median(name)?), time(figures.max(name)?));
    let trials = figures.samples(name)?.len();
    Some(format!("{median} / {worst} (n = {trials})"))
}

fn length(figures: &Figures, section: &str) -> Option<String> {
    Some(match figures.max(&format!("{section}.seconds"))? {
        seconds @ ..120.0 => format!("{seconds:.0} s"),
        seconds => format!("{:.0} min", seconds / 60.0),
    })
}

fn faults(figures: &Figures) -> String {
    let mut table = "| Fault | leasehold | client-go |\n|---|---|---|\n".to_owned();
    for (what, name) in [
        ("One write hangs", "write_hangs"),
        ("A write is replayed", "write_replayed"),
        ("Open connections go silent", "silence"),
        ("Every answer is 6 s late", "late_answers"),
        ("etcd is frozen for 25 s", "etcd_frozen"),
        ("The API server is gone for 60 s", "outage"),
        (
            "The same, and leasehold has `--outage-grace`",
            "outage_with_grace",
        ),
        ("After a 20 s pause, still leads for", "pause"),
        ("The Lease is deleted", "deletion"),
        ("The holder's clock is 60 s behind", "slow_clock"),
    ] {
        let [ours, theirs] = Kind::BOTH.map(|kind| {
            let name = kind.key(name);
            let cell = figures.outcomes(&name).map(tally);
            cell.or(spread(figures, &name)).unwrap_or(NOT_RUN.into())
        });
        table += &format!("| {what} | {ours} | {theirs} |\n");
    }
    table
}

fn tally(outcomes: &[String]) -> String {
    let mut counts = BTreeMap::<_, usize>::new();
    for outcome in outcomes {
        *counts.entry(outcome).or_default() += 1;
    }
    let count = |(outcome, count)| format!("{outcome} ({count} of {})", outcomes.len());
    counts.into_iter().map(count).collect::<Vec<_>>().join("; ")
}

fn crowd(figures: &Figures) -> String {
    let mut table = String::new();
    for (what, name, decimals) in [
        ("Sidecars that restart at once, means", "sidecars", 0),
        ("Seconds until all have settled", "settled", 1),
        ("API server CPU until then, ms for each", "cpu", 1),
        ("The same over the first 17 s", "cpu_in_window", 1),
        ("A sidecar's own CPU until settled, ms", "own_cpu", 1),
        ("The machine's CPU in use until settled, %", "busy", 0),
        ("Hedges", "hedges", 0),
        ("Claims that lapsed", "losses", 1),
        ("A bare loop: seconds", "bare.settled", 1),
        ("A bare loop: API server CPU, ms for each", "bare.cpu", 1),
        (
            "The same, for as long as the sidecars took",
            "bare.cpu_for_as_long",
            1,
        ),
    ] {
        let cells = ["small", "large"].map(|size| {
            let value = figures.mean(&format!("crowd.{size}.{name}"));
            value.map_or(NOT_RUN.into(), |it| format!("{it:.decimals$}"))
        });
        let rule = if table.is_empty() {
            "|---|---|---|\n"
        } else {
            ""
        };
        table += &format!("| {what} | {} |\n{rule}", cells.join(" | "));
    }
    table
}

fn scale(figures: &Figures) -> String {
    let mut table = String::new();
    // What, its figure, its decimals, and whether it grows with the number of Leases.
    for (what, name, decimals, grows) in [
        ("Leases, of 2 candidates each", "leases", 0, true),
        ("Seconds watched", "seconds", 0, false),
        ("Changes of leader", "changes", 0, false),
        ("Claims that lapsed", "losses", 0, false),
        ("Requests a second, with watches", "requests", 1, true),
        ("Mean renewal, ms", "renewal", 1, false),
        (
            "Renewals in a busy 100 ms, × the mean",
            "bunching",
            1,
            false,
        ),
        ("API server, millicores", "api_server", 0, true),
        ("etcd, millicores", "etcd", 0, true),
        ("All sidecars, millicores", "sidecars", 0, true),
        ("A bare loop: mean write, ms", "bare.renewal", 1, false),
        ("A bare loop: API server", "bare.api_server", 0, true),
        ("A bare loop: etcd", "bare.etcd", 0, true),
    ] {
        let value = |size: &str| figures.max(&format!("{size}.{name}"));
        let show = |it: Option<f64>| it.map_or(NOT_RUN.into(), |it| format!("{it:.decimals$}"));
        let (small, large) = (show(value("small")), show(value("large")));
        let scaled = value("large").zip(figures.max("large.leases"));
        let on_paper = match scaled.filter(|_| grows) {
            Some((value, leases)) => format!("{:.0}", value * 10_000.0 / leases),
            None => String::new(),
        };
        table += &match table.is_empty() {
            true => {
                format!("| {what} | {small} | {large} | 10000, on paper |\n|---|---|---|---|\n")
            }
            false => format!("| {what} | {small} | {large} | {on_paper} |\n"),
        };
    }
    table + &first_to_saturate(figures).unwrap_or_default()
}

fn first_to_saturate(figures: &Figures) -> Option<String> {
    let (api_server, etcd) = (figures.max("large.api_server")?, figures.max("large.etcd")?);
    let name = if etcd > api_server {
        "etcd"
    } else {
        "the API server"
    };
    let per_core = figures.max("large.leases")? * 1000.0 / api_server.max(etcd);
    Some(format!(
        "\nIn the control plane, the CPU of {name} runs out first: at about {:.0} Leases for each core.\n",
        (per_core / 100.0).round() * 100.0
    ))
}
