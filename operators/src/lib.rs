//! The operators of resflow, one file each, and in [`framework`] the traits for writing more.

pub mod framework;

mod characters;
mod counter;
mod draws;
mod email_filter;
mod expr;
mod filter;
mod fimtdd;
mod formula;
mod friedman;
mod history;
mod input;
mod lag;
mod last_index_of;
mod map_symbols;
mod perceptron;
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
            .source::<characters::Characters>()
            .source::<random_symbols::RandomSymbols>()
            .source::<friedman::Friedman>()
            .operator::<counter::Counter>()
            .operator::<last_index_of::LastIndexOf>()
            .operator::<email_filter::EmailFilter>()
            .operator::<expr::Expr>()
            .operator::<filter::Filter>()
            .operator::<map_symbols::MapSymbols>()
            .operator::<scale::Scale>()
            .operator::<lag::Lag>()
            .operator::<reservoir::Reservoir>()
            .learner::<fimtdd::Fimtdd>()
            .learner::<perceptron::Perceptron>()
            .sink::<write::Write>()
    }
}
