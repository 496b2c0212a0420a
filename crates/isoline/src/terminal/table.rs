//! Rows whose columns line up.

use super::{Line, Style};

const COLUMN_GAP: usize = 2;

/// Rows whose columns line up. The default has no heading, which suits labels and their values.
#[derive(Debug, Default)]
pub struct Table {
    rows: Vec<Vec<Line>>,
    right_aligned: Vec<usize>,
    indent: usize,
}

impl Table {
    /// A table with a heading for each column.
    pub fn new<'a>(headings: impl IntoIterator<Item = &'a str>) -> Self {
        let headings = headings.into_iter().map(|heading| Style::Faint.of(heading));
        Self { rows: vec![headings.collect()], ..Self::default() }
    }

    /// Aligns a column to the right, as for numbers. The first is 0.
    #[must_use]
    pub fn right(mut self, column: usize) -> Self {
        self.right_aligned.push(column);
        self
    }

    /// Starts every row with `spaces`.
    #[must_use]
    pub fn indent(self, spaces: usize) -> Self {
        Self { indent: spaces, ..self }
    }

    /// Adds a row.
    pub fn row(&mut self, cells: impl IntoIterator<Item = impl Into<Line>>) {
        self.rows.push(cells.into_iter().map(Into::into).collect());
    }

    pub(super) fn into_lines(self) -> impl Iterator<Item = Line> {
        let Self { rows, right_aligned, indent } = self;
        let columns = rows.iter().map(Vec::len).max().unwrap_or(0);
        let widest = |column| rows.iter().filter_map(|row| row.get(column).map(Line::width)).max();
        let widths: Vec<usize> = (0..columns).filter_map(widest).collect();
        rows.into_iter().map(move |row| {
            let mut line = Line::default();
            // Spaces are written only before text, so that no line ends in them.
            let mut owed = indent;
            for (column, (cell, width)) in row.into_iter().zip(&widths).enumerate() {
                let spare = width - cell.width();
                let before = if right_aligned.contains(&column) { spare } else { 0 };
                owed += before;
                if cell.width() > 0 {
                    line = line.plain(" ".repeat(std::mem::take(&mut owed))).then(cell);
                }
                owed += spare - before + COLUMN_GAP;
            }
            line
        })
    }
}
