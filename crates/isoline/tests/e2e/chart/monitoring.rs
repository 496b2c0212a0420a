//! The ServiceMonitors, the dashboard and the alerts.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use isoline_lab::{Context, Result, Value, ensure, eventually, json, tools};

use super::helm::{self, NAMESPACE, items, of_kind, text};
use super::site::Site;

/// The labels that Prometheus gives every series of a ServiceMonitor's target.
const OF_TARGET: [&str; 3] = ["job", "namespace", "pod"];

/// A PromQL expression, and the legend or summary that shows its labels.
struct Query {
    expression: String,
    caption: String,
}

/// The rules and the dashboard, as the chart renders them.
fn rendered() -> Result<(Value, Value)> {
    let monitoring = json!({"alerts": {"enabled": true}, "dashboard": {"enabled": true}});
    let objects = helm::render(&json!({"crds": {"install": false}, "monitoring": monitoring}))?;
    let dashboard = objects.iter().find_map(|it| it["data"]["isoline.json"].as_str());
    let dashboard = serde_json::from_str(dashboard.context("there is no dashboard")?)?;
    Ok((of_kind(&objects, "PrometheusRule")?["spec"].clone(), dashboard))
}

fn alerts(rules: &Value) -> impl Iterator<Item = &Value> {
    items(&rules["groups"]).iter().flat_map(|group| items(&group["rules"]))
}

fn of_dashboard(dashboard: &Value) -> impl Iterator<Item = Query> {
    let variables = [
        ("$namespace", NAMESPACE),
        ("$job", "isoline"),
        ("$__rate_interval", "1m"),
        ("$__range", "1h"),
    ];
    let targets = items(&dashboard["panels"]).iter().flat_map(|panel| items(&panel["targets"]));
    targets.map(move |target| {
        let fill =
            |expression: String, (name, value): &(&str, &str)| expression.replace(name, value);
        let expression = variables.iter().fold(text(&target["expr"]).into(), fill);
        Query { expression, caption: text(&target["legendFormat"]).into() }
    })
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|it: char| !it.is_ascii_alphanumeric() && it != '_').filter(|it| !it.is_empty())
}

/// What follows each `start` in `text`, up to `end`.
fn between<'a>(text: &'a str, start: &'a str, end: char) -> impl Iterator<Item = &'a str> {
    text.split(start).skip(1).filter_map(move |rest| rest.split(end).next())
}

impl Query {
    /// Each metric that it reads, with the text between that metric's braces.
    fn selectors(&self) -> Vec<(&str, &str)> {
        let names = self.expression.split('{').map(|before| words(before).last().unwrap_or(""));
        names.zip(between(&self.expression, "{", '}')).collect()
    }

    /// Those that it groups by or shows.
    fn labels(&self) -> impl Iterator<Item = &str> {
        let grouped = between(&self.expression, "by (", ')').flat_map(words);
        let shown = between(&self.caption, "{{", '}').flat_map(words);
        grouped.chain(shown.filter(|it| !["labels", "value", "humanizeDuration"].contains(it)))
    }

    /// Fails unless the job that it names has each metric, with each label. `pages` are by job.
    fn check(&self, pages: &BTreeMap<String, String>) -> Result<()> {
        let selectors = self.selectors();
        let named = words(&self.expression).filter(|it| it.starts_with("isoline_")).count();
        ensure!(selectors.len() >= named.max(1), "a metric names no job: {}", self.expression);
        for (metric, matchers) in selectors {
            let job = between(matchers, "job=\"", '"').next().unwrap_or_default();
            let page = pages.get(job).with_context(|| format!("{metric} is of no job"))?;
            let series = page.lines().filter(|line| line.split(['{', ' ']).next() == Some(metric));
            let series: Vec<_> = series.collect();
            ensure!(metric == "up" || !series.is_empty(), "{job} has no {metric}");
            let matched = matchers.split(',').filter_map(|matcher| words(matcher).next());
            for label in self.labels().chain(matched).filter(|it| !OF_TARGET.contains(it)) {
                let has = |line: &&str| {
                    ['{', ','].iter().any(|it| line.contains(&format!("{it}{label}=")))
                };
                ensure!(series.iter().any(has), "{metric} has no label {label}");
            }
        }
        Ok(())
    }
}

