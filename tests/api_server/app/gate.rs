//! A detour that holds up some connections until the test lets them through.

use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, OnceLock};
use std::{io, thread};

pub struct Gate {
    pub address: SocketAddr,
    is_open: Arc<OnceLock<()>>,
}

impl Gate {
    /// It holds up the connections that begin with `prefix`.
    pub fn before(server: SocketAddr, prefix: &'static [u8]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (address, is_open) = (
            listener.local_addr().unwrap(),
            Arc::<OnceLock<()>>::default(),
        );
        let gate = is_open.clone();
        let serve = move |client: TcpStream| {
            let mut start = [0; 64];
            if client.peek(&mut start).is_ok() && start.starts_with(prefix) {
                gate.wait();
            }
            if let Ok(server) = TcpStream::connect(server) {
                thread::scope(|scope| {
                    scope.spawn(|| pass(&client, &server));
                    pass(&server, &client);
                });
            }
        };
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let serve = serve.clone();
                thread::spawn(move || serve(client));
            }
        });
        Self { address, is_open }
    }

    pub fn open(&self) {
        self.is_open.get_or_init(|| ());
    }
}

fn pass(mut from: &TcpStream, mut to: &TcpStream) {
    let _ = io::copy(&mut from, &mut to);
    let _ = to.shutdown(Shutdown::Both);
}
