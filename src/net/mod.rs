//! Dialling and listening, with their limits. It knows nothing of elections.

mod address;
mod connections;
mod dial;
mod listener;
mod look_up;
mod tls;
mod tls_hints;
mod url;

pub use address::Address;
pub use connections::{Limits, OpenRequest, Share, Slot};
pub use dial::{Body, Dialer, Phase, Progress, Sender, connect};
pub use listener::Listener;
pub use tls_hints::explain_tls;
pub use url::{Url, within};
