//! What a forecast is asked for.

use std::path::PathBuf;

#[derive(Clone, clap::Parser)]
#[command(about = None, long_about = None)]
pub(crate) struct Request {
    /// The table: a file, a folder, a glob, or `-` for standard input.
    pub(super) data: PathBuf,
    /// The columns to forecast.
    #[arg(long, required = true, value_name = "COLUMN", value_delimiter = ',')]
    pub(super) target: Vec<String>,
    /// How many steps ahead, such as `1,24` or `1..24`.
    #[arg(long, default_value = "1", value_name = "STEPS", value_delimiter = ',', value_parser = steps)]
    pub(super) horizon: Vec<Steps>,
    /// The columns that tell several series apart.
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    pub(super) by: Vec<String>,
    /// Columns that are known in advance. Give their coming values in further rows, with the target left empty.
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    pub(super) known: Vec<String>,
    /// Columns not to use.
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    pub(super) exclude: Vec<String>,
    /// The types of some columns, such as `alarm=symbol`.
    #[arg(long, value_name = "COLUMN=TYPE", value_delimiter = ',', value_parser = crate::cli::assignment)]
    pub(super) types: Vec<(String, String)>,
    /// Cells that mean a missing value, such as -200.
    #[arg(long, value_name = "CELL", allow_hyphen_values = true)]
    pub(super) missing: Vec<String>,
    /// The coverage of the prediction intervals.
    #[arg(long, default_value_t = 0.9, value_name = "SHARE")]
    pub(super) interval: f64,
    /// Also write what is predicted in each row; `-` is standard output.
    #[arg(long, value_name = "FILE")]
    pub(crate) output: Option<PathBuf>,
}

type Steps = std::ops::RangeInclusive<u32>;

fn steps(text: &str) -> Result<Steps, &'static str> {
    let (first, last) = text.split_once("..").unwrap_or((text, text));
    let range = first.trim().parse().and_then(|first| Ok(first..=last.trim().parse()?));
    range
        .ok()
        .filter(|range| (1..=1000).contains(&range.size_hint().0))
        .ok_or("expected a whole number, or a range of up to 1000 such as `1..24`")
}

impl Request {
    pub(super) fn horizons(&self) -> Vec<u32> {
        Vec::from_iter(self.horizon.iter().cloned().flatten().collect::<indexmap::IndexSet<_>>())
    }
}
