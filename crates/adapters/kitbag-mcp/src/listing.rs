//! Gathers the pages of `tools/list` into a capture.

use std::collections::HashSet;

use kitbag_core::{ActionDefinition, ActionName, Capture, Digest, Era, JsonText, Limits, Result, Warning};
use serde::Deserialize;

use crate::{action, exchange::server_bug, mirror};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page {
    /// Servers in Go write an empty list as `null`.
    #[serde(deserialize_with = "Option::deserialize")]
    tools: Option<Vec<JsonText>>,
    next_cursor: Option<String>,
}

pub(crate) struct Listing {
    era: Era,
    limits: Limits,
    mirrors_arguments: bool,
    actions: Vec<ActionDefinition>,
    warnings: Vec<Warning>,
    names: HashSet<ActionName>,
    cursors: HashSet<Digest>,
    /// Tools that were listed, usable or not.
    listed: usize,
}

impl Listing {
    pub(crate) fn new(era: Era, limits: Limits, mirrors_arguments: bool) -> Self {
        let (names, cursors) = Default::default();
        Self {
            era,
            limits,
            mirrors_arguments,
            actions: Vec::new(),
            warnings: Vec::new(),
            names,
            cursors,
            listed: 0,
        }
    }

    /// Adds one page, and returns the cursor of the next page if there is one to read.
    pub(crate) fn add_page(&mut self, result: &JsonText) -> Result<Option<String>> {
        let Page { tools, next_cursor } = serde_json::from_str(result.as_str())
            .map_err(|error| server_bug(format!("the server's list of tools is malformed: {error}")))?;
        let tools = tools.unwrap_or_default();
        self.listed += tools.len();
        if self.listed > self.limits.catalog_actions {
            return Err(self.limits.too_many_actions(self.listed));
        }
        let is_repeat = next_cursor.as_ref().is_some_and(|cursor| !self.cursors.insert(Digest::of([cursor])));
        for tool in &tools {
            self.add_tool(tool, is_repeat);
        }
        if is_repeat {
            let message = "the server named the same next page twice, so its list of tools may be incomplete";
            self.warnings.push(Warning::new(message));
            return Ok(None);
        }
        if next_cursor.is_some() && self.cursors.len() >= self.limits.listing_pages {
            return Err(self.limits.too_many_pages("the server's list of tools"));
        }
        Ok(next_cursor)
    }

    fn add_tool(&mut self, tool: &JsonText, is_page_repeated: bool) {
        let read = action::read(tool, self.era).and_then(|(action, repairs)| {
            match self.mirrors_arguments.then(|| mirror::marks(action.schema())) {
                Some(Err(fault)) => Err(Warning::new(format!("`{}` is left out: {fault}", action.name))),
                _ => Ok((action, repairs)),
            }
        });
        match read {
            Ok((action, repairs)) if self.names.insert(action.name.clone()) => {
                self.actions.push(action);
                self.warnings.extend(repairs);
            }
            // The warning about the page covers these.
            Ok(_) if is_page_repeated => {}
            Ok((action, _)) => {
                let message = format!("the server lists `{}` twice, so the second is left out", action.name);
                self.warnings.push(Warning::new(message));
            }
            Err(warning) => self.warnings.push(warning),
        }
    }

    pub(crate) fn finish(self) -> (Capture, Vec<Warning>) {
        let mut capture = Capture::new(self.actions);
        capture.era = Some(self.era);
        (capture, self.warnings)
    }
}
