//! A deterministic world for the election: candidates, a network and an API server, in simulated
//! time. The [`referee`] checks the promises after every step.

/// The source that ships, compiled here again so that it alone is optimised in a test build.
#[path = "../../../src/election/mod.rs"]
pub mod election;

mod calm;
pub mod fleet_storm;
mod knowledge;
mod limits;
mod network;
mod pod;
pub mod referee;
mod server;
pub mod storm;
mod succession;
mod transcript;
mod world;

pub use network::Weather;
pub use pod::PodSpec;
pub use server::{Cache, Edit, Health};
pub use world::{Act, Crowd, Fleet, World};
