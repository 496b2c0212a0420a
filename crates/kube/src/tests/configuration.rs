use super::*;

async fn refusal(options: Options) -> String {
    let error = Cluster::connect(options, &mut Registry::default()).await.err().unwrap();
    let (line, debug) = (error.to_string(), format!("{error:?}"));
    assert!(!line.contains('\n') && !debug.contains("hunter2"), "{debug}");
    line
}

#[tokio::test]
async fn an_unusable_kubeconfig_gives_one_line_that_quotes_no_credential() {
    let _world = World::with(&[]);
    let with = |server: &str, user: &str| {
        format!(
            "current-context: c\ncontexts: [{{name: c, context: {{cluster: c, user: u}}}}]\n\
             clusters: [{{name: c, cluster: {{server: '{server}'}}}}]\n\
             users: [{{name: u, user: {user}}}]\n"
        )
    };
    let plugin = |script| format!("{{exec: {{command: sh, args: [-c, '{script}']}}}}");
    let server = "http://127.0.0.1:1";
    let cases = [
        (None, "No such file"),
        (Some(String::new()), "current context"),
        (Some(with(server, "{token: [hunter2}")), "at line 4"),
        (Some(with("127.0.0.1:1", "{token: hunter2}")), "must begin with https://"),
        (Some(with(server, "{tokenFile: absent}")), "token file"),
        (Some(with(server, &plugin("echo hunter2; exit 3"))), "plugin failed"),
        (Some(with(server, &plugin("echo hunter2"))), "plugin's output"),
    ];
    for (content, cause) in cases {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("config");
        content.into_iter().for_each(|content| std::fs::write(&path, content).unwrap());
        let line = refusal(Options { access: Access::Kubeconfig(path), ..options() }).await;
        assert!(line.contains(cause) && line.contains("--kubeconfig"), "{line}");
    }
}

#[tokio::test]
async fn an_option_that_cannot_work_is_refused_by_its_flag() {
    let timed = |lease, renew, retry| {
        let mut options = candidate("one");
        let rules = options.election.as_mut().unwrap();
        [rules.lease_duration, rules.renew_deadline, rules.retry_period] =
            [lease, renew, retry].map(Duration::from_secs);
        options
    };
    let cases = [
        (timed(10, 10, 2), "--leader-election-lease-duration"),
        (timed(u64::MAX, 10, 2), "--leader-election-lease-duration"),
        (timed(15, 6, 5), "--leader-election-renew-deadline"),
        (timed(15, 10, 0), "--leader-election-retry-period"),
        (Options { qps: Some(f64::NAN), ..options() }, "--kubernetes-client-qps"),
        (Options { watch_namespaces: vec!["a/b".into()], ..options() }, "--watch-namespaces"),
    ];
    for (mut options, flag) in cases {
        options.access = Access::Kubeconfig("absent".into());
        let line = refusal(options).await;
        assert!(line.starts_with(flag), "{line}");
    }
}
