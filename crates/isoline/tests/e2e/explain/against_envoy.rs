//! Real Envoy does with generated requests what `explain` says that it does.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use isoline_explain::{Explanation, Outcome, Question};
use isoline_lab::{Certificate, Context, Lab, Response, Result, ensure};

use super::explanation;
use super::generator::{CONFIG, GATEWAY_CONFIG, Generator, SECRETS};
use crate::support::{self, ISOLINE, POD_PORT, nothing_rejected, on_both_layouts, seeds};

const REQUESTS: usize = 250;

#[test]
fn envoy_does_what_explain_says() {
    on_both_layouts(async |lab| {
        let _pods = lab.backend(POD_PORT).await?;
        let certificates = SECRETS.map(|name| Certificate::self_signed(&[name]));
        let certificates = certificates.into_iter().collect::<Result<Vec<_>>>()?;
        let mut seen = BTreeMap::new();
        for seed in seeds()? {
            let compared = compare(&lab, seed, &certificates, &mut seen).await;
            compared.with_context(|| format!("with the seed {seed}"))?;
        }
        println!("{seen:?}");
        // Agreeing on nothing but 404 would prove little.
        ensure!(seen.len() >= 8 && seen.get("Forwarded") > Some(&(REQUESTS / 4)), "{seen:?}");
        Ok(())
    });
}

async fn compare(
    lab: &Lab,
    seed: u64,
    certificates: &[Certificate],
    seen: &mut BTreeMap<String, usize>,
) -> Result<()> {
    let (mut generator, has_gateway) = (Generator::new(seed), seed % 2 == 1);
    let objects = lab.write("objects.yaml", generator.manifests(certificates, has_gateway)?)?;
    let config = [CONFIG, if has_gateway { GATEWAY_CONFIG } else { "" }].concat();
    let serve = lab.isoline(ISOLINE).args(["--insecure", "--config-path"]);
    let _isoline = serve.arg(lab.write("config.yaml", config)?).from(objects).start().await?;
    let envoy = support::envoy(lab).await?;
    nothing_rejected(&envoy).await?;

    let joins_headers = envoy.admin("/server_info").expect(200).await?.text().contains("/1.38.");
    let mut wrong = Vec::new();
    for index in 0..REQUESTS {
        let question = generator.question();
        let answer = ask_replica(lab, &question).await?;
        if joins_headers && answer.notes.iter().any(|note| note.starts_with("Envoy 1.38 joins")) {
            continue;
        }
        *seen.entry(format!("{:?}", answer.outcome)).or_default() += 1;
        if let Err(error) = agrees(&answer, send(lab, &question, &answer).await, certificates) {
            wrong.push(format!("{question:?}\n  {error}\n  {}", answer.summary));
        }
        if index % 100 == 0 {
            let offline = ask_files(lab, &question).await?;
            assert_eq!((offline.route, offline.backends), (answer.route, answer.backends));
        }
    }
    ensure!(wrong.is_empty(), "{} differ:\n{}", wrong.len(), wrong.join("\n"));
    Ok(())
}

async fn ask_replica(lab: &Lab, question: &Question) -> Result<Explanation> {
    let mut query = form_urlencoded::Serializer::new(String::new());
    query.extend_pairs([("url", &question.url), ("method", &question.method)]);
    query.append_pair("header", &question.headers.join("\r\n"));
    let url = format!("http://127.0.0.1:6060/debug/explain?{}", query.finish());
    Ok(serde_json::from_slice(&lab.get(&url).expect(200).await?.body)?)
}

async fn ask_files(
    lab: &Lab,
    Question { url, method, headers, .. }: &Question,
) -> Result<Explanation> {
    let headers: String = headers.iter().map(|header| format!(" -H '{header}'")).collect();
    explanation(lab, &format!("'{url}' -X {method}{headers} --from objects.yaml -c config.yaml"))
        .await
}

/// `answer` gives only the port, as a Service would.
async fn send(lab: &Lab, question: &Question, answer: &Explanation) -> Option<Response> {
    let (scheme, rest) = question.url.split_once("://")?;
    let (dialled, target) = rest.split_once('/')?;
    let pairs = question.headers.iter().filter_map(|it| it.split_once(": ").or(it.split_once(';')));
    let (hosts, others): (Vec<_>, Vec<_>) = pairs.partition(|(name, _)| *name == "host");
    let usual = if scheme == "http" { 8080 } else { 8443 };
    let port = answer.listener.as_ref().and_then(|it| it.address.rsplit(':').next()?.parse().ok());
    let request = (lab.get(&format!("{scheme}://{}/{target}", hosts[0].1)))
        .method(&question.method)
        .sni(dialled)
        .via((Ipv4Addr::LOCALHOST, port.unwrap_or(usual)));
    others.into_iter().fold(request, |it, (name, value)| it.header(name, value)).send().await.ok()
}

fn agrees(
    answer: &Explanation,
    response: Option<Response>,
    certificates: &[Certificate],
) -> Result<()> {
    let is_refused = matches!(answer.outcome, Outcome::NoListener | Outcome::NoTlsChain);
    ensure!(is_refused == response.is_none(), "Envoy gave {:?}", response.map(|it| it.status));
    let Some(response) = response else { return Ok(()) };

    let shown = certificates.iter().position(|it| Some(&it.der) == response.certificate.as_ref());
    let shown = shown.map(|index| format!("default/{}", SECRETS[index]));
    let named = answer.tls.as_ref().map(|tls| tls.certificates[0].secret.clone());
    ensure!(shown == named, "Envoy showed {shown:?}, and not {named:?}");

    let location = answer.route.as_ref().and_then(|route| route.location.as_deref());
    let (status, sent_to) = (response.status, response.header("location"));
    ensure!(sent_to == location, "Envoy gave {status}, and the location {sent_to:?}");
    let Ok(echo) = response.echo() else {
        let may_fail = matches!(answer.outcome, Outcome::PartlyForwarded | Outcome::NoEndpoints);
        let fits = match (answer.status, status) {
            (Some(told), _) => told == status,
            (None, 101) => matches!(answer.outcome, Outcome::Forwarded | Outcome::PartlyForwarded),
            (None, _) => may_fail && [500, 503].contains(&status),
        };
        ensure!(fits, "Envoy gave {status}, and not {:?}", answer.status);
        return Ok(());
    };
    let pod = format!("{}:{}", echo.address, echo.port);
    let used = answer.backends.iter().any(|it| it.percent > 0.0 && it.addresses.contains(&pod));
    ensure!(answer.status.is_none() && used, "Envoy sent it to {pod}");
    let path = answer.route.as_ref().and_then(|route| route.upstream_path.as_ref());
    ensure!(
        path.is_none_or(|path| *path == echo.path),
        "the pod got {}, and not {path:?}",
        echo.path
    );
    let rule =
        answer.policies.iter().find_map(|policy| policy.detail.strip_prefix("sets x-rule: "));
    let taken = echo.headers.get("x-rule").map(String::as_str);
    ensure!(rule == taken, "Envoy took the rule {taken:?}, and not {rule:?}");
    Ok(())
}
