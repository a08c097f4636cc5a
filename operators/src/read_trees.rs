//! `read_trees`: trees from files or standard input.

use crate::shared::input::{self, Bookmark, Input};
use crate::shared::trees::{self, Fault, Format, Found, Options, Parser, Text};
use crate::*;
use encoding_rs::Encoding;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_inline_default::serde_inline_default;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// A batch ends once it has this many nodes, however few its trees.
pub(crate) const BATCH_NODES: usize = 1 << 16;

/// In place of the count of trees in a file that is rejected.
const GIVEN_UP: u64 = u64::MAX;

/// Reads trees as a stream, compressed with gzip or not.
///
/// Yields `tree`, `class` and `file`. The class is the one that the text gives, or else the name of the file's folder,
/// if the files lie in several.
#[serde_inline_default]
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Keys {
    /// A file, a folder with all that is under it, a glob, or a list of them; `-` is standard input.
    path: OneOrMany<InputPath>,
    /// By default it follows from each file's content.
    format: Option<Format>,
    /// For many trees in one document: the XML element that each is, or `[]` for the items of a JSON array.
    record: Option<String>,
    /// The XML attribute or JSON key of a tree's root that holds its class. It is left out of the tree.
    class: Option<String>,
    /// Whether to keep XML attributes, JSON values and Newick branch lengths. By default all but XML's are kept.
    attributes: Option<bool>,
    /// `false` blanks the inner labels of s-expressions and makes the root's label the class, as a treebank needs.
    #[serde_inline_default(true)]
    inner_labels: bool,
    /// Such as `windows-1252`. UTF-8, UTF-16 with a byte order mark and what XML declares need no naming.
    encoding: Option<String>,
    /// Skip what is left of a file after a fault in it, and note its name and the fault here, as a line of JSON.
    rejects: Option<OutputPath>,
}

impl Config for Keys {
    const NAME: &str = "read_trees";
    const GROUP: Group = Group::Sources;
    const ACCEPTS: &[Type] = &[];
    const EXAMPLE: &str = r#"
[nodes.example]
type = "read_trees"
path = "fixtures/orders.xml"
record = "order"
class = "state"
"#;
}

pub(crate) struct ReadTrees {
    paths: Vec<PathBuf>,
    format: Option<Format>,
    options: Options,
    encoding: Option<&'static Encoding>,
    folders_are_classes: bool,
    rejects_path: Option<OutputPath>,
    rejects: Option<Output>,
    input: Input,
    /// Whether the input has been parsed as far as it has arrived.
    starved: bool,
    at: Position,
    builder: TreeBuilder,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Position {
    bookmark: Bookmark,
    /// Once the file's format is known.
    parser: Option<Parser>,
    trees_in_file: u64,
    rejected: u64,
    has_found_trees: bool,
}

fn open(path: &Path, encoding: Option<&'static Encoding>) -> Result<Input> {
    Ok(Input::open(path, encoding)?.declaring(|start| encoding.or_else(|| trees::declared_encoding(start))))
}

fn folder_name(path: &Path) -> Symbol {
    path.parent().and_then(Path::file_name).unwrap_or_default().to_string_lossy().into()
}

impl ReadTrees {
    fn open_file(&mut self, file: usize) -> Result<()> {
        (self.input, self.starved) = (open(&self.paths[file], self.encoding)?, true);
        Ok(())
    }

