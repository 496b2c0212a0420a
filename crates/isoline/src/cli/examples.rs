//! What the help ends with. A test parses each line.

pub const ALL: &str = "\
Examples:
  isoline check manifests/                     # before applying them
  isoline explain https://shop.example/cart    # why this 503?
  isoline status                               # is a replica or an Envoy behind?

`isoline COMMAND --help` has more. NO_COLOR=1 turns colour off.";

pub const SERVE: &str = "\
Examples:
  isoline serve --incluster --xds-address 0.0.0.0 --config-path /config/contour.yaml
  isoline serve --from manifests/ --insecure";

pub const BOOTSTRAP: &str = "\
Examples:
  isoline bootstrap envoy.json --admin-address /tmp/envoy-admin.sock
  isoline bootstrap envoy.json --xds-address isoline --envoy-cafile ca.crt \\
    --envoy-cert-file tls.crt --envoy-key-file tls.key";

pub const CERTGEN: &str = "\
Examples:
  isoline certgen --pem certs
  isoline certgen --kube --incluster --namespace projectcontour --secrets-format compact";

pub const ENVOY: &str = "\
Examples:
  isoline envoy shutdown-manager    # a container beside Envoy
  isoline envoy shutdown            # that container's preStop hook";

pub const CLI: &str = "\
Examples:
  isoline cli lds
  isoline cli eds shop/web/http --cafile ca.crt --cert-file tls.crt --key-file tls.key";

pub const COMPLETIONS: &str = "\
Examples:
  isoline completions bash > ~/.local/share/bash-completion/completions/isoline
  isoline completions zsh > ~/.zfunc/_isoline
  isoline completions fish > ~/.config/fish/completions/isoline.fish";
