//! The two ends of the default gateway's xDS connection, kept valid from an [`Authority`] of their
//! own. `certgen --renew` stores the result.

use std::collections::BTreeMap;
use std::time::SystemTime;

use base64::{Engine, prelude::BASE64_STANDARD};
use rcgen::ExtendedKeyUsagePurpose::{ClientAuth, ServerAuth};

use super::{Authority, DAY, Error, Identity};

/// The entries of one Secret.
pub type Entries = BTreeMap<String, String>;

/// The CA's Secret, the server's and the client's; `None` for one that does not exist.
pub type Stored = [Option<Entries>; 3];

const ENDS: [(&str, rcgen::ExtendedKeyUsagePurpose); 2] =
    [("contour", ServerAuth), ("envoy", ClientAuth)];

/// The entries in a Secret's `data`, less any that is not text.
pub fn decode(data: Entries) -> Entries {
    let text = |encoded| String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok();
    data.into_iter().filter_map(|(key, encoded)| Some((key, text(encoded)?))).collect()
}

/// What the three Secrets should hold at `now`. A certificate lasts `days`, and is replaced after a
/// third of them. A CA that is absent is made; a damaged one is an error.
pub fn renew(stored: &Stored, days: u32, now: SystemTime) -> Result<[Entries; 3], Error> {
    let [ca, server, client] = stored;
    let authority = match ca {
        Some(entries) => Authority::read(|name| entries.get(name).cloned())?,
        None => Authority::generate(now)?,
    };
    let derive = |authority: &Authority| -> Result<[Entries; 3], Error> {
        let own = authority.entries().into_iter().map(|(key, value)| (key.into(), value)).collect();
        let end = |which, stored: &Option<_>| authority.end(which, stored.as_ref(), days, now);
        Ok([own, end(&ENDS[0], server)?, end(&ENDS[1], client)?])
    };
    // A step of the CA's rotation is safe only once both ends have had the one before.
    let bundle = authority.bundle();
    let informed =
        |end: &Option<Entries>| end.as_ref().is_some_and(|it| it.get("ca.crt") == Some(&bundle));
    match authority.advanced(now)? {
        Some(next) if informed(server) && informed(client) => derive(&next),
        _ => derive(&authority),
    }
}

impl Authority {
    fn end(
        &self,
        (name, purpose): &(&str, rcgen::ExtendedKeyUsagePurpose),
        stored: Option<&Entries>,
        days: u32,
        now: SystemTime,
    ) -> Result<Entries, Error> {
        let lifetime = DAY * days;
        let entry = |key: &str| stored.and_then(|it| it.get(key)).cloned().unwrap_or_default();
        let mut pair = Identity { certificate: entry("tls.crt"), key: entry("tls.key") };
        let lasts = pair.leaf().is_some_and(|leaf| {
            [now, now + lifetime / 3 * 2].iter().all(|&at| self.current.vouches(&leaf, purpose, at))
        });
        if !lasts {
            let (certificate, key) = self.current.sign_for(name, purpose.clone(), now, lifetime)?;
            pair = Identity { certificate: certificate.pem(), key: key.serialize_pem() };
        }
        let entries =
            [("ca.crt", self.bundle()), ("tls.crt", pair.certificate), ("tls.key", pair.key)];
        Ok(entries.map(|(key, value)| (key.into(), value)).into())
    }
}
