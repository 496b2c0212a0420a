use isoline_lab::{
    Cluster, Context, Image, Node, Result, User, ensure, eventually, isolated, json, tools,
};

/// An init container writes the bootstrap of an Envoy that answers with the pod's name.
const WORKLOAD: &str = r#"
apiVersion: v1
kind: Secret
metadata: {name: greeting}
stringData: {text: hello}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: template}
data:
  envoy.yaml: |
    static_resources:
      listeners:
        - address: {socket_address: {address: 0.0.0.0, port_value: 80}}
          filter_chains:
            - filters:
                - name: http
                  typed_config:
                    "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                    stat_prefix: web
                    http_filters:
                      - name: router
                        typed_config:
                          "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
                    route_config:
                      virtual_hosts:
                        - name: all
                          domains: ["*"]
                          routes:
                            - match: {prefix: /}
                              direct_response: {status: 200, body: {inline_string: POD}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      volumes:
        - {name: template, configMap: {name: template}}
        - {name: config, emptyDir: {}}
        - {name: secret, secret: {secretName: greeting, items: [{key: text, path: a/b}]}}
      initContainers:
        - name: prepare
          image: example.test/shell:1
          args: [-c, "sed s/POD/$(NAME)/ /in/envoy.yaml >/out/envoy.yaml"]
          env: [{name: NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
          volumeMounts: [{name: template, mountPath: /in}, {name: config, mountPath: /out}]
      containers:
        - name: envoy
          image: envoy
          command: [/usr/local/bin/envoy, -c, /etc/envoy/envoy.yaml, --disable-hot-restart]
          volumeMounts: [{name: config, mountPath: /etc/envoy, readOnly: true}]
          ports: [{name: http, containerPort: 80}]
          readinessProbe: {httpGet: {port: http}}
        - name: reader
          image: shell
          args: [-c, "while :; do cat /secret/a/b; getent hosts web; sleep 0.2; done"]
          volumeMounts: [{name: secret, mountPath: /secret}]
          readinessProbe: {exec: {command: [test, -f, /secret/a/b]}}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  type: LoadBalancer
  selector: {app: web}
  ports: [{port: 8080, targetPort: http}]
"#;

async fn read(cluster: &Cluster, path: &str) -> Result<isoline_lab::Response> {
    let path = format!("/api/v1/namespaces/default/{path}");
    cluster.api(User::Admin).request("GET", &path, "").await?.ok()
}

#[test]
fn a_deployment_runs_behind_a_load_balancer_and_ends_with_its_object() {
    isolated(async |lab| {
        let cluster = lab.cluster_for_pods().await?;
        let envoy = Image::new("envoy", "envoy", tools::find_envoy()?);
        let _node = lab.node(&cluster, &[envoy, Image::new("shell", "sh", "/bin/sh")]).await?;
        cluster.apply(WORKLOAD).await?;

        let two_pods_answer = async || {
            let service = cluster.get("Service", "web").await?;
            let address = service["status"]["loadBalancer"]["ingress"][0]["ip"].as_str();
            let address = address.context("the Service has no address")?.to_owned();
            let request = lab.get(&format!("http://{address}:8080/"));
            let (first, second) = (request.expect(200).await?, request.expect(200).await?);
            ensure!(first.body != second.body, "one pod answers");
            Ok((address, first.text().into_owned()))
        };
        let (given, pod) = eventually("two pods answer", two_pods_answer).await?;

        let asked = Node::STATIC_ADDRESS.to_string();
        cluster.patch("Service", "web", &json!({"spec": {"loadBalancerIP": asked}})).await?;
        eventually("the address moves", async || {
            ensure!(two_pods_answer().await?.0 == asked, "it is the old one");
            Ok(())
        })
        .await?;
        assert!(lab.get(&format!("http://{given}:8080/")).send().await.is_err());

        let cluster_ip = cluster.get("Service", "web").await?["spec"]["clusterIP"].take();
        cluster.patch("Secret", "greeting", &json!({"stringData": {"text": "at:"}})).await?;
        let wanted = format!("at:{}", cluster_ip.as_str().unwrap());
        eventually("the pod logs the new Secret and the Service's address", async || {
            let log = read(&cluster, &format!("pods/{pod}/log?container=reader")).await?;
            ensure!(log.text().contains(&wanted), "its log is {}", log.text());
            Ok(())
        })
        .await?;

        cluster.delete("Deployment", "web").await?;
        eventually("the pods are gone", async || {
            let pods = read(&cluster, "pods").await?.json()?;
            ensure!(pods["items"] == json!([]), "there are some");
            Ok(())
        })
        .await?;
        let programs = std::fs::read_dir("/proc")?.flatten().map(|it| it.path().join("comm"));
        assert!(programs.flat_map(std::fs::read_to_string).all(|name| name != "envoy\n"));
        Ok(())
    });
}
