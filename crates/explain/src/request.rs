//! The request to explain, written as for curl.

use std::net::IpAddr;

use http::{HeaderName, HeaderValue, Method, Uri};
use isoline_envoy::Settings;
use isoline_model::ListenerProtocol;

use crate::path;

/// DNS allows no longer name.
const LONGEST_HOST: usize = 253;

/// A request as a user has written it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Question {
    /// Without a scheme it is `http`. `tcp://` and `udp://` need a port.
    pub url: String,
    /// Empty stands for `GET`.
    pub method: String,
    /// Each as `Name: value`, or as `Name;` if it is empty. `Name:` sends none.
    pub headers: Vec<String>,
    /// `default` or a Gateway's `namespace/name`. Empty stands for whichever serves the host.
    pub gateway: String,
}

/// Why a [`Question`] has no answer.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error("`{0}` is no URL such as https://shop.example/cart: {1}")]
    Url(String, String),
    #[error("the scheme `{0}` is none of http, https, tcp and udp")]
    Scheme(String),
    #[error("`{0}` is no method that a route takes; write one in capitals, such as POST")]
    Method(String),
    #[error("`{0}` is no header; write it as `Name: value`")]
    Header(String),
    #[error("a request needs a `Host` that is not empty")]
    NoHost,
    #[error("there is no gateway `{0}`; there are: {1}")]
    Gateway(String, String),
}

/// A request as it reaches Envoy.
#[derive(Clone, Debug)]
pub struct Request {
    pub(crate) protocol: ListenerProtocol,
    pub(crate) port: u16,
    /// The URL's host in lower case, unless it is an address.
    pub(crate) server_name: Option<String>,
    /// The `Host` header.
    pub(crate) authority: String,
    pub(crate) method: String,
    pub(crate) path: String,
    /// Empty, or starts with `?`.
    pub(crate) query: String,
    /// Names are in lower case.
    headers: Vec<(String, String)>,
    pub(crate) gateway: String,
}

impl Question {
    /// Checks it.
    pub fn parse(&self) -> Result<Request, Error> {
        let mut request = Request::to(self.url.trim())?;
        if !self.method.is_empty() {
            // Envoy refuses these before it tries a route.
            let is_routed =
                |it: &Method| it != Method::CONNECT && !it.as_str().contains(char::is_lowercase);
            let method = Method::try_from(self.method.as_str()).ok().filter(is_routed);
            request.method = method.ok_or_else(|| Error::Method(self.method.clone()))?.to_string();
        }
        for line in &self.headers {
            match header(line).ok_or_else(|| Error::Header(line.clone()))? {
                (name, value) if name == "host" => {
                    request.authority = value.filter(|it| !it.is_empty()).ok_or(Error::NoHost)?;
                }
                (name, Some(value)) => request.headers.push((name, value)),
                (_, None) => {}
            }
        }
        Ok(Request { gateway: self.gateway.clone(), ..request })
    }
}

fn header(line: &str) -> Option<(String, Option<String>)> {
    let (name, value) = match line.split_once(':') {
        Some((name, value)) => (name, Some(value.trim()).filter(|value| !value.is_empty())),
        None => (line.strip_suffix(';')?, Some("")),
    };
    HeaderValue::from_bytes(value.unwrap_or_default().as_bytes()).ok()?;
    Some((HeaderName::try_from(name).ok()?.to_string(), value.map(Into::into)))
}

impl Request {
    fn to(url: &str) -> Result<Self, Error> {
        let fail = |cause: &dyn ToString| Error::Url(url.into(), cause.to_string());
        let named = url.split_once("://").filter(|(scheme, _)| !scheme.contains(['/', '?']));
        let (scheme, rest) = named.unwrap_or(("http", url));
        let (protocol, usual_port) = match scheme.to_ascii_lowercase().as_str() {
            "http" => (ListenerProtocol::Http, Some(80)),
            "https" => (ListenerProtocol::Https, Some(443)),
            "tcp" => (ListenerProtocol::Tcp, None),
            "udp" => (ListenerProtocol::Udp, None),
            _ => return Err(Error::Scheme(scheme.into())),
        };
        let uri = Uri::try_from(format!("http://{rest}")).map_err(|cause| fail(&cause))?;
        let host = uri.host().filter(|host| (1..=LONGEST_HOST).contains(&host.len()));
        let host = host.ok_or_else(|| fail(&"its host is empty or too long"))?;
        let written = uri.authority().and_then(|it| it.as_str().rsplit('@').next()).unwrap_or(host);
        let port = match written == host {
            true => usual_port.ok_or_else(|| fail(&"it needs a port"))?,
            false => uri.port_u16().ok_or_else(|| fail(&"its port is no number up to 65535"))?,
        };
        let is_address = host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
        Ok(Self {
            protocol,
            port,
            server_name: (!is_address).then(|| host.trim_end_matches('.').to_ascii_lowercase()),
            authority: if Some(port) == usual_port { host } else { written }.into(),
            method: "GET".into(),
            path: uri.path().into(),
            query: uri.query().map(|query| format!("?{query}")).unwrap_or_default(),
            headers: Vec::new(),
            gateway: String::new(),
        })
    }

