//! A sweep's results as tables, for the terminal and for the page.

use super::{aligned, count, duration, figure, headline, plain, shortened, wrapped};
use crate::pipeline::search::Setting;
use crate::{Spread, SweepSummary};
use std::fmt::{self, Display};

const SHOWN: usize = 10;

/// Such as `leak=0.5 units=100`.
pub(super) fn in_words<'a>(setting: impl IntoIterator<Item = (&'a String, &'a serde_json::Value)>) -> String {
    setting.into_iter().map(|(name, value)| format!("{name}={}", plain(value))).collect::<Vec<_>>().join(" ")
}

/// The deviation gets the decimals of the mean.
fn cells(Spread { mean, sd, .. }: Spread) -> [String; 2] {
    let mean = figure(mean);
    let decimals = mean.split_once('.').map_or(0, |parts| parts.1.len());
    let spread = if mean.contains('e') { format!("±{}", figure(sd)) } else { format!("±{sd:.decimals$}") };
    [mean, if sd == 0.0 { String::new() } else { spread }]
}

impl SweepSummary {
    /// The settings that did not fail, the best first.
    pub(super) fn sound(&self) -> impl Iterator<Item = (&Setting, Spread)> + Clone {
        self.ranking.iter().filter_map(|ranked| Some((&ranked.setting, ranked.value?)))
    }

    fn head(&self) -> [String; 2] {
        [self.metric.clone(), if self.seeds.len() > 1 { "sd" } else { "" }.to_owned()]
    }

    /// The names in which the settings differ.
    pub(super) fn varied(&self) -> Vec<&String> {
        let first = self.ranking.iter().take(1).flat_map(|first| &first.setting);
        first
            .filter(|&(name, value)| self.ranking.iter().any(|other| other.setting[name] != *value))
            .map(|own| own.0)
            .collect()
    }

    /// What tells a setting from the others.
    pub(super) fn label(&self, setting: &Setting) -> String {
        in_words(self.varied().into_iter().map(|name| (name, &setting[name])))
    }

    /// The best settings, with a head.
    pub(super) fn ranking_cells(&self, most: usize) -> Vec<Vec<String>> {
        let names = self.varied();
        let head =
            [String::new()].into_iter().chain(names.iter().map(|name| name.to_string())).chain(self.head()).collect();
        let rows = self.sound().take(most).zip(1..).map(|((setting, value), rank): (_, usize)| {
            [rank.to_string()]
                .into_iter()
                .chain(names.iter().map(|&name| plain(&setting[name])))
                .chain(cells(value))
                .collect()
        });
        [head].into_iter().chain(rows).collect()
    }

    /// The estimates, with a head; nothing without any.
    pub(super) fn estimate_cells(&self) -> Vec<Vec<String>> {
        let Some(first) = self.estimates.first() else { return Vec::new() };
        let head = [String::new()].into_iter().chain(first.group.keys().cloned()).chain(self.head());
        let head = head.chain(first.ensemble.map(|_| "ensemble".to_owned())).chain(first.baselines.keys().cloned());
        let rows = self.estimates.iter().map(|own| {
            let others = first
                .ensemble
                .map(|_| own.ensemble)
                .into_iter()
                .chain(first.baselines.keys().map(|name| own.baselines.get(name).copied()));
            let group = [String::new()].into_iter().chain(own.group.values().map(plain));
            group.chain(cells(own.test)).chain(others.map(|value| value.map(figure).unwrap_or_default())).collect()
        });
        [head.collect()].into_iter().chain(rows).collect()
    }

    /// Each distinct cause of failure, with the first setting that had it.
    pub(super) fn failures(&self) -> Vec<String> {
        let mut causes = indexmap::IndexMap::<_, (_, u64)>::new();
        for (ranked, report) in self.ranking.iter().filter_map(|ranked| Some((ranked, ranked.error.as_ref()?))) {
            causes.entry(headline(report)).or_insert((&ranked.setting, 0)).1 += 1;
        }
        let line = |(cause, (setting, times)): (_, (&Setting, u64))| {
            let others = if times > 1 { format!(" and {} more", count(times - 1)) } else { String::new() };
            format!("{}{others} failed: {cause}", self.label(setting))
        };
        let of_test =
            self.test_error.iter().map(|report| format!("the test of the choice failed: {}", headline(report)));
        causes.into_iter().take(SHOWN).map(line).chain(of_test).collect()
    }

    /// How many trials took how long.
    pub(super) fn pace(&self) -> String {
        let counted = |number: usize, word: &str| {
            format!("{} {word}{}", count(number as u64), if number == 1 { "" } else { "s" })
        };
        let earlier = if self.resumed_trials > 0 {
            format!(", with {} from before", counted(self.resumed_trials, "trial"))
        } else {
            String::new()
        };
        let (settings, seeds) = (counted(self.ranking.len(), "setting"), counted(self.seeds.len(), "seed"));
        let stopped = if self.interrupted { "; stopped, and the same command goes on from here" } else { "" };
        format!("{settings} × {seeds} in {}{earlier}{stopped}", duration(self.seconds))
    }
}

/// Shortens the longest cells until the table fits in 80 columns.
fn fitted(rows: &[Vec<String>]) -> String {
    let table = |most: usize| {
        let cell =
            |(column, cell): (usize, &String)| if column == 0 { format!("  {cell}") } else { shortened(cell, most) };
        aligned(&rows.iter().map(|row| row.iter().enumerate().map(cell).collect()).collect::<Vec<_>>())
    };
    (9..=60)
        .rev()
        .map(table)
        .find(|text| text.lines().all(|line| line.chars().count() <= 80))
        .unwrap_or_else(|| table(9))
}

impl Display for SweepSummary {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let settings @ 1.. = self.sound().count() {
            writeln!(formatter, "{}", wrapped(&format!("{}, ranked on {}", self.score, self.ranked_on), 2))?;
            write!(formatter, "{}", fitted(&self.ranking_cells(SHOWN)))?;
            if let Some((_, worst)) = self.sound().last().filter(|_| settings > SHOWN) {
                writeln!(
                    formatter,
                    "  and {} more; the worst has {}",
                    count((settings - SHOWN) as u64),
                    figure(worst.mean)
                )?;
            }
            writeln!(formatter)?;
        }
        if !self.estimates.is_empty() {
            writeln!(formatter, "{}", wrapped(&format!("the choice, tested on {}", self.tested_on), 2))?;
            writeln!(formatter, "{}", fitted(&self.estimate_cells()))?;
        }
        self.failures().iter().try_for_each(|line| writeln!(formatter, "{}", wrapped(line, 2)))?;
        formatter.write_str(&wrapped(&self.pace(), 2))
    }
}
