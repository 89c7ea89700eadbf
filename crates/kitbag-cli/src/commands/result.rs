//! `kitbag result`.

use crate::{
    context::Context,
    failure::{Failure, usage},
};

#[derive(clap::Args)]
pub(crate) struct Args {}

pub(crate) async fn run(_: Args, _: &Context) -> Result<(), Failure> {
    Err(usage("this build has no `result`", "see `--help`").into())
}
