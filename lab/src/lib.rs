//! Real etcd, kube-apiserver, Envoy and backends for tests.
