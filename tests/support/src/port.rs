//! Loopback ports that stay ours while their server is down.

use std::net::{Ipv4Addr, SocketAddr, TcpStream, UdpSocket};

/// A free TCP port, reserved until dropped.
///
/// It lies below the range from which the kernel picks, and the UDP port of the same number is held
/// as a lock that every rig on the machine respects. So a server can stop and come back on it.
pub struct Port(UdpSocket);

impl Port {
    pub fn reserve() -> Self {
        (0..1000)
            .map(|_| (Ipv4Addr::LOCALHOST, fastrand::u16(12_000..30_000)))
            .find_map(|address| {
                let claim = UdpSocket::bind(address).ok()?;
                // Connecting, unlike a trial bind, leaves no listener for a forking thread to inherit.
                let in_use = TcpStream::connect(address).is_ok();
                (!in_use).then_some(Self(claim))
            })
            .expect("a free port on 127.0.0.1")
    }

    /// The port on 127.0.0.1.
    pub fn address(&self) -> SocketAddr {
        self.0.local_addr().expect("a bound socket has an address")
    }

    pub fn number(&self) -> u16 {
        self.address().port()
    }
}
