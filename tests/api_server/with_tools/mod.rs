//! Tests that need a program besides etcd and kube-apiserver.
//!
//! Each module is a group that `scripts/test` lists with the programs it needs, and leaves out,
//! saying so, where they cannot be had. Find a program with `rig::tool`.

mod client_go;