    /// `None` while there is too little text to tell its format.
    fn recognise(&self) -> Result<Option<Parser>> {
        let (input, Options { record, class, inner_labels, .. }) = (&self.input, &self.options);
        let has_enough = input.ended()
            || if input.is_live() {
                input.rest().trim_start().contains('\n')
            } else {
                input.rest().len() >= trees::SAMPLE
            };
        if self.format.is_none() && !has_enough && input.failure().is_ok() {
            return Ok(None);
        }
        // A bare word is a glycan in a cell, but more likely a note in a folder.
        let guessed = || {
            Format::of(input.rest())
                .filter(|&format| format != Format::Iupac || input.is_live() || input.rest().contains('('))
        };
        let format = match self.format.or_else(guessed) {
            Some(format) => format,
            None if input.rest().trim().is_empty() && !input.ended() => return Ok(None),
            None if input.rest().trim().is_empty() => return Err(input.fault(0, "there is no tree")),
            None => return Err(input.fault(0, "this is no known format of trees").help("set `format`".to_owned())),
        };
        let is_document = matches!(format, Format::Xml | Format::Json);
        let (key, rule) = match format {
            Format::Json if record.as_ref().is_some_and(|record| record != "[]") => {
                ("record", "can only be `[]` for JSON")
            }
            _ if record.is_some() && !is_document => ("record", "is for XML and JSON"),
            _ if class.is_some() && !is_document => ("class", "is for XML and JSON"),
            _ if !inner_labels && format != Format::Sexpr => ("inner_labels", "is for s-expressions"),
            _ => return Ok(Some(Parser::new(format, &self.options))),
        };
        Err(input.fault(0, format!("`{key}` {rule}")).at(key))
    }

    /// The class of the next tree, which is then in the builder; `None` if the text so far has no more.
    fn next(&mut self) -> Result<Option<Symbol>> {
        if self.at.trees_in_file == GIVEN_UP {
            return Ok(None);
        } else if self.at.parser.is_none() {
            self.at.parser = self.recognise()?;
        }
        while let Some(parser) = &mut self.at.parser {
            let text = Text { rest: self.input.rest(), ended: self.input.ended() };
            match parser.next(text, &mut self.builder) {
                Ok(Found::Tree(length, class)) => {
                    self.input.consume(length);
                    (self.at.trees_in_file, self.at.has_found_trees) = (self.at.trees_in_file + 1, true);
                    return Ok(Some(class));
                }
                Ok(Found::Blank(length)) => self.input.consume(length),
                Ok(Found::Nothing) if text.ended && self.at.trees_in_file == 0 => {
                    let record = self.options.record.as_ref().filter(|_| parser.format() == Format::Xml);
                    let what = record.map_or("tree".to_owned(), |record| format!("element `{record}`"));
                    return Err(self.input.fault(0, format!("there is no {what}")));
                }
                Err(Fault::Truncated(message)) if text.ended => {
                    return Err(self.input.fault_within(text.rest.trim_end().len(), message));
                }
                Err(Fault::Malformed(offset, message)) => return Err(self.input.fault_within(offset, message)),
                Ok(Found::Nothing) | Err(Fault::Truncated(_)) => break,
            }
        }
        self.input.failure().map(|()| None)
    }

    /// Gives up the current file, or says why its fault stops the run.
    #[cold]
    fn reject(&mut self, fault: Error) -> Result<()> {
        // If no file at all can be read, the fault is in the keys.
        let is_total = !self.at.has_found_trees && self.at.bookmark.input() + 1 == self.paths.len();
        let Some(rejects) = self.rejects.as_mut().filter(|_| !self.input.is_live() && !is_total) else {
            let skip = (self.paths.len() > 1 && !is_total)
                .then(|| "to skip such files, set `rejects = \"rejects.jsonl\"`".to_owned());
            let help = fault.help.into_iter().chain(skip).reduce(|a, b| format!("{a}; {b}"));
            return Err(Error { place: Place::NextRow, help, ..fault });
        };
        rejects.text += &format!("{}\n", serde_json::json!({"file": self.input.place(0).0, "error": fault.message}));
        self.input.pass_rest();
        (self.at.parser, self.at.trees_in_file, self.at.rejected) = (None, GIVEN_UP, self.at.rejected + 1);
        rejects.pass_on()
    }
}

impl Source for ReadTrees {
    type Config = Keys;
    type Position = Position;

