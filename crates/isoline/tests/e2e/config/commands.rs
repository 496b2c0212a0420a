use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use isoline_lab::{Authority, Certificate, Lab, Process, Result, isolated, manifest};

use crate::support::{self, ISOLINE, failed_saying, root, secure_root};

fn run(lab: &Lab, program: impl AsRef<Path>, words: &str) -> Result<Process> {
    let mut command = Command::new(program.as_ref());
    lab.spawn("command", command.env_clear().current_dir(lab.dir()).args(words.split(' ')))
}

#[test]
fn cli_prints_each_type_and_follows_changes_over_mutual_tls() {
    isolated(async |lab| {
        let authority = Authority::new("xds")?;
        let pair = authority.issue(&["contour"])?;
        let tls = manifest::tls_secret("tls", &Certificate::self_signed(&["secure.test"])?);
        let secure = secure_root("secure", "secure.test", "tls", "a");
        lab.write("site/all.yaml", support::services("default") + &tls + &secure)?;
        let isoline = (lab.isoline(ISOLINE).from(lab.dir().join("site")))
            .env("CONTOUR_CAFILE", lab.write("ca", &authority.cert_pem)?)
            .env("CONTOUR_CERT_FILE", lab.write("cert", &pair.cert_pem)?)
            .env("CONTOUR_KEY_FILE", lab.write("key", &pair.key_pem)?);
        let isoline = isoline.start().await?;
        let cli = |words: &str| {
            run(&lab, ISOLINE, &format!("cli {words} --cafile ca --cert-file cert --key-file key"))
        };

        let resources = lab.get("http://127.0.0.1:6060/debug/resources").expect(200).await?;
        let resources = resources.text();
        let secret = resources.split_whitespace().find_map(|word| word.strip_prefix("sds/"));
        let secrets = format!("sds {}", secret.unwrap_or_default());
        for (words, shown) in [
            ("cds", "default/a/80/"),
            ("eds", "10.244.0.1"),
            ("lds", "ingress_https"),
            ("rds https/secure.test", "virtual_hosts"),
            (&secrets, "[redacted]"),
        ] {
            for protocol in ["--no-delta", "--delta"] {
                let watching = cli(&format!("{words} {protocol}"))?;
                watching.logged(shown).await?;
                watching.logged("response_nonce").await?;
                assert!(!watching.kill().await?.log.contains("PRIVATE KEY"));
            }
        }

        let watching = cli("rds")?;
        watching.logged("response_nonce").await?;
        lab.write("site/new.yaml", root("new", "new.test", "b"))?;
        watching.logged("new.test").await?;

        let _rejecting = cli("lds --nack --node-id doubter")?;
        assert!(isoline.logged("as --nack asks").await?.contains("doubter"));
        failed_saying(
            &run(&lab, ISOLINE, "cli cds")?.wait().await?,
            &["127.0.0.1:8001", "--cafile"],
        )?;
        failed_saying(&run(&lab, ISOLINE, "cli cds --cafile ca")?.wait().await?, &["--key-file"])
    });
}

#[test]
fn the_binary_answers_to_the_name_contour() {
    isolated(async |lab| {
        let contour = lab.dir().join("contour");
        symlink(ISOLINE, &contour)?;
        let says =
            async |words| -> Result<String> { Ok(run(&lab, &contour, words)?.wait().await?.log) };
        assert_eq!(
            says("version").await?.trim(),
            format!("version: {}", env!("CARGO_PKG_VERSION"))
        );
        assert!(says("serve --help").await?.contains("Usage: contour serve"));
        let bootstrap = says("bootstrap -").await?;
        assert!(bootstrap.contains("\"GRPC\"") && !bootstrap.contains("DELTA"), "{bootstrap}");
        Ok(())
    });
}

#[test]
fn a_mistake_in_the_file_stops_the_start_with_one_line() {
    isolated(async |lab| {
        lab.write("c.yaml", "debug: true\ntimeout: {}\n")?;
        let finished = run(&lab, ISOLINE, "serve --insecure --from . -c c.yaml")?.wait().await?;
        failed_saying(&finished, &["c.yaml, line 2: timeout", "`timeouts`"])?;
        let finished = run(&lab, ISOLINE, "serve --insecure --from . -c absent")?.wait().await?;
        failed_saying(&finished, &["configuration file absent"])
    });
}
