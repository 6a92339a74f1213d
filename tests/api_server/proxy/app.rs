//! An app for the proxy to reach, and a client of it.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;

use rig::{PATIENCE, Port, millis, secs, wait, wait_for};

/// It speaks first, with its name. Then it echoes, and says `bye` at the end of its input.
pub struct App {
    name: String,
    port: Port,
    pub state: Arc<State>,
}

#[derive(Default)]
pub struct State {
    pub accepted: AtomicUsize,
    pub ended: AtomicUsize,
    pub received: AtomicUsize,
    /// While set, it reads nothing.
    pub is_deaf: AtomicBool,
    has_stopped: AtomicBool,
}

impl App {
    /// It refuses connections until it is started.
    pub fn new(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            port: Port::reserve(),
            state: Arc::default(),
        }
    }

    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    pub fn start(&self) {
        let listener = wait_for("the app is bound", || {
            TcpListener::bind(self.address()).ok()
        });
        let (name, state) = (self.name.clone(), self.state.clone());
        thread::spawn(move || {
            let streams = listener.incoming().flatten();
            for stream in streams.take_while(|_| !state.has_stopped.load(SeqCst)) {
                let (name, state) = (name.clone(), state.clone());
                state.accepted.fetch_add(1, SeqCst);
                thread::spawn(move || {
                    let _ = serve(stream, &name, &state);
                    state.ended.fetch_add(1, SeqCst);
                });
            }
        });
    }

    pub fn received(&self) -> usize {
        self.state.received.load(SeqCst)
    }

    pub fn accepted(&self) -> usize {
        self.state.accepted.load(SeqCst)
    }

    #[track_caller]
    pub fn wait_until_alone(&self) {
        wait("the app's connections have ended", || {
            self.state.ended.load(SeqCst) == self.accepted()
        });
    }
}

impl Drop for App {
    fn drop(&mut self) {
        self.state.is_deaf.store(false, SeqCst);
        self.state.has_stopped.store(true, SeqCst);
        let _ = TcpStream::connect(self.address());
    }
}

fn serve(mut stream: TcpStream, name: &str, state: &State) -> io::Result<()> {
    stream.write_all(format!("{name}\n").as_bytes())?;
    let mut buffer = vec![0; 16 << 10];
    loop {
        while state.is_deaf.load(SeqCst) {
            thread::sleep(millis(20));
        }
        let count = stream.read(&mut buffer)?;
        state.received.fetch_add(count, SeqCst);
        if count == 0 {
            return stream.write_all(b"bye\n");
        }
        // Even after a reset, it reads all that it can.
        let _ = stream.write_all(&buffer[..count]);
    }
}

pub struct Client(pub BufReader<TcpStream>);

impl Client {
    #[track_caller]
    pub fn of(address: SocketAddr) -> Self {
        let stream = TcpStream::connect(address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        Self(BufReader::new(stream))
    }

    pub fn stream(&self) -> &TcpStream {
        self.0.get_ref()
    }

    #[track_caller]
    pub fn line(&mut self) -> String {
        let mut line = String::new();
        self.0.read_line(&mut line).unwrap();
        line.trim_end().to_owned()
    }

    #[track_caller]
    pub fn send(&self, line: &str) {
        let bytes = format!("{line}\n").into_bytes();
        self.stream().write_all(&bytes).unwrap();
    }

    #[track_caller]
    pub fn assert_works(&mut self) {
        self.send("hello");
        assert_eq!(self.line(), "hello");
    }

    /// Waits for a reset, with nothing before it.
    #[track_caller]
    pub fn assert_reset(&mut self) {
        let outcome = self.0.read(&mut [0]).map_err(|error| error.kind());
        assert_eq!(outcome, Err(ErrorKind::ConnectionReset));
    }

    /// Writes [`pattern`] until a second passes with no room for more. Gives how much that was.
    #[track_caller]
    pub fn fill(&self) -> usize {
        let mut sent = 0;
        self.stream().set_write_timeout(Some(secs(1))).unwrap();
        let bytes = pattern(1 << 20);
        loop {
            match self.stream().write(&bytes[sent % PERIOD..]) {
                Ok(count) => sent += count,
                Err(error) if error.kind() == ErrorKind::WouldBlock => return sent,
                Err(error) => panic!("{error}"),
            }
            assert!(sent < 1 << 30, "nothing holds the client back");
        }
    }
}

/// A prime, so that a lost or repeated chunk shows.
const PERIOD: usize = 251;

pub fn pattern(length: usize) -> Vec<u8> {
    let mut bytes = Vec::from_iter(0..PERIOD as u8).repeat(length / PERIOD + 1);
    bytes.truncate(length);
    bytes
}
