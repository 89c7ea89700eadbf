//! Which names and values look like secrets.

use std::ops::Range;

use kitbag_core::Source;

const ENDINGS: [&str; 10] = [
    "token",
    "secret",
    "password",
    "passwd",
    "passphrase",
    "apikey",
    "accesskey",
    "secretkey",
    "privatekey",
    "authorization",
];
const WORDS: [&str; 12] = [
    "key",
    "pat",
    "pass",
    "pwd",
    "auth",
    "bearer",
    "cookie",
    "credential",
    "credentials",
    "dsn",
    "jwt",
    "sig",
];
/// A name that ends in one of these words, such as `TOKEN_FILE`, describes a secret and does not hold one.
const ABOUT: [&str; 15] = [
    "file", "path", "dir", "url", "uri", "endpoint", "type", "mode", "method", "name", "env", "limit",
    "port", "host", "stdin",
];
const PREFIXES: [&str; 20] = [
    "ghp_",
    "gho_",
    "ghu_",
    "ghs_",
    "github_pat_",
    "glpat-",
    "sk-",
    "sk_live_",
    "sk_test_",
    "rk_live_",
    "xoxb-",
    "xoxp-",
    "xapp-",
    "AKIA",
    "AIza",
    "eyJ",
    "ntn_",
    "lin_api_",
    "hf_",
    "sbp_",
];

