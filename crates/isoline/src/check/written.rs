//! What is wrong with the input before any of it is compiled.

use isoline_api::record::FieldFault;
use isoline_base::{Kind, ObjectRef};
use isoline_files::{FileError, ParseError, Reason, known_fields};
use strum::VariantArray;

use super::finding::{Finding, Severity, Spot, UNREADABLE};
use super::inventory::Inventory;
use super::spelling::{Speller, few};
use crate::terminal::counted;
use crate::world::World;

const UNKNOWN: &str = "unknown field";

pub fn findings(world: &World, inventory: &Inventory) -> Vec<Finding> {
    let mut found: Vec<_> = world.broken.iter().map(|(file, it)| unreadable(*file, it)).collect();
    for (index, file) in world.files.iter().enumerate() {
        found.extend(file.warnings.iter().filter(|it| !it.is_of_object).map(|it| {
            let spot = Spot::File(index, Some(it.line));
            Finding::new(Severity::Warning, "KindNotServed", spot, &it.message)
        }));
    }
    let mut others = 0;
    for (object, entry) in inventory.admitted() {
        let is_others = is_of_another_controller(world, object);
        others += usize::from(is_others);
        if !is_others || world.server.is_none() {
            found.extend(entry.faults.iter().map(|fault| field(object, fault)));
            found.extend(entry.ignored.iter().map(|path| unknown(Severity::Warning, object, path)));
        }
    }
    found.extend(inventory.overridden.iter().map(|(object, origin)| {
        let spot = Spot::field(object, "metadata.name");
        Finding::new(
            Severity::Warning,
            "DefinedTwice",
            spot,
            "it is defined twice; this one counts",
        )
        .related("overrides", Spot::Overridden(object.clone(), *origin))
        .help("rename one of them, or remove it")
    }));
    found.extend(left_out(world, inventory, others));
    found
}

/// Whether it is an object of Gateway API that the compiler takes no interest in.
pub fn is_of_another_controller(world: &World, object: &ObjectRef) -> bool {
    let is_judged =
        object.kind.is_route() || matches!(object.kind, Kind::Gateway | Kind::ListenerSet);
    is_judged && !world.verdicts.contains_key(object)
}

fn left_out(world: &World, inventory: &Inventory, of_others: usize) -> Vec<Finding> {
    let remark =
        |severity, code, message: &str| Finding::new(severity, code, Spot::Nowhere, message);
    let mut found: Vec<_> = world
        .config
        .warnings
        .iter()
        .map(|it| remark(Severity::Note, "Configuration", it))
        .collect();
    found.extend(world.denied.iter().map(|kind| {
        let message = format!("{kind} may not be listed, so all of that kind count as absent");
        remark(Severity::Warning, "NotPermitted", &message)
            .help(format_args!("allow `list` on {}", isoline_api::plural(*kind)))
    }));
    if of_others > 0 {
        let objects = counted(of_others, "object");
        let message =
            format!("not compiled: {objects} of Gateway API, for no Gateway of Isoline's");
        let help = "--gateway-controller-name or `gateway.gatewayRef` says which are Isoline's";
        found.push(remark(Severity::Note, "NotChecked", &message).help(help));
    }
    let is_piped = world.config.from.iter().any(|path| path.as_os_str() == "-");
    if is_piped && world.broken.is_empty() && world.files.iter().all(|file| file.text.is_empty()) {
        let help = "the command that writes to it may have failed";
        found.push(remark(Severity::Error, UNREADABLE, "standard input is empty").help(help));
    } else if inventory.len() == 0 && world.broken.is_empty() {
        let message = "the input has no object of a kind that Isoline reads";
        let help = "in a folder, only files that end in .yaml, .yml or .json are read";
        found.push(remark(Severity::Warning, "NothingToCheck", message).help(help));
    }
    found
}

