//! From a clue to the fields of an object that it means. Where it leads no further, the field
//! around it stands in.

use isoline_base::{Kind, ObjectRef};
use isoline_files::{Field, Outline};
use isoline_model::{Cause, Diagnostic, Reason, Topic};

use super::finding::Clue;
use super::lack::{Lack, Need, split_path};

/// One field, by its index in the outline.
#[derive(Clone, Copy)]
struct Cursor<'a> {
    fields: &'a [Field],
    index: usize,
}

/// Indexes into the fields of `outline`, which is that of `object`. Never empty.
pub fn fields(object: &ObjectRef, outline: &Outline, clue: &Clue) -> Vec<usize> {
    let root = Cursor { fields: &outline.fields, index: 0 };
    let found = match clue {
        Clue::Path(path) => root.toward(path),
        Clue::IngressPath(number) => {
            let is_path = |it: &Cursor| it.path().ends_with(']') && it.list_name() == "paths";
            root.within().filter(is_path).nth(*number).map_or(root, |it| it.step("path"))
        }
        Clue::Class => {
            let annotation =
                |domain| root.child(&format!("metadata.annotations.{domain}/ingress.class"));
            let annotated = ["projectcontour.io", "kubernetes.io"].into_iter().find_map(annotation);
            annotated.unwrap_or_else(|| root.toward("spec.ingressClassName"))
        }
        Clue::Message(diagnostic) => by_message(object, root, diagnostic),
        Clue::Reference(path, lack) => {
            let scope = root.toward(path);
            let all: Vec<_> = scope.within().filter_map(|it| reference(it, lack)).collect();
            return if all.is_empty() { vec![scope.index] } else { all };
        }
    };
    vec![found.index]
}

/// The field that names what is lacking, if `field` refers to its target.
fn reference(field: Cursor<'_>, Lack { target, need }: &Lack) -> Option<usize> {
    let value = field.value()?;
    let (namespace, name) = value.split_once('/').map_or((None, value), |it| (Some(it.0), it.1));
    if target.key.name != name {
        return None;
    }
    let holder = field.parent();
    let holders: &[&str] = match target.kind {
        Kind::Service => &["services", "service", "backendRefs", "backendRef", "targetRefs"],
        Kind::Secret => &["certificateRefs", "caCertificateRefs", "clientCertificateRef"],
        Kind::ConfigMap => &["caCertificateRefs"],
        Kind::HttpProxy => &["includes", "include"],
        Kind::ExtensionService => &["extensionRef"],
        _ => &["parametersRef"],
    };
    let fits = match field.list_name() {
        "secretName" | "caSecret" | "crlSecret" => target.kind == Kind::Secret,
        "name" => holders.contains(&holder.list_name()),
        _ => false,
    };
    let namespace = namespace.or(holder.child("namespace").and_then(Cursor::value));
    if !fits || namespace.is_some_and(|it| target.key.namespace != it) {
        return None;
    }
    let Need::Port { port, .. } = need else { return Some(field.index) };
    let written = ["port", "healthPort"].into_iter().filter_map(|name| holder.child(name));
    let mut ports = written.flat_map(|it| [it].into_iter().chain(it.within()));
    ports.find(|it| it.value() == Some(port)).map(|it| it.index)
}

/// A message goes from the general to the particular, in clauses that name fields or quote values.
fn by_message<'a>(object: &ObjectRef, root: Cursor<'a>, fault: &Diagnostic) -> Cursor<'a> {
    let (path, text) = split_path(&fault.message);
    let start = if path.is_empty() { root } else { root.toward(path) };
    let start = usual_field(object.kind, start, fault).unwrap_or(start);
    let found = text.split(": ").take(3).fold(start, |scope, clause| {
        numbered(scope, clause)
            .or_else(|| quoted(scope, clause))
            .or_else(|| named(scope, clause))
            .unwrap_or(scope)
    });
    if found.index == 0 { root.step("spec") } else { found }
}

/// Where faults of this sort are, though their messages do not say.
fn usual_field<'a>(kind: Kind, scope: Cursor<'a>, fault: &Diagnostic) -> Option<Cursor<'a>> {
    let name = match fault.reason {
        _ if kind == Kind::Ingress => return None,
        Reason::DuplicateVhost | Reason::RootProxyNotAllowedInNamespace => "virtualhost.fqdn",
        Reason::PathMatchConditionsNotValid
        | Reason::HeaderMatchConditionsNotValid
        | Reason::QueryParameterMatchConditionsNotValid
        | Reason::DuplicateMatchConditions => "conditions",
        Reason::IncludeCreatesCycle => "includes",
        Reason::JWTProviderNotDefined => "jwtVerificationPolicy",
        Reason::Condition(Cause::NoMatchingListenerHostname | Cause::HostnameConflict) => {
            "hostnames"
        }
        Reason::Condition(Cause::NoMatchingParent | Cause::NotAllowedByListeners) => "parentRefs",
        _ if kind == Kind::HttpProxy && fault.topic == Topic::TLSError => "virtualhost.tls",
        _ => return None,
    };
    if scope.index == 0 { scope.step("spec") } else { scope }.child(name)
}

