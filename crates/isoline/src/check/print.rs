//! The answer for people.

use super::contour::Difference;
use super::excerpt::Excerpt;
use super::finding::Severity;
use super::memory::Memory;
use super::report::{Location, Outcome, Placed, Report, Summary};
use crate::terminal::{Line, Screen, Style, Table, counted};

pub fn report(report: &Report, screen: &mut Screen) {
    report.findings.iter().for_each(|it| finding(it, screen));
    if let Some(migration) = &report.migration {
        differences(&migration.differences, screen);
        memory(&migration.memory, screen);
    }
    screen.gap();
    screen.line(summary(report));
}

fn finding(finding: &Placed, screen: &mut Screen) {
    let Placed { severity, code, message, help, location, related } = finding;
    let style = match severity {
        Severity::Error => Style::Bad,
        Severity::Warning => Style::Warning,
        Severity::Note => Style::Accent,
    };
    let lines = related.iter().map(|it| &it.location).chain([location]).filter_map(|it| it.line);
    let margin = " ".repeat(lines.max().map_or(1, |line| line.to_string().len()) + 1);
    let object = location.object.as_ref().map(|it| format!("{}: ", it.0)).unwrap_or_default();
    screen.gap();
    let title = style.of(format_args!("{severity}[{code}]"));
    screen.line(title.with(Style::Strong, format_args!(": {object}{message}")));
    place(location, &margin, Some(style), screen);
    for other in related {
        let object = other.location.object.as_ref().map(|it| it.0.to_string()).unwrap_or_default();
        screen.line(
            Style::Faint
                .of(format_args!("{margin} = "))
                .plain(other.label)
                .plain(" ")
                .plain(object),
        );
        place(&other.location, &margin, None, screen);
    }
    if let Some(help) = help {
        screen.line(
            Style::Faint.of(format_args!("{margin} = ")).with(Style::Good, "help: ").plain(help),
        );
    }
}

/// With a `style`, the excerpt has its context and is underlined.
fn place(location: &Location, margin: &str, style: Option<Style>, screen: &mut Screen) {
    let Location { field, file, line, template, excerpt, .. } = location;
    let file = file.as_ref().map(|file| line.map_or(file.clone(), |line| format!("{file}:{line}")));
    let template = template.as_ref().map(|name| format!("from {name}"));
    let parts: Vec<_> = [&file, &template, field].into_iter().flatten().cloned().collect();
    if !parts.is_empty() {
        screen.line(Style::Faint.of(format_args!("{margin}--> ")).plain(parts.join("  ")));
    }
    let (Some(Excerpt { before, text, mark }), Some(line)) = (excerpt, line) else { return };
    let numbered = |number: usize, text: &str| {
        Style::Faint.of(format_args!("{number:>0$} | ", margin.len())).plain(text)
    };
    for (text, number) in before.iter().zip(line - before.len()..).filter(|_| style.is_some()) {
        screen.line(numbered(number, text));
    }
    screen.line(numbered(*line, text));
    if let Some(style) = style {
        let [indent, width] = [0..mark.start, mark.clone()].map(|it| Line::from(&text[it]).width());
        let gutter = Style::Faint.of(format_args!("{margin} | ")).plain(" ".repeat(indent));
        screen.line(gutter.with(style, "^".repeat(width.max(1))));
    }
}

fn differences(all: &[Difference], screen: &mut Screen) {
    screen.gap();
    screen.line(Style::Strong.of("Differences from Contour v1.33"));
    if all.is_empty() {
        screen.line("  None found.");
    }
    for same in all.chunk_by(|a, b| a.code == b.code) {
        let Difference { code, group, case, contour, isoline, .. } = &same[0];
        screen.gap();
        let style = if *group == "access" { Style::Warning } else { Style::Accent };
        screen.line(
            style.of(format_args!("{group}[{code}]")).with(Style::Strong, format_args!(": {case}")),
        );
        let mut table = Table::default().indent(2);
        table.row([Style::Faint.of("Contour"), (*contour).into()]);
        table.row([Style::Faint.of("Isoline"), (*isoline).into()]);
        for (index, Difference { object, field, .. }) in same.iter().enumerate() {
            let label = Style::Faint.of(if index == 0 { "Where" } else { "" });
            let object = object.as_ref().map_or("the configuration".into(), |it| it.0.to_string());
            let field = field.as_ref().map(|field| format!("  {field}")).unwrap_or_default();
            table.row([label, Line::from(object).with(Style::Faint, field)]);
        }
        screen.table(table);
    }
}

fn memory(memory: &Memory, screen: &mut Screen) {
    let Memory { hosts, tls_hosts, clusters, estimates, stream_bytes_per_envoy } = memory;
    let mebibytes = |bytes: &u64| format!("{} MiB", bytes.div_ceil(1 << 20));
    let (hosts, clusters) = (counted(*hosts, "host"), counted(*clusters, "cluster"));
    screen.gap();
    let title = Style::Strong.of("Estimated memory");
    screen.line(title.plain(format_args!(" for {hosts} ({tls_hosts} with TLS) and {clusters}")));
    let headings = ["LAYOUT", "STATISTICS", "EACH REPLICA", "ITS PEAK", "EACH ENVOY"];
    let mut table = Table::new(headings).indent(2).right(2).right(3).right(4);
    for it in estimates {
        let sizes = [&it.replica_bytes, &it.replica_peak_bytes, &it.envoy_bytes].map(mebibytes);
        table.row([it.layout.to_owned(), it.statistics.to_owned()].into_iter().chain(sizes));
    }
    screen.table(table);
    screen.line("  Envoy's figure is for one worker and no traffic.");
    if *stream_bytes_per_envoy >= 1 << 20 {
        let each = mebibytes(stream_bytes_per_envoy);
        screen.line(format!(
            "  Each Envoy that keeps Contour's bootstrap adds {each} to its replica."
        ));
    }
}

fn summary(report: &Report) -> Line {
    let Summary { objects, files, server, errors, warnings, notes } = &report.summary;
    let verdict = match report.result {
        Outcome::Valid => Style::Good.of("Valid"),
        Outcome::Faults => Style::Bad.of("Not valid"),
        Outcome::Unreadable => Style::Bad.of("Some input cannot be read"),
    };
    let counts = [(*errors, "error"), (*warnings, "warning"), (*notes, "note")].into_iter();
    let counts: Vec<_> = counts.filter(|it| it.0 > 0).map(|it| counted(it.0, it.1)).collect();
    let counts = if counts.is_empty() { "no faults".into() } else { counts.join(", ") };
    let source = server.clone().unwrap_or_else(|| counted(*files, "file"));
    verdict.plain(format_args!(": {counts} in {} from {source}.", counted(*objects, "object")))
}
