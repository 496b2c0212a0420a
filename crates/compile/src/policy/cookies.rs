//! Rewriting the cookies that backends set.

use std::collections::BTreeMap;

use isoline_api::httpproxy::CookieRewritePolicy;
use isoline_base::Str;
use isoline_model::{CookieRewrite, Diagnostic, Reason, Topic};

const LONGEST: usize = 4096;

/// Sorted by name.
pub fn compile(written: &[CookieRewritePolicy]) -> Result<Box<[CookieRewrite]>, Diagnostic> {
    let mut by_name = BTreeMap::new();
    for policy in written {
        let fault = |why: &str| {
            let message = format_args!("cookieRewritePolicies: cookie {:?}: {why}", policy.name);
            Diagnostic::new(Topic::RouteError, Reason::CookieRewritePoliciesInvalid, message)
        };
        if by_name.insert(&policy.name, rewrite(policy).map_err(fault)?).is_some() {
            return Err(fault("it is listed twice"));
        }
    }
    Ok(by_name.into_values().collect())
}

/// `general`, with each attribute that `specific` gives taken from there.
pub fn overlay(general: &[CookieRewrite], specific: Box<[CookieRewrite]>) -> Box<[CookieRewrite]> {
    let mut by_name: BTreeMap<_, _> =
        specific.into_iter().map(|cookie| (cookie.name.clone(), cookie)).collect();
    for cookie in general {
        let merged = by_name.entry(cookie.name.clone()).or_insert_with(|| cookie.clone());
        merged.path = merged.path.take().or_else(|| cookie.path.clone());
        merged.domain = merged.domain.take().or_else(|| cookie.domain.clone());
        merged.same_site = merged.same_site.take().or_else(|| cookie.same_site.clone());
        merged.secure = merged.secure.or(cookie.secure);
    }
    by_name.into_values().collect()
}

fn rewrite(written: &CookieRewritePolicy) -> Result<CookieRewrite, &'static str> {
    let fits = |text: &Str| {
        (1..=LONGEST).contains(&text.len()) && !text.contains(|c: char| c == ';' || c.is_control())
    };
    if !fits(&written.name) || written.name.contains(['=', ' ']) {
        return Err("a name is 1 to 4096 bytes, without =, ;, spaces or control characters");
    }
    let path = written.path_rewrite.as_ref().map(|path| path.value.clone());
    let domain = written.domain_rewrite.as_ref().map(|domain| domain.value.clone());
    if !path.iter().chain(&domain).all(fits) {
        return Err("a path or a domain is 1 to 4096 bytes, without ; or control characters");
    }
    let same_site = match written.same_site.as_str() {
        "" => None,
        "Strict" | "Lax" | "None" => Some(written.same_site.clone()),
        _ => return Err("sameSite must be Strict, Lax or None"),
    };
    if path.is_none() && domain.is_none() && same_site.is_none() && written.secure.is_none() {
        return Err("give at least one of pathRewrite, domainRewrite, secure and sameSite");
    }
    Ok(CookieRewrite {
        name: written.name.clone(),
        path,
        domain,
        secure: written.secure,
        same_site,
    })
}
