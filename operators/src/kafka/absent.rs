//! What a build without the client says when it is to connect.

use super::Kafka;
use super::settings::Client;
use crate::*;
use std::path::Path;

fn absent() -> Error {
    let help = "install it with `cargo install --path . --features kafka`, which takes a C toolchain, OpenSSL and zlib";
    Error::new("this resflow was built without Kafka").help(help.to_owned())
}

pub(super) fn subscribe(_: &Kafka, _: &Context, _: &Path) -> Result<Box<dyn Subscription>> {
    Err(absent())
}

pub(super) struct Producer;

impl Producer {
    pub(super) fn open(_: &Client, _: &str, _: &'static str) -> Result<Self> {
        Err(absent())
    }

    pub(super) fn send(&self, _: Option<&[u8]>, _: &str) -> Result<()> {
        Err(absent())
    }

    pub(super) fn check(&self) -> Result<()> {
        Err(absent())
    }

    pub(super) fn flush(&self) -> Result<()> {
        Err(absent())
    }
}
