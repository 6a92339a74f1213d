//! Binding an address, and serving the connections that come to it.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use rustix::io::Errno;
use tokio::net::{TcpListener, TcpSocket};

use crate::config::{Address, ConfigError};

const BACKLOG: u32 = 1024;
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

    pub fn serve(self, routes: Router) {
        for socket in self.0 {
            tokio::spawn(accept(socket, routes.clone()));
        }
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

async fn accept(socket: TcpListener, routes: Router) {
    loop {
        match socket.accept().await {
            Ok((stream, _)) => {
                let service = TowerToHyperService::new(routes.clone());
                tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
            }
            Err(_) => tokio::time::sleep(PAUSE_AFTER_ACCEPT_ERROR).await,
        }
    }
}
