//! The operators of resflow, one file each, and in [`framework`] the traits for writing more.

pub mod framework;

mod counter;
mod draws;
mod fimtdd;
mod friedman;
mod input;
mod lag;
mod last_index_of;
mod random_symbols;
mod read;
mod reservoir;
mod scale;
mod write;

pub use framework::*;

impl Default for Registry {
    /// Every built-in operator.
    fn default() -> Self {
        Self::empty()
            .source::<read::Read>()
            .source::<random_symbols::RandomSymbols>()
            .source::<friedman::Friedman>()
            .operator::<counter::Counter>()
            .operator::<last_index_of::LastIndexOf>()
            .operator::<scale::Scale>()
            .operator::<lag::Lag>()
            .operator::<reservoir::Reservoir>()
            .learner::<fimtdd::Fimtdd>()
            .sink::<write::Write>()
    }
}
