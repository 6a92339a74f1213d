//! Carrying bytes between two sockets.
//!
//! Bulk is peeked at, written, and only then taken from its socket, so what the other side has no
//! room for stays in the kernel. A short message is simply read, which saves a system call. Only
//! the rest of such a message is ever kept here.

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
const SHORT: usize = 4 << 10;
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
    let mut up = Flow::new(client, server, &may_pass);
    let mut down = Flow::new(server, client, &|| true);
    let both = async { tokio::try_join!(up.carry(), down.carry()) };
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
        down.pass_last_words();
        up.pass_last_words();
    }
}

type Check<'a> = &'a (dyn Fn() -> bool + Sync);

/// One direction.
struct Flow<'a> {
    source: &'a TcpStream,
    sink: &'a TcpStream,
    may_pass: Check<'a>,
    /// Of a short message.
    unsent: Vec<u8>,
    is_bulk: bool,
}

impl<'a> Flow<'a> {
    fn new(source: &'a TcpStream, sink: &'a TcpStream, may_pass: Check<'a>) -> Self {
        Self {
            source,
            sink,
            may_pass,
            unsent: Vec::new(),
            is_bulk: false,
        }
    }

    async fn carry(&mut self) -> io::Result<()> {
        let (source, sink, may_pass) = (self.source, self.sink, self.may_pass);
        // Saves the call that would only say so.
        let not_ready =
            |stream: &TcpStream, to| drop(stream.try_io(to, || Err::<(), _>(WouldBlock.into())));
        loop {
            poll_fn(|context| source.poll_read_ready(context)).await?;
            poll_fn(|context| sink.poll_write_ready(context)).await?;
            match self.pass()? {
                Progress::More => tokio::task::yield_now().await,
                Progress::SourceEmpty => not_ready(source, Interest::READABLE),
                Progress::SinkFull => not_ready(sink, Interest::WRITABLE),
                Progress::Finished if may_pass() => return Ok(shutdown(sink, Shutdown::Write)?),
                Progress::Finished => return Err(Errno::CANCELED.into()),
            }
        }
    }

    fn pass_last_words(mut self) {
        self.is_bulk = true;
        let _ = self.pass();
    }

    fn pass(&mut self) -> Result<Progress, Errno> {
        if !self.unsent.is_empty() {
            let sent = self.write(&self.unsent)?;
            self.unsent = self.unsent[sent..].to_vec();
            if !self.unsent.is_empty() {
                return Ok(Progress::SinkFull);
            }
        }
        let (room, how) = match self.is_bulk {
            true => (CHUNK, RecvFlags::PEEK),
            false => (SHORT, RecvFlags::empty()),
        };
        BUFFER.with_borrow_mut(|buffer| {
            let found = match recv(self.source, &mut buffer[..room], how) {
                Err(Errno::AGAIN) => return Ok(Progress::SourceEmpty),
                Ok((0, _)) => return Ok(Progress::Finished),
                found => found?.0,
            };
            let sent = self.write(&buffer[..found]);
            if !self.is_bulk {
                // After an error too, or the last words would follow a gap.
                self.unsent = buffer[sent.unwrap_or(0)..found].to_vec();
            }
            let sent = sent?;
            let is_peeked = self.is_bulk && sent > 0;
            if is_peeked && recv(self.source, &mut buffer[..sent], WITHOUT_COPYING)?.0 != sent {
                return Err(Errno::IO);
            }
            self.is_bulk = found >= SHORT;
            Ok(match found {
                _ if sent < found => Progress::SinkFull,
                _ if found == room => Progress::More,
                _ => Progress::SourceEmpty,
            })
        })
    }

    /// Gives how much the sink took.
    fn write(&self, bytes: &[u8]) -> Result<usize, Errno> {
        if !(self.may_pass)() {
            return Err(Errno::CANCELED);
        }
        match send(self.sink, bytes, SendFlags::empty()) {
            Err(Errno::AGAIN) => Ok(0),
            sent => sent,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpListener;

    use super::*;

    async fn connection() -> (TcpStream, TcpStream) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let near = TcpStream::connect(listener.local_addr().unwrap());
        let near = near.await.unwrap();
        near.set_nodelay(true).unwrap();
        (near, listener.accept().await.unwrap().0)
    }

    /// Passes short messages until part of one is kept, and gives them all.
    async fn stall(flow: &mut Flow<'_>, client: &mut TcpStream) -> Vec<u8> {
        let mut written = Vec::new();
        while flow.unsent.is_empty() {
            let message = Vec::from_iter(std::iter::repeat_with(|| fastrand::u8(..)).take(3000));
            client.write_all(&message).await.unwrap();
            written.extend(message);
            flow.source.peek(&mut [0]).await.unwrap();
            flow.pass().unwrap();
        }
        written
    }

    #[tokio::test]
    async fn a_short_message_that_does_not_fit_follows_later_and_in_order() {
        let ((mut client, source), (sink, mut server)) = tokio::join!(connection(), connection());
        let (mut flow, mut heard) = (Flow::new(&source, &sink, &|| true), Vec::new());
        let written = stall(&mut flow, &mut client).await;

        client.write_all(b"end").await.unwrap();
        drop(client);

        tokio::try_join!(flow.carry(), server.read_to_end(&mut heard)).unwrap();
        assert!(heard == [written, b"end".into()].concat());
    }

    #[tokio::test]
    async fn last_words_leave_no_gap_after_a_write_that_failed() {
        let ((mut client, source), (sink, mut server)) = tokio::join!(connection(), connection());
        let (is_open, mut heard) = (AtomicBool::new(false), [0; 3]);
        let may_pass = || is_open.swap(true, Relaxed);
        let mut flow = Flow::new(&source, &sink, &may_pass);
        client.write_all(b"one").await.unwrap();
        source.peek(&mut [0]).await.unwrap();
        assert!(flow.pass().is_err());
        client.write_all(b"two").await.unwrap();
        source.peek(&mut [0]).await.unwrap();

        flow.pass_last_words();

        server.read_exact(&mut heard).await.unwrap();
        assert_eq!(&heard, b"one");
    }

    #[tokio::test]
    async fn what_is_kept_does_not_pass_once_the_route_is_over() {
        let ((mut client, source), (sink, _server)) = tokio::join!(connection(), connection());
        let is_open = AtomicBool::new(true);
        let may_pass = || is_open.load(Relaxed);
        let mut flow = Flow::new(&source, &sink, &may_pass);
        stall(&mut flow, &mut client).await;

        is_open.store(false, Relaxed);

        assert_eq!(flow.pass().err(), Some(Errno::CANCELED));
    }
}
