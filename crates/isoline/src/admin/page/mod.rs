//! The page at `/` of the debug port. It has no script and loads nothing, and `maud` escapes every
//! name and message.

mod chart;
mod explain;
mod fleet;
mod hosts;

use http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, X_CONTENT_TYPE_OPTIONS};
use http::{HeaderValue, Response, StatusCode};
use maud::{DOCTYPE, Markup, PreEscaped, html};

use self::fleet::Fleet;
use super::{Admin, Body, respond};
use crate::status::report::{Envoy, Report};
use crate::terminal::{clean, counted};

const STYLE: &str = include_str!("style.css");
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; \
                      form-action 'self'; base-uri 'none'; frame-ancestors 'none'";
/// A whole fleet may have the same fault.
const MOST_PROBLEMS: usize = 6;

/// `query` has the search and the explain form's fields.
pub(super) async fn page(admin: &Admin, query: &str) -> Response<Body> {
    let report = tokio::task::block_in_place(|| admin.report());
    let fleet = Fleet::new(&report, &admin.outlook);
    let inquirer = &admin.inquirer;
    let (hosts, answer) =
        tokio::join!(hosts::Search::run(inquirer, query), explain::section(inquirer, query));
    let of_envoys = report.envoys.iter().flat_map(Envoy::problems);
    let problems: Vec<_> = fleet.problems().chain(hosts.problem()).chain(of_envoys).collect();
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "Isoline" }
                link rel="icon" href="data:,";
                style { (PreEscaped(STYLE)) }
            }
            body {
                (heading(fleet.own_name(), &report))
                (summary(&problems, hosts.all_clear(), &report))
                div.pair { (fleet.section()) (chart::section(&admin.outlook.propagation.periods())) }
                (answer)
                (hosts.section())
                (fleet::envoys(&report))
            }
        }
    };
    let mut response = respond(StatusCode::OK, "text/html; charset=utf-8", page.into_string());
    let headers = [
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (CACHE_CONTROL, "no-store"),
    ];
    response.headers_mut().extend(headers.map(|(name, it)| (name, HeaderValue::from_static(it))));
    response
}

fn heading(name: &str, report: &Report) -> Markup {
    html! {
        header {
            h1 { a href="/" { "Isoline" } }
            span.faint {
                (text(name)) " · version " (report.version)
                @if report.leader { " · leader" }
                " · " (jiff::Timestamp::now().strftime("%H:%M:%S UTC"))
            }
        }
    }
}

fn summary(problems: &[String], all_clear: &str, report: &Report) -> Markup {
    html! {
        ul #summary .(if problems.is_empty() { "well" } else { "unwell" }) {
            @for problem in problems.iter().take(MOST_PROBLEMS) { li { (text(problem)) } }
            @match problems.len() {
                0 => { li { (all_clear) " " (counted(report.envoys.len(), "Envoy")) " up to date on this replica." } }
                all if all > MOST_PROBLEMS => { li { "and " (all - MOST_PROBLEMS) " more" } }
                _ => {}
            }
        }
    }
}

/// Spells out the characters that would hide or reorder their neighbours.
fn text(value: impl ToString) -> String {
    clean(&value.to_string()).into_owned()
}

/// This page, with `pairs` as its query and scrolled to `section`.
fn link<const N: usize>(pairs: [(&str, &str); N], section: &str) -> String {
    let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
    format!("/?{query}#{section}")
}
