//! XML. A node is labelled by its element's name, without the prefix. Entities are not expanded, and no DTD is read.

use super::{Fault, Found, Options, Parsed, Text, malformed, number, truncated};
use crate::{Symbol, TreeBuilder};
use encoding_rs::Encoding;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

/// The encoding that the first bytes of a document declare, where that is not Unicode.
pub(crate) fn declared_encoding(start: &[u8]) -> Option<&'static Encoding> {
    let Ok(Event::Decl(declaration)) = Reader::from_str(start.utf8_chunks().next()?.valid()).read_event() else {
        return None;
    };
    declaration.encoder().filter(|encoding| encoding.output_encoding() != encoding_rs::UTF_8)
}

/// Reads one record, or one event outside the records.
pub(super) fn parse(
    text: Text,
    options: &Options,
    attributes: bool,
    enclosing: &mut Vec<Symbol>,
    builder: &mut TreeBuilder,
) -> Parsed {
    let (mut reader, mut class, mut open) = (Reader::from_str(text.rest), Symbol::default(), Vec::new());
    // The reader starts anew at each record, and so has not seen the elements round it.
    (reader.config_mut().check_end_names, reader.config_mut().allow_unmatched_ends) = (false, true);
    loop {
        let (start, event) = (reader.buffer_position() as usize, reader.read_event());
        let (end, is_inside) = (reader.buffer_position() as usize, !open.is_empty());
        let event = event.map_err(|error| match error {
            // A tag or an entity that is cut off is an error too, which ends within the longest opening, `<![CDATA[`.
            _ if end >= text.rest.len() || start + 9 > text.rest.len() => Fault::Truncated(error.to_string()),
            _ => Fault::Malformed(reader.error_position() as usize, error.to_string()),
        })?;
        match &event {
            Event::Start(element) | Event::Empty(element) => {
                let (name, label) = (element.name().0, element.local_name().into_inner());
                let is_record = options.record.as_deref().is_none_or(|record| record == name || record == label);
                if name.is_empty() {
                    return malformed(start, "this element has no name");
                }
                if is_inside || is_record {
                    builder.open(label);
                    let wanted = options.class.as_deref().filter(|_| !is_inside);
                    add_attributes(element, attributes, wanted, &mut class, builder)
                        .or_else(|error| malformed(start, error.to_string()))?;
                }
                match (matches!(event, Event::Start(_)), is_inside || is_record) {
                    (true, true) => open.push(Symbol::new(name)),
                    (true, false) => enclosing.push(name.into()),
                    (false, true) => builder.close(),
                    (false, false) => {}
                }
                if is_record && open.is_empty() {
                    return Ok(Found::Tree(end, class));
                }
            }
            Event::End(element) => {
                let name = element.name().0;
                match if is_inside { open.pop() } else { enclosing.pop() } {
                    Some(expected) if expected == name => builder.close(),
                    Some(expected) => {
                        return malformed(start, format!("`</{expected}>` is needed here, not `</{name}>`"));
                    }
                    None => return malformed(start, format!("`</{name}>` closes nothing")),
                }
                if is_inside && open.is_empty() {
                    return Ok(Found::Tree(end, class));
                }
            }
            Event::Text(_) | Event::CData(_) | Event::GeneralRef(_) if !is_inside && enclosing.is_empty() => {
                return malformed(start, "there is text outside the root element");
            }
            Event::Eof => return truncated(&format!("`{}`", open.pop().unwrap_or_default())),
            _ => {}
        }
        if open.is_empty() {
            return Ok(Found::Blank(end));
        }
    }
}

/// A number becomes an attribute of the node, and any other value a leaf `@name=value`. The class is neither.
fn add_attributes(
    element: &BytesStart,
    keep: bool,
    class_name: Option<&str>,
    class: &mut Symbol,
    builder: &mut TreeBuilder,
) -> Result<(), quick_xml::events::attributes::AttrError> {
    for attribute in element.attributes().with_checks(false) {
        let attribute = attribute?;
        let name = attribute.key.0;
        if class_name == Some(name) || keep && attribute.key.as_namespace_binding().is_none() {
            let value = attribute.normalized_value(XmlVersion::Implicit1_0).unwrap_or(attribute.value.clone());
            match number(&value) {
                _ if class_name == Some(name) => *class = value.into(),
                Some(number) => builder.attribute(name, number),
                None => builder.leaf(compact_str::format_compact!("@{name}={value}")),
            }
        }
    }
    Ok(())
}
