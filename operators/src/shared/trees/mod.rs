//! The text formats of trees, which `read_trees` and `parse_tree` share. No parser recurses.

mod inex;
mod iupac;
mod json;
mod newick;
mod sexpr;
#[cfg(test)]
mod tests;
mod xml;

pub(crate) use xml::declared_encoding;

use crate::{Field, Type};
use crate::{Symbol, TreeBuilder};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Format {
    /// A node for each element. Text is left out.
    Xml,
    /// A node for each key and each item of an array.
    Json,
    /// `(a (b c) d)`, also in the lines of SVM-light-TK.
    Sexpr,
    /// `class:a(b(c($)) d($))`.
    Inex,
    /// `((c)b,d)a;`.
    Newick,
    /// Glycans in condensed form, such as `Gal(b1-4)[Fuc(a1-3)]GlcNAc`.
    Iupac,
}

/// How much of a text decides its format.
pub(crate) const SAMPLE: usize = 1 << 20;

impl Format {
    /// What the start of a text looks like, if anything.
    pub(crate) fn of(text: &str) -> Option<Self> {
        let is_content = |line: &&str| !line.is_empty() && !line.starts_with(['#', ';']);
        let text = &text[..text.floor_char_boundary(SAMPLE)];
        let line = text.lines().map(str::trim).find(is_content)?;
        let (head, rest) = line.split_once('(').unwrap_or((line, ""));
        let is_linkage =
            |group: &str| group.starts_with(['a', 'b', 'α', 'β', '?']) && group.contains('-') && !group.contains(' ');
        let ends_as_newick =
            || text.lines().any(|line| line.trim_end().ends_with(';') && !line.contains(" ; ") && is_content(&line));
        Some(match line.as_bytes()[0] {
            b'<' => Self::Xml,
            b'{' => Self::Json,
            _ if !head.is_empty() && is_linkage(rest.split(')').next()?) && !line.ends_with(';') => Self::Iupac,
            _ if head.contains("|BT|") => Self::Sexpr,
            _ if ends_as_newick() || line.starts_with("(((") && !line.contains(' ') => Self::Newick,
            b'[' => Self::Json,
            _ if head.contains(':') && rest.contains('$') => Self::Inex,
            // A long Newick tree may not end within the sample, and one in a cell often lacks its semicolon.
            b'(' if line.contains(',') && !line.contains(" ,") && !line.replace(", ", ",").contains(" (") => {
                Self::Newick
            }
            _ if line.contains('(') => Self::Sexpr,
            _ if line.chars().all(|letter| letter.is_alphanumeric() || letter == '-') => Self::Iupac,
            _ => return None,
        })
    }
}

/// How texts become trees.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Options {
    pub(crate) attributes: Option<bool>,
    pub(crate) inner_labels: bool,
    pub(crate) record: Option<String>,
    pub(crate) class: Option<String>,
}

impl Options {
    /// The column of the trees that it gives, from texts of `format` if that is known.
    pub(crate) fn field(&self, format: Option<Format>) -> Field {
        let attributes = self.attributes.filter(|&keep| format.is_none_or(|format| keep == (format == Format::Xml)));
        let keys = [
            attributes.map(|keep| format!("`attributes = {keep}`")),
            (!self.inner_labels).then(|| "`inner_labels = false`".to_owned()),
        ];
        let variety =
            keys.into_iter().flatten().reduce(|a, b| format!("{a} and {b}")).map(|keys| format!("read with {keys}"));
        Field { variety, ..Field::new("tree", Type::Tree) }
    }
}

/// What a parser found at the start of a text.
pub(crate) enum Found {
    /// A tree of this many bytes, which is now in the builder, and its class if the text gives one.
    Tree(usize, Symbol),
    /// This many bytes with no tree in them.
    Blank(usize),
    /// The text has nothing more.
    Nothing,
}

pub(crate) enum Fault {
    /// The text ends too early. The message is for when no more will come.
    Truncated(String),
    /// At this offset.
    Malformed(usize, String),
}

type Parsed = Result<Found, Fault>;

fn malformed<T>(offset: usize, message: impl Into<String>) -> Result<T, Fault> {
    Err(Fault::Malformed(offset, message.into()))
}

fn truncated<T>(what: &str) -> Result<T, Fault> {
    Err(Fault::Truncated(format!("the text ends inside {what}")))
}

/// A text that may go on, unless it has `ended`.
#[derive(Clone, Copy)]
pub(crate) struct Text<'a> {
    pub(crate) rest: &'a str,
    pub(crate) ended: bool,
}

impl<'a> Text<'a> {
    /// The first offset from `start` on whose byte does not pass.
    #[inline]
    fn skip(self, start: usize, passes: impl Fn(u8) -> bool) -> usize {
        start + self.rest.as_bytes()[start..].iter().take_while(|&&byte| passes(byte)).count()
    }

    #[inline]
    fn skip_spaces(self, start: usize) -> usize {
        self.skip(start, |byte| byte.is_ascii_whitespace())
    }

    #[inline]
    fn byte(self, offset: usize) -> Option<u8> {
        self.rest.as_bytes().get(offset).copied()
    }

