//! `kitbag schema`: the JSON Schema of a toolbox file.

use crate::{failure::Failure, output};

const HELP: &str = "\
Name the saved file in a toolbox file's `$schema`, or in a first line of
`# yaml-language-server: $schema=FILE` for YAML or `#:schema FILE` for TOML.

Example:
  kitbag schema > toolbox.schema.json";

#[derive(clap::Args)]
#[command(after_help = HELP)]
pub(crate) struct Args {}

pub(crate) fn run(_: &Args) -> Result<(), Failure> {
    output::data(include_str!("../../toolbox.schema.json"))
}
