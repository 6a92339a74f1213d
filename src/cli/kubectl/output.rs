//! Tables and JSON. Whoever may write a Lease chooses its text, so none reaches a terminal raw.

use std::time::Duration;

use serde::Serialize;

use crate::cli::print;
use crate::election::ANYONE;
use crate::util::text::reveal;

pub const NONE: &str = "<none>";

pub fn print_table<R: AsRef<[String]>>(rows: impl IntoIterator<Item = R>) {
    let safe = |row: R| Vec::from_iter(row.as_ref().iter().map(|cell| reveal(cell)));
    let rows = Vec::from_iter(rows.into_iter().map(safe));
    let mut widths = vec![0; rows.first().map_or(0, Vec::len)];
    for row in &rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = cell.chars().count().max(*width);
        }
    }
    for row in &rows {
        let padded = |(cell, width): (&String, &usize)| format!("{cell:<width$}   ");
        print(String::from_iter(row.iter().zip(&widths).map(padded)).trim_end());
    }
}

/// In ASCII, as serde leaves some characters that a terminal obeys.
pub fn print_json(value: &impl Serialize) {
    let json = serde_json::to_string_pretty(value).unwrap_or_default();
    let mut ascii = String::new();
    for unit in json.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte @ ..0x7f) => ascii.push(byte.into()),
            _ => ascii.push_str(&format!("\\u{unit:04x}")),
        }
    }
    print(&ascii);
}

pub fn or_none(value: Option<impl ToString>) -> String {
    value.map_or(NONE.to_owned(), |it| it.to_string())
}

/// Of a switchover.
pub fn target(id: &str) -> String {
    match id {
        ANYONE => "the next in line".to_owned(),
        id => reveal(id),
    }
}

/// In its two largest units.
pub fn age(age: Duration) -> String {
    let (seconds, minutes) = (age.as_secs(), age.as_secs() / 60);
    match minutes / 60 {
        0 if minutes == 0 => format!("{seconds}s"),
        0 => format!("{minutes}m{}s", seconds % 60),
        hours @ ..24 => format!("{hours}h{}m", minutes % 60),
        hours => format!("{}d{}h", hours / 24, hours % 24),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_age_has_its_two_largest_units() {
        let ages = [59, 60, 3599, 3660, 90_000].map(std::time::Duration::from_secs);
        assert_eq!(
            ages.map(super::age),
            ["59s", "1m0s", "59m59s", "1h1m", "1d1h"]
        );
    }
}
