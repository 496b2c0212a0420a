//! The Gateways' CA, with a clock that the tests set.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use isoline_pki::gateway::{Authority, GatewayTrust, Identity, SERVER_NAME, uid_of};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, UnixTime, pem::PemObject};
use rustls::time_provider::TimeProvider;
use rustls::{ClientConnection, ServerConfig, ServerConnection};

use crate::support::{client, provider, shake_hands};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const UID: &str = "7c9e6679-7425-40de-944b-e07fc1f90ae7";

#[derive(Debug)]
struct Clock(SystemTime);

impl TimeProvider for Clock {
    fn current_time(&self) -> Option<UnixTime> {
        Some(UnixTime::since_unix_epoch(self.0.duration_since(UNIX_EPOCH).unwrap()))
    }
}

fn start() -> SystemTime {
    UNIX_EPOCH + DAY * 21_000
}

fn server(authority: &Authority, now: SystemTime) -> ServerConfig {
    let trust = GatewayTrust::default();
    trust.follow(authority, now).unwrap();
    Arc::unwrap_or_clone(trust.at(now).unwrap())
}

/// The UID that the server finds when an Envoy with `bundle` and `identity` connects at `now`.
fn connect(
    mut server: ServerConfig,
    bundle: &str,
    identity: Option<&Identity>,
    now: SystemTime,
) -> Result<Option<String>, rustls::Error> {
    let pair = identity
        .cloned()
        .map(|Identity { certificate, key }| isoline_pki::certgen::Pair { certificate, key });
    let mut client = Arc::unwrap_or_clone(client(bundle, pair.as_ref()));
    (client.time_provider, server.time_provider) = (Arc::new(Clock(now)), Arc::new(Clock(now)));
    let client = ClientConnection::new(client.into(), SERVER_NAME.try_into().unwrap())?;
    let server = shake_hands(client, ServerConnection::new(server.into())?)?;
    Ok(uid_of(&server.peer_certificates().unwrap()[0]))
}

fn stored(authority: &Authority) -> BTreeMap<&'static str, String> {
    authority.entries().into_iter().collect()
}

#[test]
fn only_a_current_identity_from_the_ca_is_admitted_and_it_names_its_gateway() {
    let now = start();
    let (ours, other) = (Authority::generate(now).unwrap(), Authority::generate(now).unwrap());
    let attempt = |identity, at| connect(server(&ours, at), &ours.bundle(), identity, at);
    let (identity, foreign) = (ours.issue(UID, now).unwrap(), other.issue(UID, now).unwrap());
    assert_eq!(attempt(Some(&identity), now), Ok(Some(UID.into())));
    assert!(attempt(Some(&foreign), now).is_err());
    assert!(attempt(None, now).is_err());
    assert!(attempt(Some(&identity), now + DAY * 31).is_err());
    assert!(GatewayTrust::default().current().is_none());
    for uid in ["", "a.b", "*", "UPPER"] {
        assert!(ours.issue(uid, now).is_err(), "{uid}");
    }
}

#[test]
fn an_identity_is_no_good_for_a_server() {
    let authority = Authority::generate(start()).unwrap();
    let identity = authority.issue(UID, start()).unwrap();
    let chain = vec![CertificateDer::from_pem_slice(identity.certificate.as_bytes()).unwrap()];
    let key = PrivateKeyDer::from_pem_slice(identity.key.as_bytes()).unwrap();
    let builder = ServerConfig::builder_with_provider(provider());
    let builder = builder.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let server = builder.with_single_cert(chain, key).unwrap();
    let refusal = connect(server, &authority.bundle(), Some(&identity), start()).unwrap_err();
    assert!(format!("{refusal:?}").contains("InvalidPurpose"), "{refusal:?}");
}

#[test]
fn an_identity_is_kept_only_while_it_is_young_whole_and_for_this_gateway_and_ca() {
    let now = start();
    let (ours, other) = (Authority::generate(now).unwrap(), Authority::generate(now).unwrap());
    let issue = |authority: &Authority, uid| authority.issue(uid, now).unwrap();
    let good = issue(&ours, UID);
    assert!(ours.would_keep(&good, UID, now + DAY * 9));
    assert!(!ours.would_keep(&good, UID, now + DAY * 11));
    assert!(!ours.would_keep(&good, UID, now - DAY * 2));
    let with = |certificate: String| Identity { certificate, ..good.clone() };
    for (what, bad) in [
        ("another UID", issue(&ours, "other")),
        ("another CA", issue(&other, UID)),
        ("another key", with(issue(&ours, UID).certificate)),
        ("a longer chain", with(good.certificate.clone() + &other.bundle())),
        ("no certificate", with("text".into())),
    ] {
        assert!(!ours.would_keep(&bad, UID, now), "{what}");
    }
}

#[test]
fn no_connection_fails_in_two_rotations_though_either_end_lags_by_days() {
    let mut now = start();
    let mut authority = Authority::generate(now).unwrap();
    let mut identity = authority.issue(UID, now).unwrap();
    let (first, trust) = (authority.clone(), GatewayTrust::default());
    let mut steps = 0;
    while steps < 6 {
        let (old_authority, old_identity) = (authority.clone(), identity.clone());
        trust.follow(&authority, now).unwrap();
        now += DAY * 6;
        if let Some(next) = authority.advanced(now).unwrap() {
            let entries = stored(&next);
            authority = Authority::read(|name| entries.get(name).cloned()).unwrap();
            assert!(authority == next);
            steps += 1;
        }
        if !authority.would_keep(&identity, UID, now) {
            identity = authority.issue(UID, now).unwrap();
        }
        let lagging = Arc::unwrap_or_clone(trust.at(now).unwrap());
        for (server, bundle, identity) in [
            (lagging, authority.bundle(), &identity),
            (server(&authority, now), old_authority.bundle(), &old_identity),
        ] {
            assert_eq!(connect(server, &bundle, Some(identity), now), Ok(Some(UID.into())));
        }
    }
    let retired = first.issue(UID, now).unwrap();
    assert!(connect(server(&authority, now), &authority.bundle(), Some(&retired), now).is_err());
}

#[test]
fn after_years_away_a_rotation_still_waits_between_its_steps() {
    let (authority, back) = (Authority::generate(start()).unwrap(), start() + DAY * 2000);
    let announcing = authority.advanced(back).unwrap().unwrap();
    assert_eq!(stored(&announcing)["current.crt"], stored(&authority)["current.crt"]);
    assert_eq!(announcing.due(), back + DAY * 7);
    assert!(announcing.advanced(back + DAY * 6).unwrap().is_none());
}

#[test]
fn a_damaged_ca_names_the_entry_and_quotes_nothing() {
    let (one, other) = (Authority::generate(start()).unwrap(), Authority::generate(start()));
    let other_key = stored(&other.unwrap())["current.key"].clone();
    for (name, value, blamed) in [
        ("since", "soon", "since"),
        ("since", "99999999999999999", "since"),
        ("current.key", "secret", "current.key"),
        ("current.key", &other_key, "current.crt"),
        ("current.crt", "", "current.crt"),
        ("next.crt", &one.bundle(), "next.key"),
        ("previous.crt", "text", "previous.crt"),
    ] {
        let mut entries = stored(&one);
        entries.insert(name, value.into());
        let error = Authority::read(|name| entries.get(name).cloned()).err().unwrap();
        assert_eq!(error.to_string(), format!("its entry {blamed} is missing or damaged"));
    }
}
