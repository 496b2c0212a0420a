//! `isoline bootstrap`.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::{env, fs};

use isoline_envoy::bootstrap::{self, DnsLookupFamily, Options, Protocol, Size, Stats};

#[derive(clap::Args)]
pub struct Args {
    /// Where to write the bootstrap, as JSON; `-` for standard output.
    path: PathBuf,
    /// `delta` for one incremental stream, or `sotw` for Contour's separate streams.
    /// [default: delta, but sotw when this program is called `contour`]
    #[arg(long, value_name = "PROTOCOL")]
    xds_protocol: Option<Protocol>,
    /// `full` for all of Envoy's statistics, or `lean` for five a cluster and about half the memory.
    #[arg(long, value_name = "LEVEL", default_value_t)]
    stats: Stats,
    /// The control plane's name or IP address.
    #[arg(long, value_name = "HOST", default_value_t = Options::default().xds_address)]
    xds_address: String,
    /// The control plane's xDS port.
    #[arg(long, value_name = "PORT", default_value_t = Options::default().xds_port)]
    xds_port: u16,
    /// The version of Envoy's API; only v3.
    #[arg(long, value_name = "VERSION", default_value_t = Options::default().xds_resource_version)]
    xds_resource_version: String,
    /// Which addresses of the control plane's name to use: auto, v4, v6 or all.
    #[arg(long, value_name = "FAMILY", default_value_t)]
    dns_lookup_family: DnsLookupFamily,
    /// The Unix socket for Envoy's admin interface.
    #[arg(long, value_name = "PATH", default_value_t = Options::default().admin_address)]
    admin_address: String,
    /// Deprecated; it only names statistics.
    #[arg(long, value_name = "PORT", default_value_t = Options::default().admin_port)]
    admin_port: u16,
    /// The namespace that Envoy runs in, which starts the names of some statistics.
    #[arg(long, env = "CONTOUR_NAMESPACE", default_value_t = Options::default().namespace)]
    namespace: String,
    /// The zone that Envoy runs in, for topology-aware routing.
    #[arg(long)]
    zone: Option<String>,
    /// The Kubernetes Node that Envoy runs on, for topology-aware routing.
    #[arg(long, value_name = "NAME")]
    node_name: Option<String>,
    /// The CA that signed the control plane's certificate.
    #[arg(long, value_name = "PATH", env = "ENVOY_CAFILE")]
    envoy_cafile: Option<String>,
    /// The certificate that Envoy shows the control plane.
    #[arg(long, value_name = "PATH", env = "ENVOY_CERT_FILE")]
    envoy_cert_file: Option<String>,
    /// The key of that certificate.
    #[arg(long, value_name = "PATH", env = "ENVOY_KEY_FILE")]
    envoy_key_file: Option<String>,
    /// A folder for the files that let Envoy reload those three when they change.
    #[arg(long, value_name = "PATH")]
    resources_dir: Option<String>,
    /// The heap size near which Envoy turns requests away, in bytes or like 2Gi; 0 for no limit.
    #[arg(long, value_name = "SIZE", default_value_t)]
    overload_max_heap: Size,
    /// The memory limit of Envoy's container, from which that size is derived unless it is given.
    #[arg(long, value_name = "SIZE", default_value_t)]
    overload_memory_limit: Size,
    /// The most connections that Envoy accepts from clients; 0 for no limit.
    #[arg(long, value_name = "COUNT", default_value_t)]
    overload_downstream_max_conn: i64,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Flag(#[from] bootstrap::Error),
    #[error("cannot read {0}, which Envoy needs to reach the control plane: {1}")]
    Credential(PathBuf, #[source] io::Error),
    #[error("cannot write {0}: {1}")]
    Write(PathBuf, #[source] io::Error),
}

pub fn run(args: Args) -> Result<(), Error> {
    // An empty variable is how a manifest leaves a path unset.
    let path = |text: Option<String>| text.filter(|text| !text.is_empty()).map(PathBuf::from);
    let options = Options {
        protocol: args.xds_protocol.unwrap_or_else(default_protocol),
        stats: args.stats,
        admin_address: args.admin_address,
        admin_port: args.admin_port,
        xds_address: args.xds_address,
        xds_port: args.xds_port,
        xds_resource_version: args.xds_resource_version,
        namespace: args.namespace,
        zone: args.zone.unwrap_or_default(),
        node_name: args.node_name.unwrap_or_default(),
        resources_dir: path(args.resources_dir),
        dns_lookup_family: args.dns_lookup_family,
        overload_max_heap: args.overload_max_heap,
        overload_memory_limit: args.overload_memory_limit,
        overload_downstream_max_conn: args.overload_downstream_max_conn,
        envoy_cafile: path(args.envoy_cafile),
        envoy_cert_file: path(args.envoy_cert_file),
        envoy_key_file: path(args.envoy_key_file),
    };
    let files = bootstrap::render(&options)?;
    warn_of_little_headroom(&options);
    let credentials = [options.envoy_cafile, options.envoy_cert_file, options.envoy_key_file];
    for credential in credentials.into_iter().flatten() {
        check_not_empty(&credential).map_err(|error| Error::Credential(credential, error))?;
    }
    for (path, content) in files.resources {
        (path.parent().map_or(Ok(()), fs::create_dir_all))
            .and_then(|()| fs::write(&path, content))
            .map_err(|error| Error::Write(path, error))?;
    }
    let written = if args.path == Path::new("-") {
        io::stdout().write_all(files.bootstrap.as_bytes())
    } else {
        fs::write(&args.path, files.bootstrap)
    };
    written.map_err(|error| Error::Write(args.path, error))
}

fn warn_of_little_headroom(options: &Options) {
    let (heap, limit) = (options.overload_max_heap, options.overload_memory_limit);
    let advised = bootstrap::heap_within(limit);
    if limit > Size(0) && heap > advised {
        tracing::warn!(%heap, %limit, %advised, "Envoy may be killed before it sheds enough load");
    }
}

/// Swapping Contour's image for ours changes no protocol; delta is a separate, reversible step.
fn default_protocol() -> Protocol {
    let program = PathBuf::from(env::args_os().next().unwrap_or_default());
    if program.ends_with("contour") { Protocol::Sotw } else { Protocol::Delta }
}

/// Envoy would start with an empty certificate file, and then never connect.
fn check_not_empty(path: &Path) -> io::Result<()> {
    match fs::File::open(path)?.read(&mut [0])? {
        0 => Err(io::Error::other("the file is empty")),
        _ => Ok(()),
    }
}
