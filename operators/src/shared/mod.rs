//! What several built-in operators have in common.

pub(crate) mod cells;
pub(crate) mod draws;
pub(crate) mod formula;
pub(crate) mod history;
pub(crate) mod input;
pub(crate) mod trees;
