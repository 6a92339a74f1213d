//! The ways in which a request fails.

use std::error::Error;
use std::fmt;
use std::time::Duration;

use http::header::RETRY_AFTER;
use serde_json::Value;

use super::Phase;
use crate::text::{clip, explain};

#[derive(Clone, Debug, PartialEq)]
pub enum Failure {
    /// We could not even sign the request.
    Credentials(String),
    Tls(String),
    Broken {
        phase: Phase,
        detail: String,
    },
    /// Its caller stopped waiting.
    Silent {
        phase: Phase,
        waited: Duration,
    },
    Refused(Refusal),
    /// A 2xx answer that is not what was asked for.
    Garbled(String),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Refusal {
    pub code: u16,
    pub message: String,
    /// The body was a Status object, and so not some gateway's page.
    pub from_api_server: bool,
    /// The kind of object that it is about, as a plural.
    pub kind: String,
    /// The first field that it calls invalid.
    pub field: String,
    pub audit_id: Option<String>,
    pub retry_after: Option<Duration>,
}

impl Failure {
    pub(super) fn from_transport(phase: Phase, error: &(dyn Error + 'static)) -> Self {
        let is_tls = std::iter::successors(Some(error), |error| (*error).source())
            .filter_map(|cause| cause.downcast_ref::<std::io::Error>()?.get_ref())
            .filter_map(|cause| cause.downcast_ref::<rustls::Error>())
            // TLS 1.3 refuses a client's certificate with an alert after the handshake.
            .any(|cause| {
                phase == Phase::Handshaking || matches!(cause, rustls::Error::AlertReceived(_))
            });
        if is_tls {
            Self::Tls(explain(error))
        } else {
            Self::Broken {
                phase,
                detail: explain(error),
            }
        }
    }

    pub fn refusal(&self) -> Option<&Refusal> {
        match self {
            Self::Refused(refusal) => Some(refusal),
            _ => None,
        }
    }

    /// The status code, if the API server itself gave it: a gateway's 404 proves nothing.
    pub fn code(&self) -> Option<u16> {
        self.refusal()
            .filter(|refusal| refusal.from_api_server)
            .map(|refusal| refusal.code)
    }

    pub fn may_commit(&self) -> bool {
        match self {
            Self::Credentials(_) | Self::Tls(_) => false,
            Self::Broken { phase, .. } | Self::Silent { phase, .. } => {
                matches!(phase, Phase::Waiting | Phase::Receiving)
            }
            Self::Refused(refusal) => refusal.code >= 500,
            Self::Garbled(_) => true,
        }
    }

    pub(super) fn blames_credentials(&self) -> bool {
        matches!(
            self,
            Self::Tls(_) | Self::Refused(Refusal { code: 401, .. })
        )
    }
}

impl Refusal {
    pub(super) fn from_response(head: &http::response::Parts, body: &[u8]) -> Self {
        let header = |name: &str| head.headers.get(name)?.to_str().ok();
        let status = serde_json::from_slice(body).unwrap_or(Value::Null);
        let mut refusal = Self {
            code: head.status.as_u16(),
            audit_id: header("audit-id").map(clip),
            retry_after: header(RETRY_AFTER.as_str())
                .and_then(|text| text.trim().parse().ok())
                .map(Duration::from_secs),
            ..Self::from_status(&status)
        };
        if !refusal.from_api_server {
            // Such a page may echo our headers, so none of it is kept.
            refusal.message = head
                .status
                .canonical_reason()
                .unwrap_or_default()
                .to_owned();
        }
        refusal
    }

    pub(super) fn from_status(status: &Value) -> Self {
        let text = |value: &Value| clip(value.as_str().unwrap_or_default());
        Self {
            code: status["code"]
                .as_u64()
                .and_then(|code| code.try_into().ok())
                .unwrap_or(500),
            message: text(&status["message"]),
            from_api_server: status["kind"] == "Status",
            kind: text(&status["details"]["kind"]),
            field: text(&status["details"]["causes"][0]["field"]),
            ..Self::default()
        }
    }

    /// Admission and quotas answer 403 too, and no Role helps with those.
    pub fn is_missing_permission(&self) -> bool {
        self.code == 403 && self.from_api_server && self.message.contains("\" cannot ")
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Credentials(detail) | Self::Tls(detail) => formatter.write_str(detail),
            Self::Broken { phase, detail } => write!(formatter, "failed while {phase}: {detail}"),
            Self::Silent { phase, waited } => write!(
                formatter,
                "still {phase} after {:.1}s",
                waited.as_secs_f64()
            ),
            Self::Refused(refusal) => refusal.fmt(formatter),
            Self::Garbled(what) => write!(formatter, "the answer was {what}"),
        }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.code, self.message)?;
        match &self.audit_id {
            Some(id) => write!(formatter, " (Audit-Id {id})"),
            None if self.from_api_server => Ok(()),
            None => write!(
                formatter,
                ", from a proxy or gateway and not from the API server"
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn refusal(code: u16, retry_after: &str, body: &[u8]) -> Refusal {
        let response = http::Response::builder()
            .status(code)
            .header(RETRY_AFTER, retry_after)
            .body(());
        Refusal::from_response(&response.unwrap().into_parts().0, body)
    }

    #[test]
    fn a_gateways_404_is_not_the_api_servers() {
        assert_eq!(
            Failure::Refused(refusal(404, "", b"<html>Bearer secret</html>")).code(),
            None
        );
    }

    #[test]
    fn a_gateways_page_is_never_quoted() {
        assert!(
            !refusal(502, "", b"Authorization: Bearer secret")
                .to_string()
                .contains("secret")
        );
    }

    proptest! {
        #[test]
        fn any_refusal_keeps_its_code_and_is_one_line(code in 300..600u16, wait in "[ -~]{0,24}", message in "(?s).*") {
            let body = serde_json::json!({"kind": "Status", "code": "x", "message": message, "details": [1]});
            let refusal = refusal(code, &wait, body.to_string().as_bytes());
            prop_assert_eq!(refusal.code, code);
            prop_assert!(!refusal.to_string().contains('\n'));
        }
    }
}
