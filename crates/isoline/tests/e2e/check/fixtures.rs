//! The command against the statuses that the fixtures are known to get.

use std::collections::BTreeSet;

use isoline_lab::fixture::{Fixture, Subject};
use isoline_lab::{Cast, Context, Value, isolated};

use super::{check, rows};

/// Its only fault is that its ExtensionService is invalid, and `check` tells only of the cause.
const KNOCK_ON: (&str, &str) = ("extension-services", "HTTPProxy default/no-service");

/// The objects that have an error or a warning of a sort that a status has too.
fn blamed(report: &Value) -> BTreeSet<String> {
    let is_of_status = |finding: &&Value| {
        finding["severity"] != "note"
            && finding["object"]["kind"] != "Ingress"
            && finding["code"] != "CertificateNameMismatch"
            && finding["code"] != "ShadowedRoute"
    };
    report["findings"].as_array().into_iter().flatten().filter(is_of_status).map(object).collect()
}

fn object(item: &Value) -> String {
    let part = |key| item["object"][key].as_str().unwrap_or_default();
    format!("{} {}/{}", part("kind"), part("namespace"), part("name"))
}

/// The fixtures note the faults in each status, and where those of a real Contour differ.
#[test]
fn it_blames_what_a_status_does_and_lists_what_contour_is_known_to_do_otherwise() {
    isolated(async |lab| {
        let cast = Cast::new()?;
        let mut listed = String::new();
        for fixture in Fixture::all()? {
            lab.write("objects.yaml", fixture.manifests(&cast)?)?;
            let flags = shlex::try_join(fixture.flags().iter().map(String::as_str))?;
            let log = check(&lab, &format!("objects.yaml --migration -o json {flags}")).await?.log;
            let (name, report) = (&fixture.name, serde_json::from_str::<Value>(&log).context(log)?);

            let places = rows(&report["findings"], &["/line", "/field", "/excerpt"]);
            assert!(
                !places.iter().any(|it| it.split(' ').any(|it| it == "null")),
                "{name}: {places:?}"
            );
            let differences = &report["migration"]["differences"];
            let differing: Vec<_> = differences.as_array().unwrap().iter().map(object).collect();
            if let Some(expected) = &fixture.expected {
                let mut faulty: BTreeSet<_> =
                    fixture.faults(Subject::Isoline).into_keys().collect();
                faulty.retain(|object| (&**name, &**object) != KNOCK_ON);
                assert_eq!(blamed(&report), faulty, "{name}");
                assert!(expected.contour_faults.keys().all(|it| differing.contains(it)), "{name}");
            }
            let mut found = rows(differences, &["/code", "/object/name"]);
            found.dedup();
            let shadowed = rows(&report["findings"], &["/code", "/object/name", "/field"]);
            found.extend(shadowed.into_iter().filter(|it| it.starts_with("ShadowedRoute")));
            listed.extend(found.iter().map(|row| format!("{name}: {row}\n")));
        }
        insta::assert_snapshot!("beyond_status", listed);
        Ok(())
    });
}
