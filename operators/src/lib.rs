//! The operators of resflow, one file each, and in `framework` the traits for writing more.
//!
//! This crate is a part of `resflow`, and may change with any release. Use it through `resflow::operators`.

mod framework;
mod shared;

mod assemble_trees;
mod calendar;
mod characters;
mod count_labels;
mod counter;
mod deep_tesn;
mod drift;
mod email_filter;
mod expr;
mod fill_gaps;
mod filter;
mod fimtdd;
mod friedman;
mod kafka;
mod lag;
mod last_index_of;
mod map_symbols;
mod parse_tree;
mod perceptron;
mod random_symbols;
mod random_trees;
mod read;
mod read_trees;
mod recent;
mod reservoir;
mod ridge;
mod rls;
mod scale;
mod series;
mod shuffle;
mod tree_batcher;
mod write;

pub use framework::*;
pub use shared::cells::write_row;

impl Default for Registry {
    /// Every built-in operator.
    fn default() -> Self {
        Self::empty()
            .source::<read::Read>()
            .source::<read_trees::ReadTrees>()
            .source::<characters::Characters>()
            .source::<random_symbols::RandomSymbols>()
            .source::<friedman::Friedman>()
            .source::<series::Series>()
            .source::<random_trees::RandomTrees>()
            .subscription::<kafka::Kafka>()
            .operator::<counter::Counter>()
            .operator::<last_index_of::LastIndexOf>()
            .operator::<email_filter::EmailFilter>()
            .operator::<expr::Expr>()
            .operator::<filter::Filter>()
            .operator::<map_symbols::MapSymbols>()
            .operator::<scale::Scale>()
            .operator::<lag::Lag>()
            .operator::<recent::Recent>()
            .operator::<calendar::Calendar>()
            .operator::<fill_gaps::FillGaps>()
            .operator::<shuffle::Shuffle>()
            .operator::<parse_tree::ParseTree>()
            .operator::<assemble_trees::AssembleTrees>()
            .operator::<tree_batcher::TreeBatcher>()
            .operator::<count_labels::CountLabels>()
            .operator::<reservoir::Reservoir>()
            .operator::<deep_tesn::DeepTesn>()
            .learner::<ridge::Ridge>()
            .learner::<rls::Rls>()
            .learner::<fimtdd::Fimtdd>()
            .learner::<perceptron::Perceptron>()
            .sink::<write::Write>()
            .sink::<kafka::KafkaWrite>()
            .operator::<drift::Drift>()
    }
}
