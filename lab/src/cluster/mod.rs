//! etcd and kube-apiserver, with RBAC on and no controllers.

mod api;

use std::fs;
use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
pub use api::Api;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{Authority, GatewayCrds, Lab, Process, eventually};

const ADDRESS: SocketAddr = SocketAddr::V4(SocketAddrV4::new(Ipv4Addr::LOCALHOST, 6443));
/// Where pods find the API server.
pub(crate) const ADVERTISED: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::new(10, 244, 255, 1), 6443);
const FOR_PODS: [&str; 2] = ["--bind-address=0.0.0.0", "--enable-admission-plugins=ServiceAccount"];
const ETCD_URL: &str = "http://127.0.0.1:2379";

/// Who a request comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum User {
    /// May do anything.
    Admin,
    /// Has the ClusterRole `contour`, and the Role `contour` in the namespace `projectcontour`.
    Contour,
    /// Has no permission until a test binds a role to the user `guest`.
    Guest,
}

impl User {
    const ALL: [Self; 3] = [Self::Admin, Self::Contour, Self::Guest];

    /// Its name, which is also its bearer token.
    pub fn name(self) -> &'static str {
        match self {
            Self::Admin => "admin",
            Self::Contour => "contour",
            Self::Guest => "guest",
        }
    }
}

/// A control plane. A lab has room for one at a time.
///
/// Objects are named as `namespace/name`, or as `name` if in `default` or in no namespace. A kind
/// may name its version, as in `gateway.networking.k8s.io/v1alpha2/TLSRoute`.
#[derive(Debug)]
pub struct Cluster {
    lab: Lab,
    dir: PathBuf,
    api_server_flags: Vec<String>,
    api_server: Mutex<Option<Process>>,
    etcd: Process,
}

impl Lab {
    /// Starts an empty cluster, without Isoline's CRDs.
    pub async fn cluster(&self) -> Result<Cluster> {
        self.cluster_with(&self.fresh_path("etcd"), &[]).await
    }

    /// Starts an empty cluster that a [`node`](Self::node) can join.
    pub async fn cluster_for_pods(&self) -> Result<Cluster> {
        self.cluster_with(&self.fresh_path("etcd"), &FOR_PODS).await
    }

    /// Starts a cluster on an etcd folder, new or left by [`Cluster::shut_down`], and with further
    /// flags for the API server.
    pub async fn cluster_with(&self, etcd_dir: &Path, flags: &[&str]) -> Result<Cluster> {
        let mut etcd = Command::new(isoline_tools::find_kubernetes()?.etcd);
        etcd.arg("--data-dir").arg(etcd_dir);
        etcd.args(["--unsafe-no-fsync", "--quota-backend-bytes=8000000000"]);
        // A lone member waits out one election timeout before it leads.
        etcd.args(["--heartbeat-interval=20", "--election-timeout=200"]);
        etcd.args(["--listen-client-urls", ETCD_URL, "--advertise-client-urls", ETCD_URL]);
        etcd.args(["--listen-peer-urls", "http://127.0.0.1:2380"]);
        if cfg!(target_arch = "aarch64") {
            etcd.env("ETCD_UNSUPPORTED_ARCH", "arm64");
        }
        let cluster = Cluster {
            lab: self.clone(),
            dir: self.fresh_path("cluster"),
            api_server_flags: flags.iter().map(|&flag| flag.into()).collect(),
            api_server: Mutex::default(),
            etcd: self.spawn("etcd", &mut etcd)?,
        };
        cluster.write_identities()?;
        let health = self.get(&format!("{ETCD_URL}/health"));
        cluster.etcd.until("is healthy", async || health.expect(200).await).await?;
        cluster.start_api_server().await?;
        cluster.apply(include_str!("contour.yaml")).await?;
        cluster.await_permissions().await?;
        Ok(cluster)
    }
}

impl Cluster {
    /// Creates or updates every object in multi-document YAML, in order, as the administrator.
    /// A CRD is usable when this returns.
    pub async fn apply(&self, yaml: &str) -> Result<()> {
        let mut api = self.api(User::Admin);
        for object in Self::objects(yaml)? {
            let stored = api.apply(&object).await?;
            if stored["kind"] == "CustomResourceDefinition" {
                await_served(&mut api, &stored).await?;
            }
        }
        Ok(())
    }

