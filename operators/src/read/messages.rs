//! Messages that each hold one JSON object, with declared types.
#![cfg_attr(not(feature = "kafka"), allow(dead_code))]

use super::cells::Reader;
use super::json_lines::Fields;
use super::record::Record;
use crate::{Column, Field};

pub(crate) struct Messages {
    fields: Fields,
    /// Each with its cell, unless nothing reads its column.
    readers: Vec<Option<(Reader, usize)>>,
    record: Record,
}

impl Messages {
    pub(crate) fn new(columns: &[Field], used: &[bool]) -> Self {
        let mut fields = Fields::default();
        let reader = |(column, &used): (&Field, &bool)| {
            used.then(|| (Reader::declared(column.clone()), fields.include(&column.name)))
        };
        Self { readers: columns.iter().zip(used).map(reader).collect(), fields, record: Record::default() }
    }

    /// Appends a row to the first outputs, or leaves them as they were and says what is wrong.
    pub(crate) fn push(&mut self, message: &[u8], outputs: &mut [Column]) -> Result<(), String> {
        let text = str::from_utf8(message).map_err(|error| format!("this is not UTF-8: {error}"))?;
        self.fields.object(text, text, &mut self.record).map_err(|fault| fault.replace("each line", "a message"))?;
        // Otherwise a renamed field or a foreign message would advance a state as a row of missing values.
        if self.readers.iter().flatten().count() > 0
            && self.readers.iter().flatten().all(|own| self.record.cell(text, own.1).text.is_empty())
        {
            return Err("it has none of the fields that are read".to_owned());
        }
        let rows = outputs[0].len();
        let pushed = self.readers.iter().zip(&mut *outputs).try_for_each(|(own, output)| match own {
            Some((reader, cell)) => reader.push(self.record.cell(text, *cell), output).map(drop),
            None => {
                output.push_missing(1);
                Ok(())
            }
        });
        pushed.map_err(|error| {
            outputs.iter_mut().for_each(|output| output.truncate(rows));
            error.message
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Type;

    #[test]
    fn a_bad_message_leaves_no_part_of_a_row() {
        let fields =
            [Field::new("id", Type::Symbol), Field::new("load", Type::Number), Field::new("unused", Type::Number)];
        let (mut messages, mut outputs) =
            (Messages::new(&fields, &[true, true, false]), fields.map(|field| field.column(0)));
        let sent: [&[u8]; 8] = [
            b"{\n \"load\": 2,\n \"id\": 7}",
            br#"{"id":"a","load":"x"}"#,
            b"",
            b"\xff",
            b"[1]",
            b"{}",
            b"{\"id\":1}{}",
            br#"{"id":"b","unused":"x"}"#,
        ];
        let accepted = sent.map(|message| messages.push(message, &mut outputs).is_ok());
        assert_eq!(accepted, [true, false, false, false, false, false, false, true]);
        assert_eq!(format!("{outputs:?}"), r#"[Symbols(["7", "b"]), Numbers([2.0, NaN]), Numbers([NaN, NaN])]"#);
    }
}
