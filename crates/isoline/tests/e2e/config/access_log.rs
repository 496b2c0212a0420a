use std::fs;

use isoline_lab::{Context, Lab, Result, Value, eventually, isolated};
use serde_json::json;

use crate::files::Site;

/// Both listeners log to the one file, so that the lines come in order.
async fn serve(lab: &Lab, file: &str, flags: &[&str]) -> Result<Site> {
    let log = lab.dir().join("access.log");
    let logs = ["http", "https"].map(|port| format!("--envoy-{port}-access-log={}", log.display()));
    super::serve(lab, file, &[&[&*logs[0], &*logs[1]], flags].concat()).await
}

/// The lines of the log, once it has `last`.
async fn logged(lab: &Lab, last: &str) -> Result<Vec<String>> {
    eventually("the request is logged", async || {
        let log = fs::read_to_string(lab.dir().join("access.log"))?;
        log.contains(last).then(|| log.lines().map(Into::into).collect()).context(log)
    })
    .await
}

async fn answered_with(lab: &Lab, statuses: &[u16]) -> Result<()> {
    for status in statuses {
        let request = lab.get("http://web.test/p?q").header("echo-status", &status.to_string());
        request.expect(*status).await?;
    }
    Ok(())
}

#[test]
fn a_format_string_is_followed_and_the_level_error_leaves_out_successes() {
    let file = r#"
accesslog-level: error
accesslog-format-string: "%RESPONSE_CODE% %REQ_WITHOUT_QUERY(:PATH)% 100%%\n"
"#;
    isolated(async |lab| {
        let _site = serve(&lab, file, &[]).await?;
        answered_with(&lab, &[200, 302, 500]).await?;
        assert_eq!(logged(&lab, "500").await?, ["302 /p 100%", "500 /p 100%"]);
        Ok(())
    });
}

#[test]
fn json_has_the_listed_fields_and_the_level_critical_only_failures() {
    let file = "
accesslog-format: json
accesslog-level: critical
json-fields: [response_code, method, contour_config_name, 'wanted=%REQ(echo-status)%']
";
    isolated(async |lab| {
        let _site = serve(&lab, file, &[]).await?;
        answered_with(&lab, &[200, 404, 503]).await?;
        let lines = logged(&lab, "503").await?;
        assert_eq!(
            serde_json::from_str::<Value>(&lines.concat())?,
            json!({"response_code": 503, "method": "GET", "contour_config_name": "web", "wanted": "503"})
        );
        Ok(())
    });
}

#[test]
fn the_flag_alone_gives_contours_fields_for_every_request() {
    isolated(async |lab| {
        let _site = serve(&lab, "accesslog-format: envoy", &["--accesslog-format=json"]).await?;
        lab.get("https://secure.test/here").expect(200).await?;
        let line: Value = serde_json::from_str(&logged(&lab, "/here").await?[0])?;
        assert_eq!(line["requested_server_name"], "secure.test");
        assert!(line["@timestamp"].is_string() && line["upstream_cluster"].is_string(), "{line}");
        Ok(())
    });
}

#[test]
fn the_level_disabled_opens_no_log() {
    isolated(async |lab| {
        let _site = serve(&lab, "accesslog-level: disabled", &[]).await?;
        answered_with(&lab, &[500]).await?;
        assert!(!lab.dir().join("access.log").exists());
        Ok(())
    });
}

#[test]
fn envoy_takes_every_operator_in_each_form_that_isoline_does() {
    let forms = [
        "",
        "(ROUTE:a):3",
        "(a?b)",
        "(%s)",
        "(24)",
        "(NUMBER)",
        "(SNI_FIRST:ORIG)",
        "(a:PLAIN)",
        "(ALLOW_WHITESPACES)",
    ];
    isolated(async |lab| {
        let mut format = String::new();
        for operator in isoline_config::log_operators() {
            let before = format.len();
            for command in forms.map(|form| format!("%{operator}{form}% ")) {
                if isoline_config::check_log_format(&command).is_ok() {
                    format += &command;
                }
            }
            assert!(format.len() > before, "{operator} has no form");
        }
        let file = json!({"accesslog-format-string": format + "END\n"});
        let _site = serve(&lab, &file.to_string(), &[]).await?;
        answered_with(&lab, &[200]).await?;
        logged(&lab, "END").await.map(drop)
    });
}
