use isoline_lab::{Authority, Certificate, Lab, Result, isolated};

use super::serve;
use crate::support::check;

const PAGES: [&str; 2] = ["https://127.0.0.1:7000/metrics", "https://127.0.0.1:7002/stats"];

/// A configuration file that serves both ends' metrics under `server`.
fn file(lab: &Lab, server: &Certificate, clients: Option<&Authority>) -> Result<String> {
    let mut files = format!(
        "server-certificate-path: {:?}, server-key-path: {:?}",
        lab.write("tls.crt", &server.cert_pem)?,
        lab.write("tls.key", &server.key_pem)?,
    );
    if let Some(authority) = clients {
        files += &format!(", ca-certificate-path: {:?}", lab.write("ca.crt", &authority.cert_pem)?);
    }
    Ok(format!("metrics: {{contour: {{port: 7000, {files}}}, envoy: {{port: 7002, {files}}}}}"))
}

#[test]
fn metrics_move_to_tls_at_both_ends_while_health_checks_stay_plain() {
    isolated(async |lab| {
        let server = Certificate::self_signed(&["metrics.test"])?;
        let _site = serve(&lab, &file(&lab, &server, None)?, &[]).await?;
        for page in PAGES {
            assert_eq!(lab.get(page).expect(200).await?.certificate.as_ref(), Some(&server.der));
            check([(lab.get(&page.replace("https", "http")), "refused")]).await?;
        }
        check([
            (lab.get("http://127.0.0.1:8000/health"), "200"),
            (lab.get("http://127.0.0.1:8000/metrics"), "404"),
            (lab.get("http://127.0.0.1:8002/ready"), "200"),
            (lab.get("http://127.0.0.1:8002/stats"), "404"),
        ])
        .await?;

        let renewed = Certificate::self_signed(&["metrics.test"])?;
        file(&lab, &renewed, None)?;
        assert_eq!(lab.get(PAGES[0]).expect(200).await?.certificate, Some(renewed.der));
        Ok(())
    });
}

#[test]
fn with_a_ca_only_its_clients_get_metrics() {
    isolated(async |lab| {
        let (authority, other) = (Authority::new("ours")?, Authority::new("other")?);
        let file = file(&lab, &authority.issue(&["metrics.test"])?, Some(&authority))?;
        let _site = serve(&lab, &file, &[]).await?;
        for page in PAGES {
            check([
                (lab.get(page).identity(&authority.issue(&["scraper"])?), "200"),
                (lab.get(page).identity(&other.issue(&["scraper"])?), "refused"),
                (lab.get(page), "refused"),
            ])
            .await?;
        }
        Ok(())
    });
}
