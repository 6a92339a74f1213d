//! Binding an address, and serving the connections that come to it.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use rustix::io::Errno;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tower::ServiceExt;

use super::connections::{Admission, Connections};
use super::{Audience, routes};
use crate::config::{Address, ConfigError};
use crate::sidecar::Handle;

const BACKLOG: u32 = 1024;
/// The longest head of a request, and the most that is queued for a reader who does not read.
const BUFFER: usize = 16 << 10;
const PAUSE_AFTER_ACCEPT_ERROR: Duration = Duration::from_millis(50);

/// One socket for each IP family that the address has here.
pub struct Listener(Vec<TcpListener>);

impl Listener {
    pub fn bind(flag: &str, address: &Address) -> Result<Self, ConfigError> {
        let refuse = |error: io::Error| {
            ConfigError::of(
                flag,
                address,
                format!("cannot listen there: {error}; choose another address or port"),
            )
        };
        let (mut sockets, mut lacking) = (Vec::new(), None);
        for address in address.resolve().map_err(refuse)? {
            match listen(address) {
                Ok(socket) => sockets.push(socket),
                Err(error) if is_missing_family(&error) => lacking = Some(error),
                Err(error) => return Err(refuse(error)),
            }
        }
        match lacking {
            Some(error) if sockets.is_empty() => Err(refuse(error)),
            _ => Ok(Self(sockets)),
        }
    }

    pub fn addresses(&self) -> String {
        let bound = self.0.iter().filter_map(|socket| socket.local_addr().ok());
        bound
            .map(|address| address.to_string())
            .collect::<Vec<_>>()
            .join(",")
    }

    pub fn serve(self, audience: Audience, handle: &Handle) -> Arc<Connections> {
        let connections = Arc::new(Connections::new(audience));
        let router = routes::router(audience, handle);
        for socket in self.0 {
            tokio::spawn(accept(socket, connections.clone(), router.clone()));
        }
        connections
    }
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() {
        TcpSocket::new_v4()?
    } else {
        TcpSocket::new_v6()?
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

async fn accept(socket: TcpListener, connections: Arc<Connections>, router: Router) {
    loop {
        match socket.accept().await {
            Ok((stream, peer)) => {
                let admission = connections.admit(peer.ip()).await;
                tokio::spawn(converse(stream, admission, router.clone()));
                // Lets a connection that had to make room close before another is opened.
                tokio::task::yield_now().await;
            }
            Err(_) => tokio::time::sleep(PAUSE_AFTER_ACCEPT_ERROR).await,
        }
    }
}

/// hyper drops a request's future or stream as soon as its client hangs up.
async fn converse(stream: TcpStream, admission: Arc<Admission>, router: Router) {
    let service = service_fn(|mut request: http::Request<_>| {
        request.extensions_mut().insert(Arc::new(admission.visit()));
        router.clone().oneshot(request)
    });
    let connection = http1::Builder::new()
        .max_buf_size(BUFFER)
        // Answers are small, so one copy costs less than a vectored write.
        .writev(false)
        .serve_connection(TokioIo::new(stream), service);
    tokio::select! {
        biased;
        _ = connection => {}
        () = admission.ended() => {}
    }
}
