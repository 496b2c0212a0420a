//! Files as people save them give the findings of a clean file, on the right lines.

use isoline_lab::{Cluster, Value, isolated, json};

use super::{input, report, rows};

const WHAT: [&str; 5] = ["/code", "/object/name", "/field", "/message", "/help"];
const WHERE: [&str; 2] = ["/line", "/excerpt"];

fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(unit).collect()
}

#[test]
fn encodings_and_line_ends_move_no_finding() {
    isolated(async |lab| {
        for (name, code) in [("fields.yaml", 1), ("broken.yaml", 2)] {
            let clean = format!("# Café ☕ 𝄞\n{}", input(name)?);
            let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
            lab.write("saved.yaml", &clean)?;
            let expected = report(&lab, "services.yaml saved.yaml", code).await?;
            for (form, bytes) in [
                ("a mark", format!("\u{feff}{clean}").into_bytes()),
                ("a mark on each document", clean.replace("\n---", "\n\u{feff}---").into()),
                ("CRLF", clean.replace('\n', "\r\n").into()),
                ("CR", clean.replace('\n', "\r").into()),
                ("PowerShell's UTF-16", utf16(&windows, u16::to_le_bytes)),
                ("UTF-16 with no mark", utf16(&clean, u16::to_be_bytes)),
                ("no last line end", clean.trim_end().into()),
            ] {
                lab.write("saved.yaml", bytes)?;
                let found = report(&lab, "services.yaml saved.yaml", code).await?;
                assert_eq!(found, expected, "{name} with {form}");
            }
        }
        Ok(())
    });
}

#[test]
fn what_stands_before_an_object_only_shifts_its_lines() {
    isolated(async |lab| {
        let clean = report(&lab, "services.yaml references.yaml", 1).await?;
        let noise = "---\n# nothing\n---\nkind: Pod\napiVersion: v1\na: &a [1]\nb: *a\n...\n---\n";
        let before = noise.repeat(2000);
        lab.write("references.yaml", before.clone() + &input("references.yaml")?)?;
        let found = report(&lab, "services.yaml references.yaml", 1).await?;
        let mut expected = clean["findings"].clone();
        for finding in expected.as_array_mut().unwrap() {
            let line = finding["line"].as_u64().unwrap();
            finding["line"] = json!(line + before.lines().count() as u64);
        }
        assert_eq!(found["findings"], expected);
        Ok(())
    });
}

#[test]
fn a_list_from_kubectl_gives_the_same_findings() {
    isolated(async |lab| {
        let sorted = |report: &Value| {
            let mut all = rows(&report["findings"], &WHAT);
            all.sort();
            all
        };
        let clean = report(&lab, "services.yaml references.yaml", 1).await?;
        let mut items = Cluster::objects(&input("references.yaml")?)?;
        for item in &mut items {
            let applied = item.to_string();
            item["status"] = json!({"loadBalancer": {}});
            item["metadata"] = json!({
                "name": item["metadata"]["name"],
                "namespace": "default",
                "annotations": {"kubectl.kubernetes.io/last-applied-configuration": applied},
                "creationTimestamp": "2024-01-01T00:00:00Z",
                "generation": 3,
                "managedFields": [{"fieldsV1": {"f:spec": {".": {}}}, "manager": "kubectl"}],
                "resourceVersion": "17",
            });
        }
        let yaml = items.iter().map(|it| format!("- {it}\n")).collect::<String>();
        let yaml = format!(
            "apiVersion: v1\nitems:\n{yaml}kind: List\nmetadata: {{resourceVersion: ''}}\n"
        );
        let list = json!({"apiVersion": "v1", "items": items, "kind": "List"});
        for text in [yaml, format!("{list:#}"), list.to_string()] {
            lab.write("list", &text)?;
            let found = report(&lab, "services.yaml - <list", 1).await?;
            assert_eq!(sorted(&found), sorted(&clean));
            for place in rows(&found["findings"], &WHERE) {
                let (line, excerpt) = place.split_once(' ').unwrap();
                let line = text.lines().nth(line.parse::<usize>()? - 1).unwrap();
                assert!(line.contains(excerpt.trim_matches('…')), "{place}");
            }
        }
        Ok(())
    });
}

#[test]
fn a_fault_that_an_alias_repeats_is_shown_where_it_is_written() {
    isolated(async |lab| {
        let spec = "virtualhost: {fqdn: shop.test}
routes:
- services: &all
  - {name: catalgo, port: 80}
- conditions: [{prefix: /b}]
  services: *all";
        lab.write("shop.yaml", isoline_lab::manifest::proxy("shop", spec))?;
        let found = report(&lab, "services.yaml shop.yaml", 1).await?;
        let expected = [0, 1].map(|route| format!("11 spec.routes[{route}].services[0].name"));
        assert_eq!(rows(&found["findings"], &["/line", "/field"]), expected);
        Ok(())
    });
}

#[test]
fn input_past_a_limit_is_refused_by_name() {
    isolated(async |lab| {
        let doubling: String =
            (1..64).map(|n| format!("k{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)).collect();
        lab.write("aliases.yaml", format!("k0: &a0 x\n{doubling}"))?;
        lab.write("flow.yaml", "[".repeat(1_000_000))?;
        lab.write("block.yaml", "- ".repeat(1_000_000))?;
        lab.write("deep.json", r#"{"a":"#.repeat(1_000_000))?;
        std::fs::File::create(lab.dir().join("large.yaml"))?.set_len(1 << 40)?;
        for (arguments, cause) in [
            ("aliases.yaml", "aliases make the document more than 100 times as large"),
            ("flow.yaml", "nested more than 64 deep"),
            ("block.yaml", "nested more than 64 deep"),
            ("deep.json", "nested more than 64 deep"),
            ("large.yaml", "larger than 256 MiB"),
            ("- </dev/zero", "larger than 256 MiB"),
        ] {
            let found = rows(&report(&lab, arguments, 2).await?["findings"], &["/message"]);
            assert!(found.len() == 1 && found[0].contains(cause), "{arguments}: {found:?}");
        }
        Ok(())
    });
}
