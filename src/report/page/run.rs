//! The report of a run or a forecast.

use super::axis::Scale;
use super::chart::{Chart, GREY, INK, Mark};
use super::{cards, nodes, page, table};
use crate::Summary;
use crate::report::table::{cell, class_order, in_words, is_telling, measures};
use crate::report::{count, figure, shortened};
use indexmap::IndexMap;
use maud::{Markup, html};
use resflow_operators::{Confusion, CurvePoint, Metrics, Score, SymbolText, TracePoint};

/// So many scores get charts, and the others only their figures.
const CHARTED: usize = 8;
const MOST_ROWS: usize = 100;
const MOST_CLASSES: usize = 30;

/// A score's name without its horizon, and that.
pub(super) fn split(name: &str) -> (&str, Option<u64>) {
    name.rsplit_once('@')
        .and_then(|(target, horizon)| Some((target, Some(horizon.parse().ok()?))))
        .unwrap_or((name, None))
}

impl Summary {
    /// The result as one HTML page with charts, which needs no network.
    pub fn report(&self) -> String {
        // The horizons of a target belong together.
        let mut targets = IndexMap::<&str, Vec<_>>::new();
        for (name, score) in self.scores.iter().take(MOST_ROWS) {
            targets.entry(split(name).0).or_default().push((&**name, score));
        }
        let facts = self.facts.iter().map(|(node, facts)| (node, in_words(facts))).filter(|fact| !fact.1.is_empty());
        let body = html! {
            @for note in self.notes.iter().take(MOST_ROWS) { section { "Note: " (note) } }
            @if targets.len() > 1 { (side_by_side(&targets.values().map(|scores| scores[0]).take(CHARTED).collect::<Vec<_>>())) }
            @for (index, (target, scores)) in targets.iter().enumerate() { (self.target(target, scores, index < CHARTED)) }
            (nodes::section(self))
            @if facts.clone().count() > 0 {
                section { h2 { "Counts" } @for (node, facts) in facts.take(MOST_ROWS) { p { b { (node) } " " (facts) } } }
            }
        };
        page(&self.title, &self.pace(), body)
    }

    fn target(&self, target: &str, scores: &[(&str, &Score)], charted: bool) -> Markup {
        let (name, first) = scores[0];
        let headline = first
            .overall
            .metrics
            .iter()
            .filter(|own| ["mae", "rmse", "accuracy", "auc", "coverage"].contains(&own.0.as_str()));
        let card = |(metric, &value): (&String, &f64)| {
            let baselines = first
                .overall
                .baselines
                .iter()
                .filter_map(|(name, own)| Some(format!("{name} {}", figure(*own.get(metric)?))));
            [format!("{metric}{}", &name[target.len()..]), figure(value), baselines.collect::<Vec<_>>().join(" · ")]
        };
        html! {
            section {
                h2 { (target) }
                @if first.overall.count == 0 { p { "No row was scored." } } @else {
                    (cards(headline.filter(|own| is_telling(first, own.0)).map(card)))
                    @if charted { .charts {
                        @if !first.trace.points.is_empty() { (predictions(scores)) }
                        @if first.curve.len() > 1 { (self.learning_curve(name, first)) (cumulative(&[scores[0]], "accuracy", |point| point.accuracy, !is_telling(first, "accuracy"))) }
                        @if scores.len() > 1 { (by_horizon(scores)) }
                        @if let Some(confusion) = &first.confusion { (matrix(confusion)) }
                        @if !first.roc.is_empty() { (roc(first)) }
                    } }
                    @let figures = |&(name, score): &(&str, &Score)| html! { figure { (table(&measures(name, score))) } };
                    (figures(&scores[0]))
                    @if scores.len() > 1 {
                        details { summary { "The other horizons" } .charts { @for score in &scores[1..] { (figures(score)) } } }
                    }
                }
                (forecasts(scores))
            }
        }
    }

    /// The alarms of the nodes that a score depends on, and of those that only watch.
    fn alarms(&self, score: &str) -> Vec<u64> {
        let mut behind: Vec<_> = self.graph.iter().map(|node| node.is_scorer && node.name == score).collect();
        for (index, node) in self.graph.iter().enumerate().rev() {
            node.inputs.iter().for_each(|&input| behind[input] |= behind[index]);
        }
        let nodes = self.graph.iter().zip(behind).filter(|(node, behind)| *behind || !node.is_learner);
        nodes.flat_map(|(node, _)| node.alarms.iter().copied()).take(1000).collect()
    }

