//! Letting clients in by their address.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use isoline_api::httpproxy::IpRule;
use isoline_model::{Diagnostic, IpFilter, IpRange, Reason, Topic};

/// The bits that an IPv4 address follows when it is written as an IPv6 one.
const MAPPED_PREFIX: u8 = 96;

pub fn compile(allow: &[IpRule], deny: &[IpRule]) -> Result<Option<IpFilter>, Diagnostic> {
    let (field, rules) = match (allow, deny) {
        ([], []) => return Ok(None),
        (_, []) => ("ipAllowPolicy", allow),
        ([], _) => ("ipDenyPolicy", deny),
        _ => {
            let message = "give either ipAllowPolicy or ipDenyPolicy, not both".to_owned();
            return Err(fault(Reason::IncompatibleIPAddressFilters, message));
        }
    };
    let range = |IpRule { source, cidr }: &IpRule| {
        let (network, prefix_length) = block(cidr).ok_or_else(|| {
            let why = "is neither an IP address nor a range such as 10.0.0.0/8";
            fault(Reason::InvalidCIDR, format!("{field}: {cidr:?} {why}"))
        })?;
        match source.as_str() {
            "Peer" | "Remote" => Ok(IpRange { network, prefix_length, of_peer: *source == "Peer" }),
            _ => {
                let message = format!("{field}: the source of {cidr} must be Peer or Remote");
                Err(fault(Reason::IPFilterPolicyNotValid, message))
            }
        }
    };
    let ranges = rules.iter().map(range).collect::<Result<_, _>>()?;
    Ok(Some(IpFilter { allow: deny.is_empty(), ranges }))
}

/// The first address of a range, and the length of its prefix.
fn block(text: &str) -> Option<(IpAddr, u8)> {
    let (address, length) = match text.split_once('/') {
        Some((_, length)) if length.starts_with('+') => return None,
        Some((address, length)) => (address, Some(length.parse::<u8>().ok()?)),
        None => (text, None),
    };
    let v4 = |address: Ipv4Addr, length: u8| {
        let mask = u32::MAX.checked_shl(32_u32.checked_sub(length.into())?).unwrap_or(0);
        Some((Ipv4Addr::from_bits(address.to_bits() & mask).into(), length))
    };
    match address.parse().ok()? {
        IpAddr::V4(address) => v4(address, length.unwrap_or(32)),
        IpAddr::V6(address) => match (address.to_ipv4_mapped(), length.unwrap_or(128)) {
            // Envoy sees such a client as IPv4.
            (Some(mapped), length @ MAPPED_PREFIX..) => v4(mapped, length - MAPPED_PREFIX),
            (_, length) => {
                let mask = u128::MAX.checked_shl(128_u32.checked_sub(length.into())?).unwrap_or(0);
                Some((Ipv6Addr::from_bits(address.to_bits() & mask).into(), length))
            }
        },
    }
}

fn fault(reason: Reason, message: String) -> Diagnostic {
    Diagnostic::new(Topic::IPFilterError, reason, message)
}

#[cfg(test)]
mod tests {
    use super::block;

    #[test]
    fn a_range_starts_at_its_first_address() {
        for (text, network, length) in [
            ("10.1.2.3", "10.1.2.3", 32),
            ("10.1.2.3/8", "10.0.0.0", 8),
            ("10.1.2.3/0", "0.0.0.0", 0),
            ("fd00::1", "fd00::1", 128),
            ("fd00::1/0", "::", 0),
            ("::ffff:10.1.2.3/112", "10.1.0.0", 16),
        ] {
            assert_eq!(block(text), Some((network.parse().unwrap(), length)), "{text}");
        }
        for bad in ["", "10.1.2", "10.0.0.0/33", "::/129", "::ffff:1.1.1.1/129", "::/+8", "::/"] {
            assert_eq!(block(bad), None, "{bad}");
        }
    }
}
