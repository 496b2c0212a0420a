//! Cookie rewriting. The script is fixed, and users' text reaches it only as data.

use isoline_model::{Action, CookieRewrite, Route};
use isoline_proto::envoy::extensions::filters::http::lua::v3::{Lua, LuaPerRoute, lua_per_route};
use isoline_proto::envoy::extensions::filters::network::http_connection_manager::v3::HttpFilter;
use isoline_proto::google::protobuf::{Any, Struct, Value, value};

use super::{PerFilter, per_filter};
use crate::encode::manager::http_filter;
use crate::encode::{inline, text};

const FILTER: &str = "envoy.filters.http.lua";
/// Contour's name for it, so that either one's routes work with the other's listener.
const SCRIPT_NAME: &str = "cookie_rewrite.lua";
const RULES: &str = "cookie_rewrite_rules";

/// Keeps the attributes that no rule names, in their order. Their names have no case.
const SCRIPT: &str = r#"
local NAMES = {path = "Path", domain = "Domain", samesite = "SameSite", secure = "Secure"}

local function apply(cookie, rules)
  local rule = rules[cookie:match("^%s*([^=;]-)%s*=") or ""]
  if not rule then return cookie end
  local parts = {}
  for part in cookie:gmatch("[^;]+") do
    part = part:match("^%s*(.*)")
    local name = #parts > 0 and NAMES[part:match("^[^=%s]*"):lower()]
    if part ~= "" and (not name or rule[name] == nil) then parts[#parts + 1] = part end
  end
  for _, name in ipairs({"Path", "Domain", "SameSite"}) do
    if rule[name] then parts[#parts + 1] = name .. "=" .. rule[name] end
  end
  if rule.Secure then parts[#parts + 1] = "Secure" end
  return table.concat(parts, "; ")
end

function envoy_on_response(response)
  local headers, cookies = response:headers(), {}
  local rules = response:filterContext():get("cookie_rewrite_rules") or {}
  for index = 1, headers:getNumValues("set-cookie") do
    cookies[index] = apply(headers:getAtIndex("set-cookie", index - 1), rules)
  end
  headers:remove("set-cookie")
  for _, cookie in ipairs(cookies) do headers:add("set-cookie", cookie) end
end
"#;

/// Runs nothing for a route that has no rules.
pub fn filter() -> HttpFilter {
    let source_codes = [(SCRIPT_NAME.into(), inline(SCRIPT.into()))].into();
    http_filter(FILTER, &Lua { source_codes, ..Default::default() })
}

pub fn are_rewritten(route: &Route) -> bool {
    let Action::Forward(forward) = &route.action else { return false };
    let of_backends = forward.backends.iter().filter_map(|backend| backend.headers.as_deref());
    let of_route = forward.policy.as_ref().map(|policy| &policy.headers);
    of_backends.chain(of_route).any(|headers| !headers.cookies.is_empty())
}

pub fn rules(cookies: &[CookieRewrite]) -> PerFilter {
    let config = (!cookies.is_empty()).then(|| {
        let rules = object(cookies.iter().map(|cookie| (&*cookie.name, Some(rule(cookie)))));
        Any::pack(&LuaPerRoute {
            r#override: Some(lua_per_route::Override::Name(SCRIPT_NAME.into())),
            filter_context: Some(Struct { fields: [(RULES.into(), rules)].into() }),
        })
    });
    per_filter([(FILTER, config)])
}

fn rule(cookie: &CookieRewrite) -> Value {
    object([
        ("Path", cookie.path.as_deref().map(text)),
        ("Domain", cookie.domain.as_deref().map(text)),
        ("SameSite", cookie.same_site.as_deref().map(text)),
        ("Secure", cookie.secure.map(|it| Value { kind: Some(value::Kind::BoolValue(it)) })),
    ])
}

fn object<'a>(fields: impl IntoIterator<Item = (&'a str, Option<Value>)>) -> Value {
    let fields = fields.into_iter().filter_map(|(name, value)| Some((name.into(), value?)));
    Value { kind: Some(value::Kind::StructValue(Struct { fields: fields.collect() })) }
}
