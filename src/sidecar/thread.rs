//! Elections have a thread and a runtime to themselves, so that a renewal never queues behind a
//! client's request.

use std::io;

use futures_util::future::join_all;
use tokio::runtime::Runtime;
use tokio::sync::watch;
use tokio::task::JoinHandle;

use super::driver::Driver;
use super::elections::Elections;
use super::snapshot::Settings;
use crate::cluster::Credentials;
use crate::election::{Fitness, Siblings};
use crate::peers::KeyPair;
use crate::util;

pub struct ElectionThread {
    pub elections: Elections,
    drivers: Vec<JoinHandle<()>>,
    runtime: Runtime,
}

impl ElectionThread {
    /// `keys` come with a peer port. Each election has connections of its own.
    pub fn new(
        all: Vec<Settings>,
        credentials: &Credentials,
        keys: Option<KeyPair>,
        fitness: Fitness,
    ) -> io::Result<Self> {
        let group = all.first().and_then(|it| it.group.as_ref());
        let siblings = group.map(|it| watch::Sender::new(Siblings::new(it.sharing, it.size)));
        let (runtime, mut drivers, mut handles) = (util::runtime()?, Vec::new(), Vec::new());
        for settings in all {
            let _inside = runtime.enter();
            let (credentials, keys, siblings) =
                (credentials.clone(), keys.clone(), siblings.clone());
            let (driver, handle) = Driver::new(settings, credentials, keys, siblings, fitness)?;
            drivers.push(runtime.spawn(Box::new(driver).run()));
            handles.push(handle);
        }
        Ok(Self {
            elections: Elections::of(handles),
            drivers,
            runtime,
        })
    }

    /// No election runs before this. The thread ends with the last of them.
    pub fn start(self) -> io::Result<()> {
        let all = join_all(self.drivers);
        let thread = std::thread::Builder::new().name("election".into());
        thread.spawn(move || self.runtime.block_on(all)).map(drop)
    }
}