    /// The rest of the line from `start` on.
    fn line(self, start: usize) -> Result<&'a str, Fault> {
        match memchr::memchr2(b'\n', b'\r', &self.rest.as_bytes()[start..]) {
            Some(length) => Ok(&self.rest[start..start + length]),
            None if self.ended => Ok(&self.rest[start..]),
            None => truncated("a line"),
        }
    }
}

/// Reads the trees of one text, one after the other.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Parser {
    format: Format,
    options: Options,
    /// What is open round the records: XML elements, or a JSON array.
    enclosing: Vec<Symbol>,
}

impl Parser {
    pub(crate) fn new(format: Format, options: &Options) -> Self {
        Self { format, options: options.clone(), enclosing: Vec::new() }
    }

    pub(crate) fn format(&self) -> Format {
        self.format
    }

    /// The caller drops the bytes that were found from the text.
    pub(crate) fn next(&mut self, text: Text, builder: &mut TreeBuilder) -> Parsed {
        let (Self { format, options, enclosing }, spaces) = (self, text.skip_spaces(0));
        let attributes = options.attributes.unwrap_or(*format != Format::Xml);
        let found = match (text.byte(0), *format, enclosing.last()) {
            (Some(_), ..) if spaces > 0 => Ok(Found::Blank(spaces)),
            (None, _, Some(open)) => truncated(&format!("`{open}`")),
            (None, ..) => Ok(Found::Nothing),
            (Some(b'#'), Format::Sexpr | Format::Inex | Format::Iupac, _) | (Some(b';'), Format::Sexpr, _) => {
                text.line(0).map(|line| Found::Blank(line.len()))
            }
            (_, Format::Xml, _) => xml::parse(text, options, attributes, enclosing, builder),
            (_, Format::Json, _) => json::parse(text, options, attributes, enclosing, builder),
            (_, Format::Sexpr, _) => sexpr::parse(text, options.inner_labels, attributes, builder),
            (_, Format::Inex, _) => text.line(0).and_then(|line| inex::parse(line, builder)),
            (_, Format::Newick, _) => newick::parse(text, attributes, builder),
            (_, Format::Iupac, _) => text.line(0).and_then(|line| iupac::parse(line, builder)),
        };
        found.inspect_err(|_| builder.abandon())
    }

    /// Reads a text that holds exactly one tree, and returns its class. A fault comes with its offset.
    fn whole(mut self, text: &str, builder: &mut TreeBuilder) -> Result<Symbol, (usize, String)> {
        let (mut done, mut class) = (0, None);
        let fault = loop {
            match (self.next(Text { rest: &text[done..], ended: true }, builder), &class) {
                (Ok(Found::Tree(..)), Some(_)) => break (done, "a second tree starts here".to_owned()),
                (Ok(Found::Tree(length, found)), None) => (done, class) = (done + length, Some(found)),
                (Ok(Found::Blank(length)), _) => done += length,
                (Ok(Found::Nothing), Some(class)) => return Ok(class.clone()),
                (Ok(Found::Nothing), None) => break (0, "there is no tree".to_owned()),
                (Err(Fault::Truncated(message)), _) => break (text.len(), message),
                (Err(Fault::Malformed(offset, message)), _) => break (done + offset, message),
            }
        };
        builder.abandon();
        Err(fault)
    }
}

/// The text of the JSON string at the start of `text`, and its length.
fn quoted(text: &str) -> Result<(Symbol, usize), serde_json::Error> {
    let plain = text.bytes().skip(1).take_while(|&byte| byte >= b' ' && byte != b'"' && byte != b'\\').count();
    if text.as_bytes().get(1 + plain) == Some(&b'"') {
        return Ok((text[1..=plain].into(), plain + 2));
    }
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<Symbol>();
    let value = values.next().unwrap_or_else(|| serde_json::from_str(""))?;
    Ok((value, values.byte_offset()))
}

fn number(text: &str) -> Option<f64> {
    fast_float2::parse(text).ok().filter(|number: &f64| number.is_finite())
}

/// Builds the tree of a text and returns its class, or says where the text is faulty.
pub(crate) fn parse_whole(
    text: &str,
    format: Option<Format>,
    options: &Options,
    builder: &mut TreeBuilder,
) -> Result<Symbol, String> {
    let parsed = match format.or_else(|| Format::of(text)) {
        _ if text.is_empty() => Ok(Symbol::default()),
        Some(format) => Parser::new(format, options).whole(text, builder),
        None => Err((0, "this is no known format of trees".to_owned())),
    };
    parsed.map_err(|(offset, message)| {
        let (before, rest) = text.split_at(text.floor_char_boundary(offset));
        let shown: String = rest.chars().take(30).collect();
        format!("character {}, at {shown:?}: {message}", before.chars().count() + 1)
    })
}

impl TreeBuilder {
    /// Adds a row with the tree of a text in any format that `parse_tree` knows. An empty text is a missing tree.
    pub fn parse_row(&mut self, text: &str) -> crate::Result<()> {
        let options = Options { attributes: None, inner_labels: true, class: None, record: None };
        parse_whole(text, None, &options, self).map(|_| self.end_row()).map_err(crate::Error::new)
    }
}
