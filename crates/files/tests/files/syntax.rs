use isoline_api::Record;
use isoline_files::{ParseError, Reason, parse};

use crate::harness::service;

fn records(bytes: impl AsRef<[u8]>) -> Vec<(String, Record)> {
    let parsed = parse(bytes.as_ref()).unwrap();
    assert_eq!(parsed.warnings, []);
    parsed.objects.into_iter().map(|it| (it.key.to_string(), it.record)).collect()
}

fn error(bytes: impl AsRef<[u8]>) -> (usize, Reason) {
    let ParseError { line, reason } = parse(bytes.as_ref()).unwrap_err();
    (line, reason)
}

#[test]
fn every_way_to_write_two_objects_gives_the_same_records() {
    let (a, b) = (service("a", 80), service("b", 80));
    let yaml = format!("{a}{b}");
    let untyped =
        |name| format!(r#""metadata":{{"name":"{name}"}},"spec":{{"ports":[{{"port":80}}]}}"#);
    let json = |name| format!(r#"{{"apiVersion":"v1","kind":"Service",{}}}"#, untyped(name));
    let expected = records(&yaml);
    assert_eq!(expected.len(), 2);
    for text in [
        yaml.replace('\n', "\r\n"),
        yaml.replace('\n', "\r"),
        yaml.replace("80", "0x50"),
        yaml.replace("80", "0120"),
        yaml.replace("80", "80.0"),
        yaml.replace("80", "!!int '80'"),
        format!("\u{feff}{a}\u{feff}{b}"),
        format!("%YAML 1.1\n{a}...\n%YAML 1.2\n{b}...\n"),
        format!("# top\n---\n---\nnull\n{a}--- # nothing\n{b}---"),
        format!("{}{}", json("a"), json("b")),
        format!("{}\n{}\n", json("a"), json("b")).replace(',', ",\n\t").replace(':', ":\t"),
        format!("{}\n---\n{}\n", json("a"), json("b")),
        format!(r#"{{"apiVersion":"v1","items":[{},{}],"kind":"List"}}"#, json("a"), json("b")),
        format!("kind: List\nitems:\n- {}\n- {{kind: List, items: [{}]}}", json("a"), json("b")),
        format!(
            "items: [{{{}}}, {{{}}}]\nkind: ServiceList\napiVersion: v1",
            untyped("a"),
            untyped("b")
        ),
        format!(
            "kind: List\nitems:\n- &a {}\n- metadata: {{name: b}}\n  <<: [*a, {{spec: 1}}]",
            json("a")
        ),
    ] {
        assert_eq!(records(&text), expected, "{text}");
    }
    for mark in ["", "\u{feff}"] {
        for unit in [u16::to_le_bytes, u16::to_be_bytes] {
            let bytes: Vec<_> = format!("{mark}{yaml}").encode_utf16().flat_map(unit).collect();
            assert_eq!(records(bytes), expected);
        }
    }
}

#[test]
fn a_manifest_may_be_empty() {
    for text in
        ["", "\n", "# nothing\n", "---\n...\n", "kind: List\nitems: []", "kind: List\nitems:"]
    {
        assert_eq!(records(text), []);
    }
}

#[test]
fn dashes_within_a_value_do_not_end_a_document() {
    let text = "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\nstringData:\n  tls.key: |\n    -----BEGIN\n    ---\n";
    let [(_, Record::Secret(secret))] = &records(text)[..] else { panic!() };
    assert_eq!(secret.private_key.as_ref().unwrap(), "-----BEGIN\n---\n");
}

#[test]
fn objects_and_errors_have_their_lines() {
    let first = service("a", 1);
    let parsed = parse(format!("{first}{first}").as_bytes()).unwrap();
    assert_eq!(parsed.objects.iter().map(|it| it.line).collect::<Vec<_>>(), [2, 8]);
    assert!(matches!(error(format!("{first}---\na: b\nc: d: e\n")), (9, Reason::Syntax(_))));
    assert_eq!(error(format!("{first}kind: Secret\n")), (7, Reason::DuplicateKey("kind".into())));
    assert_eq!(error(format!("{first}---\nspec: {{}}\n")), (8, Reason::NotAnObject));
    assert_eq!(error("kind: List\nitems:\n- kind: Pod\n- 3\n"), (4, Reason::NotAnObject));
    assert_eq!(error("kind: List\nitem: []\n"), (1, Reason::NoItems));
    assert!(matches!(error(format!("{first}{}", service("12", 1))), (10, Reason::Unnamed(_))));
    assert_eq!(error([first.as_bytes(), b"# caf\xe9\n"].concat()), (7, Reason::Encoding));
    assert_eq!(error(format!("{first}---\nspec: {{}}\n").replace('\n', "\r")).0, 8);
    assert_eq!(error(format!("{first}\0\0\0")), (7, Reason::Encoding));
}

#[test]
fn what_pasting_leaves_behind_is_named() {
    for (text, cause) in [
        ("kind:\u{a0}Service\n", "no-break space"),
        ("// routes\n{\"kind\": \"List\"}", "no comments"),
        ("kind: Service\nmetadata:\n\tname: a\n", "a tab"),
        ("kind: Service\nmetadata:\n  name: {{ .Values.name }}\n", "helm template"),
        ("<<<<<<< HEAD\nkind: Service\n=======\n", "merge conflict"),
        ("```yaml\nkind: List\n```\n", "Markdown fence"),
    ] {
        assert!(error(text).1.to_string().contains(cause), "{text}");
    }
}

#[test]
fn no_error_quotes_a_secret() {
    for value in
        ["\"hunter2", "hunter2: x: y", "*hunter2", "!!int hunter2", "[hunter2", "{[hunter2]: 1}"]
    {
        let text = format!(
            "apiVersion: v1\nkind: Secret\nmetadata: {{name: a}}\ndata:\n  tls.key: {value}\n"
        );
        let error = parse(text.as_bytes()).unwrap_err();
        assert!(!format!("{error} {error:?}").contains("hunter2"), "{error}");
    }
}

#[test]
fn nesting_and_aliases_are_bounded() {
    let nested = |depth, inner: &str| format!("{}{inner}{}", "[".repeat(depth), "]".repeat(depth));
    assert_eq!(records(format!("kind: Other\na: {}", nested(63, "1"))), []);
    assert_eq!(error(format!("kind: Other\na: {}", nested(64, "1"))).1, Reason::TooDeep);
    assert_eq!(error("[".repeat(10_000)), (1, Reason::TooDeep));
    let through_alias = format!("kind: Other\na: &a {}\nb: {}", nested(40, "1"), nested(40, "*a"));
    assert_eq!(error(through_alias), (3, Reason::TooDeep));
    let doubling: String =
        (1..40).map(|n| format!("k{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)).collect();
    assert_eq!(error(format!("kind: Other\nk0: &a0 x\n{doubling}")).1, Reason::TooManyAliases);
    assert!(matches!(error("kind: Other\na: &a [*a]"), (2, Reason::Syntax(_))));
}

#[test]
fn no_damage_to_a_manifest_causes_a_panic_or_a_line_outside_it() {
    let sound = format!(
        "{}---\nkind: List\nitems:\n- &a {{kind: HTTPProxy, metadata: {{name: é}}}}\n- <<: *a\n",
        service("a", 1)
    );
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..3000 {
        let mut bytes = sound.clone().into_bytes();
        for _ in 0..3 {
            let at = random.usize(..bytes.len());
            bytes[at] = random.choice(*b"\n\t -:,[]{}&*!|>%#?\"'0x").unwrap();
        }
        if let Err(error) = parse(&bytes) {
            assert!((1..=bytes.split(|it| *it == b'\n').count() + 1).contains(&error.line));
        }
    }
}
