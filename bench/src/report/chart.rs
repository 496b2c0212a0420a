//! Small SVG charts. They have no background, and only colours that show on both white and black.

use super::Unit;

pub(super) const FOLDER: &str = "charts";
const WIDTH: f64 = 680.0;
const TITLE_HEIGHT: f64 = 32.0;
const BAR_PITCH: f64 = 26.0;
const PLOT_HEIGHT: f64 = 150.0;
/// Generous for a 13 px sans-serif font.
const LETTER_WIDTH: f64 = 7.0;
const INK: &str = "#768390";
const DATA: &str = "#2f81f7";

pub struct Chart {
    name: &'static str,
    title: String,
    unit: Unit,
    shape: Shape,
}

enum Shape {
    Bars(Vec<(String, f64)>),
    /// Seconds and values.
    Timeline(Vec<(f64, f64)>),
}

impl Chart {
    /// Labelled bars from zero, in the file `name`.svg.
    pub fn bars(
        name: &'static str,
        title: impl Into<String>,
        unit: Unit,
        bars: impl IntoIterator<Item = (impl Into<String>, f64)>,
    ) -> Self {
        let bars = bars.into_iter().map(|(label, value)| (label.into(), value)).collect();
        Self { name, title: title.into(), unit, shape: Shape::Bars(bars) }
    }

    /// Values over time, on an axis from zero.
    pub fn timeline(name: &'static str, title: &str, unit: Unit, points: Vec<(f64, f64)>) -> Self {
        Self { name, title: title.into(), unit, shape: Shape::Timeline(points) }
    }

    pub(super) fn path(&self) -> String {
        format!("{FOLDER}/{}.svg", self.name)
    }

    pub(super) fn markdown(&self) -> String {
        format!("![{}]({})\n", self.title, self.path())
    }

    pub(super) fn svg(&self) -> String {
        let (height, body) = match &self.shape {
            Shape::Bars(bars) => (BAR_PITCH * bars.len() as f64, self.draw_bars(bars)),
            Shape::Timeline(points) => (PLOT_HEIGHT + 24.0, self.draw_timeline(points)),
        };
        let (height, title) = (height + TITLE_HEIGHT, escaped(&self.title));
        format!(
            "<svg xmlns='http://www.w3.org/2000/svg' width='{WIDTH}' height='{height}' \
             viewBox='0 0 {WIDTH} {height}' role='img' font-family='sans-serif' font-size='13' \
             fill='{INK}'>\n<title>{title}</title>\n\
             <text y='16' font-weight='bold'>{title}</text>\n\
             <g transform='translate(0 {TITLE_HEIGHT})'>\n{body}</g>\n</svg>\n"
        )
    }

    fn draw_bars(&self, bars: &[(String, f64)]) -> String {
        let longest = bars.iter().map(|(label, _)| label.chars().count()).max().unwrap_or(0);
        let left = longest as f64 * LETTER_WIDTH + 8.0;
        let scale = (WIDTH - left - 90.0) / largest(bars.iter().map(|bar| bar.1));
        let draw = |(row, (label, value)): (usize, &(String, f64))| {
            let (top, length) = (row as f64 * BAR_PITCH, (value * scale).max(1.0));
            text(left - 8.0, top + 14.0, "end", label)
                + &format!(
                    "<rect x='{left}' y='{top}' width='{length:.1}' height='18' fill='{DATA}'/>\n"
                )
                + &text(left + length + 6.0, top + 14.0, "start", &self.unit.show(*value))
        };
        bars.iter().enumerate().map(draw).collect()
    }

    fn draw_timeline(&self, points: &[(f64, f64)]) -> String {
        let (left, right) = (80.0, WIDTH - 8.0);
        let (end, most) =
            (largest(points.iter().map(|p| p.0)), largest(points.iter().map(|p| p.1)));
        let place = |&(time, value): &(f64, f64)| {
            let x = left + (right - left) * time / end;
            format!("{x:.1},{:.1}", PLOT_HEIGHT * (1.0 - value / most))
        };
        let line = points.iter().map(place).collect::<Vec<_>>().join(" ");
        format!(
            "<path d='M{left} 0V{PLOT_HEIGHT}H{right}' fill='none' stroke='{INK}'/>\n\
             <polyline points='{line}' fill='none' stroke='{DATA}' stroke-width='2'/>\n"
        ) + &text(left - 8.0, 5.0, "end", &self.unit.show(most))
            + &text(left - 8.0, PLOT_HEIGHT, "end", "0")
            + &text(right, PLOT_HEIGHT + 18.0, "end", &format!("{end:.0} s"))
    }
}

/// Never zero, since it is divided by.
fn largest(values: impl Iterator<Item = f64>) -> f64 {
    values.fold(1e-12, f64::max)
}

fn text(x: f64, y: f64, anchor: &str, words: &str) -> String {
    format!("<text x='{x:.1}' y='{y}' text-anchor='{anchor}'>{}</text>\n", escaped(words))
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;")
}
