//! W3C Trace Context: where in a distributed trace a call stands.

use std::sync::Arc;

/// The length of a `traceparent` of version 00, with which every later version starts.
const PARENT_BYTES: usize = 55;
const MAX_PARENT_BYTES: usize = 512;
const MAX_STATE_BYTES: usize = 4096;
const MAX_STATE_MEMBERS: usize = 32;

/// A valid `traceparent`, with its `tracestate`. Both are safe in a header or a variable.
///
/// ```
/// use kitbag_ports::TraceContext;
///
/// let parent = "00-0123456789abcdef0123456789abcdef-0123456789abcdef-01";
/// let trace = TraceContext::parse(parent, Some("shop=7")).unwrap();
/// assert_eq!((trace.traceparent(), trace.tracestate()), (parent, Some("shop=7")));
/// assert_eq!(TraceContext::parse("00-1", None), None);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TraceContext(Arc<Parts>);

#[derive(Debug, PartialEq, Eq)]
struct Parts {
    trace_id: u128,
    span_id: u64,
    flags: u8,
    parent: String,
    state: Option<String>,
}

impl TraceContext {
    /// The name of the header and of the `_meta` member that holds [`Self::traceparent`].
    pub const PARENT: &str = "traceparent";
    /// The name of the header and of the `_meta` member that holds [`Self::tracestate`].
    pub const STATE: &str = "tracestate";

    /// Parses the two headers. The result is `None` if `traceparent` is invalid. An invalid `tracestate` is only left out.
    pub fn parse(traceparent: &str, tracestate: Option<&str>) -> Option<Self> {
        let parent = traceparent.trim_matches([' ', '\t']);
        let (known, later) = parent.split_at_checked(PARENT_BYTES)?;
        let mut parts = known.split('-');
        let mut hex = |digits: usize| {
            let part = parts.next().filter(|part| part.len() == digits)?;
            let is_lower_hex = part.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
            u128::from_str_radix(part, 16).ok().filter(|_| is_lower_hex)
        };
        let (version, trace_id, span_id, flags) = (hex(2)?, hex(32)?, hex(16)?, hex(2)?);
        let may_follow = version > 0
            && later.starts_with('-')
            && parent.len() <= MAX_PARENT_BYTES
            && later.bytes().all(|byte| byte.is_ascii_graphic());
        if version == 0xff || trace_id == 0 || span_id == 0 || !(later.is_empty() || may_follow) {
            return None;
        }
        let state = tracestate.map(|state| state.trim_matches([' ', '\t'])).filter(|state| is_state(state));
        Some(Self(Arc::new(Parts {
            trace_id,
            span_id: span_id.try_into().ok()?,
            flags: flags.try_into().ok()?,
            parent: parent.to_owned(),
            state: state.map(str::to_owned),
        })))
    }

    /// The context of a span. `None` if either id is 0.
    pub fn new(trace_id: u128, span_id: u64, flags: u8, tracestate: Option<&str>) -> Option<Self> {
        Self::parse(&format!("00-{trace_id:032x}-{span_id:016x}-{flags:02x}"), tracestate)
    }

    /// The id of the trace.
    pub fn trace_id(&self) -> u128 {
        self.0.trace_id
    }

    /// The span that is the parent of whatever is given this context.
    pub fn span_id(&self) -> u64 {
        self.0.span_id
    }

    /// The trace flags. The lowest bit says that the trace is sampled.
    pub fn flags(&self) -> u8 {
        self.0.flags
    }

    /// The `traceparent`, as it was given.
    pub fn traceparent(&self) -> &str {
        &self.0.parent
    }

    /// The `tracestate`, as it was given.
    pub fn tracestate(&self) -> Option<&str> {
        self.0.state.as_deref()
    }

    /// The context as HTTP headers. The same pairs go in MCP's `_meta`.
    pub fn headers(&self) -> impl Iterator<Item = (&'static str, &str)> {
        self.named(Self::PARENT, Self::STATE)
    }

    /// The context as environment variables.
    pub fn variables(&self) -> impl Iterator<Item = (&'static str, &str)> {
        self.named("TRACEPARENT", "TRACESTATE")
    }

    fn named(&self, parent: &'static str, state: &'static str) -> impl Iterator<Item = (&'static str, &str)> {
        [(parent, self.traceparent())].into_iter().chain(self.tracestate().map(|value| (state, value)))
    }
}

fn is_state(text: &str) -> bool {
    let members = || text.split(',').map(|it| it.trim_matches([' ', '\t'])).filter(|it| !it.is_empty());
    text.len() <= MAX_STATE_BYTES
        && (1..=MAX_STATE_MEMBERS).contains(&members().count())
        && members().all(|it| it.split_once('=').is_some_and(|(key, value)| is_key(key) && is_value(value)))
}

fn is_key(key: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    key.len() <= 256 && key.starts_with(is_plain) && key.chars().all(|c| is_plain(c) || "_-*/@".contains(c))
}

fn is_value(value: &str) -> bool {
    (1..=256).contains(&value.len()) && value.bytes().all(|byte| matches!(byte, b' '..=b'~') && byte != b'=')
}

#[cfg(test)]
mod tests {
    use super::*;

    const IDS: &str = "0123456789abcdef0123456789abcdef-00000000000000a7";

    #[test]
    fn a_later_version_is_read_and_kept_whole() {
        let text = format!("01-{IDS}-03-more");
        let trace = TraceContext::parse(&format!(" {text}\t"), None).expect("it is valid");
        assert_eq!((trace.traceparent(), trace.span_id(), trace.flags()), (&*text, 0xa7, 3));
    }

    #[test]
    fn a_malformed_parent_is_none() {
        let valid = format!("00-{IDS}-01");
        for text in [
            String::new(),
            valid.to_uppercase(),
            format!("{valid}-more"),
            format!("ff-{IDS}-01"),
            format!("00-{IDS}-+1"),
            format!("00-{IDS}-0é"),
            format!("01-{IDS}-01more"),
            format!("01-{IDS}-01-\r\nhost: other"),
            format!("01-{IDS}-01-{}", "x".repeat(MAX_PARENT_BYTES)),
            valid.replace("a7", "00"),
            valid.replace("0123456789abcdef", "0000000000000000"),
        ] {
            assert_eq!(TraceContext::parse(&text, Some("a=1")), None, "{text:?}");
        }
    }

    #[test]
    fn a_malformed_state_is_left_out_and_its_parent_kept() {
        let kept =
            |state| TraceContext::new(1, 1, 1, Some(state)).expect("the ids are valid").headers().count();
        assert_eq!(kept("a=1, ,9t@shop=x y"), 2);
        let many = (0..=MAX_STATE_MEMBERS).map(|n| format!("k{n}=1,")).collect::<String>();
        for state in ["", ",", "a", "a=", "A=1", "a=1=2", "a=1\nb=2", "a=\0", "a=é", &many] {
            assert_eq!(kept(state), 1, "{state:?}");
        }
    }
}