    /// What routes see, once the connection manager has tidied it.
    pub(crate) fn as_routed(&self, settings: &Settings) -> Self {
        let mut request = self.clone();
        request.path = path::normalized(&self.path, settings.http.merge_slashes);
        let (host, port) = self.host_and_port();
        if settings.http.strip_trailing_host_dot {
            request.authority = format!("{}{port}", host.strip_suffix('.').unwrap_or(host));
        }
        const PROTOCOL: &str = "x-forwarded-proto";
        if settings.http.trusted_hops == 0 || self.header(PROTOCOL).is_none() {
            request.headers.retain(|(name, _)| name != PROTOCOL);
            request.headers.push((PROTOCOL.into(), self.scheme().into()));
        }
        request
    }

    pub(crate) fn scheme(&self) -> &'static str {
        match self.protocol {
            ListenerProtocol::Http => "http",
            ListenerProtocol::Https => "https",
            ListenerProtocol::Tcp => "tcp",
            ListenerProtocol::Udp => "udp",
        }
    }

    /// The parts of `Host`. The port is empty, or starts with a colon.
    pub(crate) fn host_and_port(&self) -> (&str, &str) {
        let colon = self.authority.rfind(':').filter(|&at| !self.authority[at..].contains(']'));
        self.authority.split_at(colon.unwrap_or(self.authority.len()))
    }

    /// The name by which a host is chosen.
    pub fn host(&self) -> String {
        self.host_and_port().0.to_ascii_lowercase()
    }

    pub(crate) fn url(&self) -> String {
        format!("{}://{}{}{}", self.scheme(), self.authority, self.path, self.query)
    }

    /// One for each time that the header is given.
    pub(crate) fn values(&self, name: &str) -> Vec<String> {
        match name {
            ":method" => vec![self.method.clone()],
            ":authority" | "host" => vec![self.authority.clone()],
            ":path" => vec![format!("{}{}", self.path, self.query)],
            ":scheme" => self.values("x-forwarded-proto"),
            _ => {
                let named = self.headers.iter().filter(|(other, _)| other == name);
                named.map(|(_, value)| value.clone()).collect()
            }
        }
    }

    /// Its values, joined by commas.
    pub(crate) fn header(&self, name: &str) -> Option<String> {
        Some(self.values(name)).filter(|values| !values.is_empty()).map(|values| values.join(","))
    }

    /// Envoy reads the first of that name, and decodes nothing.
    pub(crate) fn parameter(&self, name: &str) -> Option<&str> {
        let pairs = self.query.strip_prefix('?')?.split('&');
        let mut pairs = pairs.map(|pair| pair.split_once('=').unwrap_or((pair, "")));
        pairs.find(|(key, _)| *key == name).map(|(_, value)| value)
    }

    /// The protocol that it asks to switch to, in lower case. Envoy overlooks `h2c`.
    pub(crate) fn upgrade(&self) -> Option<String> {
        let connection = self.header("connection")?;
        connection.split(',').find(|token| token.trim().eq_ignore_ascii_case("upgrade"))?;
        Some(self.header("upgrade")?.to_ascii_lowercase()).filter(|protocol| protocol != "h2c")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(url: &str, headers: &[&str]) -> Result<Request, Error> {
        let headers = headers.iter().map(|line| line.to_string()).collect();
        Question { url: url.into(), headers, ..Default::default() }.parse()
    }

    #[test]
    fn a_url_is_read_as_curl_reads_it() {
        for (written, url, port, server_name) in [
            ("shop.test", "http://shop.test/", 80, Some("shop.test")),
            (
                "shop.test/go?to=https://a",
                "http://shop.test/go?to=https://a",
                80,
                Some("shop.test"),
            ),
            ("HTTPS://me:pw@Shop.test.:443/a#b", "https://Shop.test./a", 443, Some("shop.test")),
            ("https://[::1]:8443?a", "https://[::1]:8443/?a", 8443, None),
        ] {
            let request = parsed(written, &[]).unwrap();
            assert_eq!(request.url(), url);
            assert_eq!((request.port, request.server_name.as_deref()), (port, server_name));
        }
    }

    #[test]
    fn headers_are_read_as_curl_reads_them() {
        let lines = ["Host: other.test:81", "A: 1", "a:2", "Empty;", "Dropped:"];
        let request = parsed("https://shop.test", &lines).unwrap();
        assert_eq!(request.host(), "other.test");
        assert_eq!(request.server_name.as_deref(), Some("shop.test"));
        let values = ["a", "empty", "dropped"].map(|name| request.header(name));
        assert_eq!(values, [Some("1,2".into()), Some(String::new()), None]);
    }

    #[test]
    fn a_mistake_is_named() {
        for (url, header, cause) in [
            ("", "a: 1", "no URL"),
            ("http://a b/", "a: 1", "no URL"),
            ("http://a:99999/", "a: 1", "its port"),
            ("tcp://a", "a: 1", "needs a port"),
            ("ftp://a", "a: 1", "scheme `ftp`"),
            ("a", "Host;", "needs a `Host`"),
            ("a", "a=1", "`a=1` is no header"),
            ("a", "a: 1\r\nb: 2", "no header"),
        ] {
            let message = parsed(url, &[header]).unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
        }
        for method in ["get", "CONNECT", "G T"] {
            let question =
                Question { url: "a".into(), method: method.into(), ..Default::default() };
            assert!(matches!(question.parse(), Err(Error::Method(_))), "{method}");
        }
    }
}
