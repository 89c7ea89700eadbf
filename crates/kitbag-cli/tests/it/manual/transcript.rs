//! The commands that a page shows, and what each has to print.
//!
//! In a `console` block, a command follows `$ `, and the lines under it are all that it prints. `…` stands for any text.
//! In an `sh` block each line is a command, which one of the first two comments below has to speak of.
//!
//! | comment before the block | meaning |
//! | --- | --- |
//! | ``<!-- `START` prints: TEXT -->`` | the command that starts so prints this, among other things |
//! | ``<!-- `START` is not run: REASON -->`` | it is left out |
//! | ``<!-- `WORD` varies -->`` | the block prints another word there each time, which later commands use |
//! | `<!-- needs node -->` | the block runs only with the real peers |

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};

pub(super) struct Step {
    pub(super) command: String,
    /// A pattern for stdout and stderr together.
    pub(super) output: String,
    pub(super) varying: Option<String>,
    pub(super) needs_node: bool,
}

pub(super) fn steps(page: &str) -> Vec<Step> {
    let (mut steps, mut comments, mut text, mut language) = (Vec::new(), Vec::new(), String::new(), None);
    for event in Parser::new(page) {
        match event {
            Event::Start(Tag::HtmlBlock) => text.clear(),
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(name))) => {
                language = Some(name);
                text.clear();
            }
            Event::Text(more) | Event::Html(more) => text.push_str(&more),
            Event::End(TagEnd::HtmlBlock) => {
                comments.push(text.trim().trim_start_matches("<!-- ").trim_end_matches(" -->").to_owned());
            }
            Event::End(TagEnd::CodeBlock) => {
                steps.extend(block(language.take().as_deref(), &text, &comments));
                comments.clear();
            }
            _ => {}
        }
    }
    steps
}

fn block(language: Option<&str>, text: &str, comments: &[String]) -> Vec<Step> {
    let quoted = || comments.iter().filter_map(|comment| comment.strip_prefix('`')?.split_once("` "));
    let said_of = |command: &str, verb: &str| {
        quoted().filter(|(start, _)| command.starts_with(start)).find_map(|(_, rest)| rest.strip_prefix(verb))
    };
    let step = |command: &str, output: String| Step {
        command: command.to_owned(),
        output,
        varying: quoted().find(|(_, rest)| *rest == "varies").map(|(word, _)| word.to_owned()),
        needs_node: comments.iter().any(|comment| comment == "needs node"),
    };
    let is_run = |command: &&str| !command.is_empty() && said_of(command, "is not run: ").is_none();
    match language {
        Some("sh") => (text.lines().filter(is_run))
            .map(|command| match said_of(command, "prints: ") {
                Some(words) => step(command, format!("…{words}…")),
                None => panic!("no comment says what `{command}` prints, or why it is not run"),
            })
            .collect(),
        Some("console") => (text.strip_prefix("$ ").unwrap().split("\n$ "))
            .map(|part| part.split_once('\n').unwrap_or((part, "")))
            .filter(|(command, _)| is_run(command))
            .map(|(command, output)| step(command, output.trim_end().to_owned()))
            .collect(),
        _ => Vec::new(),
    }
}

/// Whether `text` is `pattern`, with any text for each `…`. Runs of spaces count as one, as columns move.
pub(super) fn fits(pattern: &str, text: &str) -> bool {
    let squeeze = |text: &str| text.split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    let (pattern, text) = (squeeze(pattern), squeeze(text));
    let mut parts = pattern.split('…');
    let Some(rest) = text.strip_prefix(parts.next().unwrap()) else { return false };
    let Some(last) = parts.next_back() else { return rest.is_empty() };
    let rest = parts.try_fold(rest, |rest, part| Some(rest.split_once(part)?.1));
    rest.is_some_and(|rest| rest.ends_with(last))
}

#[test]
fn a_pattern_has_to_cover_the_whole_output() {
    assert!(fits("a  b", "a b") && fits("a … d\n…", "a b c d\ne\nf") && fits("", ""));
    assert!(!fits("a", "a\nb") && !fits("a…c…b", "abc") && !fits("ab…b", "ab") && !fits("", "a"));
}
