//! Aligned columns that fit the terminal.

use std::io;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::{failure::Failure, output};

const GAP: usize = 2;
/// Other columns are cut before the last one gets narrower than this.
const MIN_LAST: usize = 20;

/// Prints a table. Only the first line of each cell is shown.
pub(crate) fn print<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> Result<(), Failure> {
    let first_line =
        |cell: String| output::printable(cell.trim().lines().next().unwrap_or_default()).replace('\t', " ");
    let rows: Vec<_> =
        [header.map(str::to_uppercase)].into_iter().chain(rows).map(|row| row.map(first_line)).collect();
    output::data(&render(&rows, terminal_width()))
}

fn render<const N: usize>(rows: &[[String; N]], room: Option<usize>) -> String {
    let mut widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].width()).max().unwrap_or(0));
    if let Some(room) = room {
        shrink(&mut widths, room.saturating_sub(GAP * (N - 1)));
    }
    let mut text = String::new();
    for row in rows {
        for (cell, width) in row.iter().zip(widths) {
            let cell = fit(cell, Some(width));
            text.extend([cell.as_str(), &" ".repeat((width + GAP).saturating_sub(cell.width()))]);
        }
        text.truncate(text.trim_end_matches(' ').len());
        text.push('\n');
    }
    text
}

/// Cuts the last column first, since it holds prose, and then whichever are widest.
fn shrink(widths: &mut [usize], room: usize) {
    let excess = widths.iter().sum::<usize>().saturating_sub(room);
    if let Some(last) = widths.last_mut() {
        *last = last.saturating_sub(excess).max(MIN_LAST.min(*last));
    }
    let fits = |cap: &usize| widths.iter().map(|width| width.min(cap)).sum::<usize>() <= room;
    let cap = (1..=room).rev().find(fits).unwrap_or(1);
    widths.iter_mut().for_each(|width| *width = cap.min(*width));
}

pub(crate) fn terminal_width() -> Option<usize> {
    terminal_size::terminal_size_of(io::stdout()).map(|(width, _)| width.0.into())
}

/// `text`, cut to `room` columns if that is given.
pub(crate) fn fit(text: &str, room: Option<usize>) -> String {
    let Some(room) = room.filter(|&room| text.width() > room) else { return text.to_owned() };
    let mut used = 0;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used < room
    };
    text.chars().take_while(fits).chain(['…']).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows() -> [[String; 3]; 2] {
        [["ID".into(), "EFFECT".into(), "ABOUT".into()], ["表".repeat(40), "read".into(), "word ".repeat(30)]]
    }

    #[test]
    fn a_table_fits_any_terminal_though_its_first_column_is_wide() {
        for room in 7..250 {
            let text = render(&rows(), Some(room));
            assert!(text.lines().all(|line| line.width() <= room), "{room}:\n{text}");
        }
    }

    #[test]
    fn prose_is_cut_before_an_id_is_and_a_pipe_gets_everything() {
        let text = render(&rows(), Some(120));
        assert!(text.contains(&rows()[1][0]) && text.ends_with("…\n"), "{text}");
        assert!(!render(&rows(), None).contains('…'));
    }
}