    fn learning_curve(&self, name: &str, score: &Score) -> Chart {
        let (title, usual) = if score.confusion.is_some() {
            ("Share of wrong classes", "majority")
        } else {
            ("Mean absolute error", "mean")
        };
        let mut chart = Chart::new(format!("{title} over the run"), "rows", [Scale::Linear, Scale::FromZero]);
        let series = |value: fn(&CurvePoint) -> f64| {
            score.curve.iter().map(move |point| [point.stream_rows as f64, value(point)])
        };
        chart.add("drift alarm", Mark::Rules, 4, self.alarms(name).into_iter().map(|row| [row as f64, 0.0]));
        // A baseline that is far off would flatten the rest.
        let total = |value: fn(&CurvePoint) -> f64| score.curve.iter().map(value).sum::<f64>();
        let is_far = total(|point| point.usual) > 8.0 * total(|point| point.error.max(point.last));
        chart.add(usual, Mark::Dashed, GREY, series(|point| point.usual).filter(|_| !is_far));
        chart.add("last value", Mark::Dashed, 1, series(|point| point.last));
        chart.add(name, Mark::Line, 0, series(|point| point.error));
        chart
    }
}

/// A measure from the start of the run, for each score; nothing if it is `idle`.
fn cumulative(scores: &[(&str, &Score)], measure: &str, value: fn(&CurvePoint) -> f64, idle: bool) -> Markup {
    let mut chart = Chart::new(format!("Cumulative {measure}"), "rows", Default::default());
    for (colour, (name, score)) in scores.iter().enumerate() {
        chart.add(name, Mark::Line, colour, score.curve.iter().map(|point| [point.stream_rows as f64, value(point)]));
    }
    html! { @if !idle { (chart) } }
}

fn side_by_side(scores: &[(&str, &Score)]) -> Markup {
    let measures = indexmap::IndexSet::<&String>::from_iter(scores.iter().flat_map(|own| own.1.overall.metrics.keys()));
    let row = |(name, score): &(&str, &Score)| {
        [name.to_string()]
            .into_iter()
            .chain(measures.iter().map(|measure| cell(&score.overall.metrics, measure)))
            .collect()
    };
    let head = [String::new()].into_iter().chain(measures.iter().copied().cloned()).collect();
    let has_curves = scores.iter().any(|own| own.1.curve.len() > 1);
    html! {
        section {
            h2 { "Side by side" }
            (table(&[head].into_iter().chain(scores.iter().map(row)).collect::<Vec<_>>()))
            .charts {
                (cumulative(scores, "loss", |point| point.loss, !has_curves || scores.iter().any(|own| own.1.confusion.is_some())))
                (cumulative(scores, "accuracy", |point| point.accuracy, !has_curves))
            }
        }
    }
}

/// The first horizon's latest predictions, and the forecasts of all horizons.
fn predictions(scores: &[(&str, &Score)]) -> Chart {
    let trace = &scores[0].1.trace;
    if !trace.in_order {
        let mut chart = Chart::new(
            format!("The latest {} predictions against the truth", trace.points.len()),
            "truth",
            Default::default(),
        );
        let ends = [f64::min, f64::max].map(|end| trace.points.iter().map(|point| point.truth).fold(f64::NAN, end));
        chart.add("exact", Mark::Dashed, GREY, ends.map(|end| [end, end]));
        chart.add("prediction", Mark::Cloud, 0, trace.points.iter().map(|point| [point.truth, point.prediction]));
        return chart;
    }
    let (label, scale) = if trace.timed { ("", Scale::Time) } else { ("rows", Scale::Linear) };
    let mut chart = Chart::new("The latest predictions", label, [scale, Scale::Linear]);
    let (range, guess) =
        (|own: &TracePoint| [own.at, own.interval[0], own.interval[1]], |own: &TracePoint| [own.at, own.prediction]);
    let mut ahead: Vec<_> = scores.iter().filter_map(|own| own.1.trace.ahead).collect();
    ahead.sort_by(|a, b| a.at.total_cmp(&b.at));
    chart.add_ranges("interval", Mark::Band, 0, trace.points.iter().map(range));
    chart.add("truth", Mark::Line, INK, trace.points.iter().map(|point| [point.at, point.truth]));
    chart.add("prediction", Mark::Line, 0, trace.points.iter().map(guess));
    // A line through scattered horizons would show values that were never forecast.
    let step = if let [.., before, last] = &trace.points[..] { last.at - before.at } else { 0.0 };
    let is_path = ahead.len() > 4 && ahead.windows(2).all(|pair| pair[1].at - pair[0].at < 1.5 * step);
    chart.add_ranges("", if is_path { Mark::Band } else { Mark::Whiskers }, 1, ahead.iter().map(range));
    chart.add("forecast", if is_path { Mark::Line } else { Mark::Dots }, 1, ahead.iter().map(guess));
    chart.wide = true;
    chart
}

