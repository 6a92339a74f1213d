//! Calls to the app, a webhook or the sidecar. Each has a connection of its own and no deadline
//! but its caller's: dropping a call closes its connection.

use std::net::IpAddr;
use std::sync::Arc;
use std::{fmt, io};

use bytes::Bytes;
use http::header::{AUTHORIZATION, CONTENT_TYPE, HOST, USER_AGENT};
use http::{HeaderValue, Method, Request, Response, Uri};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::client::conn::http1;
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::TokioIo;
use kube::client::ConfigExt;
use rustls::pki_types::ServerName;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use crate::cluster::{Stream, host_and_port};
use crate::config::Address;
use crate::text::explain;

const AGENT: &str = concat!("leasehold/", env!("CARGO_PKG_VERSION"));

/// Shown without its password, path and query, since any of them can be a secret.
pub struct Url {
    scheme: String,
    address: Address,
    host_header: String,
    target: String,
    authorization: Option<HeaderValue>,
    tls: Option<(TlsConnector, ServerName<'static>)>,
}

impl Url {
    pub fn parse(text: &str, schemes: &[&str]) -> Result<Self, String> {
        let form = || {
            let schemes = schemes.join(":// or ");
            format!("write a URL with {schemes}://, as in http://localhost:8080/path")
        };
        let uri: Uri = text.parse().map_err(|_| form())?;
        let scheme = uri.scheme_str().filter(|scheme| schemes.contains(scheme));
        let scheme = scheme.ok_or_else(form)?;
        let host_header = host_and_port(&uri);
        let has_port = host_header.contains(':') && !host_header.ends_with(']');
        let address = match (has_port, scheme) {
            (true, _) => host_header.to_owned(),
            (false, "http") => format!("{host_header}:80"),
            (false, "https") => format!("{host_header}:443"),
            (false, _) => return Err("name a port, as in tcp://localhost:5432".into()),
        };
        let address = address.parse().ok();
        let address = address.filter(|found: &Address| !found.host.is_empty() && found.port != 0);
        let address = address.ok_or_else(form)?;
        Ok(Self {
            scheme: scheme.to_owned(),
            host_header: host_header.to_owned(),
            target: match uri.query() {
                Some(query) => format!("{}?{query}", uri.path()),
                None => uri.path().to_owned(),
            },
            authorization: basic_authorization(&uri),
            tls: (scheme == "https")
                .then(|| tls(&uri, &address.host))
                .transpose()?,
            address,
        })
    }

    pub fn plain(address: &Address, target: String) -> Self {
        let mut address = address.clone();
        if address.host.is_empty() {
            address.host = "localhost".into();
        }
        Self {
            scheme: "http".into(),
            host_header: address.to_string(),
            address,
            target,
            authorization: None,
            tls: None,
        }
    }

    pub fn is_tcp(&self) -> bool {
        self.scheme == "tcp"
    }

    /// Tries each address in turn. If none works, the first one's error is the telling one.
    pub async fn connect(&self) -> io::Result<TcpStream> {
        let address = self.address.clone();
        let found = if address.host == "localhost" || address.host.parse::<IpAddr>().is_ok() {
            address.resolve()?
        } else {
            tokio::task::spawn_blocking(move || address.resolve()).await??
        };
        let mut first_error = None;
        for address in found {
            match TcpStream::connect(address).await {
                Ok(stream) => return Ok(stream),
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        Err(first_error.unwrap_or_else(|| io::Error::other("the host has no address")))
    }

    /// Redirects are not followed.
    pub async fn call(&self, method: Method, json: Bytes) -> Result<Response<Incoming>, String> {
        self.call_if(method, json, &|| true).await
    }

    /// Asks `still_due` once connected, as that can take seconds.
    pub async fn call_if(
        &self,
        method: Method,
        json: Bytes,
        still_due: &(dyn Fn() -> bool + Sync),
    ) -> Result<Response<Incoming>, String> {
        let call = Box::pin(self.try_call(method, json, still_due));
        call.await.map_err(|error| explain(&*error))
    }

    async fn try_call(
        &self,
        method: Method,
        json: Bytes,
        still_due: &(dyn Fn() -> bool + Sync),
    ) -> Result<Response<Incoming>, tower::BoxError> {
        let mut request = Request::builder()
            .method(method)
            .uri(&self.target)
            .header(HOST, &self.host_header)
            .header(USER_AGENT, AGENT);
        if let Some(authorization) = &self.authorization {
            request = request.header(AUTHORIZATION, authorization);
        }
        if !json.is_empty() {
            request = request.header(CONTENT_TYPE, "application/json");
        }
        let request = request.body(Full::new(json))?;

        let tcp = self.connect().await?;
        tcp.set_nodelay(true)?;
        let stream: Box<dyn Stream> = match &self.tls {
            Some((connector, name)) => Box::new(connector.connect(name.clone(), tcp).await?),
            None => Box::new(tcp),
        };
        let (mut sender, connection) = http1::handshake(TokioIo::new(stream)).await?;
        tokio::spawn(connection);
        if !still_due() {
            return Err("it was out of date by the time that it could be sent".into());
        }
        Ok(sender.send_request(request).await?)
    }
}

impl fmt::Display for Url {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}://{}", self.scheme, self.address)
    }
}

/// hyper-util decodes a URL's user and password only for proxies, so the URL poses as one.
fn basic_authorization(uri: &Uri) -> Option<HeaderValue> {
    let matcher = Matcher::builder().all(uri.to_string()).build();
    matcher.intercept(uri)?.basic_auth().cloned()
}

fn tls(uri: &Uri, host: &str) -> Result<(TlsConnector, ServerName<'static>), String> {
    let name = ServerName::try_from(host.to_owned()).map_err(|error| explain(&error))?;
    // With no CA of its own, kube trusts the system's.
    let config = kube::Config::new(uri.clone()).rustls_client_config();
    let config = config.map_err(|error| {
        let error = explain(&error);
        format!("{error}; mount the CA certificates to trust, and name the file in SSL_CERT_FILE")
    })?;
    Ok((TlsConnector::from(Arc::new(config)), name))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn parse(text: &str) -> Result<Url, String> {
        Url::parse(text, &["http", "tcp"])
    }

    #[test]
    fn sends_its_secrets_and_shows_none() {
        let url = parse("http://me:p%40ss@[::1]?key=secret").unwrap();
        assert_eq!(url.to_string(), "http://[::1]:80");
        assert_eq!((&*url.host_header, &*url.target), ("[::1]", "/?key=secret"));
        assert_eq!(url.authorization.unwrap(), "Basic bWU6cEBzcw==");
    }

    #[test]
    fn refuses_what_it_could_never_call() {
        let texts =
            "a:80 /x ftp://a tcp://a http:// http://:80 http://a:0 http://a:x http://a:70000";
        for text in texts.split(' ') {
            assert!(parse(text).is_err(), "{text}");
        }
    }

    proptest! {
        #[test]
        fn no_text_shows_its_password(rest in "[a-c0-9:/?@#%\\[\\]]{0,12}") {
            let shown = parse(&format!("http://me:SECRET@{rest}")).map(|url| url.to_string());
            prop_assert!(!shown.unwrap_or_else(|problem| problem).contains("SECRET"));
        }
    }
}
