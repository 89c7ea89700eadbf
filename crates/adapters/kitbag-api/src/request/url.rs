//! The path and the query, which stay under the base URL whatever the input is.

use kitbag_core::{HttpParameter, ParameterPlace, Piece, Result, Style};
use kitbag_net::Url;
use kitbag_ports::ExposeSecret;
use percent_encoding::percent_decode_str;

use super::{
    Members, Plan, refused,
    style::{Escape, encoded, inline, reserved_in_path, reserved_in_query},
};

const PATH_HINT: &str = "give a value that names one thing";

impl Plan<'_> {
    pub(super) fn extend_url(&self, url: &mut Url, unmapped: &Members) -> Result<()> {
        let (path, fixed) = self.filled_template()?;
        if path
            .split(['/', '\\'])
            .any(|step| matches!(&*percent_decode_str(step).decode_utf8_lossy(), "." | ".."))
        {
            return Err(refused("the path would hold the step `.` or `..`".to_owned(), PATH_HINT));
        }
        if !path.is_empty() {
            let base = url.path().trim_end_matches('/');
            // A value such as Azure's scope brings a leading slash of its own.
            url.set_path(&format!("{base}/{}", path.trim_start_matches('/')));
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
                        let escape: Escape =
                            if self.keeps_reserved(name) { reserved_in_query } else { encoded };
                        inline(name, value, Style::Simple, false, escape)
                    }
                    None => ABSENT.to_string(),
                },
                Piece::Input(name) => self.path_value(name)?,
            };
            filled.push_str(&text);
        }
        // Some OpenAPI documents use a fragment to tell apart operations on one path. The fragment is never sent.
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
        let parameter = self.path_parameter(input);
        let escape: Escape = if self.keeps_reserved(input) { reserved_in_path } else { encoded };
        let name = parameter.map_or(input, |it| &it.name);
        let style = parameter.and_then(|it| it.style).unwrap_or(Style::Simple);
        let text = inline(name, value, style, parameter.and_then(|it| it.explode).unwrap_or(false), escape);
        // Slashes alone would name the collection above, as an empty value would.
        if text.trim_matches('/').is_empty() && style != Style::Matrix {
            return Err(refused(format!("the input `{input}` is empty, and stands in the path"), PATH_HINT));
        }
        // Some servers and proxies decode a slash before they resolve the path.
        if percent_decode_str(&text).decode_utf8_lossy().split(['/', '\\', ';']).any(|step| step == "..") {
            return Err(refused(
                format!("the input `{input}` holds the step `..`, and stands in the path"),
                PATH_HINT,
            ));
        }
        if style != Style::Matrix {
            self.sent.note_encoded(input, name, &text);
        }
        // With reserved characters, a value in any style can carry matrix parameters, as `a;owner=other` does.
        for (_, pairs) in text.split('/').filter_map(|step| step.split_once(';')) {
            self.sent.note_pairs(input, pairs);
        }
        Ok(text)
    }

    fn path_parameter(&self, input: &str) -> Option<&HttpParameter> {
        self.target.parameters.iter().find(|it| it.place == ParameterPlace::Path && it.input() == input)
    }

    /// Whether the placeholder for `input` keeps reserved characters.
    fn keeps_reserved(&self, input: &str) -> bool {
        self.target.path.keeps_reserved(input)
            || self.path_parameter(input).is_some_and(|it| it.allow_reserved)
    }
}