/// Checks every query against what the release's ServiceMonitors lead to.
pub async fn every_series_is_scraped(site: &Site) -> Result<()> {
    let (rules, dashboard) = rendered()?;
    let of_alerts = alerts(&rules).map(|alert| Query {
        expression: text(&alert["expr"]).into(),
        caption: text(&alert["annotations"]["summary"]).into(),
    });
    let queries: Vec<_> = of_alerts.chain(of_dashboard(&dashboard)).collect();
    eventually("every query has its series", async || {
        let pages = scrape(site).await?;
        let faults = queries.iter().filter_map(|query| query.check(&pages).err());
        let faults: Vec<_> = faults.map(|fault| fault.to_string()).collect();
        ensure!(faults.is_empty(), "{}", faults.join("\n"));
        Ok(())
    })
    .await
}

/// Follows each ServiceMonitor as the Prometheus Operator would, and joins the pages of each job.
async fn scrape(site: &Site) -> Result<BTreeMap<String, String>> {
    let mut pages = BTreeMap::<String, String>::new();
    for monitor in site.list("/apis/monitoring.coreos.com/v1/servicemonitors").await? {
        let (selector, endpoint) = (&monitor["spec"]["selector"], &monitor["spec"]["endpoints"][0]);
        let labels = selector["matchLabels"].as_object().context("it selects everything")?;
        let labels: Vec<_> =
            labels.iter().map(|(key, it)| format!("{key}%3D{}", text(it))).collect();
        // An EndpointSlice has the labels of its Service.
        let path = "/apis/discovery.k8s.io/v1/endpointslices?labelSelector=";
        let page =
            pages.entry(text(&endpoint["relabelings"][0]["replacement"]).into()).or_default();
        for slice in site.list(&format!("{path}{}", labels.join(","))).await? {
            let port = items(&slice["ports"]).iter().find(|it| it["name"] == endpoint["port"]);
            let port = &port.context("the Service lacks the port")?["port"];
            for pod in items(&slice["endpoints"]) {
                let (address, path) = (text(&pod["addresses"][0]), text(&endpoint["path"]));
                let request = site.lab.get(&format!("http://{address}:{port}{path}"));
                page.push_str(&request.expect(200).await?.text());
            }
        }
    }
    Ok(pages)
}

#[test]
fn promtool_accepts_every_query_and_each_alert_fires_on_its_fault_alone() -> Result<()> {
    const SCENARIOS: &str = include_str!("alerts.yaml");
    let (rules, dashboard) = rendered()?;
    let panels = of_dashboard(&dashboard).enumerate();
    let panels =
        panels.map(|(at, it)| json!({"record": format!("query:{at}"), "expr": it.expression}));
    let panels = json!({"groups": [{"name": "dashboard", "rules": Vec::from_iter(panels)}]});
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("rules.json"), rules.to_string())?;
    fs::write(folder.path().join("panels.json"), panels.to_string())?;
    fs::write(folder.path().join("scenarios.yaml"), SCENARIOS)?;
    for words in ["check rules rules.json panels.json", "test rules scenarios.yaml"] {
        let mut promtool = Command::new(tools::find_promtool()?);
        let output = promtool.current_dir(&folder).args(words.split(' ')).output()?;
        let said = String::from_utf8([output.stdout, output.stderr].concat())?;
        ensure!(output.status.success(), "promtool {words}: {said}");
    }
    let manual = fs::read_to_string(tools::project_root().join("docs/monitoring.md"))?;
    for name in alerts(&rules).map(|alert| text(&alert["alert"])) {
        ensure!(SCENARIOS.contains(&format!("alertname=\"{name}\"")), "{name} has no scenario");
        ensure!(manual.contains(&format!("`{name}`")), "docs/monitoring.md lacks {name}");
    }
    Ok(())
}