/// The words of `API_KEY`, `--api-key` or `apiKey`, in lower case.
fn words(name: &str) -> Vec<String> {
    let (mut spaced, mut previous) = (String::new(), ' ');
    for c in name.chars() {
        spaced.extend((c.is_uppercase() && previous.is_lowercase()).then_some(' '));
        spaced.push(if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { ' ' });
        previous = c;
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

/// Whether a variable, header, flag or parameter of this name usually holds a secret.
pub(super) fn is_secret_name(name: &str) -> bool {
    let words = words(name);
    let is_secret = |word: &String| WORDS.contains(&&**word) || ENDINGS.iter().any(|end| word.ends_with(end));
    words.iter().any(is_secret)
        && words.first().is_some_and(|first| first != "no")
        && words.last().is_some_and(|last| !ABOUT.contains(&&**last))
}

fn is_path(text: &str) -> bool {
    let starts = ["/", "~/", "./", "../", ".\\", "\\\\"].iter().any(|start| text.starts_with(start));
    // Base64 may start with a slash, but has no dot.
    (starts && (text.contains(['.', '-', '\\']) || !text.contains(char::is_uppercase)))
        || matches!(text.get(1..3), Some(":\\" | ":/"))
}

/// Whether `value` is never a secret, whatever its name. Redacting `true` from every result would do harm.
fn is_plain(value: &str) -> bool {
    let is_switch = ["", "true", "false", "0", "1", "yes", "no", "on", "off", "none", "oauth"];
    is_switch.iter().any(|word| value.eq_ignore_ascii_case(word)) || is_path(value)
}

/// Whether the value of a variable, header or parameter belongs in the vault.
pub(super) fn is_secret(name: &str, value: &str) -> bool {
    (is_secret_name(name) && !is_plain(value))
        || value.contains("PRIVATE KEY-----")
        || !spans(value).is_empty()
}

/// The names of the variables and headers that `source` holds in plain text, and that look like secrets.
pub fn plain_secrets(source: &Source) -> Vec<&str> {
    let variables = source.process().into_iter().flat_map(|process| &process.env);
    let all = variables.chain(source.endpoint().into_iter().flat_map(|endpoint| &endpoint.headers));
    let suspects = all.filter(|(name, value)| !value.contains("{secret:") && is_secret(name, value));
    suspects.map(|(name, _)| name.as_str()).collect()
}

/// Whether some part of `text`, such as a piece of a config, looks like a secret.
pub fn holds_secret(text: &str) -> bool {
    is_secret("", text)
}

/// Whether `arg` is the value of a flag such as `--api-key`.
pub(super) fn follows_secret_flag(flag: &str, arg: &str) -> bool {
    flag.starts_with('-')
        && !flag.contains(['=', ' '])
        && is_secret_name(flag)
        && !arg.starts_with('-')
        && !arg.starts_with("${")
        && !is_plain(arg)
}

fn is_random(word: &str) -> bool {
    let is_mixed = |run: &str| {
        let changes = run.as_bytes().windows(2).filter(|it| it[0].is_ascii_digit() != it[1].is_ascii_digit());
        run.len() >= 20 && changes.count() >= 3
    };
    word.split(['-', '_', '.']).any(is_mixed)
}

fn has_known_prefix(word: &str) -> bool {
    PREFIXES.iter().any(|prefix| word.starts_with(prefix) && word.len() >= prefix.len() + 12)
}

/// Whether one segment of a URL's path is a key. Hosted servers often put the key there instead of in a header.
pub(super) fn is_secret_step(step: &str) -> bool {
    let is_uuid = step.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && step.chars().all(|c| c == '-' || c.is_ascii_hexdigit());
    is_uuid || is_random(step) || has_known_prefix(step)
}

/// The secrets inside a text, in order, each with a name for it.
pub(super) fn spans(text: &str) -> Vec<(Range<usize>, &str)> {
    let is_word = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
    let (mut found, mut at) = (Vec::new(), 0);
    let (is_path, mut in_url) = (is_path(text) && !text.contains(' '), false);
    while let Some(start) = text[at..].find(is_word).map(|offset| at + offset) {
        let end = text[start..].find(|c| !is_word(c)).map_or(text.len(), |offset| start + offset);
        let (before, word) = (&text[..start], &text[start..end]);
        let is_scheme = text[end..].starts_with("://");
        in_url = is_scheme || (in_url && !text[at..start].contains(' '));
        // A digest or a commit hash looks random, but only pins a version.
        let is_pin = before.ends_with(['@', '#']) || before.ends_with("sha256:");
        let is_step = before.ends_with(['/', '\\']);
        let looks_random = if is_step { in_url && is_secret_step(word) } else { is_random(word) };
        let span = if is_scheme {
            password(text, end + 3).map(|range| (range, "password"))
        } else if !is_path && (has_known_prefix(word) || (looks_random && !is_pin)) {
            Some((start..end, "token"))
        } else if !is_step && is_secret_name(word) {
            named_value(text, start..end).map(|range| (range, word))
        } else {
            None
        };
        at = span.as_ref().map_or(end, |(range, _)| range.end);
        // `$NAME` is a reference and no secret: a shell expands it, and so does a bridge such as mcp-remote.
        let is_text = |value: &str| !is_scheme && (is_plain(value) || value.starts_with('$'));
        found.extend(span.filter(|(range, _)| !is_text(&text[range.clone()])));
    }
    found
}

/// The password of the URL whose authority begins at `start`.
fn password(text: &str, start: usize) -> Option<Range<usize>> {
    let authority = text[start..].split(['/', ' ']).next()?;
    let (user, password) = authority.rsplit_once('@')?.0.split_once(':')?;
    let start = start + user.len() + 1;
    (!password.is_empty()).then_some(start..start + password.len())
}

/// The value in `name=value`, `Name: value`, `"name": "value"`, `--name value` or `Bearer value`.
fn named_value(text: &str, name: Range<usize>) -> Option<Range<usize>> {
    let (word, after) = (&text[name.clone()], &text[name.end..]);
    let is_spaced = word.starts_with("--") || word == "Bearer";
    let rest = after.trim_start_matches(['"', '\'']).strip_prefix(['=', ':']);
    let rest = rest.or_else(|| after.strip_prefix(' ').filter(|rest| is_spaced && !rest.starts_with('-')))?;
    let rest = rest.trim_start_matches(' ');
    let quote = rest.chars().next().filter(|c| matches!(c, '"' | '\''));
    let rest = &rest[usize::from(quote.is_some())..];
    let rest = ["Bearer ", "Basic "].iter().find_map(|scheme| rest.strip_prefix(scheme)).unwrap_or(rest);
    let length = match quote {
        Some(quote) => rest.find(quote),
        None if name.start == 0 && !after.starts_with(' ') => None,
        None => rest.find([' ', '"', '\'', '&', ';']),
    };
    let (start, value) = (text.len() - rest.len(), &rest[..length.unwrap_or(rest.len())]);
    Some(start..start + value.len())
}
