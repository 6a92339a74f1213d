//! The other candidates, pod to pod: signed questions and their replies, over TCP.

mod asker;
mod keys;
mod message;
mod port;
#[cfg(test)]
mod tests;

pub use asker::Asker;
pub use keys::KeyPair;
pub use port::{PeerPort, Recipient, Settings};
