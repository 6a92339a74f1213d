//! A blocking HTTP client for one server.

use std::error::Error;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::HeaderMap;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper_util::rt::TokioIo;
use rustls::client::{ClientConfig, Resumption};
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::task::JoinHandle;
use tokio_rustls::TlsConnector;

use crate::{PATIENCE, RUNTIME, lock, secs};

pub type BoxError = Box<dyn Error + Send + Sync>;
type Connection = SendRequest<Full<Bytes>>;

/// Calls one server. Any status is an answer; only [`Client::try_send`] survives getting none.
#[derive(Clone)]
pub struct Client {
    address: SocketAddr,
    tls: Option<TlsConnector>,
    token: Option<String>,
    /// Shorter than the server's idle timeout, so that a request never races a closing connection.
    reuse_within: Duration,
    idle: Arc<Mutex<Vec<(Instant, Connection)>>>,
}

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
}

/// An answer that is still arriving: a watch, or server-sent events. Dropping it hangs up.
pub struct Stream {
    pub status: u16,
    pub headers: HeaderMap,
    lines: mpsc::Receiver<(Instant, String)>,
    reader: JoinHandle<()>,
}

impl Client {
    /// Plain HTTP.
    pub fn new(address: SocketAddr) -> Self {
        Self {
            address,
            tls: None,
            token: None,
            reuse_within: secs(3),
            idle: Arc::default(),
        }
    }

    pub(crate) fn with_tls(address: SocketAddr, tls: TlsConnector) -> Self {
        Self {
            tls: Some(tls),
            reuse_within: secs(60),
            ..Self::new(address)
        }
    }

    /// The same server, as somebody else.
    pub fn with_token(&self, token: &str) -> Self {
        Self {
            token: Some(token.to_owned()),
            ..self.clone()
        }
    }

