//! Reading the election's story at any pace. Snapshots alone would skip a quick handover.

use std::collections::VecDeque;

use tokio::sync::watch;

use super::changes::History;
use crate::announce::story::Happening;
use crate::election::Stamp;

/// A reader that is further behind misses the oldest.
const MOST_KEPT: usize = 16;

#[derive(Default)]
pub(super) struct Recent {
    /// Numbered from 1, oldest first.
    kept: VecDeque<(u64, Stamp, Happening)>,
}

impl Recent {
    pub fn record(&mut self, at: Stamp, happening: Happening) {
        let number = self.kept.back().map_or(1, |(number, ..)| number + 1);
        if self.kept.len() == MOST_KEPT {
            self.kept.pop_front();
        }
        self.kept.push_back((number, at, happening));
    }
}

pub struct Happenings {
    pub(super) history: watch::Receiver<History>,
    pub(super) seen: u64,
}

impl Happenings {
    /// `None` once the election has ended and all is told. Safe to cancel.
    pub async fn next(&mut self) -> Option<(Stamp, Happening)> {
        let unseen = |history: &History| {
            let mut kept = history.happenings.kept.iter();
            kept.find(|(number, ..)| *number > self.seen).cloned()
        };
        let history = self.history.wait_for(|history| unseen(history).is_some());
        let (number, at, happening) = unseen(&*history.await.ok()?)?;
        self.seen = number;
        Some((at, happening))
    }
}
