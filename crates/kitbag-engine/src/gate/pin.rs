//! Fills in the arguments that a loadout has fixed.

use kitbag_core::{Pins, Result};

use super::call::{GateCall, Work};

pub(super) fn apply(gated: &mut GateCall) -> Result<()> {
    let pins = of(gated)?;
    let Work::Call(action, input) = &mut gated.work else { return Ok(()) };
    pins.apply(input).map_err(|error| error.context(format_args!("`{}`", action.id())))
}

/// The pins of the view's own loadout, and of that loadout as it is now.
pub(super) fn of(gated: &GateCall) -> Result<Pins> {
    let Work::Call(action, _) = &gated.work else { return Ok(Pins::default()) };
    Pins::of(action, &gated.loadouts().collect::<Vec<_>>(), gated.toolbox().limits())
}
