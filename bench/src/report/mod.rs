//! Collects one section's figures and prints them, beside their targets, as Markdown.

mod chart;
mod measure;
mod page;
mod table;
#[cfg(test)]
mod tests;

pub use chart::Chart;
pub use measure::{KIB, MIB, Measure, Target, Unit, grouped};
pub use page::Page;
use table::Table;
pub use table::{Column, markdown_table};

/// Everything that one section found. Tables, rows and columns are in order of their first figure.
pub struct Report {
    /// Whether the run is one that targets can be judged by.
    pub judged: bool,
    /// The command and the machine.
    setting: String,
    parts: Vec<Part>,
}

enum Part {
    Table(Table),
    Chart(Chart),
    Text(String),
}

impl Report {
    pub fn new(setting: String) -> Self {
        Self { judged: true, setting, parts: Vec::new() }
    }

    /// One table's figures at one size.
    pub fn column(&mut self, title: &'static str, hosts: usize) -> Column<'_> {
        self.named_column(title, hosts, &format!("{} hosts", grouped(hosts)))
    }

    /// One table's figures for one of several things that ran at the same size.
    pub fn named_column(&mut self, title: &'static str, hosts: usize, name: &str) -> Column<'_> {
        let known = |part: &Part| matches!(part, Part::Table(table) if table.title == title);
        match find_or_push(&mut self.parts, known, Part::Table(Table::new(title))) {
            Part::Table(table) => table.column(name, hosts),
            _ => unreachable!("only a table has a title"),
        }
    }

    pub fn chart(&mut self, chart: Chart) {
        self.parts.push(Part::Chart(chart));
    }

    /// Adds a paragraph of Markdown.
    pub fn text(&mut self, text: impl Into<String>) {
        self.parts.push(Part::Text(text.into()));
    }

    pub fn markdown(&self) -> String {
        self.print(None)
    }

    /// Gives each figure with its ratio to Isoline's, in place of the targets.
    pub fn markdown_against(&self, isoline: &Self) -> String {
        self.print(Some(isoline))
    }

    fn print(&self, isoline: Option<&Self>) -> String {
        let paragraph = |part: &Part| match (part, isoline) {
            (Part::Table(table), None) => Some(table.markdown(self.judged)),
            (Part::Table(table), Some(isoline)) => Some(table.against(isoline.table(table.title))),
            (Part::Chart(chart), None) => Some(chart.markdown()),
            (Part::Chart(_), Some(_)) => None,
            (Part::Text(text), _) => Some(format!("{}\n", text.trim_end())),
        };
        let paragraphs = self.parts.iter().filter_map(paragraph);
        paragraphs.chain([format!("{}\n", self.setting)]).collect::<Vec<_>>().join("\n")
    }

    fn table(&self, title: &str) -> Option<&Table> {
        self.parts.iter().find_map(|part| match part {
            Part::Table(table) if table.title == title => Some(table),
            _ => None,
        })
    }

    fn charts(&self) -> impl Iterator<Item = &Chart> {
        self.parts
            .iter()
            .filter_map(|part| if let Part::Chart(chart) = part { Some(chart) } else { None })
    }
}

fn find_or_push<T>(items: &mut Vec<T>, wanted: impl Fn(&T) -> bool, new: T) -> &mut T {
    let position = items.iter().position(wanted).unwrap_or_else(|| {
        items.push(new);
        items.len() - 1
    });
    &mut items[position]
}
