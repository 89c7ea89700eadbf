//! The actions that a view shows.

use std::{slice, sync::Arc};

use super::section::Section;
use crate::{Action, Exposure, Tool};

/// An action that a view shows.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Visible {
    /// The action as the loadout shows it. [`Tool::action`] gives it as it is defined.
    pub action: Action,
    /// The action's tool.
    pub tool: Arc<Tool>,
    /// `Direct` or `Search`.
    pub exposure: Exposure,
}

/// The actions of one section after another, with their count known.
#[derive(Clone)]
pub(super) struct VisibleActions<'a> {
    current: slice::Iter<'a, Visible>,
    later: slice::Iter<'a, Arc<Section>>,
    left: usize,
}

impl<'a> VisibleActions<'a> {
    pub(super) fn new(sections: &'a [Arc<Section>], count: usize) -> Self {
        Self { current: [].iter(), later: sections.iter(), left: count }
    }
}

impl<'a> Iterator for VisibleActions<'a> {
    type Item = &'a Visible;

    fn next(&mut self) -> Option<&'a Visible> {
        loop {
            if let Some(entry) = self.current.next() {
                self.left -= 1;
                return Some(entry);
            }
            self.current = self.later.next()?.visible.iter();
        }
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }
}

impl ExactSizeIterator for VisibleActions<'_> {}
