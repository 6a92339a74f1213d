//! One timeline of everything that happened, to print when a test fails.

use std::collections::VecDeque;
use std::fmt::{self, Display};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use crate::lock;

const KEPT_LINES: usize = 1500;

#[derive(Clone)]
pub struct Journal {
    start: Instant,
    lines: Arc<Mutex<VecDeque<String>>>,
}

impl Journal {
    pub fn new() -> Self {
        Self {
            start: Instant::now(),
            lines: Arc::default(),
        }
    }

    pub fn note(&self, source: &str, text: impl Display) {
        let mut lines = lock(&self.lines);
        if lines.len() == KEPT_LINES {
            lines.pop_front();
        }
        let at = self.start.elapsed().as_secs_f64();
        lines.push_back(format!("{at:8.3} {source:<10} {text}"));
    }
}

impl Display for Journal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        lock(&self.lines)
            .iter()
            .try_for_each(|line| writeln!(f, "{line}"))
    }
}
