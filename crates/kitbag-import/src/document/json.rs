//! Reads JSON with comments and trailing commas.

use std::sync::Arc;

use jsonc_parser::{Scanner, ScannerOptions, tokens::Token};
use kitbag_core::{Error, Limits, Result};

use super::{Leniency, Members, Node, Value, duplicate, malformed, too_deep, under};
use crate::Format;

const QUOTE_IT: &str = "put keys and strings in straight double quotes";

/// Parses `text`. Returns `None` if it holds no value.
pub(super) fn parse(text: &str, limits: &Limits, leniency: &mut Leniency) -> Result<Option<Node>> {
    let options = ScannerOptions {
        allow_single_quoted_strings: false,
        allow_hexadecimal_numbers: false,
        allow_unary_plus_numbers: false,
        allow_bare_decimal_point_numbers: false,
        // Python writes `Infinity` and `NaN` into the documents that it generates.
        allow_non_finite_numbers: matches!(leniency, Leniency::Lenient(_)),
        allow_extended_string_escapes: false,
    };
    let mut reader =
        Reader { scanner: Scanner::new(text, &options), text, limits, leniency, line: 1, counted: 0 };
    let Some(first) = reader.next()? else { return Ok(None) };
    let root = reader.node(first, 0)?;
    match reader.next()? {
        None => Ok(Some(root)),
        Some(_) => {
            Err(reader
                .fault("more follows the end of the document", "look for a bracket that closes too early"))
        }
    }
}

struct Reader<'a> {
    scanner: Scanner<'a>,
    text: &'a str,
    limits: &'a Limits,
    leniency: &'a mut Leniency,
    /// The line of the latest token, which starts at the byte `counted`.
    line: usize,
    counted: usize,
}

impl<'a> Reader<'a> {
    fn fault(&self, cause: &str, hint: &str) -> Error {
        malformed(Format::Json, self.line, cause, hint)
    }

    fn next(&mut self) -> Result<Option<Token<'a>>> {
        loop {
            let token = self.scanner.scan().map_err(|error| {
                let cause = error.kind().to_string();
                let hint = match cause.contains("escape") {
                    true => r"write a backslash as `\\`, or use `/` in a path",
                    false => "put keys and strings in straight double quotes, and start a comment with `//`",
                };
                malformed(Format::Json, error.line_display(), &cause, hint)
            })?;
            let (bytes, start) = (self.text.as_bytes(), self.scanner.token_start());
            self.line += bytes[self.counted..start].iter().filter(|byte| **byte == b'\n').count();
            self.counted = start;
            match token {
                Some(Token::CommentLine(_) | Token::CommentBlock(_)) => {}
                // The scanner would read on to the next quote, and the fault would show far from its cause.
                Some(Token::String(_)) if bytes[start..self.scanner.token_end()].contains(&b'\n') => {
                    let hint = r"add the closing quote, and write a line break as `\n`";
                    return Err(self.fault("a string does not end on its line", hint));
                }
                token => return Ok(token),
            }
        }
    }

    /// The next token inside the bracket that was opened on the line `opened`.
    fn inside(&mut self, opened: usize) -> Result<Token<'a>> {
        self.next()?.ok_or_else(|| {
            let hint = "close it, and check that the file is complete";
            malformed(Format::Json, opened, "the bracket that opens here is never closed", hint)
        })
    }

    /// The token after the comma that ends an entry, or else `close`.
    fn after_entry(&mut self, opened: usize, close: &Token<'_>) -> Result<Token<'a>> {
        let line = self.line;
        match self.inside(opened)? {
            Token::Comma => self.inside(opened),
            token if token == *close => Ok(token),
            _ => {
                let cause = format!("a `,` or a `{}` is missing after this value", close.as_str());
                let hint = format!("add a comma, or close the bracket that opens on line {opened}");
                Err(malformed(Format::Json, line, &cause, &hint))
            }
        }
    }

    fn node(&mut self, first: Token<'a>, depth: usize) -> Result<Node> {
        let line = self.line;
        let value = match first {
            Token::OpenBrace | Token::OpenBracket if depth >= self.limits.depth() => {
                return Err(too_deep(self.limits, line));
            }
            Token::OpenBrace => self.object(depth + 1)?,
            Token::OpenBracket => self.list(depth + 1)?,
            Token::String(text) => Value::String(text.into()),
            Token::Number(text) => Value::Number(text.into()),
            Token::Boolean(flag) => Value::Bool(flag.to_string().into()),
            Token::Null => Value::Null,
            Token::Word(_) => return Err(self.fault("a word stands without quotes", QUOTE_IT)),
            _ => return Err(self.fault("a value is missing", "add it, or remove the stray comma or bracket")),
        };
        Ok(Node { line, value })
    }

    fn list(&mut self, depth: usize) -> Result<Value> {
        let (opened, mut items) = (self.line, Vec::new());
        let mut token = self.inside(opened)?;
        while token != Token::CloseBracket {
            items.push(self.node(token, depth).map_err(|error| under(error, items.len()))?);
            token = self.after_entry(opened, &Token::CloseBracket)?;
        }
        Ok(Value::List(items.into()))
    }

    fn object(&mut self, depth: usize) -> Result<Value> {
        let (opened, mut members) = (self.line, Members::new());
        let mut token = self.inside(opened)?;
        while token != Token::CloseBrace {
            let line = self.line;
            let key = self.key(token, opened)?;
            if let Some(first) = members.get(&key) {
                self.leniency.note(duplicate(&key, first.line, line), "the last one counts")?;
            }
            let first = self.inside(opened)?;
            let Node { value, .. } = self.node(first, depth).map_err(|error| under(error, &*key))?;
            members.insert(key, Node { line, value });
            token = self.after_entry(opened, &Token::CloseBrace)?;
        }
        members.shrink_to_fit();
        Ok(Value::Object(members.into()))
    }

    /// Reads a key and its colon.
    fn key(&mut self, token: Token<'a>, opened: usize) -> Result<Arc<str>> {
        match token {
            Token::String(key) if self.inside(opened)? == Token::Colon => Ok(key.into()),
            Token::String(_) => Err(self.fault("a `:` is missing after a key", r#"write `"key": value`"#)),
            Token::Word(_) => Err(self.fault("a key stands without quotes", QUOTE_IT)),
            _ => {
                let hint = format!("remove a stray comma, or close the `{{` of line {opened}");
                Err(self.fault("a key is missing", &hint))
            }
        }
    }
}
