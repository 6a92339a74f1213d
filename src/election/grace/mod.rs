//! Rules 17 to 22: leading through an outage on the other candidates' promises.

mod messages;

pub use messages::{Ask, Question, Reply, Signer};
