//! A table of figures, with a row for each measure.

use super::find_or_push;
use super::measure::{Measure, Unit, Verdict};

pub(super) struct Table {
    pub title: &'static str,
    columns: Vec<String>,
    rows: Vec<Row>,
}

struct Row {
    measure: Measure,
    cells: Vec<Cell>,
    /// False if a figure came from a run other than the one that the target describes.
    judged: bool,
}

struct Cell {
    column: String,
    hosts: usize,
    /// None where the subject cannot be measured so.
    value: Option<f64>,
}

/// Takes the figures of one column.
pub struct Column<'a> {
    table: &'a mut Table,
    name: String,
    hosts: usize,
}

impl Column<'_> {
    pub fn record(&mut self, measure: Measure, value: f64) {
        self.put(measure, Some(value));
    }

    /// Records a figure, or that only Isoline can give it.
    pub fn record_if_known(&mut self, measure: Measure, value: Option<f64>) {
        self.put(measure, value);
    }

    /// Records a figure whose target counts only if the run was `as_set`.
    pub fn record_judged_if(&mut self, as_set: bool, measure: Measure, value: f64) {
        self.put(measure, Some(value)).judged &= as_set;
    }

    fn put(&mut self, measure: Measure, value: Option<f64>) -> &mut Row {
        let new = Row { measure, cells: Vec::new(), judged: true };
        let row = find_or_push(&mut self.table.rows, |row| row.measure.label == measure.label, new);
        row.cells.retain(|cell| cell.column != self.name);
        row.cells.push(Cell { column: self.name.clone(), hosts: self.hosts, value });
        row
    }
}

impl Table {
    pub fn new(title: &'static str) -> Self {
        Self { title, columns: Vec::new(), rows: Vec::new() }
    }

    pub fn column(&mut self, name: &str, hosts: usize) -> Column<'_> {
        find_or_push(&mut self.columns, |known| known == name, name.into());
        Column { table: self, name: name.into(), hosts }
    }

    pub fn markdown(&self, judged: bool) -> String {
        let has_targets = self.rows.iter().any(|row| row.measure.targets[0].is_some());
        let verdicts = if has_targets { &["Target", "Result"][..] } else { &[] };
        let rows = self.rows.iter().map(|row| {
            let mut cells = self.cells(row, |_, value| row.measure.unit.show(value));
            cells.extend(row.verdict(judged).into_iter().take(verdicts.len()));
            cells
        });
        self.with_rows(verdicts, rows)
    }

    pub fn against(&self, isoline: Option<&Self>) -> String {
        let rows = self.rows.iter().map(|row| {
            let Measure { label, unit, .. } = row.measure;
            let peer =
                isoline.and_then(|table| table.rows.iter().find(|r| r.measure.label == label));
            self.cells(row, |column, value| match peer.and_then(|peer| peer.cell(column)?.value) {
                Some(peer) if peer > 0.0 && value >= 0.0 && unit.is_amount() => {
                    format!("{} ({} Isoline's)", unit.show(value), Unit::Ratio.show(value / peer))
                }
                _ => unit.show(value),
            })
        });
        self.with_rows(&[], rows)
    }

    fn cells(&self, row: &Row, show: impl Fn(&str, f64) -> String) -> Vec<String> {
        let figures = self.columns.iter().map(|column| match row.cell(column) {
            Some(Cell { value: Some(value), .. }) => show(column, *value),
            Some(_) => "needs Isoline".into(),
            None => String::new(),
        });
        [row.measure.label.into()].into_iter().chain(figures).collect()
    }

    fn with_rows(&self, last: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
        let mut head = vec!["Measure"];
        head.extend(self.columns.iter().map(String::as_str).chain(last.iter().copied()));
        format!("### {}\n\n{}", self.title, markdown_table(&head, 1..1 + self.columns.len(), rows))
    }
}

impl Row {
    fn cell(&self, column: &str) -> Option<&Cell> {
        self.cells.iter().find(|cell| cell.column == column)
    }

    /// The targets and their results.
    fn verdict(&self, judged: bool) -> [String; 2] {
        let figures: Vec<_> = self.cells.iter().filter_map(|c| Some((c.hosts, c.value?))).collect();
        let (mut targets, mut results) = (Vec::new(), Vec::new());
        for target in self.measure.targets.into_iter().flatten() {
            let verdict = match Some(target.judge(&figures)).filter(|_| judged && self.judged) {
                Some(Verdict::Met) => "met",
                Some(Verdict::Missed) => "**missed**",
                Some(Verdict::NotJudged) | None => "not judged",
            };
            let growth = target.growth(&figures).map(|by| format!(" ({})", Unit::Ratio.show(by)));
            targets.push(target.describe(self.measure.unit));
            results.push(format!("{verdict}{}", growth.unwrap_or_default()));
        }
        [targets.join("; "), results.join("; ")]
    }
}

/// A table in which the columns of `figures` are aligned to the right.
pub fn markdown_table(
    head: &[&str],
    figures: std::ops::Range<usize>,
    rows: impl IntoIterator<Item = Vec<String>>,
) -> String {
    let rule = (0..head.len()).map(|column| if figures.contains(&column) { "---:" } else { "---" });
    line(head) + &line(rule) + &rows.into_iter().map(line).collect::<String>()
}

fn line(cells: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    cells.into_iter().map(|cell| format!("| {} ", cell.as_ref())).collect::<String>() + "|\n"
}