    /// Applies every file of `deploy/crds`.
    pub async fn install_crds(&self) -> Result<()> {
        let folder = isoline_tools::project_root().join("deploy/crds");
        let files = fs::read_dir(&folder);
        for file in files.with_context(|| format!("cannot read {}", folder.display()))? {
            self.apply(&fs::read_to_string(file?.path())?).await?;
        }
        Ok(())
    }

    /// Applies Gateway API's own CRDs. They are usable when this returns.
    pub async fn install_gateway_crds(&self, crds: GatewayCrds) -> Result<()> {
        self.install_gateway_crds_where(crds, |_| true).await
    }

    /// Applies only the CRDs whose plural name, such as `httproutes`, is `wanted`.
    pub async fn install_gateway_crds_where(
        &self,
        crds: GatewayCrds,
        wanted: impl Fn(&str) -> bool,
    ) -> Result<()> {
        let mut api = self.api(User::Admin);
        let mut stored = Vec::new();
        for file in crds.files()? {
            let name = file.file_stem().unwrap_or_default().to_string_lossy();
            let (group, plural) = name.split_once('_').context("a CRD's file has an odd name")?;
            if wanted(plural) {
                let path = Self::path("CustomResourceDefinition", &format!("{plural}.{group}"))?;
                stored.push(api.apply_text(&path, fs::read_to_string(&file)?).await?);
            }
        }
        for crd in &stored {
            await_served(&mut api, crd).await?;
        }
        Ok(())
    }

    /// Reads an object, as in `get("HTTPProxy", "shop/web")`. Absence is an error.
    pub async fn get(&self, kind: &str, id: &str) -> Result<Value> {
        self.admin("GET", &Self::path(kind, id)?, String::new()).await
    }

    /// Deletes an object.
    pub async fn delete(&self, kind: &str, id: &str) -> Result<()> {
        self.admin("DELETE", &Self::path(kind, id)?, String::new()).await.map(drop)
    }

    /// Changes an object with a JSON merge patch.
    pub async fn patch(&self, kind: &str, id: &str, patch: &Value) -> Result<Value> {
        self.admin("PATCH", &Self::path(kind, id)?, patch.to_string()).await
    }

    /// Changes an object's status with a JSON merge patch, such as `{"status": {...}}`.
    pub async fn patch_status(&self, kind: &str, id: &str, patch: &Value) -> Result<Value> {
        self.admin("PATCH", &(Self::path(kind, id)? + "/status"), patch.to_string()).await
    }

    /// The objects in multi-document YAML.
    pub fn objects(yaml: &str) -> Result<Vec<Value>> {
        Ok(serde_saphyr::from_multiple(yaml)?)
    }

    /// The URL path of an object.
    pub fn path(kind: &str, id: &str) -> Result<String> {
        api::path_of(kind, id)
    }

    /// A connection for raw requests.
    pub fn api(&self, user: User) -> Api {
        Api::new(user)
    }

    /// Where the API server listens.
    pub fn address(&self) -> SocketAddr {
        ADDRESS
    }

    /// The path of a kubeconfig for `user`.
    pub fn kubeconfig(&self, user: User) -> PathBuf {
        self.dir.join(format!("{}.kubeconfig", user.name()))
    }

    /// Writes a kubeconfig that reaches the API server through `address`, such as a relay's.
    pub fn kubeconfig_via(&self, user: User, address: SocketAddr) -> Result<PathBuf> {
        let path = self.lab.fresh_path("kubeconfig");
        self.write_kubeconfig(&path, user, address)?;
        Ok(path)
    }

    /// The API server's process id, while it runs.
    pub fn api_server_pid(&self) -> Option<u32> {
        self.api_server.lock().as_ref().map(Process::pid)
    }

    /// Kills the API server. etcd keeps running.
    pub async fn stop_api_server(&self) -> Result<()> {
        let process = self.api_server.lock().take().context("the API server is not running")?;
        process.kill().await.map(drop)
    }

