//! resflow as its users meet it: through the command and through the library.

mod checkpoints;
mod commands;
mod conformance;
mod docs;
mod errors;
mod forecasting;
mod fuzz;
mod honesty;
mod keys;
mod labels;
mod models;
mod modules;
mod operators;
mod production;
mod reading;
mod real_data;
mod reports;
mod runtime;
mod shipped;
mod support;
mod sweeps;
mod testing;
mod trees;
