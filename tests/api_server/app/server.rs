//! The app's side of a health check, a webhook or a fenced write.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use rig::{Port, Value, wait};

#[derive(Clone, Debug)]
pub struct Call {
    pub line: String,
    pub headers: BTreeMap<String, String>,
    pub body: Value,
    /// `None` if it was left hanging.
    pub answer: Option<u16>,
}

#[derive(Default)]
struct State {
    /// For the next calls, and the last for all that follow. `None` hangs.
    answers: Vec<Option<u16>>,
    calls: Vec<Call>,
    is_dropped: bool,
}

pub struct Server {
    address: SocketAddr,
    state: Arc<Mutex<State>>,
}

impl Server {
    /// It answers 200 until told otherwise.
    pub fn start() -> Self {
        Self::on(TcpListener::bind("127.0.0.1:0").unwrap())
    }

    pub fn start_at(port: &Port) -> Self {
        Self::on(TcpListener::bind(port.address()).unwrap())
    }

    fn on(listener: TcpListener) -> Self {
        let server = Self {
            address: listener.local_addr().unwrap(),
            state: Arc::default(),
        };
        server.answer(&[200]);
        let state = server.state.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                if state.lock().unwrap().is_dropped {
                    return;
                }
                let state = state.clone();
                thread::spawn(move || serve(&stream, &state));
            }
        });
        server
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn url(&self) -> String {
        format!("http://{}/app", self.address)
    }

    /// The codes for the next calls. The last one stays.
    pub fn answer(&self, codes: &[u16]) {
        self.state.lock().unwrap().answers = codes.iter().copied().map(Some).collect();
    }

    pub fn hang(&self) {
        self.state.lock().unwrap().answers = vec![None];
    }

    pub fn calls(&self) -> Vec<Call> {
        self.state.lock().unwrap().calls.clone()
    }

    #[track_caller]
    pub fn wait_for_more_calls(&self, count: usize) {
        let wanted = self.calls().len() + count;
        wait("the app is called", || self.calls().len() >= wanted);
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.state.lock().unwrap().is_dropped = true;
        let _ = TcpStream::connect(self.address);
    }
}

fn serve(mut stream: &TcpStream, state: &Mutex<State>) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    let mut head = (&mut reader).lines().map_while(Result::ok);
    let line = head.next().ok_or(io::ErrorKind::UnexpectedEof)?;
    let headers: BTreeMap<_, _> = head
        .map_while(|header| {
            let (name, value) = header.split_once(": ")?;
            Some((name.to_lowercase(), value.to_owned()))
        })
        .collect();
    let length = headers.get("content-length");
    let mut body = vec![0; length.map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body)?;

    let mut state = state.lock().unwrap();
    let answer = match state.answers[..] {
        [last] => last,
        _ => state.answers.remove(0),
    };
    let body = serde_json::from_slice(&body).unwrap_or_default();
    state.calls.push(Call {
        line,
        headers,
        body,
        answer,
    });
    drop(state);
    match answer {
        Some(code) => {
            let head =
                format!("HTTP/1.1 {code} X\r\ncontent-length: 0\r\nconnection: close\r\n\r\n");
            stream.write_all(head.as_bytes())
        }
        None => reader.read_to_end(&mut Vec::new()).map(drop),
    }
}