    /// Starts the API server after [`stop_api_server`](Self::stop_api_server), and waits for it.
    pub async fn start_api_server(&self) -> Result<()> {
        ensure!(self.api_server.lock().is_none(), "the API server is already running");
        let mut command = Command::new(isoline_tools::find_kubernetes()?.api_server);
        command.current_dir(&self.dir).args(["--etcd-servers", ETCD_URL]).args([
            "--bind-address=127.0.0.1",
            "--advertise-address=10.244.255.1",
            "--tls-cert-file=tls.crt",
            "--tls-private-key-file=tls.key",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-account-key-file=tls.crt",
            "--service-account-signing-key-file=tls.key",
            "--service-account-issuer=lab",
            "--service-cluster-ip-range=10.96.0.0/12",
        ]);
        if !self.runs_pods() {
            // Without controllers, no namespace has the ServiceAccount that it would ask of a pod.
            command.arg("--disable-admission-plugins=ServiceAccount");
        }
        let process = self.lab.spawn("kube-apiserver", command.args(&self.api_server_flags))?;
        let mut api = self.api(User::Admin);
        let ready = async || {
            api.request("GET", "/readyz", "").await?.ok()?;
            api.request("GET", "/api/v1/namespaces/default", "").await?.ok()
        };
        process.until("is ready", ready).await?;
        *self.api_server.lock() = Some(process);
        Ok(())
    }

    /// Stops both programs so that the etcd folder can be used again.
    pub async fn shut_down(self) -> Result<()> {
        drop(self.api_server.lock().take());
        self.etcd.terminate().await.map(drop)
    }

    pub(crate) fn runs_pods(&self) -> bool {
        FOR_PODS.iter().all(|wanted| self.api_server_flags.iter().any(|flag| flag == wanted))
    }

    pub(crate) fn ca_file(&self) -> PathBuf {
        self.dir.join("ca.crt")
    }

    async fn admin(&self, method: &str, path: &str, body: String) -> Result<Value> {
        let response = self.api(User::Admin).request(method, path, body).await?;
        response.ok().with_context(|| format!("{method} {path}"))?.json()
    }

    /// The authorizer learns of bindings through a watch, a moment after they are written.
    async fn await_permissions(&self) -> Result<()> {
        let mut api = self.api(User::Contour);
        let lease = Self::path("Lease", "projectcontour/probe")?;
        eventually("Contour's roles take effect", async || {
            api.request("GET", "/api/v1/namespaces/default", "").await?.ok()?;
            ensure!(api.request("GET", &lease, "").await?.status == 404, "Leases are forbidden");
            Ok(())
        })
        .await
    }

    fn write_identities(&self) -> Result<()> {
        fs::create_dir(&self.dir)?;
        let authority = Authority::new("lab cluster")?;
        let serving = authority.issue(&["localhost", "127.0.0.1", "10.244.255.1"])?;
        fs::write(self.ca_file(), authority.cert_pem)?;
        fs::write(self.dir.join("tls.crt"), serving.cert_pem)?;
        fs::write(self.dir.join("tls.key"), serving.key_pem)?;
        let mut tokens = String::new();
        for user in User::ALL {
            let group = if user == User::Admin { "system:masters" } else { "lab" };
            tokens += &format!("{0},{0},{0},{group}\n", user.name());
            self.write_kubeconfig(&self.kubeconfig(user), user, ADDRESS)?;
        }
        Ok(fs::write(self.dir.join("tokens.csv"), tokens)?)
    }

    fn write_kubeconfig(&self, path: &Path, user: User, address: SocketAddr) -> Result<()> {
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "lab",
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": user.name()}}],
            "users": [{"name": user.name(), "user": {"token": user.name()}}],
            "clusters": [{"name": "lab", "cluster": {
                "server": format!("https://{address}"),
                "certificate-authority": self.ca_file(),
            }}],
        });
        Ok(fs::write(path, config.to_string())?)
    }
}

async fn await_served(api: &mut Api, crd: &Value) -> Result<()> {
    let text = |pointer| crd.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
    let (group, plural) = (text("/spec/group"), text("/spec/names/plural"));
    let path = format!("/apis/{group}/{}/{plural}?limit=1", text("/status/storedVersions/0"));
    let served = async || api.request("GET", &path, "").await?.ok();
    eventually(&format!("{plural}.{group} are served"), served).await.map(drop)
}
