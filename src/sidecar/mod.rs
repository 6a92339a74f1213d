//! The driver, which alone owns the election, and the handle through which others read it.
//!
//! The driver has a thread and a runtime to itself, so nothing that a client does can delay a
//! renewal.

mod changes;
mod driver;
mod handle;
mod happenings;
mod requests;
mod snapshot;

pub use changes::Changes;
pub use driver::start;
pub use handle::{Gone, Handle};
pub use happenings::Happenings;
pub use snapshot::{Snapshot, Who};
