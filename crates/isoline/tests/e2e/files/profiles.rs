use std::io::Read;

use flate2::read::GzDecoder;
use isoline_lab::{Certificate, Isoline, Lab, Request, Result, eventually, isolated, manifest};

use crate::support::ISOLINE;

fn page(lab: &Lab, path: &str) -> Request {
    lab.get(&format!("http://127.0.0.1:6060/debug/pprof{path}"))
}

/// A profile's table of strings can be searched in this.
async fn profile(lab: &Lab, path: &str) -> Result<String> {
    let mut message = Vec::new();
    GzDecoder::new(&*page(lab, path).expect(200).await?.body).read_to_end(&mut message)?;
    Ok(String::from_utf8_lossy(&message).into_owned())
}

/// With no temporary folder, as under a read-only root filesystem.
async fn start(lab: &Lab, manifests: &str, allocator: &str) -> Result<Isoline> {
    let serve = lab.isoline(ISOLINE).arg("--insecure").from(lab.write("routes.yaml", manifests)?);
    serve.env("TMPDIR", lab.dir().join("absent")).env("_RJEM_MALLOC_CONF", allocator).start().await
}

#[test]
fn the_heap_profile_names_functions_and_holds_no_key() {
    isolated(async |lab| {
        let certificate = Certificate::self_signed(&["web.test"])?;
        let spec = "virtualhost: {fqdn: web.test, tls: {secretName: web}}\n\
                    routes: [{services: [{name: web, port: 80}]}]";
        let manifests = manifest::tls_secret("default/web", &certificate)
            + &manifest::proxy("default/web", spec);
        // Every allocation is sampled, the key's among them.
        let _isoline = start(&lab, &manifests, "lg_prof_sample:0").await?;
        let heap = profile(&lab, "/heap").await?;
        assert!(heap.contains("inuse_space") && heap.contains("isoline_compile::"));
        assert!(!heap.contains("_rjem_"), "the allocator's own frames are left out");
        assert!(certificate.key_pem.lines().all(|line| !heap.contains(line)));
        Ok(())
    });
}

#[test]
fn one_cpu_profile_is_taken_at_a_time_and_names_what_ran() {
    isolated(async |lab| {
        let isoline = start(&lab, "", "").await?;
        let long = page(&lab, "/profile?seconds=300");
        tokio::select! {
            refused = long.send() => assert_eq!(refused?.status, 409),
            refused = long.send() => assert_eq!(refused?.status, 409),
        }
        // The other has hung up, which frees the sampler long before its 300 s.
        let short = page(&lab, "/profile?seconds=1");
        eventually("the sampler is free", async || short.expect(200).await).await?;

        let busy = async {
            loop {
                isoline.metrics().await?;
            }
        };
        let cpu = tokio::select! {
            cpu = profile(&lab, "/profile?seconds=1") => cpu?,
            failure = busy => return failure,
        };
        assert!(cpu.contains("nanoseconds") && cpu.contains("isoline::admin::"));
        Ok(())
    });
}

#[test]
fn a_request_that_cannot_be_met_says_why() {
    isolated(async |lab| {
        let isoline = start(&lab, "", "prof:false").await?;
        for (path, status, words) in [
            ("/", 200, "/debug/pprof/heap"),
            ("/profile?seconds=0", 400, "from 1 to 300"),
            ("/profile?seconds=301", 400, "from 1 to 300"),
            ("/profile?debug=1&seconds=1.5", 400, "from 1 to 300"),
            ("/heap?seconds=5", 400, "-diff_base"),
            ("/heap", 500, "prof:false"),
            ("/goroutine", 404, "no such page"),
        ] {
            let answer = page(&lab, path).expect(status).await?;
            assert!(answer.text().contains(words), "{path}: {}", answer.text());
        }
        // Only the debug port, which is on loopback by default, gives profiles.
        isoline.get("/debug/pprof/").expect(404).await?;
        Ok(())
    });
}
