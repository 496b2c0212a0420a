//! Which chain of a sharded TLS listener takes a connection.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use isoline_base::Str;
use isoline_proto::envoy::extensions::matching::common_inputs::network::v3::ServerNameInput;
use isoline_proto::google::protobuf::{Any, StringValue};
use isoline_proto::xds::core::v3::TypedExtensionConfig;
use isoline_proto::xds::r#type::matcher::v3::matcher::matcher_list::{
    FieldMatcher, Predicate, predicate,
};
use isoline_proto::xds::r#type::matcher::v3::matcher::{
    MatcherList, MatcherTree, MatcherType, OnMatch, matcher_tree, on_match,
};
use isoline_proto::xds::r#type::matcher::v3::string_matcher::MatchPattern;
use isoline_proto::xds::r#type::matcher::v3::{
    Matcher, RegexMatcher, StringMatcher, regex_matcher,
};

/// The other chains go by their hosts, and no host has these names.
pub const SHARED_CHAIN: &str = "(shared)";
pub const FALLBACK_CHAIN: &str = "(fallback)";

/// The shared chain asks for the secret that goes by the server name. Every other secret has a
/// slash in its name, so that no client can ask for one.
const HOST_NAME: &str = "[a-z0-9._-]+";

/// An exact name first, then the longest wildcard, then `*`, the fallback or else the shared chain.
/// `named` are the shared chain's hosts that would not get there otherwise.
pub fn matcher<'a>(
    own: impl Iterator<Item = &'a Str>,
    named: &[Str],
    has_fallback: bool,
) -> Matcher {
    let (mut wildcards, exact): (Vec<_>, Vec<_>) = own.partition(|host| host.starts_with('*'));
    wildcards.sort_by_key(|host| Reverse(host.len()));
    let any = wildcards.pop_if(|host| **host == "*").map(Str::as_str);
    let last = any.or(has_fallback.then_some(FALLBACK_CHAIN));
    let by_suffix = |host: &Str| rule(MatchPattern::Suffix(host[1..].into()), host);
    let any_host = MatchPattern::SafeRegex(RegexMatcher {
        regex: HOST_NAME.into(),
        engine_type: Some(regex_matcher::EngineType::GoogleRe2(Default::default())),
    });
    let shared = last.is_none().then(|| rule(any_host, SHARED_CHAIN));
    let matchers: Vec<_> = wildcards.into_iter().map(by_suffix).chain(shared).collect();
    let list = (!matchers.is_empty()).then_some(MatcherType::MatcherList(MatcherList { matchers }));

    let map: BTreeMap<_, _> = (exact.iter().map(|host| (host.to_string(), chain(host))))
        .chain(named.iter().map(|host| (host.to_string(), chain(SHARED_CHAIN))))
        .collect();
    let tree = (!map.is_empty()).then(|| {
        let tree_type = Some(matcher_tree::TreeType::ExactMatchMap(matcher_tree::MatchMap { map }));
        MatcherType::MatcherTree(MatcherTree { input: server_name(), tree_type })
    });

    let last = last.map(|name| chain(name).into());
    match (tree, list) {
        (Some(tree), Some(list)) => {
            let rest = Matcher { matcher_type: Some(list), on_no_match: last };
            let rest = OnMatch { on_match: Some(on_match::OnMatch::Matcher(rest.into())) };
            Matcher { matcher_type: Some(tree), on_no_match: Some(rest.into()) }
        }
        (tree, list) => Matcher { matcher_type: tree.or(list), on_no_match: last },
    }
}

fn rule(pattern: MatchPattern, chain_name: &str) -> FieldMatcher {
    let value = StringMatcher { match_pattern: Some(pattern) };
    let test = predicate::SinglePredicate {
        input: server_name(),
        matcher: Some(predicate::single_predicate::Matcher::ValueMatch(value)),
    };
    FieldMatcher {
        predicate: Some(Predicate {
            match_type: Some(predicate::MatchType::SinglePredicate(test)),
        }),
        on_match: Some(chain(chain_name)),
    }
}

fn server_name() -> Option<TypedExtensionConfig> {
    let typed_config = Some(Any::pack(&ServerNameInput {}));
    Some(TypedExtensionConfig { name: "server-name".into(), typed_config })
}

fn chain(name: &str) -> OnMatch {
    let typed_config = Some(Any::pack(&StringValue { value: name.into() }));
    let action = TypedExtensionConfig { name: "chain".into(), typed_config };
    OnMatch { on_match: Some(on_match::OnMatch::Action(action)) }
}
