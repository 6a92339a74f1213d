//! `leasehold status`.

use std::time::Duration;

use clap::Args;
use serde_json::json;

use super::flags::ClientFlags;
use super::{USAGE_ERROR, print, remark};
use crate::status::Status;
use crate::util::duration::show;
use crate::util::text::clip;
use crate::wrapper::client::PATIENCE;

pub(super) const NO_ANSWER: u8 = 3;

#[derive(Args)]
pub struct Flags {
    #[command(flatten)]
    client: ClientFlags,

    /// Print the answer of GET /leader
    #[arg(long)]
    json: bool,
}

pub async fn run(flags: Flags) -> u8 {
    let mut all = match flags.client.client(&[]).statuses(PATIENCE).await {
        Ok(all) => all,
        Err(error) => {
            remark(&format!("error: {error}"));
            return if error.is_wrong_choice() {
                USAGE_ERROR
            } else {
                NO_ANSWER
            };
        }
    };
    let [status] = &mut *all else {
        print(&match flags.json {
            true => json!({ "leases": all }).to_string(),
            false => describe_all(&all),
        });
        remark(
            "The sidecar has several Leases. For an exit status that tells who leads, name one with '--lease'.",
        );
        return USAGE_ERROR;
    };
    // 0.1.0 does not send it.
    status.fencing_token_str = status.fencing_token.map(|token| token.to_string());
    if status.eligible.is_none() {
        (status.serving, status.leader_serving) = (status.is_leader, !status.name.is_empty());
    }
    if flags.json {
        print(&serde_json::to_string(status).unwrap_or_default());
    } else {
        print(&describe(status));
    }
    u8::from(!status.is_leader)
}

pub(super) fn describe_all(all: &[Status<String>]) -> String {
    Vec::from_iter(all.iter().map(describe)).join("\n\n")
}

fn describe(status: &Status<String>) -> String {
    let leader = match status.name.as_str() {
        "" => "none known",
        name => name,
    };
    let token = status.fencing_token.map(|token| token.to_string());
    let expires_in = status.expires_in_ms.map(Duration::from_millis);
    let grace_left = (status.grace_remaining_ms).map(|left| Duration::from_secs(left / 1000));
    let trouble =
        (status.trouble.as_ref()).map(|trouble| format!("{}: {}", trouble.cause, trouble.message));
    let rows = [
        ("state", Some(status.state.name().to_owned())),
        (
            "serving",
            (status.is_leader && !status.serving).then(|| "no".into()),
        ),
        ("id", Some(status.id.clone())),
        ("lease", Some(status.lease.clone())),
        ("slot", status.slot.map(|it| it.to_string())),
        ("leader", Some(leader.to_owned())),
        ("address", status.address.clone()),
        ("fencing token", token),
        ("expires in", expires_in.map(show)),
        ("grace left", grace_left.map(show)),
        ("priority", status.priority.map(|it| it.to_string())),
        ("not eligible", status.ineligible_reason.clone()),
        ("trouble", trouble),
        (
            "failed runs",
            status.command_failures.map(|it| it.to_string()),
        ),
    ];
    let lines = rows
        .into_iter()
        .filter_map(|(label, value)| Some(format!("{label:<15}{}", clip(&value?))));
    lines.collect::<Vec<_>>().join("\n")
}
