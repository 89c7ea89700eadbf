//! Aligned columns that fit the terminal.

use std::io;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::{failure::Failure, output};

const GAP: usize = 2;
/// The last column is cut to fit, but never to less than this.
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
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].width()).max().unwrap_or(0));
    let before_last: usize = widths[..N - 1].iter().map(|width| width + GAP).sum();
    let room = terminal_width().map(|width| width.saturating_sub(before_last).max(MIN_LAST));

    let mut text = String::new();
    for row in &rows {
        for (cell, width) in row[..N - 1].iter().zip(widths) {
            text.extend([cell.as_str(), &" ".repeat(width + GAP - cell.width())]);
        }
        text.push_str(&fit(&row[N - 1], room));
        text.truncate(text.trim_end_matches(' ').len());
        text.push('\n');
    }
    output::data(&text)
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
