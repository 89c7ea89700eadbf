//! Fills in the arguments that a loadout has fixed.

use kitbag_core::{Error, ErrorCode, Result};

use super::passage::{Passage, Work};

pub(super) fn apply(passage: &mut Passage) -> Result<()> {
    let Work::Call(action, input) = &mut passage.work else { return Ok(()) };
    let mut pins = passage.view.loadout().pins_of(action);
    pins.extend(passage.loadout.pins_of(action));
    for (name, value) in pins {
        let value = value.to_value(passage.view.0.toolbox.limits())?;
        // Some servers match keys without regard to case, so another spelling could override the pin.
        let folded = name.to_uppercase().to_lowercase();
        let is_other = |(key, given): &(&String, _)| {
            key.to_uppercase().to_lowercase() == folded && (*key != name || *given != &value)
        };
        if let Some((key, _)) = input.as_map().iter().find(is_other) {
            return Err(Error::new(
                ErrorCode::InvalidInput,
                format!("the argument `{key}` of `{}` is fixed by the loadout", action.id()),
            )
            .with_hint("leave it out"));
        }
        input.set(name, value);
    }
    Ok(())
}
