//! Fills in the arguments that a loadout has fixed.

use kitbag_core::{Pins, Result};

use super::passage::{Passage, Work};

pub(super) fn apply(passage: &mut Passage) -> Result<()> {
    let pins = of(passage)?;
    let Work::Call(action, input) = &mut passage.work else { return Ok(()) };
    pins.apply(input).map_err(|error| error.context(format_args!("`{}`", action.id())))
}

/// The pins of the view's own loadout, and of that loadout as it is now.
pub(super) fn of(passage: &Passage) -> Result<Pins> {
    let Work::Call(action, _) = &passage.work else { return Ok(Pins::default()) };
    Pins::of(action, &[passage.view.loadout(), &passage.loadout], passage.toolbox().limits())
}
