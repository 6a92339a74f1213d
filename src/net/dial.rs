//! Opening one HTTP connection, to the API server or anything else, and knowing how far it got.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::{HOST, USER_AGENT};
use http::{HeaderValue, Request, Uri};
use http_body_util::Full;
use hyper::client::conn::http1::{self, SendRequest};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::dns::Name;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tower::{BoxError, ServiceExt, service_fn};

use super::address::Address;
use super::look_up::look_up;
use super::tls;

/// Keeps an idle connection alive in NAT tables, and finds a dead one before it is needed.
const KEEPALIVE: Duration = Duration::from_secs(30);
/// The longest head of an answer. Without it, a watch that catches up leaves a buffer of 400 KiB.
const BUFFER: usize = 32 << 10;
const AGENT: &str = concat!("leasehold/", env!("CARGO_PKG_VERSION"));

pub type Body = Full<Bytes>;
/// Dropping it closes the connection.
pub type Sender = SendRequest<Body>;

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
pub type Progress = Arc<Mutex<Phase>>;

pub struct Dialer {
    server: Uri,
    proxy: Option<Intercept>,
    tls: Option<(TlsConnector, ServerName<'static>)>,
}

impl Dialer {
    pub fn new(config: &kube::Config) -> Result<Self, BoxError> {
        let server = config.cluster_url.clone();
        let mut tls = None;
        if server.scheme_str() == Some("https") {
            let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
            let name = config.tls_server_name.as_deref().unwrap_or(host).to_owned();
            let connector = Arc::new(tls::client_config(config)?).into();
            tls = Some((connector, name.try_into()?));
        }
        let proxy = config.proxy_url.as_ref().map(|url| {
            let proxy = Matcher::builder().all(url.to_string()).build().intercept(&server);
            proxy.filter(|proxy| proxy.uri().scheme_str() == Some("http")).ok_or(
                "only an http:// proxy works: change HTTPS_PROXY or proxy-url, or list the server in NO_PROXY",
            )
        });
        let proxy = proxy.transpose()?;
        Ok(Self { server, proxy, tls })
    }

    pub async fn connect(&self, progress: &Progress) -> Result<Sender, BoxError> {
        *progress.lock() = Phase::Connecting;
        let tcp = self.tcp().await?;
        // Boxed, so that the binary holds hyper's client once.
        let stream: Box<dyn Stream> = match &self.tls {
            Some((connector, name)) => {
                *progress.lock() = Phase::Handshaking;
                Box::new(connector.connect(name.clone(), tcp).await?)
            }
            None => Box::new(tcp),
        };
        let (sender, connection) = (http1::Builder::new().max_buf_size(BUFFER))
            .handshake(TokioIo::new(stream))
            .await?;
        tokio::spawn(connection);
        Ok(sender)
    }

    pub async fn tcp(&self) -> Result<TcpStream, BoxError> {
        let resolver = service_fn(|name: Name| look_up(name.to_string()));
        let mut tcp = HttpConnector::new_with_resolver(resolver);
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(KEEPALIVE));
        if self.server.host() == Some("localhost") {
            // Then the error is that of 127.0.0.1, and not that the pod lacks IPv6.
            tcp.set_happy_eyeballs_timeout(None);
        }
        let Some(proxy) = &self.proxy else {
            return Ok(tcp.oneshot(self.server.clone()).await?.into_inner());
        };
        let mut tunnel = Tunnel::new(proxy.uri().clone(), tcp);
        if let Some(auth) = proxy.basic_auth() {
            tunnel = tunnel.with_auth(auth.clone());
        }
        Ok(tunnel.oneshot(self.server.clone()).await?.into_inner())
    }

    /// HTTP/1.1 wants the host in a header and only the path in the request line.
    pub fn address(&self, request: &mut Request<Body>) {
        let target = request.uri().path_and_query().cloned();
        *request.uri_mut() = target.map(Uri::from).unwrap_or_default();
        let headers = request.headers_mut();
        headers.extend(host_and_port(&self.server).parse().map(|host| (HOST, host)));
        headers.insert(USER_AGENT, HeaderValue::from_static(AGENT));
    }
}

/// Plain TCP, through no proxy.
pub async fn connect(address: &Address) -> Result<TcpStream, BoxError> {
    let direct = Dialer {
        server: format!("tcp://{address}").parse()?,
        proxy: None,
        tls: None,
    };
    direct.tcp().await
}

/// Hosts and ports only, as a URL may carry a password.
impl fmt::Display for Dialer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(host_and_port(&self.server))?;
        match self.proxy.as_ref().map(|proxy| host_and_port(proxy.uri())) {
            Some(proxy) => write!(formatter, " (through the proxy {proxy})"),
            None => Ok(()),
        }
    }
}

pub fn host_and_port(url: &Uri) -> &str {
    let authority = url.authority().map_or("", |authority| authority.as_str());
    authority.rsplit('@').next().unwrap_or_default()
}

trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}
impl<S: AsyncRead + AsyncWrite + Unpin + Send> Stream for S {}

#[cfg(test)]
mod tests {
    use rustls::NamedGroup;

    use super::*;

    #[test]
    fn handshakes_lead_with_x25519_and_still_offer_the_nist_curves() {
        let mut config = kube::Config::new(Uri::from_static("https://127.0.0.1"));
        config.root_cert = Some(Vec::new());
        let (connector, _) = Dialer::new(&config).unwrap().tls.unwrap();

        let groups = &connector.config().crypto_provider().kx_groups;
        let offered: Vec<_> = groups.iter().map(|group| group.name()).collect();
        assert_eq!(offered[0], NamedGroup::X25519);
        assert!(offered.contains(&NamedGroup::secp256r1));
    }
}
