//! `email_filter`: the third function of the ESHT paper (section 4.3).

use crate::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Finds e-mail addresses in a stream of characters.
///
/// Yields `length`: at the character that ends an address, the address's length, and otherwise 0. An address is words
/// of letters and digits joined by single dots, with one `@` and at least one dot after it. Any other character ends
/// it, and dots at its end are punctuation. It works on the four symbols of the paper as on plain text.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Keys {}

impl Config for Keys {
    const NAME: &str = "email_filter";
    const GROUP: Group = Group::LabelGenerators;
    const ACCEPTS: &[Type] = &[Type::Symbol];
    const EXAMPLE: &str = r#"
[nodes.letter]
type = "characters"
text = "Write to ann@example.org, not to ann@ or @example.org. "
repeat = 3

[nodes.example]
type = "email_filter"
input = "letter"
"#;
}

#[derive(Serialize, Deserialize)]
pub(crate) struct EmailFilter {}

/// What is known of the characters since the last separator.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Candidate {
    /// Up to the last letter.
    length: u64,
    /// The dots and `@`s since then.
    marks: u64,
    has_at: bool,
    /// The words after the `@`.
    domain_words: u64,
    is_broken: bool,
}

impl Candidate {
    /// Takes the next character, and returns its label.
    fn next(&mut self, symbol: &str) -> u64 {
        if symbol == "." || symbol == "@" {
            self.is_broken |= self.length == 0 || symbol == "@" && (self.has_at || self.marks > 0);
            self.has_at |= symbol == "@";
            self.marks += 1;
        } else if !symbol.is_empty() && symbol.chars().all(char::is_alphanumeric) {
            self.is_broken |= self.marks > 1;
            self.domain_words += u64::from(self.has_at && self.marks > 0);
            self.length += std::mem::take(&mut self.marks) + 1;
        } else {
            let ended = std::mem::take(self);
            return if ended.domain_words > 1 && !ended.is_broken { ended.length } else { 0 };
        }
        0
    }
}

impl Operator for EmailFilter {
    type Config = Keys;
    type State = Candidate;

    fn plan(_: &Keys, context: &Context) -> Result<Shape> {
        context.single_input()?;
        Ok(Shape::new([Field::new("length", Type::Number)]))
    }

    fn build(_: &Keys, _: &Context) -> Result<Self> {
        Ok(Self {})
    }

    fn start(&self) -> Candidate {
        Candidate::default()
    }

    fn step(&self, candidate: &mut Candidate, step: Step) -> Result<()> {
        for symbol in &step.inputs[0].symbols()[step.rows] {
            step.outputs[0].numbers_mut().push(candidate.next(symbol) as f64);
            step.meter.row(1);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_a_regular_expression_on_every_short_word() {
        let address = regex_lite::Regex::new(r"^(x+(\.x+)*@x+(\.x+)+)\.*$").unwrap();
        for length in 0..=9 {
            for code in 0..3_usize.pow(length) {
                let word: Vec<_> = (0..length).map(|place| ["x", ".", "@"][code / 3_usize.pow(place) % 3]).collect();
                let mut candidate = Candidate::default();
                assert!(word.iter().all(|symbol| candidate.next(symbol) == 0));
                let expected = address.captures(&word.concat()).map_or(0, |found| found[1].len() as u64);
                assert_eq!(candidate.next(" "), expected, "{}", word.concat());
            }
        }
    }
}