/// As in `rule 2 (shop)`, `match 0`, `listener https`, `on Gateway edge` and `Secret shop/tls is`.
fn numbered<'a>(scope: Cursor<'a>, clause: &str) -> Option<Cursor<'a>> {
    let words: Vec<_> = clause.split(' ').collect();
    let with_name = |list: Cursor<'a>, name: &str| {
        list.children().find(|item| item.child("name").and_then(Cursor::value) == Some(name))
    };
    match words[..] {
        ["rule", number, ..] => scope.child(&format!("spec.rules[{number}]")),
        ["match", number] => scope.child(&format!("matches[{number}]")),
        ["listener", name] => with_name(scope.child("spec.listeners")?, name),
        ["on", _, name] => with_name(scope, name),
        ["Secret" | "Service" | "ExtensionService" | "HTTPProxy" | "ConfigMap", key, ..] => {
            let (namespace, name) = key.split_once('/')?;
            let target =
                ObjectRef::new(words[0].parse().ok()?, isoline_base::Key::new(namespace, name));
            let lack = Lack { target, need: Need::Object };
            let index = scope.within().find_map(|it| reference(it, &lack))?;
            Some(Cursor { index, ..scope })
        }
        _ => None,
    }
}

/// The field whose value `clause` quotes. A name stands for what it names.
fn quoted<'a>(scope: Cursor<'a>, clause: &str) -> Option<Cursor<'a>> {
    let text = clause.get(clause.find('"')?..=clause.rfind('"')?)?;
    let text: String = serde_json::from_str(text).ok()?;
    let found =
        scope.within().find(|it| it.value().is_some_and(|it| it.eq_ignore_ascii_case(&text)))?;
    Some(if found.list_name() == "name" { found.parent() } else { found })
}

/// The shallowest field that the first fitting word of `clause` names.
fn named<'a>(scope: Cursor<'a>, clause: &str) -> Option<Cursor<'a>> {
    const PLAIN_WORDS: [&str; 7] = ["name", "host", "path", "service", "header", "kind", "spec"];
    let words = clause.split([' ', ',']).filter(|it| it.len() > 2 && !PLAIN_WORDS.contains(it));
    words.take(8).find_map(|word| {
        let is_named = |it: &Cursor| {
            it.path().strip_suffix(word).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
        };
        scope.within().filter(is_named).min_by_key(|it| it.path().matches(['.', '[']).count())
    })
}

impl<'a> Cursor<'a> {
    fn path(self) -> &'a str {
        &self.fields[self.index].path
    }

    fn value(self) -> Option<&'a str> {
        self.fields[self.index].value.as_deref()
    }

    /// Its key, or that of the list that it is an item of.
    fn list_name(self) -> &'a str {
        let last = self.path().rsplit('.').next().unwrap_or_default();
        last.split('[').next().unwrap_or(last)
    }

    /// Every field below it, in the order of the outline.
    fn within(self) -> impl Iterator<Item = Self> {
        (self.index + 1..self.fields[self.index].end).map(move |index| Self { index, ..self })
    }

    fn children(self) -> impl Iterator<Item = Self> {
        let inside =
            move |index| (index < self.fields[self.index].end).then_some(Self { index, ..self });
        std::iter::successors(inside(self.index + 1), move |it| inside(self.fields[it.index].end))
    }

    fn parent(self) -> Self {
        let index = self.fields[..self.index].iter().rposition(|it| it.end > self.index);
        Self { index: index.unwrap_or(0), ..self }
    }

    /// The field at the whole `path`, or the nearest around it.
    fn toward(self, path: &str) -> Self {
        let leads = |it: &Self| {
            path.strip_prefix(it.path())
                .is_some_and(|it| it.is_empty() || it.starts_with(['.', '[']))
        };
        // Keys may hold dots themselves, so the longest that fits is taken.
        let next = self.children().filter(leads).max_by_key(|it| it.path().len());
        next.map_or(self, |next| next.toward(path))
    }

    fn child(self, rest: &str) -> Option<Self> {
        let path = [self.path(), rest].join(".");
        let path = path.trim_start_matches('.');
        Some(self.toward(path)).filter(|it| it.path() == path)
    }

    fn step(self, rest: &str) -> Self {
        self.child(rest).unwrap_or(self)
    }
}
