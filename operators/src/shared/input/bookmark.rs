//! Going on in an input from where an earlier run stopped.

use super::Input;
use crate::{Error, Result};
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// How far a list of inputs was read, and what they held. Inputs are known by their content, so they may be moved.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Bookmark {
    /// A hash of each input that is done.
    done: Vec<u64>,
    bytes: u64,
    hash: u64,
}

impl Bookmark {
    /// The number of the current input.
    pub(crate) fn input(&self) -> usize {
        self.done.len()
    }

    /// Moves on from an input that has been read to its end.
    pub(crate) fn pass(&mut self, input: &Input) {
        self.done.push(input.hash_up_to(input.text.len()));
    }

    /// With the place in the current input.
    pub(crate) fn at(&self, input: &Input) -> Self {
        Self { done: self.done.clone(), bytes: input.position(), hash: input.hash_up_to(input.start) }
    }

    /// Makes sure that the inputs that are done are still the same.
    pub(crate) fn check_done(&self, count: usize, mut open: impl FnMut(usize) -> Result<Input>) -> Result<()> {
        if count <= self.input() {
            return Err(Error::new(format!(
                "it had come to file {}, and now there are only {count}",
                self.input() + 1
            )));
        }
        self.done.iter().enumerate().try_for_each(|(index, &hash)| {
            let mut input = open(index)?;
            if !input.is_live() {
                input.pass_rest();
            }
            let is_same = input.is_live() || input.hash_up_to(input.text.len()) == hash;
            if is_same { Ok(()) } else { Err(input.changed("is not what was read before the later files")) }
        })
    }
}

impl Input {
    fn hash_up_to(&self, end: usize) -> u64 {
        let mut hash = self.hash.clone();
        hash.update(&self.text.as_bytes()[..end]);
        hash.digest()
    }

    pub(crate) fn changed(&self, how: &str) -> Error {
        Error::new(format!("the input `{}` {how}", self.name))
    }

    /// Consumes the text up to a bookmark, and makes sure that it is the same text.
    pub(crate) fn seek(&mut self, &Bookmark { bytes, hash, .. }: &Bookmark) -> Result<()> {
        while self.position() + (self.rest().len() as u64) <= bytes
            && !self.ended
            && (!self.is_live() || self.position() + (self.rest().len() as u64) < bytes)
        {
            // The last character stays, for `is_within_a_line`.
            self.consume(self.rest().floor_char_boundary(self.rest().len().saturating_sub(1)));
            self.fill(Duration::MAX)?;
        }
        match bytes.checked_sub(self.position()).map(|skipped| skipped as usize) {
            Some(skipped) if skipped > self.rest().len() => Err(self.changed("is shorter than what was read of it")),
            Some(skipped) if self.hash_up_to(self.start + skipped) == hash => {
                self.consume(skipped);
                Ok(())
            }
            _ => Err(self.changed("has been replaced or edited; it may only grow")),
        }
    }

    /// Whether the text that is consumed and the rest meet in the middle of a line.
    pub(crate) fn is_within_a_line(&self) -> bool {
        let is_text = |letter: Option<char>| letter.is_some_and(|letter| !"\r\n".contains(letter));
        is_text(self.text[..self.start].chars().next_back()) && is_text(self.rest().chars().next())
    }
}
