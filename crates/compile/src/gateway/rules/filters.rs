//! A list of filters, of a rule or of a backend.

use isoline_api::gateway as wire;
use isoline_model::{Cause, Cors, HeaderPolicies, HostRewrite, Mirror, RouteAuthorization};

use super::{cors, external_auth, headers};
use crate::gateway::backend::{Fault, Resolver, Traffic};

#[derive(Default)]
pub(super) struct Filters<'a> {
    pub headers: HeaderPolicies,
    pub redirect: Option<&'a wire::Redirect>,
    pub path: Option<&'a wire::PathModifier>,
    pub mirrors: Vec<Mirror>,
    pub cors: Option<Box<Cors>>,
    pub server: Option<Box<RouteAuthorization>>,
    /// Whether a mirror is written, even one that is left out.
    lists_mirror: bool,
}

impl<'a> Filters<'a> {
    /// Reads on after a fault, so that every reference is resolved.
    pub fn read(
        written: &'a [wire::Filter],
        traffic: Traffic,
        resolver: &mut Resolver<'_, '_>,
    ) -> Result<Self, Fault> {
        let mut filters = Self::default();
        let mut outcome = Ok(());
        for filter in written {
            let added = filters.add(filter, traffic, resolver);
            outcome = outcome.and(added.map_err(|fault| fault.at(filter.r#type)));
        }
        outcome.map(|()| filters)
    }

    /// Envoy applies these only to a request that it forwards.
    pub fn suit_a_redirect(&self) -> Result<(), Fault> {
        let others = [("RequestMirror", self.lists_mirror), ("CORS", self.cors.is_some())];
        refuse_any(others, Cause::IncompatibleFilters, "cannot be combined with RequestRedirect")
    }

    /// All that Envoy can do for one backend among several.
    pub fn of_backend(self) -> Result<HeaderPolicies, Fault> {
        let others = [
            ("RequestRedirect", self.redirect.is_some()),
            ("URLRewrite of the path", self.path.is_some()),
            ("RequestMirror", self.lists_mirror),
            ("CORS", self.cors.is_some()),
            ("ExternalAuth", self.server.is_some()),
        ];
        let why = "is not supported on a backend; move it to the rule";
        refuse_any(others, Cause::UnsupportedValue, why).map(|()| self.headers)
    }

    fn add(
        &mut self,
        filter: &'a wire::Filter,
        traffic: Traffic,
        resolver: &mut Resolver<'_, '_>,
    ) -> Result<(), Fault> {
        if let Some(written) = &filter.request_header_modifier {
            let host;
            (self.headers.request, host) = headers::of_request(written)?;
            host.map_or(Ok(()), |host| self.rewrite_host(host))?;
        } else if let Some(written) = &filter.response_header_modifier {
            self.headers.response = headers::of_response(written)?;
        } else if let Some(written) = &filter.request_redirect {
            self.redirect = Some(written);
        } else if let Some(written) = &filter.url_rewrite {
            self.path = written.path.as_ref();
            if !written.hostname.is_empty() {
                self.rewrite_host(HostRewrite::Literal(written.hostname.clone()))?;
            }
        } else if let Some(written) = &filter.request_mirror {
            self.lists_mirror = true;
            self.mirrors.extend(mirror(written, traffic, resolver));
        } else if let Some(written) = &filter.cors {
            self.cors = Some(Box::new(cors::compile(written)?));
        } else if let Some(written) = &filter.external_auth {
            let server = external_auth::compile(written, resolver)?;
            if self.server.replace(Box::new(server)).is_some() {
                return Err(Fault::new(Cause::IncompatibleFilters, "a rule can have only one"));
            }
        } else if let Some(written) = &filter.extension_ref {
            let wire::Reference { group, kind, name, .. } = &**written;
            let message =
                format!("{name} is a {kind} of group {group:?}, which is no known filter");
            resolver.unresolved.push(Fault::new(Cause::InvalidKind, &message));
            return Err(Fault::unsupported(message));
        } else {
            return Err(Fault::unsupported("the filter is not supported"));
        }
        Ok(())
    }

    fn rewrite_host(&mut self, host: HostRewrite) -> Result<(), Fault> {
        match self.headers.host_rewrite.replace(host) {
            Some(_) => Err(Fault::new(Cause::IncompatibleFilters, "two filters set the Host")),
            None => Ok(()),
        }
    }
}

fn refuse_any<const N: usize>(
    used: [(&str, bool); N],
    cause: Cause,
    why: &str,
) -> Result<(), Fault> {
    let first = used.into_iter().find(|(_, is_used)| *is_used);
    first.map_or(Ok(()), |(filter, _)| Err(Fault::new(cause, format_args!("{filter} {why}"))))
}

/// One whose backend is invalid is left out, and its rule is served.
fn mirror(
    written: &wire::Mirror,
    traffic: Traffic,
    resolver: &mut Resolver<'_, '_>,
) -> Option<Mirror> {
    let cluster = resolver.cluster(&written.backend_ref, traffic)?;
    let (some, of) = match (&written.fraction, written.percent) {
        (Some(fraction), _) => (fraction.numerator, fraction.denominator.max(1)),
        (None, percent) => (percent.unwrap_or(100), 100),
    };
    let share = (u64::from(some) * u64::from(Mirror::EVERY_REQUEST)).div_ceil(of.into());
    let per_million = u32::try_from(share).unwrap_or(u32::MAX).min(Mirror::EVERY_REQUEST);
    (per_million > 0).then_some(Mirror { cluster, per_million, keeps_host: true })
}
