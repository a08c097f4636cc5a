//! The difference between two snapshots, with numbers compared within a tolerance.

use similar::{Algorithm, ChangeTag};
use std::fmt::Write;
use std::time::{Duration, Instant};

const SHOWN_IN_EACH_PART: usize = 12;
const SHOWN_WIDTH: usize = 200;

/// Whether two lines have the same words, and the same numbers up to `tolerance` times their size, or times 1 if they
/// are smaller. Whole numbers are counts, times or names, and must be equal.
fn agree(stored: &str, new: &str, tolerance: f64) -> bool {
    let words = |line| str::split(line, [' ', ',', '\t', ':', '[', ']', '{', '}']);
    let close = |(a, b): (&str, &str)| match (a.parse::<f64>(), b.parse::<f64>()) {
        _ if a == b => true,
        (Ok(x), Ok(y)) if x.fract() != 0.0 || y.fract() != 0.0 => {
            (x - y).abs() <= tolerance * x.abs().max(y.abs()).max(1.0)
        }
        _ => false,
    };
    stored == new || words(stored).count() == words(new).count() && words(stored).zip(words(new)).all(close)
}

/// Each heading with its lines. A line of an output that looks like a heading only makes one more part, on both sides.
fn parts(text: &str) -> Vec<(&str, Vec<&str>)> {
    let mut parts = vec![("[run]", Vec::new())];
    for line in text.trim_start_matches('\u{FEFF}').lines().filter(|line| !line.is_empty()) {
        match parts.last_mut() {
            Some(part) if !(line.starts_with('[') && line.ends_with(']')) => part.1.push(line),
            _ => parts.push((line, Vec::new())),
        }
    }
    parts
}

/// `None` if they agree.
pub(super) fn difference(stored: &str, new: &str, tolerance: f64) -> Option<String> {
    let (mut stored, mut report) = (parts(stored), String::new());
    for (heading, mut new) in parts(new) {
        let old =
            stored.iter().position(|part| part.0 == heading).map(|index| stored.remove(index).1).unwrap_or_default();
        new.iter_mut().zip(&old).filter(|(new, old)| agree(old, new, tolerance)).for_each(|(new, old)| *new = old);
        report += &part_difference(heading, &old, &new);
    }
    report.extend(stored.iter().map(|(heading, old)| part_difference(heading, old, &[])));
    (!report.is_empty())
        .then(|| format!("the results differ from the snapshot (- stored, + now)\n{}", report.trim_end()))
}

fn part_difference(heading: &str, old: &[&str], new: &[&str]) -> String {
    // With as many lines on both sides, each is best shown beside its twin.
    let changes: Vec<(char, usize, &str)> = if old.len() == new.len() {
        let pairs = old.iter().zip(new).enumerate().filter(|(_, (old, new))| old != new);
        pairs.flat_map(|(line, (old, new))| [('-', line, *old), ('+', line, *new)]).collect()
    } else {
        let steps = similar::capture_diff_slices_deadline(
            Algorithm::Myers,
            old,
            new,
            Some(Instant::now() + Duration::from_secs(1)),
        );
        let changes =
            steps.iter().flat_map(|step| step.iter_changes(old, new)).filter(|change| change.tag() != ChangeTag::Equal);
        changes
            .map(|change| {
                (
                    if change.new_index().is_some() { '+' } else { '-' },
                    change.new_index().or(change.old_index()).unwrap_or(0),
                    change.value(),
                )
            })
            .collect()
    };
    let mut report = if changes.is_empty() { String::new() } else { format!("{heading}\n") };
    for (sign, line, text) in changes.iter().take(SHOWN_IN_EACH_PART) {
        _ = writeln!(report, "{:>6} {sign} {}", line + 1, text.chars().take(SHOWN_WIDTH).collect::<String>());
    }
    if let more @ 1.. = changes.len().saturating_sub(SHOWN_IN_EACH_PART) {
        _ = writeln!(report, "         … and {more} more lines");
    }
    report
}
