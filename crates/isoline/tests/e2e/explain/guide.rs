//! The examples of `docs/routing-guide.md`, through real Envoy.

use std::fs;

use isoline_lab::{Certificate, Context, Lab, Request, Result, ensure, isolated, manifest, tools};

use crate::support::{self, ISOLINE, POD_PORT, nothing_rejected};

const SERVICES: [&str; 4] = ["shop/web", "shop/api", "shop/next", "blog/blog"];
const CONFIG: &str = "gateway: {gatewayRef: {namespace: shop, name: edge}}";

#[test]
fn each_request_of_the_routing_guide_goes_where_it_says() {
    isolated(async |lab| {
        let guide = fs::read_to_string(tools::project_root().join("docs/routing-guide.md"))?;
        let blocks = |tag| guide.split("```").filter_map(move |block| block.strip_prefix(tag));
        let mut objects: String = blocks("yaml\n").map(|block| format!("---\n{block}")).collect();
        for (index, id) in SERVICES.iter().enumerate() {
            objects += &manifest::service(id, POD_PORT, &[&format!("10.244.0.{}", index + 1)]);
        }
        objects += &manifest::tls_secret("shop/pay", &Certificate::self_signed(&["pay.example"])?);

        let _pods = lab.backend(POD_PORT).await?;
        let serve =
            lab.isoline(ISOLINE).args(["--insecure", "-c"]).arg(lab.write("config.yaml", CONFIG)?);
        let isoline = serve.from(lab.write("objects.yaml", objects)?).start().await?;
        let envoy = support::envoy(&lab).await?;
        nothing_rejected(&envoy).await?;
        ensure!(!isoline.log().contains("reason="), "an example has a fault");

        let lines: Vec<_> =
            blocks("sh\n").flat_map(str::lines).filter(|it| it.starts_with("curl ")).collect();
        ensure!(lines.len() >= 15, "the guide has only {} requests", lines.len());
        for line in lines {
            let (command, promised) = line.split_once("# ").context("a request has no outcome")?;
            let actual = outcome(request(&lab, command)?).await?;
            ensure!(promised.split(" or ").any(|it| it == actual), "{line}: {actual}");
        }
        Ok(())
    });
}

fn request(lab: &Lab, command: &str) -> Result<Request> {
    let words = shlex::split(command).context("a quote is open")?;
    words[2..].chunks(2).try_fold(lab.get(&words[1]), |request, pair| {
        Ok(match (pair[0].as_str(), pair[1].split_once(": ")) {
            ("-H", Some((name, value))) => request.header(name, value),
            ("-X", _) => request.method(&pair[1]),
            _ => isoline_lab::bail!("only -H and -X are known here"),
        })
    })
}

/// In the guide's words.
async fn outcome(request: Request) -> Result<String> {
    let response = request.send().await?;
    Ok(match (response.echo(), response.header("location")) {
        (Ok(echo), _) => {
            let number: usize = echo.address.trim_start_matches("10.244.0.").parse()?;
            format!("{} gets {}", SERVICES[number - 1], echo.path)
        }
        (_, Some(location)) => format!("{} to {location}", response.status),
        _ => response.status.to_string(),
    })
}
