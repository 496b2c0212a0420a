//! Each mistake stops the start with one line that says where it is.

use serde_json::json;

use crate::{with_file, with_object};

fn says(refusal: Result<isoline_config::Config, String>, parts: &[&str]) {
    let said = refusal.err().unwrap_or_else(|| panic!("nothing was said of {parts:?}"));
    assert!(parts.iter().all(|part| said.contains(part)), "{parts:?} are not in: {said}");
    assert!(!said.contains('\n'), "{said}");
}

#[test]
fn an_unknown_key_gets_its_line_and_the_nearest_valid_one() {
    assert_eq!(
        with_file("debug: true\ntimeouts:\n  request-timout: 1s\n", "").unwrap_err(),
        "c.yaml, line 3: timeouts.request-timout: unknown key; the nearest valid one is \
         `request-timeout`"
    );
    for (file, nearest) in [
        ("accessLogFormat: json", "`accesslog-format`"),
        ("disable-permit-insecure: true", "`disablePermitInsecure`"),
        ("num-trusted-hops: 1", "`network.num-trusted-hops`"),
        ("tracing: {customTags: [{tagname: a}]}", "`tagName`"),
    ] {
        says(with_file(file, ""), &["line 1", "unknown key", nearest]);
    }
    says(with_file("server:\n  xds-server-type: envoy", ""), &["line 2: server.xds-server-type"]);
}

#[test]
fn a_bad_value_gets_its_key_its_line_and_what_would_do() {
    for (file, parts) in [
        ("accesslog-level: eror", &["line 2: accesslog-level: \"eror\"", "is `error`"][..]),
        ("debug: maybe", &["line 2: debug", "true or false"]),
        (
            "tls:\n  cipher-suites:\n  - AES128-SHA\n  - '[AES256-SHA|AES128-SHAA]'",
            &["line 5: tls.cipher-suites[1]", "`AES128-SHA`"],
        ),
        ("tls: {minimum-protocol-version: 1.1}", &["tls.minimum-protocol-version", "1.2, 1.3"]),
        ("tls: {minimum-protocol-version: 1.3, maximum-protocol-version: 1.2}", &["above"]),
        ("tls:\n  fallback-certificate: {name: a}", &["line 3: tls.fallback-certificate", "both"]),
        ("timeouts: {request-timeout: 30}", &["timeouts.request-timeout", "no unit"]),
        ("timeouts: {stream-idle-timeout: 10us}", &["at least 1ms"]),
        ("timeouts: {connect-timeout: infinity}", &["timeouts.connect-timeout", "a limit"]),
        ("listener: {http2-max-concurrent-streams: 2147483648}", &["from 1 to 2147483647"]),
        ("listener: {max-requests-per-connection: 0}", &["from 1 to"]),
        ("listener: {socket-options: {tos: 256}}", &["listener.socket-options.tos", "0 to 255"]),
        ("listener: {socket-options: {traffic-class: 1}}", &["traffic-class", "IPv6"]),
        ("network: {num-trusted-hops: 1.5}", &["whole number"]),
        ("default-http-versions: [http/3]", &["default-http-versions[0]", "HTTP/1.1, HTTP/2"]),
        ("json-fields: [user_agnet]", &["json-fields[0]", "`user_agent`"]),
        ("json-fields: [a=]", &["name=format"]),
        ("accesslog-format-string: '%DURATION%'", &["accesslog-format-string", "newline"]),
        (
            "metrics: {envoy: {port: 1, server-key-path: k}}",
            &["metrics.envoy.server-key-path", "both"],
        ),
        (
            "metrics: {contour: {server-certificate-path: c, server-key-path: k}}",
            &["--health-port", "TLS"],
        ),
        (
            "omEnforcedHealthListener: {port: 8080}",
            &["line 2: omEnforced", "--envoy-service-http-port"],
        ),
        ("network: {admin-port: 8002}", &["--stats-port", "admin listener"]),
        (
            "policy:\n  request-headers: {set: {'a b': c}}",
            &["line 3: policy.request-headers", "a b"],
        ),
        (
            "globalExtAuth: {extensionService: a/b, responseTimeout: soon}",
            &["line 2: globalExtAuth"],
        ),
        ("tracing: {serviceName: a}", &["line 2: tracing", "extensionService"]),
        (
            "tracing:\n  extensionService: a/b\n  customTags:\n  - tagName: a",
            &["line 5: tracing.customTags[0]"],
        ),
        ("gateway: {gatewayRef: {name: b}}", &["line 2: gateway.gatewayRef", "a namespace"]),
        ("isoline: {goawayChance: 0.03}", &["isoline.goawayChance", "0 to 0.02"]),
    ] {
        says(with_file(format!("# first\n{file}"), ""), parts);
    }
}