    /// As in a new process: with no connection, and no TLS session to resume.
    pub fn afresh(&self) -> Self {
        let forgetful = |tls: &TlsConnector| {
            let mut config = ClientConfig::clone(tls.config());
            config.resumption = Resumption::default();
            Arc::new(config).into()
        };
        Self {
            tls: self.tls.as_ref().map(forgetful),
            idle: Arc::default(),
            ..self.clone()
        }
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Response {
        self.send("GET", path, &[], "")
    }

    #[track_caller]
    pub fn delete(&self, path: &str) -> Response {
        self.send("DELETE", path, &[], "")
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: &Value) -> Response {
        self.send(
            "POST",
            path,
            &[("content-type", "application/json")],
            &body.to_string(),
        )
    }

    #[track_caller]
    pub fn put(&self, path: &str, body: &Value) -> Response {
        self.send(
            "PUT",
            path,
            &[("content-type", "application/json")],
            &body.to_string(),
        )
    }

    /// A JSON merge patch.
    #[track_caller]
    pub fn patch(&self, path: &str, body: &Value) -> Response {
        let merge = [("content-type", "application/merge-patch+json")];
        self.send("PATCH", path, &merge, &body.to_string())
    }

    /// A request with no body, such as `call("PUT", "/holds/job?for=5s")`.
    #[track_caller]
    pub fn call(&self, method: &str, path: &str) -> Response {
        self.send(method, path, &[], "")
    }

    #[track_caller]
    pub fn send(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &str) -> Response {
        match self.try_send(method, path, headers, body) {
            Ok(response) => response,
            Err(error) => panic!("{method} {path} on {}: {error}", self.address),
        }
    }

    pub fn try_send(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &str,
    ) -> Result<Response, BoxError> {
        let request = self.request(method, path, headers, body)?;
        RUNTIME.block_on(async { tokio::time::timeout(PATIENCE, self.fetch(request)).await? })
    }

    /// Starts a GET whose answer is read line by line.
    #[track_caller]
    pub fn stream(&self, path: &str) -> Stream {
        let opened = RUNTIME.block_on(async {
            let request = self.request("GET", path, &[], "")?;
            tokio::time::timeout(PATIENCE, self.open(request)).await?
        });
        let (head, body) = match opened {
            Ok(response) => response.into_parts(),
            Err(error) => panic!("GET {path} on {}: {error}", self.address),
        };
        let (sender, lines) = mpsc::channel();
        let reader = RUNTIME.spawn(async move {
            let mut body = BodyLines::new(body);
            while let Ok(Some(line)) = body.next().await {
                let line = String::from_utf8_lossy(&line)
                    .trim_end_matches('\n')
                    .to_owned();
                let _ = sender.send((Instant::now(), line));
            }
        });
        Stream {
            status: head.status.as_u16(),
            headers: head.headers,
            lines,
            reader,
        }
    }

    pub(crate) fn request(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &str,
    ) -> Result<http::Request<Bytes>, BoxError> {
        let mut request = http::Request::builder().method(method).uri(path);
        if !headers
            .iter()
            .any(|(name, _)| name.eq_ignore_ascii_case("host"))
        {
            request = request.header("host", self.address.to_string());
        }
        if let Some(token) = &self.token {
            request = request.header("authorization", format!("Bearer {token}"));
        }
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        Ok(request.body(body.to_owned().into())?)
    }

    pub(crate) async fn fetch(&self, request: http::Request<Bytes>) -> Result<Response, BoxError> {
        let (head, body) = self.exchange(request).await?.into_parts();
        let body = String::from_utf8_lossy(&body).into_owned();
        Ok(Response {
            status: head.status.as_u16(),
            headers: head.headers,
            body,
        })
    }

    /// One whole request and answer, on a connection that is kept for the next.
    pub(crate) async fn exchange(
        &self,
        request: http::Request<Bytes>,
    ) -> Result<http::Response<Bytes>, BoxError> {
        let mut connection = match self.reusable().await {
            Some(connection) => connection,
            None => self.connect().await?,
        };
        let (head, body) = connection
            .send_request(request.map(Full::new))
            .await?
            .into_parts();
        let body = body.collect().await?.to_bytes();
        lock(&self.idle).push((Instant::now(), connection));
        Ok(http::Response::from_parts(head, body))
    }

    /// A request on a connection of its own, with the body still to come.
    pub(crate) async fn open(
        &self,
        request: http::Request<Bytes>,
    ) -> Result<http::Response<Incoming>, BoxError> {
        Ok(self
            .connect()
            .await?
            .send_request(request.map(Full::new))
            .await?)
    }

    async fn reusable(&self) -> Option<Connection> {
        loop {
            let (since, mut connection) = lock(&self.idle).pop()?;
            if since.elapsed() < self.reuse_within && connection.ready().await.is_ok() {
                return Some(connection);
            }
        }
    }

    /// For when the server is known to have been replaced.
    pub(crate) fn forget_connections(&self) {
        lock(&self.idle).clear();
    }

    async fn connect(&self) -> Result<Connection, BoxError> {
        let socket = TcpStream::connect(self.address).await?;
        socket.set_nodelay(true)?;
        match &self.tls {
            Some(tls) => speak_http(tls.connect(self.address.ip().into(), socket).await?).await,
            None => speak_http(socket).await,
        }
    }
}

async fn speak_http(
    io: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
) -> Result<Connection, BoxError> {
    let (connection, driver) = handshake(TokioIo::new(io)).await?;
    tokio::spawn(driver);
    Ok(connection)
}

impl Response {
    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.body) {
            Ok(json) => json,
            Err(error) => panic!("not JSON ({error}): {self:?}"),
        }
    }

    /// The JSON of an answer that must be a success.
    #[track_caller]
    pub fn ok(&self) -> Value {
        assert!((200..300).contains(&self.status), "refused: {self:?}");
        self.json()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }
}

impl Stream {
    /// The next line and when it arrived, or `None` at the end.
    #[track_caller]
    pub fn next_line(&self) -> Option<(Instant, String)> {
        match self.lines.recv_timeout(PATIENCE) {
            Ok(line) => Some(line),
            Err(mpsc::RecvTimeoutError::Disconnected) => None,
            Err(mpsc::RecvTimeoutError::Timeout) => {
                panic!("waited {PATIENCE:?} in vain for a line")
            }
        }
    }

    /// The unread lines that have arrived by now.
    pub fn arrived(&self) -> Vec<(Instant, String)> {
        self.lines.try_iter().collect()
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.reader.abort();
    }
}

/// Cuts a body into lines, each with its newline.
pub struct BodyLines {
    body: Incoming,
    pending: Vec<u8>,
}

impl BodyLines {
    pub fn new(body: Incoming) -> Self {
        Self {
            body,
            pending: Vec::new(),
        }
    }

    pub async fn next(&mut self) -> Result<Option<Vec<u8>>, BoxError> {
        loop {
            // A loop of our own is not optimized, and would take CPU from what a benchmark measures.
            let end = std::io::BufRead::skip_until(&mut &self.pending[..], b'\n')?;
            if self.pending[..end].ends_with(b"\n") {
                let rest = self.pending.split_off(end);
                return Ok(Some(std::mem::replace(&mut self.pending, rest)));
            }
            match self.body.frame().await.transpose()? {
                Some(frame) => self.pending.extend(frame.into_data().unwrap_or_default()),
                None if self.pending.is_empty() => return Ok(None),
                None => return Ok(Some(std::mem::take(&mut self.pending))),
            }
        }
    }
}
