//! The report of a sweep.

use super::axis::Scale;
use super::chart::{Chart, Mark};
use super::{cards, page, table};
use crate::SweepSummary;
use crate::pipeline::search::Setting;
use crate::report::ranking::in_words;
use crate::report::{figure, plain};
use indexmap::{IndexMap, IndexSet};
use maud::{Markup, html};
use serde_json::Value as Json;

const COLOURS: usize = 8;
/// A name with more values than this was drawn at random, and is shown as a cloud.
const MOST_BOXES: usize = 12;
const MOST_POINTS: usize = 2000;
const RANKS: usize = 15;

/// The values of one varied name, placed along an axis.
struct Along<'a> {
    name: &'a str,
    values: IndexSet<&'a Json>,
    scale: Scale,
}

impl<'a> Along<'a> {
    fn new(name: &'a str, settings: impl Iterator<Item = &'a Setting>) -> Self {
        let mut values: IndexSet<_> = settings.map(|setting| &setting[name]).collect();
        values.sort_by(|a, b| {
            a.as_f64().zip(b.as_f64()).map_or_else(|| plain(a).cmp(&plain(b)), |(a, b)| a.total_cmp(&b))
        });
        let scale = match values.iter().map(|value| value.as_f64()).collect::<Option<Vec<_>>>() {
            // Values that crowd at the low end were spread on a logarithmic scale.
            Some(all) if all.len() > 3 && all[0] > 0.0 && all[all.len() / 2] < all[all.len() - 1] / 4.0 => Scale::Log,
            Some(all) if all.len() > 3 => Scale::Linear,
            _ => Scale::Names(values.iter().copied().map(plain).collect()),
        };
        Self { name, values, scale }
    }

    fn place(&self, setting: &Setting) -> f64 {
        let (value, number) = (&setting[self.name], setting[self.name].as_f64().unwrap_or(f64::NAN));
        match self.scale {
            Scale::Names(_) => self.values.get_index_of(value).unwrap_or(0) as f64,
            Scale::Log => number.log10(),
            _ => number,
        }
    }

    fn chart(&self, title: String) -> Chart {
        Chart::new(title, self.name, [self.scale.clone(), Scale::Linear])
    }

    /// The values at each place, in order.
    fn gather<'s>(&self, points: impl Iterator<Item = (&'s Setting, f64)>) -> Vec<(f64, Vec<f64>)> {
        let mut points: Vec<_> = points.map(|(setting, value)| (self.place(setting), value)).collect();
        points.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
        points.chunk_by(|a, b| a.0 == b.0).map(|own| (own[0].0, own.iter().map(|point| point.1).collect())).collect()
    }
}

/// Of sorted values.
fn quantile(values: &[f64], share: f64) -> f64 {
    let place = share * (values.len() - 1) as f64;
    values[place as usize] + place.fract() * (values[place.ceil() as usize] - values[place as usize])
}

impl SweepSummary {
    /// The result as one HTML page with charts, which needs no network.
    pub fn report(&self) -> String {
        let names = self.sound().take(1).flat_map(|first| first.0.keys());
        let varied =
            names.map(|name| Along::new(name, self.sound().map(|own| own.0))).filter(|own| own.values.len() > 1);
        let varied: Vec<_> = varied.collect();
        let listed: Vec<_> = varied.iter().filter(|own| own.values.len() <= MOST_BOXES).collect();
        let pairs = listed
            .iter()
            .flat_map(|&along| listed.iter().filter(move |by| by.name != along.name).map(move |&by| (along, by)));
        let body = html! {
            @if !self.estimates.is_empty() { (self.test()) }
            @if !varied.is_empty() {
                section {
                    h2 { "The effect of each parameter" }
                    p.quiet { "Each setting's mean over its seeds, on " (self.ranked_on) "." }
                    .charts {
                        @for along in &varied { (self.effect(along)) }
                        @for (along, by) in pairs.take(6) { (self.interaction(along, by)) }
                    }
                }
            }
            (self.curves())
            section {
                h2 { "Ranking" }
                p.quiet { "The score of " (self.score) " on " (self.ranked_on) "." }
                (table(&self.ranking_cells(RANKS)))
                @for failure in self.failures() { p.quiet { (failure) } }
                details { summary { "The pipeline with the best setting" } pre { (self.best_pipeline) } }
            }
        };
        page(&self.title, &self.pace(), body)
    }

    fn test(&self) -> Markup {
        html! {
            section {
                h2 { "The choice, on rows that played no part in it" }
                p.quiet { "Tested on " (self.tested_on) "." }
                @if let [only] = &self.estimates[..] {
                    @let test = [self.metric.clone(), figure(only.test.mean), format!("±{} over the seeds", figure(only.test.sd))];
                    @let ensemble = only.ensemble.map(|value| ["ensemble".to_owned(), figure(value), "the seeds averaged".to_owned()]);
                    @let baselines = only.baselines.iter().map(|(name, &value)| [name.clone(), figure(value), "baseline".to_owned()]);
                    (cards([test].into_iter().chain(ensemble).chain(baselines)))
                    @for setting in IndexSet::<String>::from_iter(only.chosen.iter().map(|own| self.label(own))) { p { (setting) } }
                } @else {
                    .charts { (self.comparison()) figure { (table(&self.estimate_cells())) } }
                }
            }
        }
    }

