//! Opening one connection to the API server, and knowing how far a request got.

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use http::Uri;
use hyper::client::conn::http1::{self, SendRequest};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use kube::client::ConfigExt;
use rustls::NamedGroup;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tower::ServiceExt;

use super::Failure;
use super::client::Body;
use crate::text::explain;

/// Keeps an idle connection alive in NAT tables, and finds a dead one before it is needed.
const KEEPALIVE: Duration = Duration::from_secs(30);

pub type Connection = SendRequest<Body>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Phase {
    #[default]
    Signing,
    Connecting,
    Handshaking,
    Waiting,
    Receiving,
}

impl fmt::Display for Phase {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Signing => "getting credentials",
            Self::Connecting => "connecting",
            Self::Handshaking => "in the TLS handshake",
            Self::Waiting => "waiting for the answer",
            Self::Receiving => "receiving the answer",
        })
    }
}

/// Shows the phase of a request to whoever may have to give up on it.
#[derive(Clone, Debug, Default)]
pub struct Progress(Arc<Mutex<Phase>>);

impl Progress {
    pub fn phase(&self) -> Phase {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives a request a deadline. Its failure then tells the phase in which it was stuck.
    pub async fn within<T>(
        &self,
        limit: Duration,
        request: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        let outcome = tokio::time::timeout(limit, request).await;
        outcome.unwrap_or_else(|_| {
            Err(Failure::Silent {
                phase: self.phase(),
                waited: limit,
            })
        })
    }

    pub(super) fn enter(&self, phase: Phase) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = phase;
    }

    pub(super) fn failure(&self, error: &(dyn std::error::Error + 'static)) -> Failure {
        Failure::from_transport(self.phase(), error)
    }
}

pub struct Route {
    server: Uri,
    proxy: Option<Intercept>,
    tls: Option<(TlsConnector, ServerName<'static>)>,
}

impl Route {
    pub fn new(config: &kube::Config) -> Result<Self, String> {
        let server = config.cluster_url.clone();
        let tls = match (server.scheme_str(), server.host()) {
            (Some("http"), Some(_)) => None,
            (Some("https"), Some(host)) => {
                let name = config
                    .tls_server_name
                    .as_deref()
                    .unwrap_or(host.trim_matches(['[', ']']));
                let name =
                    ServerName::try_from(name.to_owned()).map_err(|error| explain(&error))?;
                prefer_cheap_key_exchange();
                let tls = config
                    .rustls_client_config()
                    .map_err(|error| explain(&error))?;
                Some((TlsConnector::from(Arc::new(tls)), name))
            }
            _ => return Err("its server must be a URL such as https://10.0.0.1:6443".to_owned()),
        };
        let proxy = config.proxy_url.as_ref().map(|url| {
            let proxy = Matcher::builder().all(url.to_string()).build().intercept(&server);
            proxy.filter(|proxy| proxy.uri().scheme_str() == Some("http")).ok_or(
                "only an http:// proxy works: change HTTPS_PROXY or proxy-url, or list the server in NO_PROXY",
            )
        });
        Ok(Self {
            proxy: proxy.transpose()?,
            server,
            tls,
        })
    }

    pub async fn connect(&self, progress: &Progress) -> Result<Connection, Failure> {
        progress.enter(Phase::Connecting);
        let stream = self
            .dial()
            .await
            .map_err(|error| progress.failure(&*error))?;
        let Some((connector, name)) = &self.tls else {
            return speak_http(stream, progress).await;
        };
        progress.enter(Phase::Handshaking);
        let stream = connector.connect(name.clone(), stream).await;
        speak_http(stream.map_err(|error| progress.failure(&error))?, progress).await
    }

    async fn dial(&self) -> Result<TcpStream, tower::BoxError> {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(KEEPALIVE));
        let Some(proxy) = &self.proxy else {
            return Ok(tcp.oneshot(self.server.clone()).await?.into_inner());
        };
        let mut tunnel = Tunnel::new(proxy.uri().clone(), tcp);
        if let Some(auth) = proxy.basic_auth() {
            tunnel = tunnel.with_auth(auth.clone());
        }
        Ok(tunnel.oneshot(self.server.clone()).await?.into_inner())
    }
}

/// rustls leads with P-384, which in ring costs milliseconds a handshake. That is felt under a CPU
/// limit, just when a leader opens new connections to save its claim.
#[allow(
    deprecated,
    reason = "the post-quantum provider does not fit the binary"
)]
fn prefer_cheap_key_exchange() {
    let mut provider = rustls::crypto::ring::default_provider();
    provider
        .kx_groups
        .sort_by_key(|group| group.name() != NamedGroup::X25519);
    // kube builds on the process's default. Only the first call sets it.
    let _ = provider.install_default();
}

/// Hosts and ports only, as a URL may carry a password.
impl fmt::Display for Route {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(host_and_port(&self.server))?;
        match &self.proxy {
            Some(proxy) => write!(
                formatter,
                " (through the proxy {})",
                host_and_port(proxy.uri())
            ),
            None => Ok(()),
        }
    }
}

pub fn host_and_port(url: &Uri) -> &str {
    let authority = url.authority().map_or("", |authority| authority.as_str());
    authority
        .rsplit_once('@')
        .map_or(authority, |(_, host)| host)
}

pub trait Stream: AsyncRead + AsyncWrite + Unpin + Send + 'static {}
impl<S: AsyncRead + AsyncWrite + Unpin + Send + 'static> Stream for S {}

async fn speak_http(stream: impl Stream, progress: &Progress) -> Result<Connection, Failure> {
    // Boxed, so that the binary holds hyper's client once.
    let stream: Box<dyn Stream> = Box::new(stream);
    let (connection, driver) = http1::handshake(TokioIo::new(stream))
        .await
        .map_err(|error| progress.failure(&error))?;
    tokio::spawn(driver);
    Ok(connection)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn handshakes_lead_with_x25519_and_still_offer_the_nist_curves() {
        let mut config = kube::Config::new(Uri::from_static("https://127.0.0.1"));
        config.root_cert = Some(Vec::new());
        let (connector, _) = Route::new(&config).unwrap().tls.unwrap();

        let groups = &connector.config().crypto_provider().kx_groups;
        let offered: Vec<_> = groups.iter().map(|group| group.name()).collect();
        assert_eq!(offered[0], NamedGroup::X25519);
        assert!(offered.contains(&NamedGroup::secp256r1));
    }
}
