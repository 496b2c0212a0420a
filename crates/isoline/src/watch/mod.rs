//! `isoline cli`: subscribes to one type of resource, and prints both sides of the exchange.

mod grpc;

use std::io::{self, Write};
use std::path::PathBuf;

use isoline_proto::envoy::config::core::v3::Node;
use isoline_proto::envoy::service::discovery::v3::{
    DeltaDiscoveryRequest, DeltaDiscoveryResponse, DiscoveryRequest, DiscoveryResponse,
};
use isoline_proto::google::rpc::Status;
use isoline_resource::ResourceType;
use prost::Message;

use self::grpc::Call;

const INTERNAL: i32 = 13;
/// The name in the certificates that `certgen` makes, whatever the address.
const SERVER_NAME: &str = "contour";

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    subject: Subject,
    /// The control plane's xDS address.
    #[arg(long, global = true, value_name = "HOST:PORT", default_value = "127.0.0.1:8001")]
    contour: String,
    /// The CA that signed its certificate.
    #[arg(long, global = true, value_name = "PATH", env = "CLI_CAFILE")]
    cafile: Option<PathBuf>,
    /// The certificate to show it.
    #[arg(long, global = true, value_name = "PATH", env = "CLI_CERT_FILE")]
    cert_file: Option<PathBuf>,
    /// The key of that certificate.
    #[arg(long, global = true, value_name = "PATH", env = "CLI_KEY_FILE")]
    key_file: Option<PathBuf>,
    /// Connect as an Envoy of a provisioned Gateway: the one that the certificate is for.
    #[arg(long, global = true)]
    gateway: bool,
    /// What this client calls itself.
    #[arg(long, global = true, value_name = "ID", env = "CLI_NODE_ID")]
    #[arg(default_value = "ContourCLI")]
    node_id: String,
    /// Use incremental xDS.
    #[arg(long, global = true)]
    delta: bool,
    /// Reject every response.
    #[arg(long, global = true)]
    nack: bool,
}

#[derive(clap::Subcommand)]
enum Subject {
    /// Watch clusters.
    Cds(Names),
    /// Watch endpoints.
    Eds(Names),
    /// Watch listeners.
    Lds(Names),
    /// Watch route tables.
    Rds(Names),
    /// Watch secrets, without their private keys.
    Sds(Names),
}

#[derive(clap::Args)]
struct Names {
    /// The resources to watch; by default all, except of secrets.
    names: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("give all of --cafile, --cert-file and --key-file, or none")]
    SomeFiles,
    #[error("--gateway needs --cafile, --cert-file and --key-file, from the Secret of its Envoys")]
    NoIdentity,
    #[error("name the secrets to watch; /debug/resources on the debug port lists them")]
    UnnamedSecrets,
    #[error(transparent)]
    Tls(#[from] isoline_pki::Error),
    #[error("cannot watch {0}: {1}")]
    Call(String, #[source] grpc::Error),
    #[error(transparent)]
    Json(#[from] isoline_proto::JsonError),
    #[error("cannot print: {0}")]
    Print(#[source] io::Error),
}

/// Runs until the server ends the stream, or nobody reads the output any more.
pub async fn run(args: Args) -> Result<(), Error> {
    match watch(&args).await {
        Err(Error::Print(error)) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        ended => ended,
    }
}

async fn watch(args: &Args) -> Result<(), Error> {
    let name = if args.gateway { isoline_pki::gateway::SERVER_NAME } else { SERVER_NAME };
    let tls = match (&args.cafile, &args.cert_file, &args.key_file) {
        (Some(ca), Some(cert), Some(key)) => Some((isoline_pki::client_tls(ca, cert, key)?, name)),
        (None, None, None) if args.gateway => return Err(Error::NoIdentity),
        (None, None, None) => None,
        _ => return Err(Error::SomeFiles),
    };
    let (kind, service, noun, Names { names }) = match &args.subject {
        Subject::Cds(names) => (ResourceType::Cluster, "cluster", "Cluster", names),
        Subject::Eds(names) => (ResourceType::Endpoints, "endpoint", "Endpoint", names),
        Subject::Lds(names) => (ResourceType::Listener, "listener", "Listener", names),
        Subject::Rds(names) => (ResourceType::Routes, "route", "Route", names),
        Subject::Sds(names) => (ResourceType::Secret, "secret", "Secret", names),
    };
    let all = ["*".into()];
    let names = match kind {
        _ if !names.is_empty() => names,
        ResourceType::Secret => return Err(Error::UnnamedSecrets),
        _ => &all[..],
    };
    let (verb, prefix) = if args.delta { ("Delta", "Delta") } else { ("Stream", "") };
    let method = format!("/envoy.service.{service}.v3.{noun}DiscoveryService/{verb}{noun}s");
    let failed = |error| Error::Call(args.contour.clone(), error);
    let mut call = Call::start(&args.contour, tls, &method).await.map_err(failed)?;
    let mut request = args.request(kind, names, None);
    loop {
        print(&format!("{prefix}DiscoveryRequest"), &request)?;
        let response = call.exchange(&request).await.map_err(failed)?;
        print(&format!("{prefix}DiscoveryResponse"), &response)?;
        let received = if args.delta {
            DeltaDiscoveryResponse::decode(response).map(|it| (it.system_version_info, it.nonce))
        } else {
            DiscoveryResponse::decode(response).map(|it| (it.version_info, it.nonce))
        };
        request =
            args.request(kind, names, Some(received.map_err(isoline_proto::JsonError::from)?));
    }
}

impl Args {
    /// The first request, or the answer to the response with this version and nonce.
    fn request(
        &self,
        kind: ResourceType,
        names: &[String],
        to: Option<(String, String)>,
    ) -> Vec<u8> {
        let node = Some(Node { id: self.node_id.clone(), ..Node::default() });
        let is_first = to.is_none();
        let error_detail = (self.nack && !is_first)
            .then(|| Status { code: INTERNAL, message: "rejected, as --nack asks".into() });
        let (version_info, response_nonce) = to.unwrap_or_default();
        let (type_url, names) = (kind.type_url().into(), names.to_vec());
        if self.delta {
            let request = DeltaDiscoveryRequest {
                node,
                type_url,
                resource_names_subscribe: if is_first { names } else { Vec::new() },
                response_nonce,
                error_detail,
                ..DeltaDiscoveryRequest::default()
            };
            return request.encode_to_vec();
        }
        let resource_names = names;
        DiscoveryRequest {
            version_info,
            node,
            resource_names,
            type_url,
            response_nonce,
            error_detail,
        }
        .encode_to_vec()
    }
}

fn print(message: &str, bytes: &[u8]) -> Result<(), Error> {
    let json = isoline_proto::to_json(&format!("envoy.service.discovery.v3.{message}"), bytes)?;
    io::stdout().write_all(format!("{json:#}\n").as_bytes()).map_err(Error::Print)
}
