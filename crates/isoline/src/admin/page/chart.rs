//! How long changes took to reach Envoys, as bars on a logarithmic scale.

use std::time::Duration;

use isoline_xds::{Period, Propagation};
use maud::{Markup, html};

use crate::status::report::span;
use crate::terminal::counted;

/// The plot's edges.
const LEFT: usize = 56;
const TOP: f64 = 8.0;
const BOTTOM: f64 = 128.0;
const RIGHT: usize = 536;
/// How many periods the plot may span: the fewest of these that covers the time since the start.
const WINDOWS: [usize; 2] = [12, 60];

/// The lines across the plot, from the bottom up, each ten times the last.
const LEVELS: [&str; 6] = ["0.1 ms", "1 ms", "10 ms", "100 ms", "1 s", "10 s"];
const LOWEST_SECONDS: f64 = 1e-4;

pub fn section(periods: &[Period]) -> Markup {
    let acks: usize = periods.iter().map(|period| period.acks as usize).sum();
    let total: Duration = periods.iter().map(|period| period.total).sum();
    let slowest = periods.iter().map(|period| period.slowest).max().unwrap_or_default();
    let window =
        WINDOWS.into_iter().find(|it| *it >= periods.len()).unwrap_or(Propagation::PERIODS);
    let minutes = Propagation::PERIOD.as_secs() * window as u64 / 60;
    let (first, pitch) = (window.saturating_sub(periods.len()), (RIGHT - LEFT) / window);
    html! {
        section #propagation {
            h2 { "From an event to Envoy's ACK" }
            svg role="img" aria-label="Time to an ACK" viewBox={ "0 0 " (RIGHT + 4) " " (BOTTOM + 20.0) } {
                @for (level, label) in (0..).zip(LEVELS) {
                    @let y = height(LOWEST_SECONDS * 10_f64.powi(level));
                    line x1=(LEFT) x2=(RIGHT) y1=(y) y2=(y) {}
                    text x=(LEFT - 6) y=(y + 4.0) text-anchor="end" { (label) }
                }
                text x=(LEFT) y=(BOTTOM + 16.0) { (minutes) " min ago" }
                text x=(RIGHT) y=(BOTTOM + 16.0) text-anchor="end" { "now" }
                @for (place, period) in (first..).zip(periods).filter(|(_, it)| it.acks > 0) {
                    (bar(LEFT + place * pitch, pitch * 3 / 4, period))
                }
            }
            p.faint {
                @if acks == 0 { "No change has reached an Envoy in that time." } @else {
                    (counted(acks, "ACK")) ": " span.key.mean {} "mean " (span(total.as_secs_f64() / acks as f64))
                    ", " span.key.slowest {} "slowest " (span(slowest.as_secs_f64()))
                }
            }
        }
    }
}

fn bar(x: usize, width: usize, period: &Period) -> Markup {
    let mean = period.total.as_secs_f64() / f64::from(period.acks);
    let slowest = period.slowest.as_secs_f64();
    html! {
        g {
            title { (counted(period.acks as usize, "ACK")) ": mean " (span(mean)) ", slowest " (span(slowest)) }
            @for (class, seconds) in [("slowest", slowest), ("mean", mean)] {
                @let y = height(seconds).min(BOTTOM - 1.0);
                rect class=(class) x=(x) y=(y) width=(width) height=(BOTTOM - y) {}
            }
        }
    }
}

/// Times beyond the scale stop at its ends.
fn height(seconds: f64) -> f64 {
    let share = (seconds / LOWEST_SECONDS).log10() / (LEVELS.len() - 1) as f64;
    (BOTTOM - share.clamp(0.0, 1.0) * (BOTTOM - TOP)).round()
}
