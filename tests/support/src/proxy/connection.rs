//! The proxy's side of TCP and TLS.

use std::io;
use std::sync::Arc;
use std::time::Instant;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::io::AsyncReadExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::broadcast::Receiver;
use tokio_rustls::TlsAcceptor;

use super::{ConnectionFault, Shared, forward};
use crate::{lock, millis};

pub async fn accept(listener: TcpListener, shared: Arc<Shared>) {
    loop {
        let Ok((socket, _)) = listener.accept().await else {
            tokio::time::sleep(millis(10)).await;
            continue;
        };
        // Subscribed before looking at the state, so that no cut-off can slip in between.
        let faults = shared.connection_faults.subscribe();
        let mut state = lock(&shared.state);
        let number = state.connections.len();
        state.connections.push(Instant::now());
        if state.cut_off {
            shared.note(format_args!("connection {number} swallowed"));
            tokio::spawn(swallow(socket, faults));
        } else {
            tokio::spawn(serve(
                socket,
                number,
                state.pki.acceptor(),
                shared.clone(),
                faults,
            ));
        }
    }
}

async fn serve(
    socket: TcpStream,
    number: usize,
    tls: TlsAcceptor,
    shared: Arc<Shared>,
    mut faults: Receiver<ConnectionFault>,
) -> io::Result<()> {
    socket.set_nodelay(true)?;
    // A second descriptor keeps the socket open when the TLS and HTTP above it are thrown away.
    let socket = socket.into_std()?;
    let spare = socket.try_clone()?;
    let socket = TcpStream::from_std(socket)?;
    let speak_http = async {
        match tls.accept(socket).await {
            Ok(stream) => {
                let service =
                    service_fn(|request| forward::handle(shared.clone(), number, request));
                let _ = http1::Builder::new()
                    .serve_connection(TokioIo::new(stream), service)
                    .await;
            }
            Err(error) => shared.note(format_args!("connection {number} failed in TLS: {error}")),
        }
    };
    let fault = tokio::select! {
        biased;
        fault = faults.recv() => fault.ok(),
        () = speak_http => None,
    };
    match fault {
        Some(ConnectionFault::Silence) => swallow(TcpStream::from_std(spare)?, faults).await,
        Some(ConnectionFault::Close) | None => Ok(()),
    }
}

/// Reads and never writes, until the client gives up.
async fn swallow(mut socket: TcpStream, mut faults: Receiver<ConnectionFault>) -> io::Result<()> {
    let mut discarded = [0; 1024];
    loop {
        tokio::select! {
            read = socket.read(&mut discarded) => if read? == 0 { return Ok(()) },
            fault = faults.recv() => if !matches!(fault, Ok(ConnectionFault::Silence)) { return Ok(()) },
        }
    }
}