    fn open(keys: &Keys, _: &Context) -> Result<(Self, Shape)> {
        let (paths, encoding) = (input::expand(&keys.path, true)?, input::encoding(keys.encoding.as_deref())?);
        let (record, class) = (keys.record.clone(), keys.class.clone());
        let mut source = Self {
            format: keys.format,
            options: Options { attributes: keys.attributes, inner_labels: keys.inner_labels, record, class },
            encoding,
            folders_are_classes: keys.class.is_none()
                && paths.iter().any(|path| folder_name(path) != folder_name(&paths[0])),
            input: open(&paths[0], encoding)?,
            rejects_path: keys.rejects.clone(),
            rejects: None,
            starved: true,
            at: Position::default(),
            builder: TreeBuilder::default(),
            paths: paths.clone(),
        };
        if !source.input.is_live() {
            let parser = source.input.fill_to(trees::SAMPLE).and_then(|()| source.recognise());
            source.at.parser = if keys.rejects.is_some() { parser.unwrap_or(None) } else { parser? };
        }
        let fields = [
            source.options.field(source.at.parser.as_ref().map(Parser::format).or(keys.format)),
            Field { listing: Listing::Listed, ..Field::new("class", Type::Symbol) },
            Field { listing: Listing::Extra, ..Field::new("file", Type::Symbol) },
        ];
        let live = input::any_is_live(&keys.path);
        Ok((source, Shape { cost: 2000.0, live, reads: paths, ..Shape::new(fields) }))
    }

    fn start(&mut self, context: &Context) -> Result<()> {
        Output::for_rejects(self.rejects_path.as_ref(), context).map(|rejects| self.rejects = rejects)
    }

    fn wait(&mut self, timeout: Duration) -> Result<bool> {
        if self.starved && !self.input.ended() {
            // A fault comes again in `pull`.
            self.starved = !self.input.fill(timeout).unwrap_or(true);
        }
        Ok(!self.starved || self.input.ended())
    }

    fn pull(&mut self, pull: Pull) -> Result<Option<usize>> {
        let (path, mut rows, mut ended) = (self.paths[self.at.bookmark.input()].clone(), 0, false);
        let folder = if self.folders_are_classes { folder_name(&path) } else { Symbol::default() };
        while rows < pull.limit && self.builder.nodes() < BATCH_NODES {
            let before = self.builder.nodes();
            // A fault comes again in the next call, after the trees before it have been passed on.
            let next = match self.next() {
                Err(_) if rows > 0 => break,
                next => next.or_else(|fault| self.reject(fault).map(|()| None))?,
            };
            let Some(class) = next else {
                (self.starved, ended) = (true, self.input.ended());
                break;
            };
            self.builder.end_row();
            pull.outputs[1].symbols_mut().push(if class.is_empty() { folder.clone() } else { class });
            pull.meter.row(self.builder.nodes() - before);
            rows += 1;
        }
        self.builder.finish(pull.outputs[0].trees_mut());
        pull.outputs[2].symbols_mut().resize(rows, path.file_name().unwrap_or_default().to_string_lossy().into());
        match (ended && rows == 0, self.at.bookmark.input() + 1) {
            (true, next) if next == self.paths.len() => Ok(None),
            (true, next) => {
                self.at.bookmark.pass(&self.input);
                (self.at.parser, self.at.trees_in_file) = (None, 0);
                self.open_file(next).map(|()| Some(0))
            }
            (false, _) => Ok(Some(rows)),
        }
    }

    fn position(&self) -> Position {
        Position { bookmark: self.at.bookmark.at(&self.input), ..self.at.clone() }
    }

    fn seek(&mut self, position: Position) -> Result<()> {
        position.bookmark.check_done(self.paths.len(), |file| open(&self.paths[file], self.encoding))?;
        if position.bookmark.input() > 0 {
            self.open_file(position.bookmark.input())?;
        }
        // A live feed goes on with whatever comes now.
        if self.input.is_live() {
            self.at.bookmark = position.bookmark;
            return Ok(());
        }
        self.at = position;
        self.input.seek(&self.at.bookmark)?;
        let has_grown = self.at.trees_in_file == GIVEN_UP && !self.input.rest().is_empty();
        if has_grown { Err(self.input.changed("has grown since it was rejected")) } else { Ok(()) }
    }

    fn rejects(&mut self) -> Option<&mut Output> {
        self.rejects.as_mut()
    }

    fn facts(&self) -> Vec<Fact> {
        Vec::from_iter(self.rejects.as_ref().map(|_| Fact::count("rejected_files", self.at.rejected)))
    }

    fn progress(&self) -> Option<f64> {
        self.input.progress(self.at.bookmark.input(), self.paths.len())
    }
}
