//! Every candidate reads every write, and a write seldom changes more than one item of a list.

use std::ops::Range;
use std::sync::Arc;

use serde_json::value::RawValue;

/// The last JSON array that was accepted. Its items are not parsed again.
pub struct LastList<T> {
    json: Option<Box<str>>,
    /// Where each item stands in `json`.
    spans: Vec<Range<usize>>,
    items: Arc<[T]>,
}

impl<T> Default for LastList<T> {
    fn default() -> Self {
        Self {
            json: None,
            spans: Vec::new(),
            items: Arc::default(),
        }
    }
}

impl<T: Clone> LastList<T> {
    /// The last `most` items. `None` if one cannot be parsed, or they are not sound together.
    pub fn read(
        &mut self,
        json: &str,
        most: usize,
        parse: fn(&str) -> Option<T>,
        are_sound: fn(&[T]) -> bool,
    ) -> Option<Arc<[T]>> {
        if self.json.as_deref() != Some(json) {
            let all: Vec<&RawValue> = serde_json::from_str(json).ok()?;
            let texts = all[all.len().saturating_sub(most)..]
                .iter()
                .map(|it| it.get());
            let item = |text| self.known(text).or_else(|| parse(text));
            let items = texts.clone().map(item).collect::<Option<Arc<_>>>();
            self.items = items.filter(|items| are_sound(items))?;
            self.spans = texts.map(|text| span_in(json, text)).collect();
            self.json = Some(json.into());
        }
        Some(self.items.clone())
    }

    fn known(&self, text: &str) -> Option<T> {
        let json = self.json.as_deref()?;
        let is_it = |span: &Range<usize>| json.get(span.clone()) == Some(text);
        self.items.get(self.spans.iter().position(is_it)?).cloned()
    }
}

/// `part` is borrowed from `whole`.
fn span_in(whole: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - whole.as_ptr().addr();
    start..start + part.len()
}
