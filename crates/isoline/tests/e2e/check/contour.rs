//! The differences from Contour that no fixture shows.

use isoline_lab::{Cast, Value, fixture, isolated, json};

use super::{input, report, rows};
use crate::support::root;

const SETTINGS: &str = "{enableExternalNameService: true, tls: {minimum-protocol-version: '1.3'}}";
const BROKEN_SETTINGS: &str = "
tls: {envoy-client-certificate: {namespace: default, name: mismatched}}
globalExtAuth: {extensionService: default/broken}
tracing: {extensionService: default/absent, overallSampling: '0'}";
const BOUND: &str = "gateway: {gatewayRef: {namespace: default, name: edge}}";

/// With the values that are too long to write out.
fn filled(objects: &str) -> String {
    let header = |n| json!({"name": format!("x-{n}"), "value": "a"});
    let route = |n| {
        let condition = json!({"regex": format!("/{n}/{}", "[a-z]{1000}".repeat(5))});
        json!({"conditions": [condition], "services": [{"name": "a", "port": 80}]})
    };
    objects
        .replace("LONG", &"x".repeat(5000))
        .replace("HEADERS", &(0..11).map(header).collect::<Value>().to_string())
        .replace("REGEXES", &(0..101).map(route).collect::<Value>().to_string())
}

#[test]
fn each_difference_is_listed_with_its_object() {
    isolated(async |lab| {
        lab.write("common.yaml", fixture::common(&Cast::new()?)?)?;
        let objects = filled(&input("contour.yaml")?);
        let on_one_port = input("contour-gateway.yaml")?
            .replace("    - {name: two, port: 81, protocol: HTTP}\n", "")
            .replace("    - {name: clash, port: 2, protocol: HTTP}\n", "")
            + &root("proxy", "equal.test", "a");
        let mut listed = Vec::new();
        for (objects, settings) in [
            (objects.clone(), SETTINGS),
            (objects, BROKEN_SETTINGS),
            (input("contour-gateway.yaml")?, BOUND),
            (on_one_port, BOUND),
        ] {
            lab.write("objects.yaml", objects)?;
            lab.write("settings.yaml", settings)?;
            let arguments = "common.yaml objects.yaml -c settings.yaml --migration";
            let found = report(&lab, &format!("{arguments} --root-namespaces default"), 1).await?;
            let found =
                rows(&found["migration"]["differences"], &["/code", "/object/name", "/field"]);
            let new: Vec<_> = found.into_iter().filter(|row| !listed.contains(row)).collect();
            listed.extend(new.into_iter().chain([String::new()]));
        }
        insta::assert_snapshot!("differences", listed.join("\n"));
        Ok(())
    });
}
