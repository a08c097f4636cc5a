//! Charts as SVG. The marks stretch with the page while the labels keep their size, so one drawing suits any screen.
//! The Rust plotting libraries fix both together, or embed megabytes of script.

use super::axis::{Axis, Scale};
use maud::{Markup, Render, html};
use std::fmt::Write;

/// Colours of the style sheet, beside the eight that tell series apart.
pub(super) const INK: usize = 8;
pub(super) const GREY: usize = 9;

/// How a series is drawn. The names are classes of the style sheet.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Mark {
    Line,
    Dashed,
    Dots,
    /// Many dots.
    Cloud,
    /// The area under a line.
    Bars,
    /// An upright line across the chart at each x.
    Rules,
    /// The area between the ends.
    Band,
    /// A thin line between each point's ends.
    Whiskers,
    /// A thick one.
    Boxes,
}

struct Series {
    name: String,
    mark: Mark,
    colour: usize,
    /// x, and the lower and the upper end.
    points: Vec<[f64; 3]>,
}

#[derive(Default)]
pub(super) struct Chart {
    title: String,
    x_label: String,
    scales: [Scale; 2],
    series: Vec<Series>,
    /// Whether it takes a row of the page to itself.
    pub(super) wide: bool,
}

impl Chart {
    pub(super) fn new(title: impl Into<String>, x_label: impl Into<String>, scales: [Scale; 2]) -> Self {
        Self { title: title.into(), x_label: x_label.into(), scales, ..Self::default() }
    }

    /// A series with a name is in the legend.
    pub(super) fn add(&mut self, name: &str, mark: Mark, colour: usize, points: impl IntoIterator<Item = [f64; 2]>) {
        self.add_ranges(name, mark, colour, points.into_iter().map(|[x, y]| [x, y, y]));
    }

    /// Each point is an x with a lower and an upper end. Those that are not finite are left out.
    pub(super) fn add_ranges(
        &mut self,
        name: &str,
        mark: Mark,
        colour: usize,
        points: impl IntoIterator<Item = [f64; 3]>,
    ) {
        let points: Vec<_> = points.into_iter().filter(|point| point.iter().all(|value| value.is_finite())).collect();
        self.series.extend((!points.is_empty()).then(|| Series { name: name.to_owned(), mark, colour, points }));
    }
}

impl Series {
    fn class(&self) -> String {
        format!("{:?}", self.mark).to_lowercase()
    }

    /// In a square of 1000.
    fn path(&self, [x, y]: &[Axis; 2]) -> String {
        let placed = self
            .points
            .iter()
            .map(|&[at, low, high]| [x.share(at), 1.0 - y.share(low), 1.0 - y.share(high)].map(|share| 1000.0 * share));
        let mut path = String::new();
        for (index, [at, low, high]) in placed.clone().enumerate() {
            _ = match self.mark {
                Mark::Line | Mark::Dashed | Mark::Bars | Mark::Band => {
                    write!(path, "{}{at:.1} {high:.0}", if index == 0 { 'M' } else { 'L' })
                }
                Mark::Dots | Mark::Cloud => write!(path, "M{at:.1} {high:.0}h0"),
                Mark::Rules => write!(path, "M{at:.1} 0V1000"),
                Mark::Whiskers | Mark::Boxes => write!(path, "M{at:.1} {low:.0}V{high:.0}"),
            };
        }
        placed.rev().filter(|_| self.mark == Mark::Band).for_each(|[at, low, _]| _ = write!(path, "L{at:.1} {low:.0}"));
        path
    }
}

impl Render for Chart {
    fn render(&self) -> Markup {
        let points = self.series.iter().flat_map(|series| &series.points);
        let heights = self.series.iter().filter(|series| series.mark != Mark::Rules).flat_map(|series| &series.points);
        let has_dots = self.series.iter().any(|series| matches!(series.mark, Mark::Dots | Mark::Cloud));
        let axes = [
            Axis::new(&self.scales[0], points.map(|point| point[0]), if has_dots { 0.04 } else { 0.0 }),
            Axis::new(&self.scales[1], heights.flat_map(|point| [point[1], point[2]]), 0.04),
        ];
        let (percent, colour) =
            (|share: f64| format!("{:.2}%", 100.0 * share), |own: &Series| format!("color:var(--c{})", own.colour));
        html! {
            figure.wide[self.wide] {
                figcaption { (self.title) }
                .legend { @for own in self.series.iter().filter(|own| !own.name.is_empty()) {
                    span { i class=(own.class()) style=(colour(own)) {} (own.name) }
                } }
                .plot { svg role="img" aria-label=(self.title) {
                    @for (value, label) in &axes[1].ticks {
                        @let y = percent(1.0 - axes[1].share(*value));
                        line x2="100%" y1=(y) y2=(y) {}
                        text x="-8" y=(y) dy="4" text-anchor="end" { (label) }
                    }
                    @for (value, label) in &axes[0].ticks {
                        @let x = percent(axes[0].share(*value));
                        line x1=(x) x2=(x) y2="100%" {}
                        text x=(x) y="100%" dy="18" text-anchor="middle" { (label) }
                    }
                    text x="50%" y="100%" dy="36" text-anchor="middle" { (self.x_label) }
                    svg viewBox="0 0 1000 1000" preserveAspectRatio="none" overflow="visible" {
                        @for own in &self.series { path class=(own.class()) style=(colour(own)) d=(own.path(&axes)) {} }
                    }
                } }
            }
        }
    }
}
