//! Money, and what tokens cost.

use std::{fmt, str::FromStr};

use kitbag_core::{Error, ErrorCode};
use serde::{Deserialize, Serialize};

use super::Tokens;

const DECIMALS: usize = 9;
const UNIT: u64 = 1_000_000_000;
const PRICED_TOKENS: u128 = 1_000_000;

/// An amount of money, in billionths of a dollar. It parses from and prints as dollars: `$0.25`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Cost(pub u64);

impl FromStr for Cost {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let amount = text.trim().strip_prefix('$').unwrap_or(text.trim());
        let (whole, fraction) = amount.split_once('.').unwrap_or((amount, ""));
        let digits = format!("{whole}{fraction:0<DECIMALS$}");
        let is_amount = !matches!(amount, "" | ".")
            && fraction.len() <= DECIMALS
            && digits.bytes().all(|digit| digit.is_ascii_digit());
        digits.parse().ok().filter(|_| is_amount).map(Self).ok_or_else(|| {
            Error::new(
                ErrorCode::InvalidInput,
                format!("`{}` is not an amount of dollars", text.escape_debug()),
            )
            .with_hint("write it like 2 or 0.25, with at most nine decimals")
        })
    }
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fraction = format!("{:0DECIMALS$}", self.0 % UNIT);
        f.pad(&format!("${}.{:0<2}", self.0 / UNIT, fraction.trim_end_matches('0')))
    }
}

/// What a million tokens cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Price {
    /// The price of input tokens.
    pub input: Cost,
    /// The price of output tokens.
    pub output: Cost,
    /// The price of input tokens that are read from the provider's cache.
    pub cache_read: Cost,
    /// The price of input tokens that are written to the provider's cache.
    pub cache_write: Cost,
}

impl Price {
    /// A price at which cached input costs as much as other input.
    pub fn new(input: Cost, output: Cost) -> Self {
        Self { input, output, cache_read: input, cache_write: input }
    }

    /// What `tokens` cost, rounded up.
    pub fn of(self, tokens: Tokens) -> Cost {
        let uncached = tokens.input.saturating_sub(tokens.cache_read).saturating_sub(tokens.cache_write);
        let parts = [
            (uncached, self.input),
            (tokens.cache_read, self.cache_read),
            (tokens.cache_write, self.cache_write),
            (tokens.output, self.output),
        ];
        let sum = parts.map(|(count, price)| u128::from(count) * u128::from(price.0));
        let sum = sum.into_iter().fold(0, u128::saturating_add);
        Cost(sum.div_ceil(PRICED_TOKENS).try_into().unwrap_or(u64::MAX))
    }
}
