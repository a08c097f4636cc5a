//! `characters`: a text, one character a row.

use crate::shared::input::{self, Bookmark, Input};
use crate::*;
use encoding_rs::Encoding;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_inline_default::serde_inline_default;
use std::path::PathBuf;
use std::time::Duration;

/// Reads a text one character at a time.
///
/// Yields `symbol`. Carriage returns are left out, so that a text is the same with either kind of line end.
#[serde_inline_default]
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Keys {
    /// A file, a folder, a glob, or a list of them, which are read in turn; `-` is standard input.
    path: Option<OneOrMany<InputPath>>,
    /// The text itself, in place of `path`.
    text: Option<String>,
    /// How many times to read it.
    #[serde_inline_default(1)]
    #[schemars(range(min = 1, max = 1_000_000_000))]
    repeat: usize,
    /// Such as `windows-1252`. UTF-8, and UTF-16 with a byte order mark, need no naming.
    encoding: Option<String>,
}

impl Config for Keys {
    const NAME: &str = "characters";
    const GROUP: Group = Group::Sources;
    const ACCEPTS: &[Type] = &[];
    const EXAMPLE: &str = r#"
[nodes.example]
type = "characters"
text = "(a (b c) é)"
repeat = 10
"#;
}

pub(crate) struct Characters {
    paths: Vec<PathBuf>,
    text: String,
    encoding: Option<&'static Encoding>,
    /// Each file is one part in each repetition.
    parts: usize,
    part: usize,
    /// It counts only the first repetition's files as done.
    bookmark: Bookmark,
    input: Input,
}

impl Characters {
    fn part(&self, part: usize) -> Result<Input> {
        match self.paths.len() {
            0 => Ok(Input::of_text(&self.text)),
            files => Input::open(&self.paths[part % files], self.encoding),
        }
    }

    fn open_part(&mut self, part: usize) -> Result<()> {
        (self.part, self.input) = (part, self.part(part)?);
        Ok(())
    }
}

impl Source for Characters {
    type Config = Keys;
    /// The part, and the place within it.
    type Position = (usize, Bookmark);

    fn open(keys: &Keys, _: &Context) -> Result<(Self, Shape)> {
        if keys.path.is_some() == keys.text.is_some() {
            return Err(Error::new("`characters` needs either `path` or `text`"));
        }
        let paths = input::expand(keys.path.as_deref().unwrap_or_default(), false)?;
        let live = input::any_is_live(keys.path.as_deref().unwrap_or_default());
        if live && keys.repeat > 1 {
            return Err(Error::new("standard input and pipes cannot be read again").at("repeat"));
        }
        let shape = Shape { live, reads: paths.clone(), ..Shape::new([Field::new("symbol", Type::Symbol)]) };
        let (text, encoding) = (keys.text.clone().unwrap_or_default(), input::encoding(keys.encoding.as_deref())?);
        let mut source = Self {
            parts: keys.repeat * paths.len().max(1),
            paths,
            text,
            encoding,
            part: 0,
            bookmark: Bookmark::default(),
            input: Input::of_text(""),
        };
        source.open_part(0)?;
        Ok((source, shape))
    }

    fn wait(&mut self, timeout: Duration) -> Result<bool> {
        Ok(!self.input.rest().is_empty() || self.input.ended() || self.input.fill(timeout)?)
    }

    fn pull(&mut self, pull: Pull) -> Result<Option<usize>> {
        if self.input.rest().is_empty() && self.input.ended() {
            return if self.part + 1 == self.parts {
                Ok(None)
            } else {
                if self.part < self.paths.len() {
                    self.bookmark.pass(&self.input);
                }
                self.open_part(self.part + 1).map(|()| Some(0))
            };
        }
        let (symbols, mut bytes) = (pull.outputs[0].symbols_mut(), 0);
        let text = self.input.rest();
        for (start, character) in text.char_indices().take(pull.limit) {
            bytes = start + character.len_utf8();
            if character != '\r' {
                symbols.push(Symbol::new(&text[start..bytes]));
                pull.meter.row(1);
            }
        }
        self.input.consume(bytes);
        Ok(Some(symbols.len()))
    }

    fn position(&self) -> Self::Position {
        (self.part, self.bookmark.at(&self.input))
    }

    fn seek(&mut self, (part, bookmark): Self::Position) -> Result<()> {
        bookmark.check_done(self.parts, |part| self.part(part))?;
        if part != self.part {
            self.open_part(part)?;
        }
        self.bookmark = bookmark;
        // A live feed goes on with whatever comes now.
        if self.input.is_live() { Ok(()) } else { self.input.seek(&self.bookmark) }
    }

    fn progress(&self) -> Option<f64> {
        self.input.progress(self.part, self.parts)
    }
}
