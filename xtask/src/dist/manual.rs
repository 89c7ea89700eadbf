//! Makes the man page from the reference of commands, which a test keeps equal to their help.

/// `reference` is Markdown, in which each command has a heading, sentences, a block with its usage, and tables of two columns.
pub(super) fn page(reference: &str, version: &str) -> String {
    let mut page = format!(
        ".TH KITBAG 1 \"\" \"kitbag {version}\"\n.SH NAME\nkitbag \\- one catalog of an agent's tools, granted by loadouts\n\
         .SH SYNOPSIS\n.B kitbag\n[\\fIOPTIONS\\fR] \\fICOMMAND\\fR\n.SH OPTIONS\n"
    );
    let (mut is_in_block, mut has_commands) = (false, false);
    for line in reference.lines().skip_while(|line| !line.starts_with("| Global options")) {
        let cells = line.strip_prefix("| ").and_then(|rest| rest.strip_suffix(" |")?.split_once(" | "));
        page += &match cells {
            _ if line.starts_with("```") => {
                is_in_block = !is_in_block;
                if is_in_block { ".PP\n.nf\n" } else { ".fi\n" }.to_owned()
            }
            _ if is_in_block => text(line),
            _ if line.starts_with('#') => {
                let section = if std::mem::replace(&mut has_commands, true) { "" } else { ".SH COMMANDS\n" };
                format!("{section}.SS\n{}", text(line.trim_start_matches(['#', ' '])))
            }
            Some((term, meaning)) if term.starts_with('`') => {
                let plain = |cell: &str| text(&cell.replace('`', "").replace("\\|", "|"));
                format!(".TP\n.B\n{}{}", plain(term), plain(meaning))
            }
            None if !line.is_empty() => format!(".PP\n{}", text(&line.replace('`', ""))),
            _ => String::new(),
        };
    }
    page
}

/// Escapes `line`, so that roff treats all of it as text.
fn text(line: &str) -> String {
    let escaped = line.chars().map(|c| match c {
        '\\' => "\\e".to_owned(),
        '-' => "\\-".to_owned(),
        '\'' => "\\(aq".to_owned(),
        '`' => "\\(ga".to_owned(),
        c if c.is_ascii() => c.to_string(),
        c => format!("\\[u{:04X}]", u32::from(c)),
    });
    format!("\\&{}\n", escaped.collect::<String>())
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_command_and_flag_of_the_reference_is_in_the_page() {
        let reference = include_str!("../../../docs/reference/commands.md");
        let page = super::page(reference, "1");
        assert_eq!(page.matches(".SS\n").count(), reference.matches("\n##").count());
        assert_eq!(page.matches(".TP\n").count(), reference.matches("\n| `").count());
        assert_eq!(page.matches(".nf\n").count(), page.matches(".fi\n").count());
    }
}