fn unreadable(file: usize, error: &FileError) -> Finding {
    let FileError::Parse(ParseError { line, reason }) = error else {
        return Finding::new(Severity::Error, UNREADABLE, Spot::File(file, None), error);
    };
    let text = reason.to_string();
    let (message, help) = text.split_once("; ").map_or((&*text, None), |it| (it.0, Some(it.1)));
    let mut finding =
        Finding::new(Severity::Error, UNREADABLE, Spot::File(file, Some(*line)), message);
    let meant = match reason {
        Reason::UnknownKind(kind) => {
            Speller::new().nearest(kind, Kind::VARIANTS.iter().map(Into::into))
        }
        _ => None,
    };
    let help = help.or_else(|| remedy_for_document(reason));
    finding.help = meant.map(|kind| format!("did you mean `{kind}`?")).or(help.map(Into::into));
    finding
}

fn remedy_for_document(reason: &Reason) -> Option<&'static str> {
    Some(match reason {
        Reason::NotAnObject => {
            "if this is no manifest, keep it out of the paths; pipe in what Helm or kustomize makes"
        }
        Reason::Syntax(message) if message.contains("unknown anchor") => {
            "an alias needs its anchor earlier in the same document"
        }
        Reason::Syntax(message) if message.contains("block") => {
            "check the indentation of this line, and of the one before it"
        }
        _ => return None,
    })
}

fn field(object: &ObjectRef, FieldFault { path, message }: &FieldFault) -> Finding {
    if &**message == UNKNOWN {
        return unknown(Severity::Error, object, path);
    }
    let spot = Spot::field(object, &**path);
    let mut finding =
        Finding::new(Severity::Error, "FieldNotValid", spot, format_args!("{path}: {message}"));
    finding.help = remedy(message);
    finding
}

fn remedy(message: &str) -> Option<String> {
    let choice = message.strip_prefix("must be one of ").and_then(|it| it.split_once(", not "));
    if let Some((listed, written)) = choice {
        let written = written.trim_matches('"');
        let holding = || listed.split(", ").find(|it| !written.is_empty() && it.contains(written));
        let meant = Speller::new().nearest(written, listed.split(", ")).or_else(holding)?;
        return Some(format!("did you mean `{meant}`?"));
    }
    let has = |part| message.contains(part);
    let help = if has("must be an integer, not a string") || has("expected an integer") {
        "write a number, without quotes"
    } else if has("must be a list") || has("expected a sequence") {
        "start each item with `- `"
    } else if has("must be a string, not") || has("expected a string") {
        "put the value in quotes"
    } else if has("must be true or false") {
        "write it without quotes"
    } else if has("is required") {
        "add it"
    } else if has("must be a DNS") {
        "use lower-case letters, digits and hyphens"
    } else if has("must be base64") {
        "encode it, or move it to `stringData`"
    } else {
        return None;
    };
    Some(help.into())
}

fn unknown(severity: Severity, object: &ObjectRef, path: &str) -> Finding {
    let (parent, name) = path.rsplit_once('.').unwrap_or(("", path));
    let message = match severity {
        Severity::Error => format!("unknown field `{name}`"),
        _ => format!("unknown field `{name}`, which is ignored"),
    };
    let known = known_fields(object.kind, parent);
    let meant = Speller::new().nearest(name, known.iter().copied());
    let help = (meant.map(|meant| format!("did you mean `{meant}`?")))
        .or_else(|| misplaced(object.kind, parent, name))
        .or_else(|| few(known.iter().copied()).map(|all| format!("the fields here are {all}")))
        .unwrap_or_else(|| {
            format!("remove it; `kubectl explain {}` lists the fields", object.kind)
        });
    Finding::new(severity, "UnknownField", Spot::field(object, path), message).help(help)
}

/// Where a field called `name` belongs, if that is above `parent` or just below it.
fn misplaced(kind: Kind, parent: &str, name: &str) -> Option<String> {
    let above = parent.rmatch_indices('.').map(|(end, _)| parent[..end].to_owned());
    let join = |field: &str| [parent, field].join(".").trim_start_matches('.').to_owned();
    let below = known_fields(kind, parent).into_iter().map(join);
    let home = above.chain(below).find(|path| known_fields(kind, path).contains(&name))?;
    Some(format!("`{name}` belongs under `{home}`; check its indentation"))
}
