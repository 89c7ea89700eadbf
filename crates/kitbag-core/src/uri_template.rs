//! Whether a URI could have come from a template of RFC 6570.

/// Longer URIs fit no template. Matching costs the product of the two lengths.
const MAX_URI: usize = 8 << 10;

pub(crate) fn matches(template: &str, uri: &str) -> bool {
    let fixed = template.split('{').next().unwrap_or_default();
    if uri.len() > MAX_URI || !uri.starts_with(fixed) {
        return false;
    }
    let uri = uri.as_bytes();
    // Whether what has been read of the template can end at each position of the URI.
    let mut reached = vec![false; uri.len() + 1];
    reached[0] = true;
    let mut rest = template;
    while !rest.is_empty() {
        let mut next = vec![false; uri.len() + 1];
        if let Some((expression, after)) = rest.strip_prefix('{').and_then(|rest| rest.split_once('}')) {
            let (lead, stops) = shape(expression);
            let mut is_inside = false;
            for at in 0..=uri.len() {
                next[at] = is_inside || reached[at];
                let Some(byte) = uri.get(at) else { break };
                is_inside = match lead {
                    Some(lead) => (reached[at] && *byte == lead) || (is_inside && !stops.contains(byte)),
                    None => next[at] && !stops.contains(byte),
                };
            }
            rest = after;
        } else {
            let (literal, after) = rest
                .split_at(rest.match_indices('{').map(|(at, _)| at).find(|&at| at > 0).unwrap_or(rest.len()));
            for at in (0..=uri.len()).filter(|&at| reached[at] && uri[at..].starts_with(literal.as_bytes())) {
                next[at + literal.len()] = true;
            }
            rest = after;
        }
        reached = next;
    }
    reached[uri.len()]
}

/// The character that an expansion starts with, and those that it cannot hold after that.
fn shape(expression: &str) -> (Option<u8>, &'static [u8]) {
    let has_several = expression.contains(['*', ',']);
    match expression.as_bytes().first() {
        Some(b'+') => (None, b""),
        Some(b'#') => (Some(b'#'), b""),
        Some(&lead @ (b'?' | b'&')) => (Some(lead), b"#"),
        Some(b'/') if has_several => (Some(b'/'), b"?#"),
        Some(&lead @ (b'/' | b'.' | b';')) => (Some(lead), b"/?#"),
        // Servers write `{path*}` for a path of several steps.
        _ if expression.ends_with('*') => (None, b"?#"),
        _ => (None, b"/?#"),
    }
}
