//! Parses GraphQL text within the limits, and words the parser's complaints as Kitbag's errors.

use std::borrow::Cow;

use apollo_compiler::{
    ast::Document,
    diagnostic::{Diagnostic, ToCliReport},
    parser::Parser,
    validation::{DiagnosticData, DiagnosticList},
};
use kitbag_core::{Error, ErrorCode, Limits, Place, Result};

use super::clip;
use crate::encoding::decode_document;

pub(super) fn decode<'a>(bytes: &'a [u8], limits: &Limits) -> Result<Cow<'a, str>> {
    let text = decode_document(bytes, limits)?;
    if text.trim().is_empty() {
        return Err(Error::new(ErrorCode::InvalidFile, "the file is empty")
            .with_hint("check that it is the right file, and that it was saved"));
    }
    Ok(text)
}

pub(super) fn parse(name: &str, text: &str, limits: &Limits) -> Result<Document> {
    if text.trim_start().starts_with('<') {
        return Err(Error::new(ErrorCode::InvalidFile, "the content is HTML or XML, not GraphQL")
            .with_hint("name the endpoint or the raw file, not a page about it, and check for a login"));
    }
    let mut parser = Parser::new().recursion_limit(limits.depth());
    let parsed = parser.parse_ast(text, name);
    if parser.recursion_reached() > limits.depth() {
        return Err(limits.too_deep("the file"));
    }
    parsed.map_err(|failed| first_error(&failed.errors, "check the GraphQL syntax on that line"))
}

/// The first of `errors`, which the later ones often only follow from.
pub(super) fn first_error(errors: &DiagnosticList, hint: &str) -> Error {
    let (cause, place) = errors.iter().next().map(|error| explain(&error)).unwrap_or_default();
    Error::new(ErrorCode::InvalidFile, cause).with_place(place).with_hint(hint)
}

/// The cause, on one line, and its place.
pub(super) fn explain(diagnostic: &Diagnostic<'_, DiagnosticData>) -> (String, Place) {
    let mut place = Place::default();
    place.line = diagnostic.error.location().and_then(|span| {
        let text = diagnostic.sources.get(&span.file_id())?.source_text();
        Some(line_at(text, span.offset()))
    });
    (one_line(&diagnostic.error.to_string()), place)
}

pub(super) fn line_at(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1
}

pub(super) fn one_line(text: &str) -> String {
    clip(text, 400).trim_end_matches('.').replace(char::is_control, " ")
}
