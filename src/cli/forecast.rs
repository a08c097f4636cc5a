//! `resflow forecast`.

use super::{Settings, print, run, say};
use crate::forecast::{self, Request};
use crate::report::wrapped;
use crate::runtime::checkpoint::Folder;
use crate::{Error, Pipeline, Registry, Result};
use std::path::Path;

pub(super) fn forecast(
    request: &Request,
    print_pipeline: bool,
    mut settings: Settings,
    options: &run::Options,
    registry: Registry,
) -> Result<u8> {
    // The pipeline has no params, so a bare name is a key of its reader, as that one's messages spell it.
    settings.assignments.iter_mut().filter(|own| !own.0.contains('.')).for_each(|own| own.0.insert_str(0, "data."));
    let memo = options.checkpoint.as_deref().map(Memo);
    let rows = memo.as_ref().and_then(Memo::rows);
    let draft =
        forecast::draft(request, &settings.assignments, settings.load.is_some(), rows).map_err(Error::with_flags)?;
    if !options.outputs.quiet {
        draft.choices.iter().for_each(|choice| say(&wrapped(choice, 2)));
    }
    if print_pipeline {
        return print(&draft.text).map(|()| 0);
    }
    memo.filter(|_| rows.is_none()).map_or(Ok(()), |memo| memo.keep(draft.rows))?;
    let pipeline = Pipeline::from_text(&draft.text).named("forecast").registry(registry);
    let summary = run::run(settings.apply(pipeline), options).map_err(Error::with_flags)?;
    // Where standard output carries something else, the forecasts are in the table of scores and in the summary.
    let is_taken =
        [&options.outputs.summary, &request.output].iter().any(|path| path.as_deref() == Some(Path::new("-")));
    if !is_taken && summary.scores.values().any(|score| !score.forecasts.is_empty()) {
        print(&draft.table(&summary))?;
    }
    Ok(run::exit_code(summary.interrupted))
}

/// Beside a checkpoint: how many rows its pipeline was chosen from.
struct Memo<'a>(&'a Path);

impl Memo<'_> {
    const FILE: &'static str = "chosen-from";

    fn rows(&self) -> Option<u64> {
        let text = std::fs::read_to_string(self.0.join(Self::FILE)).ok()?;
        text.parse().ok().filter(|_| Folder::file_in(self.0).exists())
    }

    fn keep(&self, rows: usize) -> Result<()> {
        let written =
            std::fs::create_dir_all(self.0).and_then(|()| std::fs::write(self.0.join(Self::FILE), rows.to_string()));
        written.map_err(|error| Error::invalid(format!("cannot keep checkpoints in `{}`: {error}", self.0.display())))
    }
}
