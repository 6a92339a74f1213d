//! Raw results, kept in one file for each section.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
pub struct Figures {
    /// One number for each trial.
    samples: BTreeMap<String, Vec<f64>>,
    /// One outcome for each trial.
    outcomes: BTreeMap<String, Vec<String>>,
    pub settings: BTreeSet<String>,
}

impl Figures {
    pub fn add(&mut self, name: impl Into<String>, value: f64) {
        self.add_all(name, [value]);
    }

    pub fn add_all(&mut self, name: impl Into<String>, values: impl IntoIterator<Item = f64>) {
        self.samples.entry(name.into()).or_default().extend(values);
    }

    pub fn add_outcome(&mut self, name: String, outcome: &str) {
        self.outcomes.entry(name).or_default().push(outcome.into());
    }

    pub fn samples(&self, name: &str) -> Option<&[f64]> {
        let samples = self.samples.get(name)?;
        (!samples.is_empty()).then_some(samples)
    }

    pub fn outcomes(&self, name: &str) -> Option<&[String]> {
        self.outcomes.get(name).map(Vec::as_slice)
    }

    pub fn median(&self, name: &str) -> Option<f64> {
        Some(quantile(self.samples(name)?, 0.5))
    }

    pub fn mean(&self, name: &str) -> Option<f64> {
        Some(self.sum(name)? / self.samples(name)?.len() as f64)
    }

    pub fn max(&self, name: &str) -> Option<f64> {
        Some(quantile(self.samples(name)?, 1.0))
    }

    pub fn sum(&self, name: &str) -> Option<f64> {
        Some(self.samples(name)?.iter().sum())
    }

    pub fn save(mut self, folder: &Path, section: &str, setting: &str) {
        self.settings.insert(setting.to_owned());
        let json = serde_json::to_string(&self).expect("figures are JSON");
        fs::create_dir_all(folder).expect("create the results' folder");
        fs::write(folder.join(format!("{section}.json")), json).expect("write the results");
    }

    /// Those of each of `sections` that has been run.
    pub fn load<'a>(folder: &Path, sections: impl Iterator<Item = &'a str>) -> Self {
        let mut all = Self::default();
        for section in sections {
            let Ok(json) = fs::read(folder.join(format!("{section}.json"))) else {
                continue;
            };
            let figures: Self = serde_json::from_slice(&json).expect("results are JSON");
            all.samples.extend(figures.samples);
            all.outcomes.extend(figures.outcomes);
            all.settings.extend(figures.settings);
        }
        all
    }
}

/// So that a section that fails leaves a gap in the report, and not its old figures.
pub fn forget(folder: &Path, section: &str) {
    let _ = fs::remove_file(folder.join(format!("{section}.json")));
}

/// Always one of the samples; between two, the higher.
pub fn quantile(samples: &[f64], share: f64) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[((sorted.len() - 1) as f64 * share).ceil() as usize]
}
