//! The other candidates, pod to pod: signed questions and their replies, over TCP.

mod asker;
mod hop;
mod keys;
mod message;
mod port;
#[cfg(test)]
mod tests;
mod wanted;

pub use asker::Asker;
pub use hop::{HopEnd, HopRequest, IncomingHop};
pub use keys::KeyPair;
pub use port::{PeerPort, Recipient, Settings};
pub use wanted::{MOST_MAPPINGS, Verdict, Wanted};