    /// The estimates along the first name of `each`, with a line for each value of the others.
    fn comparison(&self) -> Chart {
        let varied = self.varied();
        let names: Vec<_> = self.estimates[0].group.keys().filter(|name| varied.contains(name)).collect();
        let (along, mut lines) =
            (Along::new(names[0], self.estimates.iter().map(|own| &own.group)), IndexMap::<_, Vec<_>>::new());
        for own in &self.estimates {
            lines.entry(in_words(names[1..].iter().map(|&name| (name, &own.group[name])))).or_default().push(own);
        }
        let mut chart = along.chart(format!("Test {}, with its deviation over the seeds", self.metric));
        for (colour, (label, mut line)) in lines.into_iter().enumerate().take(COLOURS) {
            line.sort_by(|a, b| along.place(&a.group).total_cmp(&along.place(&b.group)));
            let points = line.iter().map(|own| (along.place(&own.group), own.test, own.ensemble));
            chart.add_ranges(
                "",
                Mark::Whiskers,
                colour,
                points.clone().map(|(x, own, _)| [x, own.mean - own.sd, own.mean + own.sd]),
            );
            chart.add(&label, Mark::Line, colour, points.clone().map(|(x, own, _)| [x, own.mean]));
            chart.add("", Mark::Dots, colour, points.clone().map(|(x, own, _)| [x, own.mean]));
            chart.add(
                &format!("{label} ensemble"),
                Mark::Dashed,
                colour,
                points.filter_map(|(x, _, own)| Some([x, own?])),
            );
        }
        chart
    }

    fn means(&self) -> impl Iterator<Item = (&Setting, f64)> + Clone {
        self.sound().map(|(setting, value)| (setting, value.mean))
    }

    fn effect(&self, along: &Along) -> Chart {
        let (mut chart, places) =
            (along.chart(format!("{} by {}", self.metric, along.name)), along.gather(self.means()));
        let between = |low: f64, high: f64| {
            places.iter().map(move |(x, values)| [*x, quantile(values, low), quantile(values, high)])
        };
        let medians = || between(0.5, 0.5).map(|[x, median, _]| [x, median]);
        if places.len() > MOST_BOXES {
            let points = self.means().step_by(self.ranking.len().div_ceil(MOST_POINTS));
            chart.add("a setting", Mark::Cloud, 0, points.map(|(setting, mean)| [along.place(setting), mean]));
        } else if places.iter().all(|place| place.1.len() == 1) {
            let seeds = self.sound().map(|(setting, own)| [along.place(setting), own.min, own.max]);
            chart.add_ranges("the seeds' range", Mark::Whiskers, 0, seeds);
            chart.add("mean", Mark::Dots, 0, medians());
        } else {
            chart.add_ranges("range over the other parameters", Mark::Whiskers, 0, between(0.0, 1.0));
            chart.add_ranges("quartiles", Mark::Boxes, 0, between(0.25, 0.75));
            chart.add("median", Mark::Dots, 0, medians());
        }
        chart.add("best", Mark::Dots, 1, self.means().take(1).map(|(setting, mean)| [along.place(setting), mean]));
        chart
    }

    /// A line for each value of `by`, or for some evenly spread ones, through the medians over all other names.
    fn interaction(&self, along: &Along, by: &Along) -> Chart {
        let (mut chart, lines) = (
            along.chart(format!("{} by {}, for each {}", self.metric, along.name, by.name)),
            by.values.len().min(COLOURS),
        );
        for colour in 0..lines {
            let value = by.values[colour * (by.values.len() - 1) / (lines - 1)];
            let places = along.gather(self.means().filter(|own| own.0[by.name] == *value));
            chart.add(&plain(value), Mark::Line, colour, places.iter().map(|(x, values)| [*x, quantile(values, 0.5)]));
        }
        chart
    }

    /// The learning curves of all settings, or of some from the best to the worst.
    fn curves(&self) -> Markup {
        let mut all: Vec<_> = self.ranking.iter().filter(|own| own.curve.len() > 1).collect();
        let is_part = all.len() > COLOURS;
        if is_part {
            all = (0..COLOURS).map(|line| all[line * (all.len() - 1) / (COLOURS - 1)]).collect();
        }
        let chart = |(title, part): (&str, usize)| {
            let mut chart = Chart::new(title, "scored rows", Default::default());
            for (colour, own) in all.iter().enumerate() {
                chart.add(
                    &self.label(&own.setting),
                    Mark::Line,
                    colour,
                    own.curve.iter().map(|point| [point[0], point[part]]),
                );
            }
            chart
        };
        let has_loss = all.iter().flat_map(|own| own.curve.last()).any(|last| last[2] > 0.0);
        html! {
            @if !all.is_empty() {
                section {
                    h2 { "Learning curves" }
                    p.quiet { "Means over the seeds" @if is_part { ", for settings from the best to the worst" } "." }
                    .charts { @if has_loss { (chart(("Cumulative loss", 2))) } (chart(("Cumulative accuracy", 1))) }
                }
            }
        }
    }
}
