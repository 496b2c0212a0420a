//! Tests of a request's headers.

use std::fmt::Display;

use isoline_api::httpproxy::HeaderCondition;
use isoline_base::Str;
use isoline_model::{Diagnostic, HeaderMatch, Reason, Text, Topic, ValueMatch};

use super::host::lower_case;
use super::ignored;

/// `None` if the condition tests nothing.
pub fn compile(
    written: &HeaderCondition,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Option<HeaderMatch>, Diagnostic> {
    let name = lower_case(&written.name);
    isoline_vet::match_header_name(&name).map_err(|error| fault(&name, error))?;
    let text = |text: &Str| non_empty(text, written.ignore_case);
    let mut tests = [
        (written.present.then_some(ValueMatch::Present), false),
        (written.notpresent.then_some(ValueMatch::Present), true),
        (text(&written.contains).map(ValueMatch::Contains), false),
        (text(&written.notcontains).map(ValueMatch::Contains), true),
        (text(&written.exact).map(ValueMatch::Exact), false),
        (text(&written.notexact).map(ValueMatch::Exact), true),
        (text(&written.regex).map(|regex| ValueMatch::Regex(regex.text)), false),
    ]
    .into_iter()
    .filter_map(|(value, invert)| Some((value?, invert)));

    let Some((value, invert)) = tests.next() else {
        let why = "it tests nothing; for an absent header use notpresent: true";
        warnings.push(ignored(format_args!("the condition on header {name:?}"), why));
        return Ok(None);
    };
    if tests.next().is_some() {
        let why = "give each test a condition of its own";
        warnings.push(ignored(format_args!("all but one test of header {name:?}"), why));
    }
    if let ValueMatch::Regex(regex) = &value {
        isoline_vet::regex(regex).map_err(|error| fault(&name, error))?;
    }
    let missing_as_empty = written.treat_missing_as_empty && invert && value != ValueMatch::Present;
    Ok(Some(HeaderMatch { name, value, invert, missing_as_empty }))
}

pub fn non_empty(text: &Str, ignore_case: bool) -> Option<Text> {
    (!text.is_empty()).then(|| Text { text: text.clone(), ignore_case })
}

pub fn fault(name: &str, why: impl Display) -> Diagnostic {
    let message = format_args!("header {name:?}: {why}");
    Diagnostic::new(Topic::RouteError, Reason::HeaderMatchConditionsNotValid, message)
}
