//! Header modifiers. Their values are literal.

use std::collections::BTreeSet;

use isoline_api::gateway::{Header, HeaderModifier};
use isoline_base::Str;
use isoline_model::{HeaderEdits, HeaderValue, HostRewrite, ValuePart};

use crate::gateway::backend::Fault;
use crate::policy::headers::{HeaderError, check_name, literal_host};
use crate::policy::host::lower_case;

pub(super) fn of_request(
    written: &HeaderModifier,
) -> Result<(HeaderEdits, Option<HostRewrite>), Fault> {
    edits(written).map_err(Fault::unsupported)
}

pub(super) fn of_response(written: &HeaderModifier) -> Result<HeaderEdits, Fault> {
    match of_request(written)? {
        (edits, None) => Ok(edits),
        (_, Some(_)) => Err(Fault::unsupported(HeaderError::Host)),
    }
}

/// The effect of `first` and then `second`.
pub(super) fn in_turn(first: &HeaderEdits, second: &HeaderEdits) -> HeaderEdits {
    let lasts = |name: &Str| {
        !second.remove.contains(name) && second.set.iter().all(|(other, _)| other != name)
    };
    let join = |first: &[(Str, HeaderValue)], second: &[(Str, HeaderValue)]| {
        sorted(first.iter().filter(|(name, _)| lasts(name)).chain(second).cloned().collect())
    };
    let remove: BTreeSet<_> = first.remove.iter().chain(&second.remove).cloned().collect();
    HeaderEdits {
        set: join(&first.set, &second.set),
        add: join(&first.add, &second.add),
        remove: remove.into_iter().collect(),
    }
}

fn edits(written: &HeaderModifier) -> Result<(HeaderEdits, Option<HostRewrite>), HeaderError> {
    let mut seen = BTreeSet::new();
    let valued = written.set.iter().chain(&written.add).map(|header| &header.name);
    if let Some(name) = valued.chain(&written.remove).find(|name| !seen.insert(lower_case(name))) {
        return Err(HeaderError::Repeated(name.clone()));
    }
    let (host, set): (Vec<_>, Vec<_>) =
        written.set.iter().partition(|header| header.name.eq_ignore_ascii_case("host"));
    let remove: BTreeSet<_> = written.remove.iter().map(lower_case).collect();
    remove.iter().try_for_each(check_name)?;
    let edits = HeaderEdits {
        set: sorted(set.into_iter().map(literal).collect::<Result<_, _>>()?),
        add: sorted(written.add.iter().map(literal).collect::<Result<_, _>>()?),
        remove: remove.into_iter().collect(),
    };
    Ok((edits, host.first().map(|header| literal_host(&header.value)).transpose()?))
}

fn literal(header: &Header) -> Result<(Str, HeaderValue), HeaderError> {
    let name = lower_case(&header.name);
    check_name(&name)?;
    isoline_vet::header_value(&header.value)
        .map_err(|error| HeaderError::Refused(header.name.clone(), error.to_string()))?;
    Ok((name, HeaderValue([ValuePart::Literal(header.value.clone())].into())))
}

/// Keeps the order of one name's values.
fn sorted(mut headers: Vec<(Str, HeaderValue)>) -> Box<[(Str, HeaderValue)]> {
    headers.sort_by(|(a, _), (b, _)| a.cmp(b));
    headers.into()
}
