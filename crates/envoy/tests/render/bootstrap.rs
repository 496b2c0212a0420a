//! The bootstrap and its flags.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use isoline_envoy::bootstrap::{DnsLookupFamily, Options, Protocol, Size, SizeError, render};
use serde_json::{Map, Value};

use crate::support::yaml;

fn files(options: &Options) -> Value {
    let files = render(options).unwrap();
    let all = files.resources.into_iter().chain([("bootstrap".into(), files.bootstrap)]);
    let parse = |(path, text): (PathBuf, String)| {
        (path.display().to_string(), serde_json::from_str(&text).unwrap())
    };
    all.map(parse).collect::<Map<_, _>>().into()
}

fn with_tls() -> Options {
    Options {
        envoy_cafile: Some("/certs/ca.crt".into()),
        envoy_cert_file: Some("/certs/tls.crt".into()),
        envoy_key_file: Some("/certs/tls.key".into()),
        ..Options::default()
    }
}

#[test]
fn the_default_is_delta_ads_in_plain_text() {
    insta::assert_snapshot!(yaml(&files(&Options::default())));
}

#[test]
fn every_flag_reaches_the_files() {
    insta::assert_snapshot!(yaml(&files(&Options {
        protocol: Protocol::Sotw,
        admin_address: "/run/envoy.sock".into(),
        admin_port: 9002,
        xds_address: "contour.edge".into(),
        xds_port: 9443,
        namespace: "edge".into(),
        zone: "west-1a".into(),
        node_name: "worker-7".into(),
        resources_dir: Some("/config/resources".into()),
        dns_lookup_family: DnsLookupFamily::V4,
        overload_max_heap: Size(1 << 31),
        overload_downstream_max_conn: 10_000,
        ..with_tls()
    })));
}

#[test]
fn without_a_resources_dir_the_certificates_are_named_in_place() {
    let files = files(&with_tls());
    assert_eq!(files.as_object().unwrap().len(), 1);
    let cluster = &files["bootstrap"]["static_resources"]["clusters"][0];
    insta::assert_snapshot!(yaml(&cluster["transport_socket"]));
}

#[test]
fn empty_values_stand_for_the_defaults() {
    let empty = Options {
        admin_address: String::new(),
        admin_port: 0,
        xds_address: String::new(),
        xds_port: 0,
        envoy_cafile: Some(PathBuf::new()),
        ..Options::default()
    };
    assert_eq!(render(&empty).unwrap(), render(&Options::default()).unwrap());
}

#[test]
fn a_bad_flag_is_named() {
    let broken = |edit: fn(&mut Options)| {
        let mut options = with_tls();
        edit(&mut options);
        render(&options).unwrap_err()
    };
    let errors = [
        broken(|it| it.admin_address = "localhost".into()),
        broken(|it| it.admin_address = "::1".into()),
        broken(|it| it.admin_address = "/a".repeat(54)),
        broken(|it| it.xds_address = "contour:8001".into()),
        broken(|it| it.xds_resource_version = "v2".into()),
        broken(|it| it.overload_downstream_max_conn = -1),
        broken(|it| it.overload_memory_limit = Size(512)),
        broken(|it| it.overload_memory_limit = Size(159 << 20)),
        broken(|it| {
            (it.overload_max_heap, it.overload_memory_limit) = (Size(2 << 30), Size(1 << 30))
        }),
        broken(|it| it.envoy_cafile = None),
        broken(|it| it.envoy_cert_file = None),
        broken(|it| it.envoy_key_file = None),
        broken(|it| it.resources_dir = Some(OsStr::from_bytes(b"/\xff").into())),
        "ads".parse::<Protocol>().unwrap_err(),
        "v5".parse::<DnsLookupFamily>().unwrap_err(),
    ];
    insta::assert_snapshot!(errors.map(|error| error.to_string()).join("\n"));
}

#[test]
fn flag_values_parse_from_how_they_display() {
    use DnsLookupFamily::{All, Auto, V4, V6};
    for family in [Auto, V4, V6, All] {
        assert_eq!(family.to_string().parse(), Ok(family));
    }
    for protocol in [Protocol::Delta, Protocol::Sotw] {
        assert_eq!(protocol.to_string().parse(), Ok(protocol));
    }
}

#[test]
fn sizes_are_read_as_kubernetes_reads_them() {
    let good = [
        ("", 0),
        ("2147483648", 2 << 30),
        ("2Gi", 2 << 30),
        ("1.5Gi", 3 << 29),
        (".5Ki", 512),
        ("+500M", 500_000_000),
        ("129e6", 129_000_000),
        ("1E", 1_000_000_000_000_000_000),
        ("1E3", 1000),
        ("1.0001k", 1001),
        ("18446744073709551615", u64::MAX),
    ];
    for (text, bytes) in good {
        assert_eq!(text.parse(), Ok(Size(bytes)), "{text}");
        assert_eq!(Size(bytes).to_string().parse(), Ok(Size(bytes)), "{text}");
    }
    for text in ["Gi", ".", "-1", "2GB", "2gi", "2 Gi", "1K", "1.2.3", "1e", "1e-3", "\u{661}"] {
        assert_eq!(text.parse::<Size>(), Err(SizeError::Malformed), "{text}");
    }
    for text in ["16Ei", "18446744073709551616", "1e39", "1000000000000000000000000Ei"] {
        assert_eq!(text.parse::<Size>(), Err(SizeError::TooLarge), "{text}");
    }
    assert_eq!("512m".parse::<Size>(), Err(SizeError::Thousandths));
}

#[test]
fn the_heap_is_derived_from_the_limit_unless_it_is_given() {
    let heap = |given: &str, limit: &str| {
        let options = Options {
            overload_max_heap: given.parse().unwrap(),
            overload_memory_limit: limit.parse().unwrap(),
            ..Options::default()
        };
        let monitor = &files(&options)["bootstrap"]["overload_manager"]["resource_monitors"][0];
        let bytes = monitor["typed_config"]["max_heap_size_bytes"].as_str().unwrap();
        bytes.parse::<Size>().unwrap().to_string()
    };
    assert_eq!(heap("", "160Mi"), "64Mi");
    assert_eq!(heap("", "1Gi"), "640Mi");
    assert_eq!(heap("", "2G"), "1228Mi");
    assert_eq!(heap("", "15Ei"), "10995116277717Mi");
    assert_eq!(heap("1Gi", "1Gi"), "1Gi");
    assert_eq!(heap("1Gi", ""), "1Gi");
}
