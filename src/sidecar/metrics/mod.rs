//! `/metrics`. Every label's values come from a fixed list.

mod counters;
mod gauges;

use std::collections::{BTreeMap, HashMap};
use std::slice;

use prometheus::core::Collector;
use prometheus::{Counter, Gauge, Registry, Result, TextEncoder};

pub use self::counters::Counters;
use super::snapshot::{Settings, Snapshot};
use crate::election::Moment;

/// The page in parts, as joining them would hold it twice.
pub fn render<'a>(
    elections: impl Iterator<Item = (&'a Counters, &'a Snapshot)>,
    now: Moment,
) -> Result<Vec<String>> {
    let mut page = Page::default();
    for (counters, snapshot) in elections {
        page.add(&counters.registry)?;
        page.add(&gauges::of(snapshot, now)?)?;
    }
    page.add(&of_process()?)?;
    Ok(page.0.into_values().collect())
}

/// The format wants all series of one name together. They wait as text, which is far smaller.
#[derive(Default)]
struct Page(BTreeMap<String, String>);

impl Page {
    fn add(&mut self, registry: &Registry) -> Result<()> {
        for family in registry.gather() {
            let text = TextEncoder::new().encode_to_string(slice::from_ref(&family))?;
            let series = text.split_inclusive('\n').filter(|it| !it.starts_with('#'));
            match self.0.get_mut(family.name()) {
                Some(known) => known.extend(series),
                None => drop(self.0.insert(family.name().into(), text)),
            }
        }
        Ok(())
    }
}

fn registry_for(settings: &Settings) -> Result<Registry> {
    let label = |lease| HashMap::from([("lease".into(), lease)]);
    Registry::new_custom(None, settings.lease_among_several().map(label))
}

/// prometheus's own collector counts CPU in whole seconds, which here is 0 for an hour.
#[rustfmt::skip]
fn of_process() -> Result<Registry> {
    let (all, found) = (Registry::new(), metrics_process::collector::collect());
    register(&all, Counter::new("process_cpu_seconds_total", "User and system CPU time.")?)?
        .inc_by(found.cpu_seconds_total.unwrap_or_default());
    for (name, value, help) in [
        ("process_start_time_seconds", found.start_time_seconds, "The start, in seconds since 1970."),
        ("process_max_fds", found.max_fds, "The limit on open descriptors."),
        ("process_open_fds", found.open_fds, "Open descriptors."),
        ("process_resident_memory_bytes", found.resident_memory_bytes, "Resident memory."),
    ] {
        if let Some(value) = value {
            register(&all, Gauge::new(name, help)?)?.set(value as f64);
        }
    }
    Ok(all)
}

pub fn register<C: Collector + Clone + 'static>(registry: &Registry, collector: C) -> Result<C> {
    registry.register(Box::new(collector.clone()))?;
    Ok(collector)
}
