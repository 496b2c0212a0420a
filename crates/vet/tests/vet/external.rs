use isoline_vet::{ExternalError, remote_server, server};

#[test]
fn a_server_elsewhere_is_allowed() {
    for name in
        ["db.example.com", "db.example.com.", "localhost.example.com", "10.0.0.1", "fd00::1"]
    {
        assert_eq!(remote_server(name), Ok(()), "{name}");
    }
}

#[test]
fn envoys_own_pod_and_node_are_not() {
    for name in [
        "localhost",
        "localhost.",
        "a.localhost",
        "localhost.localdomain.",
        "local.projectcontour.io",
        "127.0.0.2",
        "0.0.0.0",
        "169.254.1.1",
        "::",
        "::1",
        "::ffff:127.0.0.1",
        "fe80::1",
    ] {
        assert_eq!(
            (server(name), remote_server(name)),
            (Ok(()), Err(ExternalError::Local)),
            "{name}"
        );
    }
}

#[test]
fn an_address_in_disguise_is_no_name() {
    for name in ["127.1", "2130706433", "0x7f000001", "0177.0.0.1", "127.0.0.1.", "*.a.test"] {
        assert_eq!(server(name), Err(ExternalError::Ambiguous), "{name}");
    }
}
