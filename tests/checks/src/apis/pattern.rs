//! Writes a text that a regular expression matches.

use regex_syntax::hir::{Class, Hir, HirKind};

use super::sample::Dice;

/// A text that matches `pattern`, or `None` if the pattern needs a backtracking engine. Repetitions go on until the
/// text has `length` bytes, where the pattern allows that.
pub(super) fn matching(pattern: &str, length: usize, dice: &mut Dice) -> Option<String> {
    let mut text = String::new();
    write(&regex_syntax::parse(pattern).ok()?, length, dice, &mut text);
    Some(text)
}

fn write(expression: &Hir, length: usize, dice: &mut Dice, text: &mut String) {
    match expression.kind() {
        HirKind::Empty | HirKind::Look(_) => {}
        HirKind::Literal(literal) => text.push_str(&String::from_utf8_lossy(&literal.0)),
        HirKind::Class(Class::Unicode(class)) => {
            let has = |c: &char| class.iter().any(|range| (range.start()..=range.end()).contains(c));
            text.extend(
                "a1A".chars().chain('!'..='~').find(has).or(class.iter().next().map(|range| range.start())),
            );
        }
        HirKind::Class(Class::Bytes(class)) => {
            text.extend(class.iter().next().map(|range| char::from(range.start())))
        }
        HirKind::Repetition(repeat) => {
            let most = repeat.max.unwrap_or(u32::MAX).min(repeat.min.saturating_add(4096));
            for done in 0..most {
                if done >= repeat.min && text.len() >= length {
                    break;
                }
                write(&repeat.sub, length, dice, text);
            }
        }
        HirKind::Capture(group) => write(&group.sub, length, dice, text),
        HirKind::Concat(parts) => parts.iter().for_each(|part| write(part, length, dice, text)),
        HirKind::Alternation(options) => write(&options[dice.roll(options.len())], length, dice, text),
    }
}
