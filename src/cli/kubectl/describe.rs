//! `leasehold describe`.

use clap::Args;
use serde_json::{Value, json};

use super::api::Error;
use super::flags::{KubectlFlags, lease_name};
use super::group;
use super::output::{age, or_none, print_json, print_table, target};
use super::sighting::{Release, Sighting};
use crate::cli::print;
use crate::cluster::render_time;
use crate::election::{Change, Stamp};
use crate::status::CandidateStatus;

#[derive(Args)]
pub struct Flags {
    /// The Lease's name
    #[arg(value_parser = lease_name)]
    lease: String,

    #[command(flatten)]
    kubectl: KubectlFlags,
}

pub async fn run(flags: Flags) -> Result<(), Error> {
    let (api, is_json) = (
        flags.kubectl.connect().await?,
        flags.kubectl.output.is_some(),
    );
    let seen = match api.get(&flags.lease).await {
        Ok(seen) => seen,
        Err(error) => {
            let slots = group::slots_instead(&api, &flags.lease, &error).await;
            return describe_slots(&slots, is_json).ok_or(error);
        }
    };
    let members = match &seen.lease.notes.group {
        Some(name) => group::members(&api, name).await,
        None => Vec::new(),
    };
    if is_json {
        print_json(&as_json(&seen, &members));
    } else {
        as_text(&seen, &members);
        list_group(&members);
    }
    Ok(())
}

/// `None` if there are none.
fn describe_slots(slots: &[Sighting], is_json: bool) -> Option<()> {
    slots.first()?;
    if is_json {
        let each = Vec::from_iter(slots.iter().map(|it| as_json(it, slots)));
        print_json(&json!({ "items": each }));
        return Some(());
    }
    for (index, slot) in slots.iter().enumerate() {
        if index > 0 {
            print("");
        }
        as_text(slot, slots);
    }
    Some(())
}

fn list_group(members: &[Sighting]) {
    let row = |it: &Sighting| {
        let since = it.since().and_then(|at| it.age(at)).map(age);
        [
            it.summary().lease,
            or_none(it.leader()),
            or_none(since),
            it.state().to_owned(),
        ]
    };
    section(
        ["IN ITS GROUP", "LEADER", "SINCE", "STATE"],
        members.iter().map(row).collect(),
    );
}

fn history(seen: &Sighting) -> &[Change] {
    seen.lease.notes.history.as_deref().unwrap_or_default()
}

fn as_json(seen: &Sighting, members: &[Sighting]) -> Value {
    let change = |it: &Change| {
        let (at, from) = (render_time(it.at), it.from.as_deref());
        json!({"at": at, "from": from, "to": *it.to, "reason": *it.reason})
    };
    let mut all = json!(seen.summary());
    all["switchover"] = json!(seen.lease.notes.switchover.as_deref());
    let release =
        |it: Release| json!({"at": render_time(it.at), "from": it.from, "reason": it.reason});
    all["released"] = json!(seen.release().map(release));
    all["candidates"] = json!(group::candidates(seen, members).candidates);
    all["history"] = history(seen).iter().map(change).collect();
    all
}

fn as_text(seen: &Sighting, members: &[Sighting]) {
    let (summary, notes) = (seen.summary(), &seen.lease.notes);
    let state = match seen.silence() {
        Some(silence) => format!("{}, last {} ago", seen.state(), age(silence)),
        None => seen.state().to_owned(),
    };
    let grace = notes.grace.as_ref().and(seen.lease.spec.duration);
    let note = match seen.leader() {
        Some(_) if !notes.keeps_roster => {
            Some("this leader keeps no candidate list or history, so both may be incomplete")
        }
        None if notes.roster.as_ref().is_some_and(|it| !it.is_empty()) => {
            Some("only a leader keeps the candidate list, so it may be out of date")
        }
        _ => None,
    };
    let released = seen.release().map(|it| {
        let from = or_none(it.from);
        format!("{}, from {from}: {}", when(seen, it.at), it.reason)
    });
    let facts = [
        (
            "Lease:",
            Some(format!("{}/{}", summary.namespace, summary.lease)),
        ),
        ("Group:", seen.place_in_group()),
        ("Leader:", Some(or_none(seen.leader()))),
        ("Since:", seen.since().map(|at| when(seen, at))),
        ("State:", Some(state)),
        ("Released:", released),
        ("Duration:", seen.leader().map(|_| age(seen.duration()))),
        ("Outage grace:", grace.map(age)),
        (
            "Switchover:",
            (notes.switchover.as_ref()).map(|to| format!("asked for, to {}", target(to))),
        ),
        ("Note:", note.map(str::to_owned)),
    ];
    print_table(
        facts
            .into_iter()
            .filter_map(|(label, fact)| Some([label.to_owned(), fact?])),
    );

    let candidate = |it: CandidateStatus| {
        let role = match (it.is_leader, it.eligible) {
            (true, true) => "leader",
            (true, false) => "leader, not eligible",
            (false, true) if it.is_doubted => "eligible, may be gone",
            (false, true) => "eligible",
            (false, false) => "not eligible",
        };
        [
            it.id,
            role.to_owned(),
            or_none(it.priority),
            or_none(it.address),
        ]
    };
    let candidates = group::candidates(seen, members)
        .candidates
        .into_iter()
        .map(candidate);
    section(
        ["CANDIDATE", "ROLE", "PRIORITY", "ADDRESS"],
        candidates.collect(),
    );

    let change = |it: &Change| {
        [
            when(seen, it.at),
            or_none(it.from.as_ref()),
            it.to.to_string(),
            it.reason.to_string(),
        ]
    };
    section(
        ["CHANGED", "FROM", "TO", "REASON"],
        history(seen).iter().map(change).collect(),
    );
}

fn section(headings: [&str; 4], rows: Vec<[String; 4]>) {
    if !rows.is_empty() {
        print("");
        print_table([headings.map(String::from)].into_iter().chain(rows));
    }
}

fn when(seen: &Sighting, at: Stamp) -> String {
    let time = render_time(at);
    let second = time.split('.').next().unwrap_or_default();
    match seen.age(at) {
        Some(span) => format!("{second}Z ({} ago)", age(span)),
        None => format!("{second}Z"),
    }
}
