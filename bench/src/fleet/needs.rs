//! Finds what a resource makes an Envoy subscribe to.

use anyhow::Result;

use super::Type;
use super::wire::{all, pick};

/// `eds_cluster_config`, and its `service_name`.
const EDS: [u32; 2] = [3, 2];
/// `transport_socket.typed_config`, in a cluster and in a filter chain.
const CLUSTER_SOCKET: &[u32] = &[24, 3];
const CHAIN_SOCKET: &[u32] = &[6, 3];
/// `filter_chains` and `default_filter_chain`.
const CHAINS: [u32; 2] = [3, 25];
/// `filters.typed_config`.
const FILTERS: &[u32] = &[3, 4];
/// `rds.route_config_name`.
const RDS: &[u32] = &[3, 2];
/// `scoped_routes.scoped_rds`.
const SRDS: &[u32] = &[31, 5];
/// A scope's `route_configuration_name`.
const SCOPE_TABLE: &[u32] = &[2];
/// In a TLS context, the SDS names of certificates, and of a plain or combined validation context.
const SECRETS: [&[u32]; 3] = [&[1, 6, 1], &[1, 7, 1], &[1, 8, 2, 1]];
/// `common_tls_context.custom_tls_certificate_selector.typed_config`.
const SELECTOR: &[u32] = &[1, 16, 2];
/// The on-demand selector's `prefetch_secret_names`.
const PREFETCH: &[u32] = &[3];

type Needs<'a> = Vec<(Type, &'a [u8])>;

/// The types and names that `body` refers to. Scopes have no name, as Envoy asks for them all.
pub fn of<'a>(kind: Type, name: &'a [u8], body: &'a [u8]) -> Result<Needs<'a>> {
    let mut needs = Vec::new();
    match kind {
        Type::Cluster => {
            for eds in all(body, &EDS[..1])? {
                let [service] = pick(eds, [EDS[1]])?;
                needs.push((Type::Endpoints, if service.is_empty() { name } else { service }));
            }
            secrets(body, CLUSTER_SOCKET, &mut needs)?;
        }
        Type::Listener => {
            for tag in CHAINS {
                for chain in all(body, &[tag])? {
                    routes(chain, &mut needs)?;
                    secrets(chain, CHAIN_SOCKET, &mut needs)?;
                }
            }
        }
        Type::Scopes => add(Type::Routes, all(body, SCOPE_TABLE)?, &mut needs),
        Type::Runtime | Type::Endpoints | Type::Routes | Type::Secret => {}
    }
    Ok(needs)
}

fn routes<'a>(chain: &'a [u8], needs: &mut Needs<'a>) -> Result<()> {
    for manager in unpacked(chain, FILTERS, ".HttpConnectionManager")? {
        add(Type::Routes, all(manager, RDS)?, needs);
        needs.extend(all(manager, SRDS)?.iter().map(|_| (Type::Scopes, &[][..])));
    }
    Ok(())
}

fn secrets<'a>(owner: &'a [u8], socket: &[u32], needs: &mut Needs<'a>) -> Result<()> {
    for tls in unpacked(owner, socket, "streamTlsContext")? {
        for path in SECRETS {
            add(Type::Secret, all(tls, path)?, needs);
        }
        for selector in unpacked(tls, SELECTOR, ".on_demand_secret.v3.Config")? {
            add(Type::Secret, all(selector, PREFETCH)?, needs);
        }
    }
    Ok(())
}

fn add<'a>(kind: Type, names: Vec<&'a [u8]>, needs: &mut Needs<'a>) {
    needs.extend(names.into_iter().map(|name| (kind, name)));
}

/// The contents of each `Any` at `path` whose type ends with `suffix`.
fn unpacked<'a>(message: &'a [u8], path: &[u32], suffix: &str) -> Result<Vec<&'a [u8]>> {
    let mut found = Vec::new();
    for any in all(message, path)? {
        let [url, value] = pick(any, [1, 2])?;
        found.extend(url.ends_with(suffix.as_bytes()).then_some(value));
    }
    Ok(found)
}
