//! Where the time went: the graph, and the latencies.

use super::axis::Scale;
use super::chart::{Chart, INK, Mark};
use super::run::split;
use crate::report::{duration, shortened};
use crate::{Latency, Summary};
use indexmap::{IndexMap, IndexSet};
use maud::{Markup, html};

/// Of a larger graph, each module is drawn as one node.
const MOST_NODES: usize = 30;
const HISTOGRAMS: usize = 5;
const BINS_IN_A_DECADE: f64 = 10.0;
/// In pixels, as in the style sheet.
const ROW: usize = 30;

/// A row for each node, with the wiring as arcs beside it. That fits any screen, and no edge crosses a label.
fn graph(summary: &Summary) -> Markup {
    let (mut rows, mut places) = (IndexMap::<(&str, &str), f64>::new(), Vec::new());
    let is_large = summary.graph.iter().filter(|node| !node.is_scorer).count() > MOST_NODES;
    for node in &summary.graph {
        let module = node.name.split_once('/').filter(|_| is_large && !node.is_scorer);
        let name = if node.is_scorer { split(&node.name).0 } else { &node.name };
        let row = rows.entry(module.map_or((name, node.kind), |module| (module.0, "module")));
        places.push(row.index());
        *row.or_default() += node.busy_seconds;
    }
    let total = rows.values().sum::<f64>().max(1e-12);
    rows.truncate(4 * MOST_NODES);
    // A score is joined to its prediction alone.
    let edges = summary.graph.iter().zip(&places).flat_map(|(node, &to)| {
        node.inputs.iter().take(if node.is_scorer { 1 } else { usize::MAX }).map(move |&from| (from, to))
    });
    let edges =
        edges.map(|(from, to)| (places[from], to)).filter(|&(from, to)| from != to && from.max(to) < rows.len());
    let middle = |row: usize| row * ROW + ROW / 2;
    html! {
        .nodes {
            svg width="64" height=(rows.len() * ROW) {
                @for (from, to) in IndexSet::<_>::from_iter(edges) {
                    @let bend = 52.0 - 66.0 * (1.0 - 0.8_f64.powi(from.abs_diff(to) as i32));
                    path d=(format!("M52 {0}C{bend:.0} {0} {bend:.0} {1} 52 {1}", middle(from), middle(to))) {}
                }
                @for row in 0..rows.len() { circle cx="52" cy=(middle(row)) r="4" {} }
            }
            .scroll { table {
                tr { th { "node" } th { "share" } th.share {} th { "p50" } th { "p99" } th { "max" } }
                @for (&(name, kind), busy) in &rows {
                    @let latency = summary.latency.get(name).filter(|_| !["score", "module"].contains(&kind));
                    tr {
                        td { (shortened(name, 40)) " " span.quiet { (kind) } }
                        td { (format!("{:.0}%", 100.0 * busy / total)) }
                        td.share { i style=(format!("width:{:.1}%", 100.0 * busy / total)) {} }
                        @for micros in latency.iter().flat_map(|own| [own.p50_us, own.p99_us, own.max_us]) { td { (duration(micros / 1e6)) } }
                    }
                }
            } }
        }
    }
}

fn histogram(name: &str, Latency { histogram, p50_us, p99_us, .. }: &Latency) -> Chart {
    let mut bins = std::collections::BTreeMap::<i32, f64>::new();
    for step in histogram.iter_recorded() {
        let bin = ((step.value_iterated_to().max(1) as f64).log10() - 9.0) * BINS_IN_A_DECADE;
        *bins.entry(bin.floor() as i32).or_default() += 100.0 * step.count_at_value() as f64 / histogram.len() as f64;
    }
    let corners = |(bin, share): (i32, f64)| {
        let [left, right] = [bin, bin + 1].map(|edge| f64::from(edge) / BINS_IN_A_DECADE);
        [[left, 0.0], [left, share], [right, share], [right, 0.0]]
    };
    let mut chart = Chart::new(shortened(name, 40), "% of rows by their time", [Scale::Duration, Scale::FromZero]);
    chart.add("", Mark::Bars, 0, bins.into_iter().flat_map(corners));
    for (label, colour, micros) in [("p50", INK, p50_us), ("p99", 1, p99_us)] {
        chart.add(&format!("{label} {}", duration(micros / 1e6)), Mark::Rules, colour, [[micros.log10() - 6.0, 0.0]]);
    }
    chart
}

pub(super) fn section(summary: &Summary) -> Markup {
    let mut timed: Vec<_> = summary.latency.iter().filter(|entry| !entry.1.histogram.is_empty()).collect();
    let busy = |latency: &Latency| latency.busy_seconds.unwrap_or(f64::INFINITY);
    timed.sort_by(|a, b| busy(b.1).total_cmp(&busy(a.1)));
    html! {
        section {
            h2 { "Where the time went" }
            (graph(summary))
            .charts.small { @for (name, latency) in timed.into_iter().take(1 + HISTOGRAMS) { (histogram(name, latency)) } }
        }
    }
}
