//! Whether the API server has shown that we may write the Lease.

/// A conflict shows that the Role lets us write, but not that admission does. It has to do where
/// answers are so slow that every dry run is overtaken by a renewal.
const CONFLICTS_FOR_PROOF: u8 = 3;

#[derive(Debug, Default)]
pub struct Permission {
    passed: bool,
    conflicts: u8,
}

impl Permission {
    /// A dry run counts too.
    pub fn write_passed(&mut self) {
        self.passed = true;
    }

    /// `was_bound_to`: it took so long that another would fare no better.
    pub fn write_conflicted(&mut self, was_bound_to: bool) {
        let weight = if was_bound_to { CONFLICTS_FOR_PROOF } else { 1 };
        self.conflicts = self.conflicts.saturating_add(weight);
    }

    pub fn is_proven(&self) -> bool {
        self.passed || self.conflicts >= CONFLICTS_FOR_PROOF
    }
}
