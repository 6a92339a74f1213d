//! `leasehold list`.

use clap::Args;
use kube::core::params::ListParams;
use serde::Serialize;
use serde_json::json;

use super::api::Error;
use super::flags::KubectlFlags;
use super::output::{age, or_none, print_json, print_table};
use super::sighting::{Sighting, Summary};
use crate::cli::remark;
use crate::cluster::ELECTION_LABEL;

const HEADINGS: [&str; 8] = [
    "NAMESPACE",
    "LEASE",
    "LEADER",
    "SINCE",
    "CANDIDATES",
    "ELIGIBLE",
    "STATE",
    "GROUP",
];
/// Nodes and API servers each keep a Lease only to show that they live.
const NO_NODES: &str = "metadata.namespace!=kube-node-lease";
const NO_API_SERVERS: &str = "!apiserver.kubernetes.io/identity";

#[derive(Args)]
pub struct Flags {
    /// In every namespace
    #[arg(long, short = 'A')]
    all_namespaces: bool,

    /// Also the Leases of other electors and of leasehold 0.1.0, but no heartbeats
    #[arg(long)]
    all_electors: bool,

    #[command(flatten)]
    kubectl: KubectlFlags,
}

#[derive(Serialize)]
struct Item {
    #[serde(flatten)]
    summary: Summary,
    /// This and the next are `None` with no roster.
    candidates: Option<usize>,
    eligible: Option<usize>,
}

pub async fn run(flags: Flags) -> Result<(), Error> {
    let api = flags.kubectl.connect().await?;
    let selection = match flags.all_electors {
        true => (ListParams::default().fields(NO_NODES)).labels(NO_API_SERVERS),
        false => ListParams::default().labels(&format!("{ELECTION_LABEL}=true")),
    };
    let (mut items, mut rows) = (Vec::new(), vec![HEADINGS.map(String::from)]);
    let take = |seen: Sighting| {
        let item = Item::of(&seen);
        rows.push(item.row(&seen));
        items.push(item);
    };
    api.list(flags.all_namespaces, selection, take).await?;

    if flags.kubectl.output.is_some() {
        print_json(&json!({ "items": items }));
    } else if items.is_empty() {
        let place = match flags.all_namespaces {
            true => "any namespace".to_owned(),
            false => format!("namespace {}", api.namespace),
        };
        remark(&format!("No elections found in {place}."));
        if !flags.all_electors {
            remark("--all-electors adds those of other electors, and of leasehold 0.1.0.");
        }
    } else {
        let first = usize::from(!flags.all_namespaces);
        let has_groups = items.iter().any(|it| it.summary.group.is_some());
        let end = HEADINGS.len() - usize::from(!has_groups);
        print_table(rows.iter().map(|row| &row[first..end]));
    }
    Ok(())
}

impl Item {
    fn of(seen: &Sighting) -> Self {
        let all = (seen.lease.notes.roster.is_some()).then(|| seen.candidates().candidates);
        Self {
            summary: seen.summary(),
            candidates: all.as_ref().map(Vec::len),
            eligible: all.map(|all| all.iter().filter(|it| it.eligible).count()),
        }
    }

    fn row(&self, seen: &Sighting) -> [String; HEADINGS.len()] {
        [
            self.summary.namespace.clone(),
            self.summary.lease.clone(),
            or_none(seen.leader()),
            or_none(seen.since().and_then(|at| seen.age(at)).map(age)),
            or_none(self.candidates),
            or_none(self.eligible),
            seen.state().to_owned(),
            or_none(seen.place_in_group()),
        ]
    }
}
