use isoline_vet::*;

#[test]
fn a_host_is_a_lower_case_dns_name_with_at_most_a_leading_wildcard() {
    let longest = ["a".repeat(63), "b".repeat(63), "c".repeat(63), "d".repeat(61)].join(".");
    for name in ["a", "*.a", "xn--bcher-kva.example", "10.0.0.1", &longest] {
        assert_eq!(host(name), Ok(()), "{name}");
    }
    for (names, error) in [
        (&["", "*.", ".a", "a.", "a..b"][..], HostError::EmptyLabel),
        (&["*", "*a.b", "a.*.b", "*.*.a"], HostError::Wildcard),
        (&["-a.b", "a-.b"], HostError::Hyphen),
        (&["a:80"], HostError::Character(':')),
        (&["Shop.test"], HostError::Character('S')),
        (&[&"a".repeat(64), &format!("{longest}d"), &format!("*.{longest}")], HostError::TooLong),
    ] {
        for name in names {
            assert_eq!(host(name), Err(error), "{name}");
        }
    }
}

#[test]
fn host_and_pseudo_headers_can_be_matched_but_not_changed() {
    for name in ["Host", "host", ":authority", ":method"] {
        assert_eq!(match_header_name(name), Ok(()));
        assert_eq!(header_name(name), Err(HttpError::Reserved));
    }
}

#[test]
fn a_header_name_is_a_token() {
    for check in [header_name, match_header_name] {
        assert_eq!(check("X-a_1.!~"), Ok(()));
        assert_eq!(check(&"a".repeat(16_384)), Ok(()));
        assert_eq!(check(&"a".repeat(16_385)), Err(HttpError::TooLong(16_384)));
        assert_eq!(check(""), Err(HttpError::Empty));
        for c in [' ', ':', '\n', 'é'] {
            assert_eq!(check(&format!("a{c}b")), Err(HttpError::NameCharacter(c)));
        }
    }
    assert_eq!(match_header_name(":"), Err(HttpError::Empty));
}

#[test]
fn values_and_paths_hold_no_control_characters() {
    assert_eq!(
        (header_value(""), header_value("a\té: %"), path("/é b?c")),
        (Ok(()), Ok(()), Ok(()))
    );
    for check in [header_value, path] {
        for c in ['\0', '\r', '\n', '\x7f'] {
            assert_eq!(check(&format!("/a{c}")), Err(HttpError::ControlCharacter(c)));
        }
    }
}

#[test]
fn lengths_are_counted_in_bytes_as_envoy_gets_them() {
    assert_eq!(header_value(&"%".repeat(8_192)), Ok(()));
    assert_eq!(header_value(&("%".repeat(8_192) + "a")), Err(HttpError::TooLong(16_384)));
    assert_eq!(query_name(&"é".repeat(512)), Ok(()));
    assert_eq!(query_name(&("é".repeat(512) + "a")), Err(HttpError::TooLong(1_024)));
    assert_eq!(query_name(""), Err(HttpError::Empty));
}
