//! Calls to the app, a webhook or the sidecar. Each has a connection of its own and no deadline
//! but its caller's: dropping a call closes its connection.

use std::fmt;
use std::time::Duration;

use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderValue, Method, Request, Response, Uri};
use hyper::body::Incoming;
use hyper_util::client::proxy::matcher::Matcher;
use tower::BoxError;

use super::address::Address;
use super::dial::{Dialer, Progress, Sender, host_and_port};
use crate::util::duration::show;
use crate::util::text::explain;

/// Shown without its password, path and query, since any of them can be a secret.
pub struct Url {
    scheme: String,
    address: Address,
    target: String,
    authorization: Option<HeaderValue>,
    pub dialer: Dialer,
}

impl Url {
    pub fn parse(text: &str, schemes: &[&str]) -> Result<Self, String> {
        let form = || {
            let schemes = schemes.join(":// or ");
            format!("write a URL with {schemes}://, as in http://localhost:8080/path")
        };
        let uri: Uri = text.parse().map_err(|_| form())?;
        let scheme = uri.scheme_str().filter(|scheme| schemes.contains(scheme));
        let (scheme, host) = (scheme.ok_or_else(form)?, host_and_port(&uri));
        let address = match (host.contains(':') && !host.ends_with(']'), scheme) {
            (true, _) => host.to_owned(),
            (false, "http") => format!("{host}:80"),
            (false, "https") => format!("{host}:443"),
            (false, _) => return Err("name a port, as in tcp://localhost:8080".into()),
        };
        let address = address.parse().ok();
        let address = address.filter(|found: &Address| !found.host.is_empty() && found.port != 0);
        let query = uri.query().map(|query| format!("?{query}"));
        Ok(Self {
            scheme: scheme.to_owned(),
            address: address.ok_or_else(form)?,
            target: uri.path().to_owned() + &query.unwrap_or_default(),
            authorization: basic_authorization(&uri),
            dialer: Dialer::new(&kube::Config::new(uri.clone())).map_err(|error| {
                let error = explain(&*error);
                format!("{error}; mount the CA certificates to trust, and name the file in SSL_CERT_FILE")
            })?,
        })
    }

    pub fn is_tcp(&self) -> bool {
        self.scheme == "tcp"
    }

    /// Redirects are not followed.
    pub async fn call(&self, method: Method) -> Result<Response<Incoming>, BoxError> {
        self.send(self.connect().await?, method, Vec::new()).await
    }

    pub async fn connect(&self) -> Result<Sender, BoxError> {
        Box::pin(self.dialer.connect(&Progress::default())).await
    }

    pub async fn send(
        &self,
        mut sender: Sender,
        method: Method,
        json: Vec<u8>,
    ) -> Result<Response<Incoming>, BoxError> {
        let mut request = Request::builder().method(method).uri(&self.target);
        if let Some(authorization) = &self.authorization {
            request = request.header(AUTHORIZATION, authorization);
        }
        if !json.is_empty() {
            request = request.header(CONTENT_TYPE, "application/json");
        }
        let mut request = request.body(json.into())?;
        self.dialer.address(&mut request);
        Ok(sender.send_request(request).await?)
    }
}

impl fmt::Display for Url {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}://{}", self.scheme, self.address)
    }
}

/// Gives a call a deadline, and its failure in words.
pub async fn within<T>(
    limit: Duration,
    call: impl Future<Output = Result<T, BoxError>>,
) -> Result<T, String> {
    let outcome = tokio::time::timeout(limit, call).await;
    let outcome = outcome.map_err(|_| format!("no answer within {}", show(limit)))?;
    outcome.map_err(|error| explain(&*error))
}

/// hyper-util decodes a URL's user and password only for proxies, so the URL poses as one.
fn basic_authorization(uri: &Uri) -> Option<HeaderValue> {
    let matcher = Matcher::builder().all(uri.to_string()).build();
    matcher.intercept(uri)?.basic_auth().cloned()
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
        assert_eq!(url.dialer.to_string(), "[::1]");
        assert_eq!(url.target, "/?key=secret");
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