fn by_horizon(scores: &[(&str, &Score)]) -> Chart {
    let metric = if scores[0].1.confusion.is_some() { "accuracy" } else { "mae" };
    let mut chart = Chart::new(format!("{metric} by horizon"), "horizon", [Scale::Linear, Scale::FromZero]);
    let mut scores: Vec<(u64, &Score)> = scores.iter().filter_map(|own| Some((split(own.0).1?, own.1))).collect();
    scores.sort_by_key(|own| own.0);
    let series = |of: fn(&Score) -> Option<&Metrics>| {
        scores.iter().filter_map(move |own| Some([own.0 as f64, *of(own.1)?.get(metric)?]))
    };
    chart.add("last value", Mark::Dashed, 1, series(|score| score.overall.baselines.get("last")));
    chart.add("prediction", Mark::Line, 0, series(|score| Some(&score.overall.metrics)));
    chart.add("", Mark::Dots, 0, series(|score| Some(&score.overall.metrics)));
    chart
}

fn forecasts(scores: &[(&str, &Score)]) -> Markup {
    let all = scores.iter().flat_map(|own| &own.1.forecasts);
    let rows = all.clone().take(MOST_ROWS).map(|own| {
        let value = if let SymbolText::Number(value) = own.prediction {
            figure(value)
        } else {
            own.prediction.symbol().to_string()
        };
        let due = format!("{} {}", shortened(&own.key, 40), own.due.replace('T', " ")).trim().to_owned();
        [due, value].into_iter().chain(own.interval.into_iter().flatten().map(figure)).collect()
    });
    let columns = if all.clone().any(|own| own.interval.is_some()) { 4 } else { 2 };
    let head = ["for", "forecast", "lower", "upper"].map(str::to_owned)[..columns].to_vec();
    html! {
        @if let forecasts @ 1.. = all.count() {
            details open[forecasts <= 12] {
                summary { "Beyond the last row" @if forecasts > MOST_ROWS { ": " (MOST_ROWS) " of " (count(forecasts as u64)) } }
                (table(&[head].into_iter().chain(rows).collect::<Vec<_>>()))
            }
        }
    }
}

/// Each cell is shaded by its share of its true class. Of many classes, the most frequent are shown.
fn matrix(Confusion { classes, counts, .. }: &Confusion) -> Markup {
    let (total, mut shown) = (|class: usize| counts[class].iter().sum::<u64>(), class_order(classes));
    if shown.len() > MOST_CLASSES {
        shown.sort_by_key(|&class| std::cmp::Reverse(total(class)));
        shown.truncate(MOST_CLASSES);
    }
    let (many, shade) = (shown.len() > 8, |truth: usize, guess: usize| 70 * counts[truth][guess] / total(truth).max(1));
    html! {
        figure.wide[shown.len() > 12] {
            figcaption { "Confusion" }
            .legend { "True classes down, predicted ones across" @if shown.len() < classes.len() { "; the " (shown.len()) " most frequent of " (classes.len()) } }
            .scroll { table.matrix.many[many] {
                tr { th {} @for &class in &shown { th title=(shortened(&classes[class], 200)) { (shortened(&classes[class], if many { 4 } else { 12 })) } } }
                @for &truth in &shown { tr {
                    th { (shortened(&classes[truth], 24)) }
                    @for &guess in &shown {
                        @if counts[truth][guess] == 0 { td.quiet { "·" } } @else {
                            td style=(format!("background:color-mix(in srgb,var(--c{}) {}%,transparent)", usize::from(truth != guess), shade(truth, guess))) { (count(counts[truth][guess])) }
                        }
                    }
                } }
            } }
        }
    }
}

fn roc(score: &Score) -> Chart {
    let class = score.confusion.as_ref().map_or(String::new(), |own| shortened(&own.classes[0], 30));
    let mut chart = Chart::new(
        format!("ROC: true positive rate for {class}"),
        "false positive rate",
        [Scale::FromZero, Scale::FromZero],
    );
    chart.add("chance", Mark::Dashed, GREY, [[0.0; 2], [1.0; 2]]);
    chart.add(
        if score.folds.is_empty() { "prediction" } else { "all folds together" },
        Mark::Line,
        0,
        score.roc.iter().copied(),
    );
    chart
}
