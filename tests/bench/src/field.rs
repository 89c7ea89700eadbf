//! The contenders of one measure. They take turns, so that a slow moment of the machine hits them all.

use std::{collections::BTreeMap, time::Duration};

use anyhow::Result;

use crate::{report::Figure, stage::Contender};

/// Each contender's state, or the error that ended its part in the measure.
pub(crate) struct Field<T>(Vec<(Contender, Result<T>)>);

impl<T> Field<T> {
    pub(crate) fn new(
        contenders: impl IntoIterator<Item = Contender>,
        mut enter: impl FnMut(Contender) -> Result<T>,
    ) -> Self {
        Self(contenders.into_iter().map(|who| (who, enter(who))).collect())
    }

    /// Gives every contender a turn in each round. The order rotates, so that no contender is always first.
    pub(crate) fn rounds(&mut self, rounds: usize, mut turn: impl FnMut(&mut T) -> Result<()>) {
        let count = self.0.len();
        for at in (0..rounds).flat_map(|round| (0..count).map(move |place| (round + place) % count)) {
            let state = &mut self.0[at].1;
            if let Ok(Err(error)) = state.as_mut().map(&mut turn) {
                *state = Err(error);
            }
        }
    }

    pub(crate) fn figures(&self, figure: impl Fn(&T) -> Result<f64>) -> BTreeMap<Contender, Figure> {
        let of = |state: &Result<T>| match state.as_ref().map(&figure) {
            Ok(Ok(value)) => Figure::Value(value),
            Ok(Err(error)) => Figure::failed(&error),
            Err(error) => Figure::failed(error),
        };
        self.0.iter().map(|(who, state)| (*who, of(state))).collect()
    }
}

#[derive(Default)]
pub(crate) struct Samples(pub(crate) Vec<Duration>);

impl Samples {
    /// The percentile in seconds, by nearest rank.
    pub(crate) fn percentile(&self, percent: usize) -> Result<f64> {
        anyhow::ensure!(!self.0.is_empty(), "nothing was measured");
        let rank = (self.0.len() * percent).div_ceil(100).max(1);
        Ok(self.0.clone().select_nth_unstable(rank - 1).1.as_secs_f64())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_go_by_nearest_rank() {
        let samples = Samples((1..=200).rev().map(Duration::from_secs).collect());
        assert_eq!([50, 99, 100].map(|percent| samples.percentile(percent).unwrap()), [100.0, 198.0, 200.0]);
    }

    #[test]
    fn one_error_takes_all_figures_of_that_contender_alone() {
        let mut field = Field::new([Contender::Relay, Contender::Kitbag], |who| Ok((who, 0.0)));
        field.rounds(3, |(who, turns)| {
            *turns += 1.0;
            anyhow::ensure!(*who == Contender::Relay || *turns < 2.0, "wrong answer");
            Ok(())
        });
        let figures = field.figures(|(_, turns)| Ok(*turns));
        assert_eq!(figures[&Contender::Relay].value(), Some(3.0));
        assert_eq!(figures[&Contender::Kitbag].value(), None);
    }
}
