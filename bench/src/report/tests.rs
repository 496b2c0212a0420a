use std::fs;

use super::*;
use crate::options::Section;

const LIMIT: Target = Target::AtMost { limit: 150.0 * MIB, hosts: 25_000 };

fn report(unit: Unit, target: Target, figures: &[(usize, f64)]) -> Report {
    let mut report = Report::new("The command.".into());
    for &(hosts, value) in figures {
        report.column("Table", hosts).record(Measure::new("Row", unit).target(target), value);
    }
    report
}

fn printed(unit: Unit, target: Target, figures: &[(usize, f64)]) -> String {
    report(unit, target, figures).markdown()
}

#[test]
fn a_figure_stands_beside_its_target_verdict_and_command() {
    let target = Target::Growth { factor: 1.5, from: 1_000, to: 25_000 };
    let text = "\
### Table

| Measure | 1,000 hosts | 25,000 hosts | Target | Result |
| --- | ---: | ---: | --- | --- |
| Row | 800 µs | 1.60 ms | at most 1.5× from 1,000 to 25,000 | **missed** (2.00×) |

The command.
";
    assert_eq!(printed(Unit::Time, target, &[(1_000, 0.0008), (25_000, 0.0016)]), text);
}

#[test]
fn one_bad_size_misses_a_target_that_holds_at_every_size() {
    let under = |most| printed(Unit::Bytes, Target::Under(1e3), &[(1, 9.0), (2, most)]);
    assert!(under(999.0).contains("| met |"));
    assert!(under(1e3).contains("**missed**"));
    assert!(printed(Unit::Count, Target::Exactly(1.0), &[(1, 1.0), (2, 0.0)]).contains("missed"));
}

#[test]
fn one_bad_column_misses_a_target_at_their_common_size() {
    let mut report = Report::new(String::new());
    for (name, value) in [("first", 151.0 * MIB), ("second", MIB)] {
        let row = Measure::new("Row", Unit::Memory).target(LIMIT);
        report.named_column("Table", 25_000, name).record(row, value);
    }
    assert!(report.markdown().contains("**missed**"));
}

#[test]
fn a_lesser_run_cannot_meet_the_target_of_a_full_one() {
    assert!(printed(Unit::Memory, LIMIT, &[(200, MIB)]).contains("| not judged |"));
    assert!(printed(Unit::Memory, LIMIT, &[(25_000, 150.0 * MIB)]).contains("| met |"));
    assert!(printed(Unit::Memory, LIMIT, &[(25_000, 151.0 * MIB)]).contains("**missed**"));
    let mut short = Report::new(String::new());
    let row = Measure::new("Row", Unit::Memory).target(LIMIT);
    short.column("Table", 25_000).record_judged_if(false, row, MIB);
    assert!(short.markdown().contains("| not judged |"));
}

#[test]
fn another_subject_gets_ratios_and_says_what_it_cannot_give() {
    let isoline = report(Unit::Memory, LIMIT, &[(200, 2.0 * MIB)]);
    let mut other = report(Unit::Memory, LIMIT, &[(200, 5.0 * MIB)]);
    other.column("Table", 200).record_if_known(Measure::new("Compiled", Unit::Count), None);
    let rows = "| Row | 5.0 MiB (2.50× Isoline's) |\n| Compiled | needs Isoline |\n";
    assert!(other.markdown_against(&isoline).contains(rows));
}

#[test]
fn writing_replaces_one_section_and_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("performance.md");
    fs::write(&file, "above\n<!-- results:begin -->\n<!-- results:end -->\nbelow\n").unwrap();
    let page = Page::in_folder(folder.path().into()).unwrap();
    let mut charted = Report::new("second".into());
    charted.chart(Chart::bars("bars", "A & B", Unit::Count, [("A", 1.0), ("B", 4.0)]));
    page.write(Section::Backlog, &Report::new("old".into())).unwrap();
    page.write(Section::Start, &Report::new("first".into())).unwrap();
    page.write(Section::Backlog, &charted).unwrap();
    let text = fs::read_to_string(&file).unwrap();
    let lines: Vec<_> = text.lines().filter(|l| !l.is_empty() && !l.starts_with("<!--")).collect();
    assert_eq!(lines, ["above", "first", "![A & B](charts/bars.svg)", "second", "below"]);
    let svg = fs::read_to_string(folder.path().join("charts/bars.svg")).unwrap();
    assert!(
        svg.contains("A &amp; B") && svg.contains("width='143.8'") && svg.contains("width='575.0'")
    );
}

#[test]
fn a_page_without_markers_is_refused_before_anything_runs() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("performance.md"), "<!-- results:begin -->").unwrap();
    assert!(Page::in_folder(folder.path().into()).is_err());
    assert!(Page::in_folder(isoline_lab::tools::project_root().join("docs")).is_ok());
}
