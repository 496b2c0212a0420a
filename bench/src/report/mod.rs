//! Collects figures and prints them, beside their targets, as Markdown.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};

mod measure;
#[cfg(test)]
mod tests;

use measure::Verdict;
pub use measure::{MIB, Measure, Target, Unit, grouped};

const BEGIN: &str = "<!-- results:begin -->";
const END: &str = "<!-- results:end -->";

/// Everything that one run found. Tables and rows appear in the order of their first figure.
#[derive(Default)]
pub struct Report {
    setting: Vec<(&'static str, String)>,
    tables: Vec<Table>,
}

struct Table {
    title: &'static str,
    rows: Vec<Row>,
}

struct Row {
    measure: Measure,
    by_hosts: BTreeMap<usize, f64>,
}

/// One table's figures at one size.
pub struct Column<'a> {
    table: &'a mut Table,
    hosts: usize,
}

impl Report {
    /// Notes a fact about the run, such as a version. The first of each name stands.
    pub fn note(&mut self, name: &'static str, value: impl Into<String>) {
        if self.setting.iter().all(|(known, _)| *known != name) {
            self.setting.push((name, value.into()));
        }
    }

    pub fn column(&mut self, title: &'static str, hosts: usize) -> Column<'_> {
        let new = Table { title, rows: Vec::new() };
        Column { table: find_or_push(&mut self.tables, |table| table.title == title, new), hosts }
    }

    pub fn markdown(&self) -> String {
        let mut text = line(["Run", ""]) + &line(["---"; 2]);
        for (name, value) in &self.setting {
            text += &line([*name, value]);
        }
        let rows = || self.tables.iter().flat_map(|table| &table.rows);
        let count = |verdict| rows().filter(|row| row.verdict() == Some(verdict)).count();
        let [met, missed, open] = [Verdict::Met, Verdict::Missed, Verdict::NotJudged].map(count);
        text += &line(["Targets", &format!("{met} met, {missed} missed, {open} not judged")]);
        text + &self.tables.iter().map(Table::markdown).collect::<String>()
    }
}

impl Column<'_> {
    pub fn record(&mut self, measure: Measure, value: f64) {
        let new = Row { measure, by_hosts: BTreeMap::new() };
        let row = find_or_push(&mut self.table.rows, |row| row.measure.label == measure.label, new);
        row.by_hosts.insert(self.hosts, value);
    }
}

impl Table {
    fn markdown(&self) -> String {
        let sizes: BTreeSet<_> = self.rows.iter().flat_map(|row| row.by_hosts.keys()).collect();
        let mut head = vec!["Measure".to_owned()];
        head.extend(sizes.iter().map(|&&hosts| format!("{} hosts", grouped(hosts))));
        head.extend(["Target".into(), "Result".into()]);
        let rule = ["---"].into_iter().chain(sizes.iter().map(|_| "---:")).chain(["---"; 2]);
        let mut text = format!("\n### {}\n\n{}{}", self.title, line(head), line(rule));
        for row in &self.rows {
            let Measure { label, unit, target } = row.measure;
            let figure = |hosts| row.by_hosts.get(hosts).map(|&value| unit.show(value));
            let mut cells = vec![label.to_owned()];
            cells.extend(sizes.iter().map(|&hosts| figure(hosts).unwrap_or_default()));
            cells.push(target.map(|target| target.describe(unit)).unwrap_or_default());
            cells.push(row.result());
            text += &line(cells);
        }
        text
    }
}

impl Row {
    fn verdict(&self) -> Option<Verdict> {
        self.measure.target.map(|target| target.judge(&self.by_hosts))
    }

    fn result(&self) -> String {
        let verdict = match self.verdict() {
            None => "",
            Some(Verdict::Met) => "met",
            Some(Verdict::Missed) => "**missed**",
            Some(Verdict::NotJudged) => "not judged",
        };
        match self.measure.target.and_then(|target| target.growth(&self.by_hosts)) {
            Some(growth) => format!("{verdict} ({})", Unit::Ratio.show(growth)),
            None => verdict.into(),
        }
    }
}

/// `page` with its marked section replaced by `results`.
pub fn splice(page: &str, results: &str) -> Result<String> {
    let (before, rest) = page.split_once(BEGIN).with_context(|| format!("no {BEGIN} line"))?;
    let (_, after) = rest.split_once(END).with_context(|| format!("no {END} after {BEGIN}"))?;
    Ok(format!("{before}{BEGIN}\n\n{results}\n{END}{after}"))
}

fn line(cells: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    cells.into_iter().map(|cell| format!("| {} ", cell.as_ref())).collect::<String>() + "|\n"
}

fn find_or_push<T>(items: &mut Vec<T>, wanted: impl Fn(&T) -> bool, new: T) -> &mut T {
    let position = items.iter().position(wanted).unwrap_or_else(|| {
        items.push(new);
        items.len() - 1
    });
    &mut items[position]
}
