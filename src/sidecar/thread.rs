//! Elections have a thread and a runtime to themselves, so that nothing that a client does can
//! delay a renewal.

use std::io;

use futures_util::future::join_all;
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;

use super::driver::Driver;
use super::handle::Handle;
use super::snapshot::Settings;
use crate::cluster::Credentials;
use crate::election::Fitness;
use crate::peers::KeyPair;
use crate::util;

pub struct ElectionThread {
    credentials: Credentials,
    /// With a peer port.
    keys: Option<KeyPair>,
    drivers: Vec<JoinHandle<()>>,
    runtime: Runtime,
}

impl ElectionThread {
    pub fn new(credentials: Credentials, keys: Option<KeyPair>) -> io::Result<Self> {
        Ok(Self {
            credentials,
            keys,
            drivers: Vec::new(),
            runtime: util::runtime()?,
        })
    }

    /// Elections share only the credentials and the keys.
    pub fn add(&mut self, settings: Settings, fitness: Fitness) -> io::Result<Handle> {
        let _inside = self.runtime.enter();
        let (driver, handle) = Driver::new(
            settings,
            self.credentials.clone(),
            self.keys.clone(),
            fitness,
        )?;
        self.drivers.push(self.runtime.spawn(driver.run()));
        Ok(handle)
    }

    /// No election runs before this. The thread ends with the last of them.
    pub fn start(self) -> io::Result<()> {
        let all = join_all(self.drivers);
        let thread = std::thread::Builder::new().name("election".into());
        thread.spawn(move || self.runtime.block_on(all)).map(drop)
    }
}
