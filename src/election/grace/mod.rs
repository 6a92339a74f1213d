//! Rules 17 to 22: leading through an outage, on the other candidates' promises.
//!
//! A takeover can commit only on the holder's last confirmed write, or on a later one. Whoever is
//! outside that record's note waits G, which outlasts the last round. Whoever is inside it was
//! either asked and has promised, or was named after the round began and waits D from then.

mod members;
mod messages;
mod note;
mod promise;
mod report;
mod rounds;

pub use messages::{Ask, Question, Reply, Signer};
pub use report::GraceReport;

#[derive(Debug, Default)]
pub struct Grace {
    /// As the holder.
    members: members::Members,
    rounds: rounds::Rounds,
    /// As a member.
    promises: promise::Promises,
}
