//! The Ed25519 pair that a process makes at its start. The secret half never leaves its memory.

use std::io;
use std::sync::Arc;

use ring::rand::{self, SystemRandom};
use ring::signature::{ED25519, Ed25519KeyPair, KeyPair as _, Signature, UnparsedPublicKey};

use crate::election::Key;

pub const SIGNATURE_LENGTH: usize = 64;

#[derive(Clone)]
pub struct KeyPair {
    pair: Arc<Ed25519KeyPair>,
    pub public: Key,
}

impl KeyPair {
    pub fn generate() -> io::Result<Self> {
        let seed = rand::generate(&SystemRandom::new()).ok();
        let pair = seed.and_then(|seed| Self::from_seed(seed.expose()));
        pair.ok_or_else(|| io::Error::other("the system gave no random bytes for a key"))
    }

    pub(super) fn from_seed(seed: [u8; 32]) -> Option<Self> {
        let pair = Ed25519KeyPair::from_seed_unchecked(&seed).ok()?;
        Some(Self {
            public: Key(pair.public_key().as_ref().try_into().ok()?),
            pair: pair.into(),
        })
    }

    pub(super) fn sign(&self, bytes: &[u8]) -> Signature {
        self.pair.sign(bytes)
    }
}

pub fn verifies(key: Key, bytes: &[u8], signature: &[u8]) -> bool {
    let key = UnparsedPublicKey::new(&ED25519, key.0);
    key.verify(bytes, signature).is_ok()
}
