//! The path and the query, which stay under the base URL whatever the input is.

use kitbag_core::{ParameterPlace, Piece, Result, Style};
use kitbag_net::Url;
use kitbag_ports::ExposeSecret;
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::{
    Member, Members, Plan, refused, reserved,
    style::{encoded, inline, pairs},
};

const STAY: &str = "give a value that names one thing";

impl Plan<'_> {
    pub(super) fn extend_url(&self, url: &mut Url, unmapped: &Members) -> Result<()> {
        let (path, fixed) = self.filled_template()?;
        if path
            .split(['/', '\\'])
            .any(|step| matches!(&*percent_decode_str(step).decode_utf8_lossy(), "." | ".."))
        {
            return Err(refused("the path would hold the step `.` or `..`".to_owned(), STAY));
        }
        if !path.is_empty() {
            let base = url.path().trim_end_matches('/');
            url.set_path(&format!("{base}/{}", path.strip_prefix('/').unwrap_or(&path)));
        }
        let own = url.query().into_iter().flat_map(|query| query.split('&')).map(str::to_owned);
        let mut query: Vec<_> = own.chain(fixed).filter(|pair| !pair.is_empty()).collect();
        let from_inputs = self.query(&query, unmapped)?;
        query.extend(from_inputs);
        url.set_query(Some(query.join("&")).filter(|query| !query.is_empty()).as_deref());
        url.set_fragment(None);
        Ok(())
    }

    /// The target's path, and the pairs of the query that it ends in.
    fn filled_template(&self) -> Result<(String, Vec<String>)> {
        /// Marks a pair whose input is absent. Encoding keeps it out of every value.
        const ABSENT: char = '\0';
        let mut filled = String::new();
        // Each input of the query, with the position of its pair.
        let mut in_query = Vec::new();
        for piece in self.target.path.pieces() {
            let text = match piece {
                Piece::Text(text) => text.clone(),
                Piece::Secret(name) => {
                    encoded(self.credentials.get(name)?.expose_secret()).replace("%3A", ":")
                }
                Piece::Input(name) if filled.contains(['?', '#']) => match self.given(name) {
                    Some(value) => {
                        in_query.push((
                            name,
                            filled.split_once('?').map_or(0, |(_, it)| it.matches('&').count()),
                        ));
                        inline(name, value, Style::Simple, false, encoded)
                    }
                    None => ABSENT.to_string(),
                },
                Piece::Input(name) => self.path_value(name)?,
            };
            filled.push_str(&text);
        }
        // Documents tell operations on one path apart by a fragment, which is never sent.
        let filled = filled.split('#').next().unwrap_or_default();
        let (path, query) = filled.split_once('?').unwrap_or((filled, ""));
        for (input, at) in in_query {
            let pair = query.split('&').nth(at).filter(|pair| !pair.contains(ABSENT));
            self.sent.note_pairs(input, pair.unwrap_or_default());
        }
        Ok((
            path.to_owned(),
            query.split('&').filter(|pair| !pair.contains(ABSENT)).map(str::to_owned).collect(),
        ))
    }

    fn path_value(&self, input: &str) -> Result<String> {
        let value = (self.given(input))
            .ok_or_else(|| refused(format!("the path needs the input `{input}`"), "give it a value"))?;
        let parameter =
            self.target.parameters.iter().find(|it| it.place == ParameterPlace::Path && it.input() == input);
        let name = parameter.map_or(input, |it| &it.name);
        let style = parameter.and_then(|it| it.style).unwrap_or(Style::Simple);
        let text = inline(name, value, style, parameter.and_then(|it| it.explode).unwrap_or(false), encoded);
        if text.is_empty() && style != Style::Matrix {
            return Err(refused(format!("the input `{input}` is empty, and stands in the path"), STAY));
        }
        // Some servers and proxies decode a slash before they resolve the path.
        if percent_decode_str(&text).decode_utf8_lossy().split(['/', '\\', ';']).any(|step| step == "..") {
            return Err(refused(
                format!("the input `{input}` holds the step `..`, and stands in the path"),
                STAY,
            ));
        }
        match style {
            Style::Matrix => self.sent.note_pairs(input, &text),
            _ => self.sent.note_encoded(input, name, &text),
        }
        Ok(text)
    }

    /// The pairs that inputs give. None may repeat a name that the definition sets.
    fn query(&self, fixed: &[String], unmapped: &Members) -> Result<Vec<String>> {
        let fixed = fixed.iter().map(|pair| pair.split('=').next().unwrap_or_default());
        let fixed: Vec<_> = (fixed.map(|name| percent_decode_str(name).decode_utf8_lossy()))
            .chain(self.endpoint.secret_query.iter().map(|name| name.as_str().into()))
            .collect();
        // Many servers ignore case, and read `key[]` as `key`.
        let is_fixed = |name: &str| {
            let stem = name.split('[').next().unwrap_or(name).trim();
            fixed.iter().any(|it| it.eq_ignore_ascii_case(name) || it.eq_ignore_ascii_case(stem))
        };
        let declared = (self.target.parameters.iter())
            .filter(|it| it.place == ParameterPlace::Query)
            // A document may require what the definition supplies, and the action has to stay callable.
            .filter(|it| !(self.is_imported && is_fixed(&it.name)))
            .filter_map(|it| {
                let style = it.style.unwrap_or(Style::Form);
                Some((it.input(), pairs(&it.name, self.given(it.input())?, style, it.explode, encoded)))
            });
        let others = unmapped.iter().map(|&Member { name, value, .. }| {
            let style = if matches!(value, Value::Object(_)) { Style::DeepObject } else { Style::Form };
            (name, pairs(name, value, style, None, encoded))
        });
        let mut query = Vec::new();
        for (input, pairs) in declared.chain(others) {
            for (name, value) in pairs {
                if is_fixed(&name) {
                    return Err(reserved(input, &format!("the query parameter `{}`", name.escape_debug())));
                }
                self.sent.note_encoded(input, &name, &value);
                query.push(format!("{}={value}", encoded(&name)));
            }
        }
        Ok(query)
    }
}
