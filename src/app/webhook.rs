//! `--webhook`: the status by POST on each change, one at a time and in order.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use http::Method;
use tokio::time::timeout;
use tower::BoxError;
use tracing::{info, warn};

use crate::net::{Url, within};
use crate::sidecar::Elections;
use crate::status::Status;

const LONGEST_CALL: Duration = Duration::from_secs(5);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// Ends after the election does, when all is delivered or one more try has failed.
pub async fn keep(url: Arc<Url>, elections: Elections) {
    let mut feed = elections.status_feed();
    // A call that failed may still have been acted on.
    let mut may_think_it_leads = false;
    while let Some(mut status) = feed.next().await {
        let (mut pause, mut has_warned, mut is_last_try) = (FIRST_PAUSE, false, false);
        loop {
            may_think_it_leads |= status.is_leader;
            let Err(detail) = within(LONGEST_CALL, post(&url, &status, &elections)).await else {
                break;
            };
            if is_last_try {
                return;
            }
            if pause == LONGEST_PAUSE && !std::mem::replace(&mut has_warned, true) {
                warn!(url = url.to_string(), detail, "the webhook fails");
            }
            is_last_try = timeout(pause, elections.ended()).await.is_ok();
            pause = LONGEST_PAUSE.min(pause * 2);

            // Skips what is out of date, but never a loss of the lead.
            while (status.is_leader || !may_think_it_leads)
                && let Some(Some(newer)) = feed.next().now_or_never()
            {
                status = newer;
            }
        }
        may_think_it_leads = status.is_leader;
        if has_warned {
            info!("the webhook works again");
        }
    }
}

async fn post(url: &Url, status: &Status, elections: &Elections) -> Result<(), BoxError> {
    let sender = url.connect().await?;
    // That can take seconds, and the expiry must count from now.
    let present = elections.status();
    let status = match present.same_standing(status) {
        true => &present,
        false if status.is_leader => {
            return Err("it was out of date by the time that it could be sent".into());
        }
        false => status,
    };
    let answer = url.send(sender, Method::POST, serde_json::to_vec(status)?);
    match answer.await?.status() {
        code if code.is_success() => Ok(()),
        code => Err(format!("it answered {code}").into()),
    }
}
