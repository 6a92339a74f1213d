//! The SVG pictures. They have no background, and every colour reads on white and on near-black.

use super::time;
use crate::figures::Figures;

const WIDTH: f64 = 760.0;
const INK: &str = "#717b87";
const OURS: &str = "#2f81f7";
const THEIRS: &str = "#bf7300";
const GAP: &str = "#e5484d";

#[derive(Default)]
struct Svg(String);

impl Svg {
    fn text(&mut self, (x, y): (f64, f64), colour: &str, style: &str, text: &str) {
        self.0 +=
            &format!("<text x=\"{x:.1}\" y=\"{y}\" fill=\"{colour}\" {style}>{text}</text>\n");
    }

    fn bar(&mut self, (left, right): (f64, f64), top: f64, height: f64, paint: &str) {
        let width = (right - left).max(1.0);
        self.0 += &format!(
            "<rect x=\"{left:.1}\" y=\"{top}\" width=\"{width:.1}\" height=\"{height}\" {paint}/>\n"
        );
    }

    fn tick(&mut self, x: f64, (top, bottom): (f64, f64), label: &str) {
        self.bar((x, x), top, bottom - top, &paint(INK, 0.25));
        self.text((x, bottom + 16.0), INK, MIDDLE, label);
    }

    fn finish(self, height: f64, title: &str) -> String {
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{WIDTH}\" height=\"{height}\" \
             viewBox=\"0 0 {WIDTH} {height}\" font-family=\"Helvetica, Arial, sans-serif\" \
             font-size=\"14\" role=\"img\">\n<title>{title}</title>\n{}</svg>\n",
            self.0
        )
    }
}

const BOLD: &str = "font-weight=\"bold\"";
const MIDDLE: &str = "text-anchor=\"middle\"";
const END: &str = "text-anchor=\"end\"";

fn paint(colour: &str, opacity: f64) -> String {
    format!("fill=\"{colour}\" fill-opacity=\"{opacity}\"")
}

/// A mark for each trial, on a logarithmic axis from 1 ms to 10 s.
pub fn trials(figures: &Figures) -> Option<String> {
    figures.samples("handover.leasehold")?;
    let release = [
        ("one Lease write", "handover.leasehold.floor", INK),
        ("leasehold", "handover.leasehold", OURS),
        ("leasehold, 20 candidates", "handover.20", OURS),
        ("client-go", "handover.client-go", THEIRS),
    ];
    let crash = [
        ("leasehold", "crash.leasehold", OURS),
        ("client-go", "crash.client-go", THEIRS),
    ];
    let x = |ms: f64| 200.0 + ms.clamp(1.0, 10_000.0).log10() * 115.0;
    let (mut svg, mut y) = (Svg::default(), 0.0);
    for (heading, rows) in [
        ("From a release to the next holder", &release[..]),
        ("From a dead holder's expiry to the next holder", &crash),
    ] {
        y += 22.0;
        svg.text((8.0, y), INK, BOLD, heading);
        svg.text((WIDTH - 8.0, y), INK, END, "median");
        let top = y + 10.0;
        for (label, name, colour) in rows {
            let Some((samples, median)) = figures.samples(name).zip(figures.median(name)) else {
                continue;
            };
            y += 28.0;
            svg.text((186.0, y), INK, END, label);
            for at in samples.iter().copied().map(x) {
                svg.bar((at - 1.0, at + 1.0), y - 11.0, 12.0, &paint(colour, 0.55));
            }
            let at = x(median);
            svg.bar((at - 1.5, at + 1.5), y - 16.0, 22.0, &paint(colour, 1.0));
            svg.text(
                (WIDTH - 8.0, y),
                colour,
                &format!("{END} {BOLD}"),
                &time(median),
            );
        }
        for (power, label) in (0..).zip(["1 ms", "10 ms", "100 ms", "1 s", "10 s"]) {
            svg.tick(x(10_f64.powi(power)), (top, y + 10.0), label);
        }
        y += 42.0;
    }
    Some(svg.finish(y - 6.0, "Each trial's time to the next holder"))
}

/// Each elector's median handover, to one scale.
pub fn handover(figures: &Figures) -> Option<String> {
    let ours = figures.median("handover.leasehold")?;
    let theirs = figures.median("handover.client-go")?;
    let last_tick = (ours.max(theirs) * 1.25 / 500.0).ceil() * 500.0;
    let (left, release, right) = (104.0, 214.0, WIDTH - 24.0);
    let x = |ms: f64| release + ms / last_tick * (right - release);

    let mut svg = Svg::default();
    for tick in (0..=last_tick as u32).step_by(500).map(f64::from) {
        let label = match tick {
            0.0 => "release".to_owned(),
            _ => format!("{} s", tick / 1000.0),
        };
        svg.tick(x(tick), (4.0, 142.0), &label);
    }
    for (name, gap, colour, top) in [
        ("leasehold", ours, OURS, 12.0),
        ("client-go", theirs, THEIRS, 84.0),
    ] {
        let white = "#fff";
        svg.text(
            (8.0, top + 30.0),
            colour,
            &format!("{BOLD} font-size=\"16\""),
            name,
        );
        svg.bar((left, release), top, 24.0, &paint(colour, 1.0));
        svg.text((left + 8.0, top + 17.0), white, "", "pod A leads");
        svg.bar((release, x(gap)), top, 50.0, &paint(GAP, 0.25));
        svg.bar((x(gap), right), top + 26.0, 24.0, &paint(colour, 1.0));
        svg.text((x(gap) + 8.0, top + 43.0), white, "", "pod B leads");
        let label = format!("no leader for {}", time(gap));
        svg.text((release + 10.0, top + 17.0), GAP, BOLD, &label);
    }
    let (ours, theirs) = (time(ours), time(theirs));
    let title = format!("A median handover: {ours} with leasehold, {theirs} with client-go");
    Some(svg.finish(166.0, &title))
}
