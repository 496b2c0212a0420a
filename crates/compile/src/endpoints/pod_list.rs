//! The endpoints of one slice as bytes. Every slice is kept, routed or not, so that a new route
//! has its pods at once.

use std::net::IpAddr;

use isoline_api::record::Endpoint;

const READY: u8 = 1;
const IPV6: u8 = 2;

/// For each pod, a byte of flags and then its address: 5 bytes in IPv4, and 17 in IPv6.
pub(super) struct PodList(Box<[u8]>);

impl PodList {
    pub fn new(endpoints: &[Endpoint]) -> Self {
        let mut bytes = Vec::new();
        for &Endpoint { address, ready } in endpoints {
            let flags = if ready { READY } else { 0 };
            match address {
                IpAddr::V4(address) => bytes.extend([flags].into_iter().chain(address.octets())),
                IpAddr::V6(address) => {
                    bytes.extend([flags | IPV6].into_iter().chain(address.octets()));
                }
            }
        }
        Self(bytes.as_slice().into())
    }

    pub fn iter(&self) -> impl Iterator<Item = Endpoint> {
        let mut rest = &*self.0;
        std::iter::from_fn(move || {
            let (flags, after) = rest.split_first()?;
            let address;
            (address, rest) = match flags & IPV6 {
                0 => split_address::<4>(after)?,
                _ => split_address::<16>(after)?,
            };
            Some(Endpoint { address, ready: flags & READY != 0 })
        })
    }
}

fn split_address<const N: usize>(bytes: &[u8]) -> Option<(IpAddr, &[u8])>
where
    IpAddr: From<[u8; N]>,
{
    bytes.split_first_chunk().map(|(&octets, rest)| (octets.into(), rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pods_of_both_families_come_back_as_they_were() {
        let pods = [("10.244.0.1", true), ("fd00::1", false), ("::ffff:10.0.0.1", true)]
            .map(|(address, ready)| Endpoint { address: address.parse().unwrap(), ready });
        let list = PodList::new(&pods);
        assert_eq!(list.iter().collect::<Vec<_>>(), pods);
        assert_eq!(list.0.len(), 5 + 17 + 17);
    }
}
