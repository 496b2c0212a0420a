//! The `contour_httpproxy*` gauges. No series is kept: each scrape counts them anew.

use std::fmt::{self, Write};

use isoline_api::{Event, Record};
use isoline_base::{Key, Kind, Str, Table};
use isoline_model::{Report, Standing};
use parking_lot::Mutex;

use super::describe;

/// The bytes of a series, less its labels' values.
const LINE: usize = r#"contour_httpproxy_invalid{namespace="",vhost=""} 1"#.len() + 1;

#[derive(Default)]
pub(super) struct Census(Mutex<Table<Key, Entry>>);

#[derive(Default)]
struct Entry {
    /// Empty unless it is a root.
    host: Str,
    /// `None` until its first verdict.
    standing: Option<Standing>,
}

const _: () = assert!(size_of::<(Key, Entry)>() <= 32);

struct Row {
    namespace: Str,
    host: Str,
    standing: Standing,
}

impl Census {
    pub fn apply(&self, event: &Event) {
        match event {
            Event::Apply(key, Record::HttpProxy(proxy)) => {
                let host = proxy.spec.unpack().virtualhost.map(|it| it.fqdn).unwrap_or_default();
                self.0.lock().get_or_insert_with(key.clone(), Entry::default).host = host;
            }
            Event::Delete(object) if object.kind == Kind::HttpProxy => {
                self.0.lock().remove(&object.key);
            }
            _ => {}
        }
    }

    pub fn judge(&self, Report { object, verdict }: &Report) {
        if object.kind == Kind::HttpProxy
            && let Some(entry) = self.0.lock().get_mut(&object.key)
        {
            entry.standing = verdict.as_ref().map(|verdict| verdict.standing());
        }
    }

    pub fn write(&self, page: &mut String, per_host: bool) -> fmt::Result {
        let mut rows = self.rows();
        rows.sort_unstable_by(|a, b| (&a.namespace, &a.host).cmp(&(&b.namespace, &b.host)));
        if per_host {
            // Growing by doubling would take twice the memory.
            let sizes = rows.iter().map(|row| LINE + row.namespace.len() + row.host.len());
            page.reserve_exact(sizes.sum::<usize>() + 4096);
        }
        let mut gauge = |name, help, by_host: bool, counts: fn(&Row) -> bool| {
            describe(page, name, "gauge", help)?;
            let together =
                |a: &Row, b: &Row| a.namespace == b.namespace && (!by_host || a.host == b.host);
            for group in rows.chunk_by(together) {
                let count = group.iter().filter(|row| counts(row)).count();
                if let Some(first) = group.first().filter(|_| count > 0) {
                    write!(page, "{name}{{namespace=\"{}\"", Escaped(&first.namespace))?;
                    if by_host {
                        write!(page, ",vhost=\"{}\"", Escaped(&first.host))?;
                    }
                    writeln!(page, "}} {count}")?;
                }
            }
            Ok(())
        };
        gauge("contour_httpproxy", "HTTPProxies", false, |_| true)?;
        gauge("contour_httpproxy_root", "HTTPProxies that name a host", false, |row| {
            !row.host.is_empty()
        })?;
        gauge("contour_httpproxy_orphaned", "HTTPProxies that no root includes", false, |row| {
            row.standing == Standing::Orphaned
        })?;
        gauge("contour_httpproxy_invalid", "Invalid HTTPProxies", per_host, |row| {
            row.standing == Standing::Invalid
        })?;
        gauge("contour_httpproxy_valid", "Valid HTTPProxies", per_host, |row| {
            row.standing == Standing::Valid
        })
    }

    /// A copy of pointers, which is all that the compiler ever waits for.
    fn rows(&self) -> Vec<Row> {
        let entries = self.0.lock();
        let mut rows = Vec::with_capacity(entries.len());
        rows.extend(entries.iter().filter_map(|(key, Entry { host, standing })| {
            Some(Row {
                namespace: key.namespace.clone(),
                host: host.clone(),
                standing: (*standing)?,
            })
        }));
        rows
    }
}

/// A label's value. No API server has checked a host that comes from a file.
struct Escaped<'a>(&'a str);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|character| match character {
            '\n' => f.write_str("\\n"),
            '"' | '\\' => write!(f, "\\{character}"),
            _ => f.write_char(character),
        })
    }
}

#[cfg(test)]
mod tests {
    use isoline_base::ObjectRef;
    use isoline_model::Verdict;

    use super::*;

    /// Valid HTTPProxies, each given by its namespace and its `spec` in JSON.
    fn census(proxies: impl IntoIterator<Item = (&'static str, String)>) -> Census {
        let census = Census::default();
        for (index, (namespace, spec)) in proxies.into_iter().enumerate() {
            let metadata = format!(r#"{{"namespace": "{namespace}", "name": "p{index}"}}"#);
            let json = format!(r#"{{"metadata": {metadata}, "spec": {spec}}}"#);
            let found = isoline_api::decode(Kind::HttpProxy, json.as_bytes()).unwrap();
            census.apply(&Event::Apply(found.key.clone(), found.record));
            let verdict = Some(Verdict {
                revision: found.revision,
                diagnostics: Box::default(),
                conditions: None,
            });
            census.judge(&Report { object: ObjectRef::new(Kind::HttpProxy, found.key), verdict });
        }
        census
    }

    fn root(host: &str) -> String {
        serde_json::json!({"virtualhost": {"fqdn": host}}).to_string()
    }

    #[test]
    fn each_series_stands_once_and_any_host_is_a_sound_label() {
        let child = || "{}".to_owned();
        let census =
            census([("b", child()), ("a", root("x\"\\\n")), ("b", root("y")), ("b", child())]);
        let mut page = String::new();
        census.write(&mut page, true).unwrap();
        let series: Vec<_> = page.lines().filter(|line| !line.starts_with('#')).collect();
        let expected = [
            r#"contour_httpproxy{namespace="a"} 1"#,
            r#"contour_httpproxy{namespace="b"} 3"#,
            r#"contour_httpproxy_root{namespace="a"} 1"#,
            r#"contour_httpproxy_root{namespace="b"} 1"#,
            r#"contour_httpproxy_valid{namespace="a",vhost="x\"\\\n"} 1"#,
            r#"contour_httpproxy_valid{namespace="b",vhost=""} 2"#,
            r#"contour_httpproxy_valid{namespace="b",vhost="y"} 1"#,
        ];
        assert_eq!(series, expected);
    }

    #[test]
    fn a_host_costs_few_bytes_and_a_scrape_keeps_none() {
        const HOSTS: usize = 25_000;
        let census = census((0..HOSTS).map(|index| ("shop", root(&format!("h{index}.test")))));
        let each = census.0.lock().allocated() / HOSTS;
        assert!(each < 48, "{each} bytes");
        let scrape =
            allocation_counter::measure(|| census.write(&mut String::new(), true).unwrap());
        assert_eq!(scrape.bytes_current, 0);
        assert!(scrape.bytes_max < 100 * HOSTS as u64, "{scrape:?}");
    }
}
