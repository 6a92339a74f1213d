//! What only the sidecar that runs in this pod knows: how its app and its peers do.

use std::time::Duration;

use http::Method;

use super::{Doctor, note};
use crate::cli::flags::Config;
use crate::status::{Cause, Status, millis};
use crate::wrapper::client::{PATIENCE, SidecarClient};

/// Above the kubelet's longest pause between restarts.
const RECENT: Duration = Duration::from_secs(15 * 60);

pub(super) async fn examine(doctor: &mut Doctor, config: &Config) -> Option<()> {
    let sidecar = SidecarClient::new(config.app.listen.clone(), None);
    let status: Status<String> = sidecar.ask(Method::GET, "/leader", PATIENCE).await.ok()?;
    // Outside the pod, another election's sidecar may listen there.
    (status.lease == config.elections[0].lease.to_string()).then_some(())?;
    for (check, cause) in [
        ("app", Cause::AppUnhealthy),
        ("peers", Cause::PeerUnreachable),
        ("grace", Cause::WaitingOutGrace),
    ] {
        if let Some(trouble) = status
            .trouble
            .as_ref()
            .filter(|it| it.cause == cause.name())
        {
            doctor.fail_with(check, cause.because(&trouble.message));
        }
    }
    let failures = status.command_failures?;
    let message = format!("failures: {failures}; see the log of the app's container");
    if failures.last_ago_ms < millis(RECENT) {
        doctor.fail("command", &message);
    } else {
        note("command", &message);
    }
    Some(())
}
