//! `performance.md`, in which each section owns one marked block.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::ValueEnum;

use super::Report;
use super::chart::FOLDER;
use crate::options::Section;

const FILE: &str = "performance.md";
const RESULTS: &str = "results";

pub struct Page {
    folder: PathBuf,
}

impl Page {
    /// Fails now if results could not be put there later.
    pub fn in_folder(folder: PathBuf) -> Result<Self> {
        let page = Self { folder };
        page.with(Section::Start, "")?;
        Ok(page)
    }

    /// Replaces one section's tables and charts.
    pub fn write(&self, section: Section, report: &Report) -> Result<()> {
        for chart in report.charts() {
            fs::create_dir_all(self.folder.join(FOLDER))?;
            fs::write(self.folder.join(chart.path()), chart.svg())
                .context("cannot write a chart")?;
        }
        let text = self.with(section, &report.markdown())?;
        fs::write(self.folder.join(FILE), text).context("cannot write the results")
    }

    fn with(&self, section: Section, figures: &str) -> Result<String> {
        let path = self.folder.join(FILE);
        let page = fs::read_to_string(&path).map_err(Into::into);
        let spliced = page.and_then(|page| splice(&page, section, figures));
        spliced.with_context(|| format!("cannot put results in {}", path.display()))
    }
}

/// `page` with one section's block replaced or added. Blocks stay in the order of the sections.
fn splice(page: &str, section: Section, figures: &str) -> Result<String> {
    let missing = || format!("no {} followed by {}", begin(RESULTS), end(RESULTS));
    let (before, results, after) = split(page, RESULTS).with_context(missing)?;
    let blocks = Section::value_variants().iter().filter_map(|&other| {
        let name = other.name();
        let text = if other == section { figures } else { split(results, &name)?.1 };
        Some(block(&name, text))
    });
    Ok(format!("{before}{}{after}", block(RESULTS, &blocks.collect::<Vec<_>>().join("\n\n"))))
}

/// What is before, in and after the block of that name.
fn split<'a>(text: &'a str, name: &str) -> Option<(&'a str, &'a str, &'a str)> {
    let (before, rest) = text.split_once(&begin(name))?;
    let (inside, after) = rest.split_once(&end(name))?;
    Some((before, inside, after))
}

fn block(name: &str, text: &str) -> String {
    format!("{}\n\n{}\n\n{}", begin(name), text.trim(), end(name))
}

fn begin(name: &str) -> String {
    format!("<!-- {name}:begin -->")
}

fn end(name: &str) -> String {
    format!("<!-- {name}:end -->")
}
