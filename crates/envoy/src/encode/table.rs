//! Route tables, put together from fragments.

use isoline_base::Str;
use isoline_proto::envoy::config::route::v3::{RouteConfiguration, VirtualHost};
use isoline_resource::{Resource, ResourceId, ResourceType};
use prost::Message;

use super::route::Fragment;
use super::{headers, strings};

// Field numbers, for the fields that are written once for every host of a table.
const TABLE_VIRTUAL_HOSTS: u8 = 2;
const HOST_NAME: u8 = 1;
const HOST_DOMAINS: u8 = 2;

pub struct TableBuilder {
    name: Str,
    body: Vec<u8>,
    needs: Vec<ResourceId>,
    /// What every host says besides its own parts.
    common: Box<[u8]>,
}

impl TableBuilder {
    pub fn new(name: Str, common: Option<Fragment>) -> Self {
        let table = RouteConfiguration {
            name: name.to_string(),
            request_headers_to_add: vec![headers::request_start()],
            ignore_port_in_host_matching: true,
            ..Default::default()
        };
        let common = common.map(|it| it.bytes).unwrap_or_default();
        Self { name, body: table.encode_to_vec(), needs: Vec::new(), common }
    }

    pub fn host<'a>(&mut self, host: &str, routes: impl Iterator<Item = &'a Fragment> + Clone) {
        let name_field = 1 + prost::length_delimiter_len(host.len()) + host.len();
        let route_fields: usize = routes.clone().map(|route| route.bytes.len()).sum();
        self.open_field(TABLE_VIRTUAL_HOSTS, 2 * name_field + route_fields + self.common.len());
        for field in [HOST_NAME, HOST_DOMAINS] {
            self.open_field(field, host.len());
            self.body.extend_from_slice(host.as_bytes());
        }
        for route in routes {
            self.body.extend_from_slice(&route.bytes);
            let need = |name: &Str| ResourceId { kind: ResourceType::Cluster, name: name.clone() };
            self.needs.extend(route.clusters.iter().map(need));
        }
        self.body.extend_from_slice(&self.common);
    }

    /// Keeps these request headers from the backends.
    pub fn hide_headers(&mut self, names: &[&str]) {
        let request_headers_to_remove = strings(names);
        let table = RouteConfiguration { request_headers_to_remove, ..Default::default() };
        self.body.extend(table.encode_to_vec());
    }

    pub fn append(&mut self, host: Option<VirtualHost>) {
        let table =
            RouteConfiguration { virtual_hosts: Vec::from_iter(host), ..Default::default() };
        self.body.extend(table.encode_to_vec());
    }

    pub fn finish(mut self) -> Resource {
        self.body.shrink_to_fit();
        self.needs.dedup();
        let id = ResourceId { kind: ResourceType::Routes, name: self.name };
        Resource { id, body: self.body.into(), needs: self.needs.into(), vary: None }
    }

    /// Writes the key and the length of a length-delimited field.
    fn open_field(&mut self, number: u8, mut length: usize) {
        self.body.push(number << 3 | 2);
        while length >= 0x80 {
            self.body.push(length as u8 | 0x80);
            length >>= 7;
        }
        self.body.push(length as u8);
    }
}
