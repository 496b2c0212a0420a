//! Annotations that are meant for other controllers, and that Isoline does not apply.

use isoline_base::Str;

const NGINX: &str = "ingress-nginx";
const KONG: &str = "Kong";

const PREFIXES: [(&str, &str); 5] = [
    ("nginx.ingress.kubernetes.io/", NGINX),
    // Its former prefix, which other controllers have taken up.
    ("ingress.kubernetes.io/", NGINX),
    ("konghq.com/", KONG),
    ("plugins.konghq.com", KONG),
    ("configuration.konghq.com", KONG),
];
/// The one under those prefixes that Contour reads too.
const APPLIED: &str = "ingress.kubernetes.io/force-ssl-redirect";

/// Parts of the names of those that can refuse a request. A snippet or a plugin can do anything.
const ACCESS_MARKS: [&str; 16] = [
    "/auth-",
    "-auth",
    "-source-range",
    "/satisfy",
    "/limit-rps",
    "/limit-rpm",
    "/limit-connections",
    "/global-rate-limit",
    "modsecurity",
    "owasp",
    "-snippet",
    "plugins",
    "/protocols",
    "/client-cert",
    "/override",
    "configuration.konghq.com",
];

/// The longest name that Kubernetes allows.
const LONGEST_NAME: usize = 317;

/// One such annotation. Access rules sort first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ForeignAnnotation<'a> {
    /// False if it can keep requests out, so that ignoring it lets them in.
    is_harmless: bool,
    /// Its full name.
    pub name: &'a str,
    /// Whom it is meant for.
    pub controller: &'static str,
}

impl<'a> ForeignAnnotation<'a> {
    /// `None` unless `name` is another controller's.
    pub fn named(name: &'a str) -> Option<Self> {
        let (_, controller) = PREFIXES.iter().find(|(prefix, _)| name.starts_with(prefix))?;
        let is_harmless = !ACCESS_MARKS.iter().any(|mark| name.contains(mark));
        (name != APPLIED).then_some(Self { is_harmless, name, controller })
    }

    /// Whether it can keep requests out, so that ignoring it lets them in.
    pub fn is_access_rule(self) -> bool {
        !self.is_harmless
    }
}

/// The names of those on one object, in one string that all objects with the same names share.
/// Values are not kept: they can be long, and can hold credentials.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ForeignAnnotations(Option<Str>);

impl ForeignAnnotations {
    pub(crate) fn new<'a>(names: impl Iterator<Item = &'a str>) -> Self {
        let possible =
            names.filter(|it| it.len() <= LONGEST_NAME && !it.contains(char::is_control));
        let mut all: Vec<_> = possible.filter_map(ForeignAnnotation::named).collect();
        all.sort_unstable();
        let names: Vec<_> = all.iter().map(|each| each.name).collect();
        Self((!names.is_empty()).then(|| names.join("\n").into()))
    }

    /// Access rules first, and then by name.
    pub fn iter(&self) -> impl Iterator<Item = ForeignAnnotation<'_>> {
        self.0.iter().flat_map(|names| names.lines()).filter_map(ForeignAnnotation::named)
    }
}
