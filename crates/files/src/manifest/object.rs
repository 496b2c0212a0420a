//! Decides what a document is, and checks what the API server would have checked on the way in.

use isoline_api::record::FieldFault;
use isoline_api::{Record, decode, group_versions};
use isoline_base::{Kind, ObjectRef};

use super::compose::Consumer;
use super::node::{Node, Value};
use super::{Object, ParseError, Parsed, Reason, Warning, fields, names};

/// The `items` of what may turn out to be a list: its `kind` often comes after them.
#[derive(Default)]
pub struct Items<'a> {
    parsed: Parsed,
    error: Option<ParseError>,
    /// Those that take their kind from the list's.
    untyped: Vec<Node<'a>>,
}

impl<'a> Items<'a> {
    pub fn push(&mut self, item: Node<'a>) {
        if item.text("kind").is_none() {
            self.untyped.push(item);
        } else if self.error.is_none() {
            self.error = read_document(&item, None, &mut self.parsed).err();
        }
    }
}

/// Makes objects of values.
pub struct Reader<'p, 'a> {
    parsed: &'p mut Parsed,
    items: Option<Items<'a>>,
}

impl<'p> Reader<'p, '_> {
    pub fn new(parsed: &'p mut Parsed) -> Self {
        Self { parsed, items: None }
    }
}

impl<'a> Consumer<'a> for Reader<'_, 'a> {
    fn item(&mut self, item: Node<'a>, _end: usize) {
        self.items.get_or_insert_default().push(item);
    }

    fn root(&mut self, root: Node<'a>, _end: usize) -> Result<(), ParseError> {
        read_document(&root, self.items.take(), self.parsed)
    }
}

/// Adds the object or the list at `root` to `parsed`. `items` are those already taken from it.
pub fn read_document<'a>(
    root: &Node<'a>,
    items: Option<Items<'a>>,
    parsed: &mut Parsed,
) -> Result<(), ParseError> {
    if matches!(root.value, Value::Null) {
        return Ok(());
    }
    let kind = root.text("kind").ok_or(Reason::NotAnObject.at(root.line))?;
    let version = root.text("apiVersion").unwrap_or_default();
    let item_kind =
        kind.strip_suffix("List").filter(|it| it.is_empty() || it.parse::<Kind>().is_ok());
    let Some(item_kind) = item_kind else { return read_object(root, kind, version, parsed) };

    let mut items = items.unwrap_or_default();
    match root.get("items") {
        Some(Node { value: Value::List(rest), .. }) => {
            rest.iter().for_each(|it| items.push(it.clone()))
        }
        Some(Node { value: Value::Null, .. }) => {}
        _ => return Err(Reason::NoItems.at(root.line_of("items"))),
    }
    items.error.map_or(Ok(()), Err)?;
    parsed.objects.append(&mut items.parsed.objects);
    parsed.warnings.append(&mut items.parsed.warnings);
    for item in &items.untyped {
        if item_kind.is_empty() {
            return Err(Reason::NotAnObject.at(item.line));
        }
        read_object(item, item_kind, item.text("apiVersion").unwrap_or(version), parsed)?;
    }
    Ok(())
}

fn read_object(
    node: &Node,
    kind: &str,
    version: &str,
    parsed: &mut Parsed,
) -> Result<(), ParseError> {
    let known = kind.parse::<Kind>().ok();
    let kind = match known {
        None if names::is_unserved(version, kind) => {
            let message = format!("Isoline does not serve the kind {kind}; it is ignored");
            parsed.warnings.push(Warning {
                line: node.line_of("kind"),
                message,
                is_of_object: false,
            });
            return Ok(());
        }
        _ if names::is_foreign(version, known) => return Ok(()),
        Some(kind) => kind,
        // To ignore it would be to delete the object.
        None if names::is_misspelt(kind) => {
            return Err(Reason::UnknownKind(kind.into()).at(node.line_of("kind")));
        }
        None => return Ok(()),
    };
    if kind != Kind::ConfigMap {
        return read_known(node, kind, version, parsed);
    }
    let (node, has_authorities) = slim_config_map(node);
    let read = read_known(&node, kind, version, parsed);
    // Most are somebody else's, and must not break the file.
    if has_authorities { read } else { Ok(()) }
}

/// A ConfigMap with no entry but `ca.crt`, so that the others are not copied and their changes go
/// unnoticed, and whether it has that.
fn slim_config_map<'a>(node: &Node<'a>) -> (Node<'a>, bool) {
    const ENTRIES: [&str; 2] = ["data", "binaryData"];
    let slim = node.filter_fields(|key, field| match ENTRIES.contains(&key) {
        true => Some(field.filter_fields(|name, entry| (name == "ca.crt").then(|| entry.clone()))),
        false => Some(field.clone()),
    });
    (slim, ENTRIES.iter().any(|key| node.get(key).is_some_and(|it| it.get("ca.crt").is_some())))
}

fn read_known(
    node: &Node,
    kind: Kind,
    version: &str,
    parsed: &mut Parsed,
) -> Result<(), ParseError> {
    let json = serde_json::to_vec(node).map_err(|e| Reason::Syntax(e.to_string()).at(node.line))?;
    let decoded =
        decode(kind, &json).map_err(|e| Reason::Unnamed(e).at(node.line_of("metadata")))?;
    let name = ObjectRef::new(kind, decoded.key);
    let mut warn = |line, problem: String| {
        let message = format!("{name}: {problem}").replace(char::is_control, "\u{fffd}");
        parsed.warnings.push(Warning { line, message, is_of_object: true });
    };

    let (mut faults, mut ignored) = (Vec::new(), Vec::new());
    let versions = group_versions(kind);
    if !versions.contains(&version) {
        faults.push(FieldFault::new("apiVersion", format!("must be {}", versions.join(" or "))));
    }
    faults.extend(names::fault(&name));
    for path in fields::unknown(kind, node) {
        // Ingress v1 gains no more fields, and a misspelt `tls` or `host` must not be served.
        if kind == Kind::Ingress && path.starts_with("spec.") {
            faults.push(FieldFault::new(path, "unknown field"));
        } else {
            warn(node.line_of(&path), format!("{path}: unknown field, ignored"));
            ignored.push(path);
        }
    }
    let salvaged = (!faults.is_empty()).then(|| Box::new((decoded.record.clone(), faults.clone())));
    let record = decoded.record.with_faults(faults);
    for fault in record.faults() {
        warn(node.line_of(&fault.path), fault.to_string());
    }
    let digest = xxhash_rust::xxh3::xxh3_64_with_seed(&json, kind as u64);
    let digest = xxhash_rust::xxh3::xxh3_64_with_seed(version.as_bytes(), digest);
    parsed.objects.push(Object {
        key: name.key,
        line: node.line,
        offset: node.offset,
        names_namespace: node.get("metadata").and_then(|it| it.text("namespace")).is_some(),
        ignored,
        salvaged: salvaged.filter(|_| matches!(record, Record::Malformed(..))),
        record,
        digest,
    });
    Ok(())
}
