//! Seeded input for parsers. `FUZZ_RUNS` sets how much, and `FUZZ_SEED` where it starts.

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;

const USUAL_RUNS: u64 = 30_000;

/// Values at which parsers tend to break, as bytes and as JSON.
const AWKWARD: &str = "\0 \0\0 \u{7f} é \u{10ffff} \\ud800 \\u0000 \" , : [ ] { } null true \"\" \
    0 -1 1e999 65536 4294967296 18446744073709551615 18446744073709551616 9999 -009999";

/// Gives `check` damaged copies of the samples, and some noise. It tells whether the parser took
/// the input, as a run in which it took all or none has missed half of the code.
pub fn fuzz(samples: &[Vec<u8>], check: impl Fn(&[u8]) -> bool) {
    let setting = |name| Some(std::env::var(name).ok()?.parse::<u64>().expect(name));
    let first = setting("FUZZ_SEED").unwrap_or(0);
    let runs = setting("FUZZ_RUNS").unwrap_or(USUAL_RUNS);
    let is_taken = |seed: &u64| {
        let input = input(&mut Rng::with_seed(*seed), samples);
        catch_unwind(AssertUnwindSafe(|| check(&input)))
            .unwrap_or_else(|_| panic!("FUZZ_SEED={seed} gives {}", input.escape_ascii()))
    };
    let taken = (first..first + runs).filter(is_taken).count() as u64;
    println!("{taken} of {runs} inputs were taken");
    assert!(runs < USUAL_RUNS || (runs / 100..runs * 9 / 10).contains(&taken));
}

fn input(random: &mut Rng, samples: &[Vec<u8>]) -> Vec<u8> {
    let noise =
        |random: &mut Rng, most| Vec::from_iter((0..random.usize(..most)).map(|_| random.u8(..)));
    let part = |random: &mut Rng, of: &[u8], most: usize| {
        let start = random.usize(..=of.len());
        start..of.len().min(start + random.usize(..=most))
    };
    if random.u8(..10) == 0 {
        return noise(random, 300);
    }
    let awkward = Vec::from_iter(AWKWARD.split(' '));
    let mut bytes = random.choice(samples).unwrap().clone();
    for _ in 0..random.choice([1, 1, 2, 6]).unwrap() {
        let (place, other) = (part(random, &bytes, 8), random.choice(samples).unwrap());
        let new = match random.u8(..8) {
            0 => Vec::new(),
            1 => noise(random, 8),
            2 | 3 => random.choice(&awkward).unwrap().as_bytes().to_vec(),
            4 => other[part(random, other, 200)].to_vec(),
            5 => bytes[place.clone()].repeat(random.usize(..100)),
            6 => {
                bytes.truncate(place.start);
                continue;
            }
            _ => {
                bytes
                    .get_mut(place.start)
                    .into_iter()
                    .for_each(|it| *it ^= 1 << random.u8(..8));
                continue;
            }
        };
        // Half of the time in place, which keeps a binary format's lengths true.
        let end = if random.bool() {
            place.end
        } else {
            bytes.len().min(place.start + new.len())
        };
        bytes.splice(place.start..end, new);
    }
    bytes
}
