//! Binding an address, and serving the connections that come to it.

use std::collections::BTreeSet;
use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::Router;
use futures_util::FutureExt;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use rustix::io::Errno;
use tokio::io::{AsyncRead, ReadBuf};
use tokio::net::tcp::ReadHalf;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tower::ServiceExt;

use super::address::Address;
use super::connections::{Connections, Limits, Slot};
use crate::util::ConfigError;

const BACKLOG: u32 = 1024;
/// The longest head of a request, and the most that is queued for a reader who does not read.
const BUFFER: usize = 16 << 10;
const PAUSE_AFTER_ACCEPT_ERROR: Duration = Duration::from_millis(50);

/// One socket for each IP family that the address has here.
pub struct Listener(Vec<TcpListener>);

impl Listener {
    fn bind(address: &Address) -> io::Result<Self> {
        let (mut sockets, mut lacking) = (Vec::new(), None);
        for address in BTreeSet::from_iter(address.resolve()?) {
            match listen(address) {
                Err(error) if is_missing_family(&error) => lacking = Some(error),
                socket => sockets.push(socket?),
            }
        }
        match lacking {
            Some(error) if sockets.is_empty() => Err(error),
            _ => Ok(Self(sockets)),
        }
    }

    pub fn bind_for(flag: &str, address: &Address) -> Result<Self, ConfigError> {
        Self::bind(address).map_err(|error| {
            let fix = format!("cannot listen there: {error}; choose another address or port");
            ConfigError::of(flag, address, fix)
        })
    }

    /// After a bind to port 0, each IP family has a port of its own.
    pub fn port_for(&self, host: &str) -> u16 {
        let bound = self.0.iter().filter_map(|socket| socket.local_addr().ok());
        let nearest = bound.min_by_key(|address| address.is_ipv6() != host.contains(':'));
        nearest.map_or(0, |address| address.port())
    }

    pub fn addresses(&self) -> String {
        let bound = self.0.iter().filter_map(|socket| socket.local_addr().ok());
        Vec::from_iter(bound.map(|address| address.to_string())).join(",")
    }

    /// Each request has an `Arc<OpenRequest>` among its extensions.
    pub fn serve(self, router: Router, limits: Limits) -> Arc<Connections> {
        self.serve_with(limits, move |stream, slot| {
            serve_connection(stream, slot, router.clone())
        })
    }

    /// Each connection is a task, which must end when its slot is lost.
    pub fn serve_with<F: Future<Output = ()> + Send + 'static>(
        self,
        limits: Limits,
        serve: impl Fn(TcpStream, Arc<Slot>) -> F + Clone + Send + 'static,
    ) -> Arc<Connections> {
        let connections = Connections::new(limits);
        for socket in self.0 {
            tokio::spawn(accept(socket, connections.clone(), serve.clone()));
        }
        connections
    }

    /// For a caller that sets its own limits.
    pub fn accept_with(self, take: impl Fn(TcpStream) + Clone + Send + 'static) {
        for (socket, take) in self.0.into_iter().map(|socket| (socket, take.clone())) {
            tokio::spawn(async move {
                loop {
                    let (stream, _) = next_connection(&socket).await;
                    take(stream);
                }
            });
        }
    }
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = match address {
        SocketAddr::V4(_) => TcpSocket::new_v4()?,
        SocketAddr::V6(_) => TcpSocket::new_v6()?,
    };
    if address.is_ipv6() {
        rustix::net::sockopt::set_ipv6_v6only(&socket, true)?;
    }
    socket.set_reuseaddr(true)?;
    socket.set_nodelay(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

fn is_missing_family(error: &io::Error) -> bool {
    matches!(
        Errno::from_io_error(error),
        Some(Errno::AFNOSUPPORT | Errno::ADDRNOTAVAIL | Errno::PROTONOSUPPORT)
    )
}

async fn accept<F: Future<Output = ()> + Send + 'static>(
    socket: TcpListener,
    connections: Arc<Connections>,
    serve: impl Fn(TcpStream, Arc<Slot>) -> F,
) {
    loop {
        let (stream, peer) = next_connection(&socket).await;
        let slot = connections.admit(peer.ip()).await;
        tokio::spawn(serve(stream, slot));
        // Lets a connection that had to make room close before another is opened.
        tokio::task::yield_now().await;
    }
}

async fn next_connection(socket: &TcpListener) -> (TcpStream, SocketAddr) {
    loop {
        match socket.accept().await {
            Ok(accepted) => return accepted,
            Err(_) => tokio::time::sleep(PAUSE_AFTER_ACCEPT_ERROR).await,
        }
    }
}

async fn serve_connection(mut stream: TcpStream, slot: Arc<Slot>, router: Router) {
    let (reader, writer) = stream.split();
    let stream = tokio::io::join(Reader(reader, &slot), writer);
    let service = service_fn(|mut request: http::Request<_>| {
        let open = Arc::new(slot.open_request());
        request.extensions_mut().insert(open.clone());
        router.clone().oneshot(request).inspect(|_| drop(open))
    });
    let connection = http1::Builder::new()
        .max_buf_size(BUFFER)
        // Answers are small, so one copy costs less than a vectored write.
        .writev(false)
        .serve_connection(TokioIo::new(stream), service);
    tokio::select! {
        biased;
        _ = connection => {}
        () = slot.lost() => {}
    }
}

/// Holds back the end of the input while an answer is owed, as hyper takes it for a hang-up.
/// With its own `half_close`, we would never learn which waiting clients may be gone.
struct Reader<'a>(ReadHalf<'a>, &'a Slot);

impl AsyncRead for Reader<'_> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let room = buffer.remaining();
        ready!(Pin::new(&mut self.0).poll_read(context, buffer))?;
        if buffer.remaining() == room && self.1.is_owed_an_answer(context.waker()) {
            return Poll::Pending;
        }
        Poll::Ready(Ok(()))
    }
}
