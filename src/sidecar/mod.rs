//! The driver, which alone owns an election, and the handle through which others read it.

mod causes;
mod controls;
mod diagnosis;
mod driver;
mod elections;
mod grace;
mod handle;
mod log;
mod metrics;
mod requests;
mod snapshot;
mod status_feed;
mod thread;
mod transitions;

pub use causes::Causes;
pub use controls::{Controls, Part};
pub use elections::Elections;
pub use grace::PEER_FIX;
pub use handle::{Gone, Handle};
pub use requests::Outcome;
pub use snapshot::{Group, Settings, Snapshot, Supervised};
pub use thread::ElectionThread;
pub use transitions::Transition;
