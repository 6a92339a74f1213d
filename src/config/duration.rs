//! Durations in Go's notation, which is what Kubernetes users write.

use std::time::Duration;

const LONGEST: Duration = Duration::from_secs(365 * 24 * 60 * 60);
const NANOS_PER_UNIT: [(&str, u128); 8] = [
    ("ns", 1),
    ("us", 1_000),
    ("µs", 1_000),
    ("μs", 1_000),
    ("ms", 1_000_000),
    ("s", 1_000_000_000),
    ("m", 60_000_000_000),
    ("h", 3_600_000_000_000),
];

pub fn parse(text: &str) -> Result<Duration, String> {
    let text = text.trim();
    let nanos = if text.chars().all(is_numeric) {
        term(text, "s")
    } else {
        sum_of_terms(text)
    };
    let nanos = nanos.ok_or("write a duration such as 15s, 1m30s, 1.5s or 500ms")?;
    let duration = u64::try_from(nanos).map(Duration::from_nanos).ok();
    duration
        .filter(|duration| *duration <= LONGEST)
        .ok_or_else(|| format!("use at most {}", show(LONGEST)))
}

/// The same, but `word` stands for `Duration::MAX`.
pub fn parse_or(word: &str, text: &str) -> Result<Duration, String> {
    if text == word {
        return Ok(Duration::MAX);
    }
    parse(text).map_err(|problem| format!("{problem}, or {word}"))
}

pub fn positive(text: &str) -> Result<Duration, String> {
    match parse(text)? {
        duration if duration < Duration::from_millis(1) => Err("use at least 1ms".into()),
        duration => Ok(duration),
    }
}

/// To the millisecond below, in a form that `parse` reads.
pub fn show(duration: Duration) -> String {
    match (duration.as_secs(), duration.subsec_millis()) {
        (0, millis) if millis > 0 => format!("{millis}ms"),
        (seconds, 0) if seconds > 0 && seconds % 3600 == 0 => format!("{}h", seconds / 3600),
        (seconds, 0) => format!("{seconds}s"),
        (seconds, millis) => format!(
            "{}s",
            format!("{seconds}.{millis:03}").trim_end_matches('0')
        ),
    }
}

fn is_numeric(c: char) -> bool {
    c.is_ascii_digit() || c == '.'
}

fn sum_of_terms(mut text: &str) -> Option<u128> {
    let mut sum: u128 = 0;
    while !text.is_empty() {
        let (number, rest) = text.split_at(text.find(|c| !is_numeric(c))?);
        let (unit, rest) = rest.split_at(rest.find(is_numeric).unwrap_or(rest.len()));
        sum = sum.saturating_add(term(number, unit)?);
        text = rest;
    }
    Some(sum)
}

fn term(number: &str, unit: &str) -> Option<u128> {
    let (_, scale) = NANOS_PER_UNIT.into_iter().find(|(name, _)| *name == unit)?;
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if whole.is_empty() && fraction.is_empty() || fraction.contains('.') {
        return None;
    }
    let digit = |byte: u8| u128::from(byte - b'0');
    let whole = whole.bytes().fold(0u128, |sum, byte| {
        sum.saturating_mul(10).saturating_add(digit(byte))
    });
    let fraction = fraction
        .bytes()
        .rev()
        .fold(0, |sum, byte| (sum + digit(byte) * scale) / 10);
    Some(whole.saturating_mul(scale).saturating_add(fraction))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn reads_go_notation_and_bare_seconds() {
        let cases = [
            ("15s", 15_000),
            ("1m30s", 90_000),
            ("1.5s", 1500),
            ("500ms", 500),
            ("7", 7000),
        ];
        for (text, millis) in
            cases
                .into_iter()
                .chain([("0", 0), (".5m", 30_000), ("2h", 7_200_000), ("0.25", 250)])
        {
            assert_eq!(parse(text), Ok(Duration::from_millis(millis)), "{text}");
        }
    }

    #[test]
    fn refuses_everything_else() {
        let huge = "9".repeat(60);
        for text in [
            "", ".", "s", "-1s", "1d", "1 s", "1m30", "1.2.3s", "1e3", "NaN", "15S", "9000h", &huge,
        ] {
            assert!(parse(text).is_err(), "{text}");
        }
    }

    proptest! {
        #[test]
        fn reads_what_it_shows(millis in 0..10_000_000_000u64) {
            let duration = Duration::from_millis(millis);
            prop_assert_eq!(parse(&show(duration)), Ok(duration));
        }

        #[test]
        fn any_text_is_refused_or_within_the_limit(text in "[0-9.hmsnuµ -]{0,40}|\\PC*") {
            prop_assert!(parse(&text).ok().is_none_or(|duration| duration <= LONGEST));
        }
    }
}
