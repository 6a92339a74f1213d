//! Carrying bytes between two sockets.
//!
//! Bytes are peeked at, written, and only then taken from their socket. What the other side has no
//! room for stays in the kernel, so no connection has a buffer, not even a stalled one.

use std::cell::RefCell;
use std::io::{self, ErrorKind::WouldBlock};
use std::time::Duration;

use futures_util::future::poll_fn;
use rustix::io::Errno;
use rustix::net::sockopt::set_socket_linger;
use rustix::net::{RecvFlags, SendFlags, Shutdown, recv, send, shutdown};
use tokio::io::Interest;
use tokio::net::TcpStream;

/// The most that one connection passes on before the others have their turn.
const CHUNK: usize = 256 << 10;
#[cfg(target_os = "linux")]
const WITHOUT_COPYING: RecvFlags = RecvFlags::TRUNC;
#[cfg(not(target_os = "linux"))]
const WITHOUT_COPYING: RecvFlags = RecvFlags::empty();

thread_local! {
    static BUFFER: RefCell<Vec<u8>> = RefCell::new(vec![0; CHUNK]);
}

enum Progress {
    More,
    SourceEmpty,
    SinkFull,
    Finished,
}

/// From now on a close is a reset, even if the process is killed. That discards what is still
/// unsent, and nobody takes a stream that was cut short for a whole one.
pub fn reset_on_close(stream: &TcpStream) {
    let _ = set_socket_linger(stream, Some(Duration::ZERO));
}

pub async fn broken(stream: &TcpStream) {
    let _ = stream.ready(Interest::ERROR).await;
}

/// Until both have finished, either fails, or `end` comes. `may_pass` is asked right before each
/// write to `server`.
pub async fn relay(
    client: &TcpStream,
    server: &TcpStream,
    may_pass: impl Fn() -> bool + Sync,
    end: impl Future,
) {
    reset_on_close(server);
    let both = async {
        let (up, down) = (
            carry(client, server, &may_pass),
            carry(server, client, &|| true),
        );
        tokio::try_join!(up, down)
    };
    let is_whole = tokio::select! {
        biased;
        _ = end => false,
        outcome = both => outcome.is_ok(),
        () = broken(client) => false,
        () = broken(server) => false,
    };
    if is_whole {
        let _ = [client, server].map(|stream| set_socket_linger(stream, None));
    } else {
        // Last words, such as a server's reason for hanging up. An end of input is not passed on.
        let _ = pass(server, client, &|| true);
        let _ = pass(client, server, &may_pass);
    }
}

type Check<'a> = &'a (dyn Fn() -> bool + Sync);

async fn carry(source: &TcpStream, sink: &TcpStream, may_pass: Check<'_>) -> io::Result<()> {
    // Saves the call that would only say so.
    let not_ready =
        |stream: &TcpStream, to| drop(stream.try_io(to, || Err::<(), _>(WouldBlock.into())));
    loop {
        poll_fn(|context| source.poll_read_ready(context)).await?;
        poll_fn(|context| sink.poll_write_ready(context)).await?;
        match pass(source, sink, may_pass)? {
            Progress::More => tokio::task::yield_now().await,
            Progress::SourceEmpty => not_ready(source, Interest::READABLE),
            Progress::SinkFull => not_ready(sink, Interest::WRITABLE),
            Progress::Finished if may_pass() => return Ok(shutdown(sink, Shutdown::Write)?),
            Progress::Finished => return Err(Errno::CANCELED.into()),
        }
    }
}

fn pass(source: &TcpStream, sink: &TcpStream, may_pass: Check) -> Result<Progress, Errno> {
    BUFFER.with_borrow_mut(|buffer| {
        let found = match recv(source, &mut buffer[..], RecvFlags::PEEK) {
            Err(Errno::AGAIN) => return Ok(Progress::SourceEmpty),
            Ok((0, _)) => return Ok(Progress::Finished),
            found => found?.0,
        };
        if !may_pass() {
            return Err(Errno::CANCELED);
        }
        let sent = match send(sink, &buffer[..found], SendFlags::empty()) {
            Err(Errno::AGAIN) => return Ok(Progress::SinkFull),
            sent => sent?,
        };
        match recv(source, &mut buffer[..sent], WITHOUT_COPYING)?.0 {
            taken if taken != sent => Err(Errno::IO),
            taken if taken < found => Ok(Progress::SinkFull),
            CHUNK => Ok(Progress::More),
            _ => Ok(Progress::SourceEmpty),
        }
    })
}
