//! The ways in which a request fails.

use std::fmt;
use std::time::Duration;

use kube::core::Status;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use crate::net::{Phase, explain_tls};
use crate::util::text::{AnyError, causes, clip};

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Failure {
    /// We could not even sign the request.
    #[error("{0}")]
    Credentials(String),
    #[error("{0}")]
    Tls(String),
    #[error("failed while {phase}: {detail}")]
    Broken { phase: Phase, detail: String },
    /// Its caller stopped waiting.
    #[error("still {phase} after {:.1}s", waited.as_secs_f64())]
    Silent { phase: Phase, waited: Duration },
    #[error("{0}")]
    Refused(Refusal),
    /// A 2xx answer that is not what was asked for.
    #[error("the answer was {0}")]
    Garbled(String),
}

pub fn typed<T: DeserializeOwned>(object: &RawValue) -> Result<T, Failure> {
    serde_json::from_str(object.get())
        .map_err(|_| Failure::Garbled("not the object that was asked for".into()))
}

/// An answer with an error's status code.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Refusal {
    pub code: u16,
    pub grounds: Grounds,
    pub retry_after: Option<Duration>,
    message: String,
    audit_id: Option<String>,
}

/// What a refusal's code alone does not tell.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Grounds {
    /// The body was no Status object, so its code proves nothing.
    #[default]
    Gateway,
    /// Of this verb. Admission and quotas answer 403 too, and no Role helps with those.
    MissingPermission(String),
    /// A 404 that does not name the Lease may come from a server that lacks the whole API.
    MissingLease,
    /// A create that comes second is refused as an update with no version.
    MissingVersion,
    /// OpenShift keeps the addresses of pods out of slices, in admission.
    RestrictedAddress,
    Other,
}

impl Failure {
    pub(super) fn from_transport(phase: Phase, error: &AnyError) -> Self {
        let is_tls = causes(error)
            .filter_map(|cause| cause.downcast_ref::<std::io::Error>()?.get_ref())
            .filter_map(|cause| cause.downcast_ref::<rustls::Error>())
            // TLS 1.3 refuses a client's certificate with an alert after the handshake.
            .any(|cause| {
                phase == Phase::Handshaking || matches!(cause, rustls::Error::AlertReceived(_))
            });
        match explain_tls(error) {
            detail if is_tls => Self::Tls(detail),
            detail => Self::Broken { phase, detail },
        }
    }

    pub(super) fn from_response(head: &http::response::Parts, body: &[u8]) -> Self {
        let mut refusal = Refusal::from_response(head, body);
        // A server that shuts down sends clients away like this, and another can take them at once.
        // Real throttling names its flow schema, even if a gateway closes every connection.
        let closes = |value: &http::HeaderValue| value.as_bytes().eq_ignore_ascii_case(b"close");
        let is_leaving = head.headers.get("connection").is_some_and(closes)
            && !head.headers.contains_key("x-kubernetes-pf-flowschema-uid");
        if is_leaving && refusal.retry_after.take().is_some() && refusal.code == 429 {
            let (phase, detail) = (Phase::Connecting, "the server is shutting down".into());
            return Self::Broken { phase, detail };
        }
        Self::Refused(refusal)
    }

    /// The refusal, if the API server itself gave it.
    fn of_api_server(&self) -> Option<&Refusal> {
        match self {
            Self::Refused(refusal) if refusal.grounds != Grounds::Gateway => Some(refusal),
            _ => None,
        }
    }

    pub fn code(&self) -> Option<u16> {
        Some(self.of_api_server()?.code)
    }

    pub fn grounds(&self) -> Option<&Grounds> {
        Some(&self.of_api_server()?.grounds)
    }

    /// The API server's own 429 is plain text, so it has no [`code`](Self::code).
    pub fn is_throttling(&self) -> bool {
        matches!(self, Self::Refused(refusal) if refusal.code == 429)
    }

    pub fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::Refused(refusal) => refusal.retry_after,
            _ => None,
        }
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
        matches!(self, Self::Tls(_)) || matches!(self, Self::Refused(it) if it.code == 401)
    }
}

impl Refusal {
    fn from_response(head: &http::response::Parts, body: &[u8]) -> Self {
        let header = |name: &str| head.headers.get(name)?.to_str().ok();
        let seconds = header("retry-after").and_then(|text| text.trim().parse().ok());
        let told = match serde_json::from_slice::<Status>(body) {
            Ok(status) if status.is_failure() => Self::from_status(status),
            // A gateway's page may echo our headers, so none of it is kept.
            _ => Self {
                message: head.status.canonical_reason().unwrap_or_default().into(),
                ..Self::default()
            },
        };
        Self {
            code: head.status.as_u16(),
            audit_id: header("audit-id").map(clip),
            retry_after: seconds.map(Duration::from_secs),
            ..told
        }
    }

    pub(super) fn from_status(status: Status) -> Self {
        let details = status.details.as_ref();
        let field = details.and_then(|details| Some(&*details.causes.first()?.field));
        let kind = details.map(|details| &*details.kind);
        let grounds = match (status.code, status.message.split_once("\" cannot ")) {
            (403, Some((_, rest))) => {
                Grounds::MissingPermission(clip(rest.split(' ').next().unwrap_or_default()))
            }
            (403, _) if status.message.contains("endpoint address") => Grounds::RestrictedAddress,
            (404, _) if kind == Some("leases") => Grounds::MissingLease,
            (422, _) if field == Some("metadata.resourceVersion") => Grounds::MissingVersion,
            _ => Grounds::Other,
        };
        Self {
            code: status.code,
            grounds,
            message: clip(&status.message),
            ..Self::default()
        }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}", self.code, self.message)?;
        match &self.audit_id {
            Some(id) => write!(out, " (Audit-Id {id})"),
            None if self.grounds != Grounds::Gateway => Ok(()),
            None => write!(out, ", from a proxy or gateway and not from the API server"),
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
            .header("retry-after", retry_after)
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
    fn a_retry_after_is_for_the_connection_that_closes_unless_a_flow_schema_throttles() {
        let wait_after = |code: u16, header: &str| {
            let response = http::Response::builder().status(code).header(header, "1");
            let response = response
                .header("retry-after", "5")
                .header("connection", "Close");
            Failure::from_response(&response.body(()).unwrap().into_parts().0, b"").retry_after()
        };
        assert_eq!((wait_after(429, "x"), wait_after(503, "x")), (None, None));
        let throttled = wait_after(429, "x-kubernetes-pf-flowschema-uid");
        assert_eq!(throttled, Some(Duration::from_secs(5)));
    }

    #[test]
    fn a_malformed_status_is_a_gateways_page() {
        let body = br#"{"kind": "Status", "status": "Failure", "code": "x", "details": [1]}"#;
        assert_eq!(refusal(409, "", body).grounds, Grounds::Gateway);
    }

    #[test]
    fn a_gateways_page_is_never_quoted() {
        assert_eq!(
            refusal(502, "", b"Authorization: Bearer secret").to_string(),
            "502 Bad Gateway, from a proxy or gateway and not from the API server"
        );
    }

    proptest! {
        #[test]
        fn any_refusal_keeps_its_code_and_is_one_line(code in 300..600u16, wait in "[ -~]{0,24}", message in "(?s).*") {
            let body = serde_json::json!({"kind": "Status", "status": "Failure", "code": 7, "message": message});
            let refusal = refusal(code, &wait, body.to_string().as_bytes());
            prop_assert_eq!((refusal.code, &refusal.grounds), (code, &Grounds::Other));
            prop_assert!(!refusal.to_string().contains('\n'));
        }
    }
}
