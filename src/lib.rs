//! The inside of the `leasehold` binary, public only for its own tests and benchmarks.
//! Nothing here is a stable interface. `docs/design.md` has the layers.
#![doc(hidden)]

mod app;
pub mod cli;
pub mod cluster;
pub mod election;
mod net;
pub mod peers;
mod routing;
pub mod sidecar;
pub mod status;
pub mod util;
mod wrapper;