#[test]
fn a_file_of_the_wrong_shape_says_where() {
    for (file, parts) in [
        ("debug: true\ntls: 1.2", &["line 2: tls: expected keys"][..]),
        ("json-fields: method", &["line 1: json-fields: expected a list"]),
        ("debug: [true]", &["line 1: debug: expected a single value"]),
        ("debug:\u{a0}true", &["line 1", "no-break space"]),
        ("- debug", &["line 1: expected keys"]),
        ("debug: true\ndebug: false", &["line 2", "debug"]),
        ("debug: true\n---\nincluster: true", &["line 3", "second document"]),
        ("---\n---\nincluster: true", &["second document"]),
        ("tls:\n\tcipher-suites: []", &["c.yaml, line 2"]),
    ] {
        says(with_file(file, ""), parts);
    }
    says(with_file("#".repeat(2 << 20), ""), &["c.yaml", "1 MiB"]);
}

#[test]
fn a_format_string_that_envoy_would_refuse_is_refused() {
    let file = |format| format!("accesslog-format-string: \"{format}\\n\"");
    for (format, advice) in [
        ("%DURATOIN%", "`DURATION`"),
        ("%duration%", "`DURATION`"),
        ("100%", "%% is a percent sign"),
        ("%REQ(a%", "expected %NAME%"),
        ("%REQ%", "needs an argument"),
        ("%REQ(a?b?c)%", "or two"),
        ("%RESP(a:b)%", "cannot contain ':'"),
        ("%REQ(a):99999999999999999999%", "expected %NAME%"),
        ("%DURATION(x)%", "no argument"),
        ("%START_TIME(%s):3%", "no length"),
        ("%START_TIME(%s%n)%", "%n"),
        ("%GRPC_STATUS(number)%", "`NUMBER`"),
        ("%METADATA(ROUTES:a)%", "`ROUTE`"),
        ("%UPSTREAM_FILTER_STATE(a:b)%", "KEY:PLAIN"),
    ] {
        says(with_file(file(format), ""), &["line 1: accesslog-format-string", advice]);
    }
    with_file(file("100%% %REQ(a?b):10% %START_TIME(%s.%3f)% %START_TIME%"), "").unwrap();
}

#[test]
fn a_bad_flag_is_named() {
    for chance in ["0.021", "-0.001", "NaN", "inf", "1%"] {
        let flags = format!("--envoy-goaway-chance {chance}");
        says(with_file("", &flags), &["--envoy-goaway-chance", "from 0 to 0.02"]);
    }
    let jitter = "--envoy-max-connection-duration-jitter";
    with_file("timeouts: {max-connection-duration: 1m}", &format!("{jitter} 100%")).unwrap();
    says(with_file("", &format!("{jitter} 10")), &[jitter, "needs a maximum"]);
    says(with_file("", "--xds-address example.com"), &["--xds-address", "IP address"]);
    says(with_file("", "--xds-port 65536"), &["--xds-port", "0 to 65535"]);
    says(with_file("", "--disable-feature tlsroute"), &["--disable-feature", "`tlsroutes`"]);
    says(with_file("", "--root-namespaces a,b --watch-namespaces a"), &["b would never be read"]);
    says(with_file("", "--om-enforced-health-address ::"), &["needs a port"]);
}

#[test]
fn a_mistake_in_an_object_gets_the_path_of_its_field() {
    let refusal = |envoy| with_object(&json!({"envoy": envoy}), "");
    says(
        refusal(json!({"cluster": {"dnsLookupFamily": "V4"}})),
        &["ContourConfiguration edge/main: spec.envoy.cluster.dnsLookupFamily", "`v4`"],
    );
    says(refusal(json!({"timeout": {}})), &["spec.envoy.timeout: unknown key", "`timeouts`"]);
    says(
        refusal(json!({"http": {"port": 8443}})),
        &["spec.envoy.https.port", "spec.envoy.http.port is also 8443"],
    );
}
