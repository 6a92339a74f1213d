//! What only the sidecar that runs in this pod knows: how its app and its peers do.

use std::time::Duration;

use super::{Doctor, note};
use crate::cli::flags::Config;
use crate::status::{Cause, Status, millis};
use crate::wrapper::client::{PATIENCE, SidecarClient};

/// Above the kubelet's longest pause between restarts.
const RECENT: Duration = Duration::from_secs(15 * 60);

pub(super) async fn examine(doctor: &mut Doctor, config: &Config) -> Option<()> {
    let sidecar = SidecarClient::new(config.app.listen.clone(), None);
    let statuses = match config.elections[0].group {
        Some(_) => sidecar.leases(PATIENCE).await,
        None => sidecar.statuses(PATIENCE).await,
    };
    for (status, settings) in statuses.ok()?.iter().zip(&config.elections) {
        // Outside the pod, another election's sidecar may listen there.
        (status.lease == settings.lease.to_string()).then_some(())?;
        let place = settings.lease_among_several().map(|it| it + ": ");
        examine_status(doctor, status, &place.unwrap_or_default());
    }
    Some(())
}

fn examine_status(doctor: &mut Doctor, status: &Status<String>, place: &str) {
    for (check, cause) in [
        ("app", Cause::AppUnhealthy),
        ("peers", Cause::PeerUnreachable),
        ("grace", Cause::WaitingOutGrace),
        ("slots", Cause::SlotUnfilled),
    ] {
        if let Some(trouble) = (status.trouble.as_ref()).filter(|it| it.cause == cause.name()) {
            doctor.fail_with(check, cause.because(format!("{place}{}", trouble.message)));
        }
    }
    let Some(failures) = status.command_failures else {
        return;
    };
    let message = format!("{place}failures: {failures}; see the log of the app's container");
    if failures.last_ago_ms < millis(RECENT) {
        doctor.fail("command", &message);
    } else {
        note("command", &message);
    }
}
