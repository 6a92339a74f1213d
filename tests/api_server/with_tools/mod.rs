//! Tests that need a program besides etcd and kube-apiserver.
//!
//! Each file is a group that names its programs in its header, on a line such as
//! `Needs: python3 node`. `scripts/test` installs them, or says that it leaves the group out.

mod client_go;
mod installer;
mod krew;
mod kubectl;
mod look_ups;
mod prometheus;
mod recipes;
mod shells;
mod terminal;
#[cfg(target_os = "linux")]
mod valkey;
