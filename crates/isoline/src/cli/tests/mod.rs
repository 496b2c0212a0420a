mod reference;

use std::fs;

use super::*;

fn help(subcommands: &str) -> String {
    let mut cli = adapt(Cli::command())
        .mut_subcommands(|each| each.mut_args(|arg| arg.hide_env_values(true)));
    cli.build();
    let names = subcommands.split(' ');
    let found = names.fold(&mut cli, |parent, name| parent.find_subcommand_mut(name).unwrap());
    found.clone().after_help(None).render_help().to_string()
}

#[test]
fn flags_and_their_defaults_are_stable() {
    adapt(Cli::command()).debug_assert();
    insta::assert_snapshot!("serve", help("serve"));
    insta::assert_snapshot!("bootstrap", help("bootstrap"));
    insta::assert_snapshot!("certgen", help("certgen"));
    insta::assert_snapshot!("cli", help("cli"));
    insta::assert_snapshot!("shutdown", help("envoy shutdown"));
    insta::assert_snapshot!("shutdown-manager", help("envoy shutdown-manager"));
}

fn parsed(line: &str) -> Result<ArgMatches, clap::Error> {
    matches(["isoline"].into_iter().chain(line.split(' ')).map(Into::into))
}

#[test]
fn a_switch_can_be_turned_off_as_in_contour_or_with_a_value() {
    for (flags, on) in [
        ("--yaml", false),
        ("--pem", true),
        ("--pem=true", true),
        ("--pem=false", false),
        ("--no-pem", false),
        ("--pem --no-pem", false),
        ("--no-pem --pem folder", true),
        ("--pem -- --no-pem", true),
    ] {
        let all = parsed(&format!("certgen {flags}")).unwrap();
        assert_eq!(all.subcommand_matches("certgen").unwrap().get_flag("pem"), on, "{flags}");
    }
    for line in [
        "serve --no-insecure -dc file",
        "cli --no-delta cds a b --nack",
        "version",
        "explain -sSkv -X PUT a.test -i",
        "gateway-provisioner --metrics-addr=:8080 --enable-leader-election",
    ] {
        Cli::from_arg_matches(&parsed(line).unwrap()).unwrap();
    }
    assert!(parsed("serve --no-kubeconfig").is_err());
}

#[test]
fn two_sources_of_objects_or_of_settings_exclude_each_other() {
    for flags in ["--from a --incluster", "-c a --contour-config-name b"] {
        let refusal = parsed(&format!("serve {flags}")).err().map(|error| error.kind());
        assert_eq!(refusal, Some(clap::error::ErrorKind::ArgumentConflict));
    }
}

#[test]
fn every_shell_is_offered_the_flags_that_the_help_shows() {
    for &shell in <Shell as clap::ValueEnum>::value_variants() {
        let script = completions(shell);
        assert!(
            script.contains("shutdown-manager") && script.contains("root-namespaces"),
            "{shell}"
        );
        assert!(!script.contains("gateway-provisioner"), "{shell}");
    }
}

/// The `isoline` commands in `text`, each as its words, without what a shell would take.
fn commands_in(text: &str) -> Vec<Vec<String>> {
    let text = text.replace("\\\n", " ");
    let lines = text.lines().filter_map(|line| shlex::split(line.trim().trim_start_matches("$ ")));
    let mut commands = Vec::new();
    for words in lines {
        let parts = words.split(|word| ["|", ">", "<", "&", "&&"].contains(&word.as_str()));
        commands.extend(
            parts.filter(|part| part.first().is_some_and(|it| it == "isoline")).map(Vec::from),
        );
    }
    commands
}

fn assert_parses(words: Vec<String>) {
    let refusal = matches(words.iter().map(Into::into)).err().filter(clap::Error::use_stderr);
    assert!(refusal.is_none(), "{}: {}", words.join(" "), refusal.unwrap());
}

#[test]
fn every_command_has_examples_that_it_takes() {
    let cli = Cli::command();
    let shown = cli.get_subcommands().filter(|it| !it.is_hide_set() && it.get_name() != "version");
    for command in shown.chain([&cli]) {
        let examples =
            commands_in(&command.get_after_help().map(ToString::to_string).unwrap_or_default());
        assert!(!examples.is_empty(), "{} has no example", command.get_name());
        examples.into_iter().for_each(assert_parses);
    }
}

#[test]
fn every_command_in_the_manual_is_taken() {
    let root = isoline_lab::tools::project_root();
    let pages = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let mut commands = Vec::new();
    for page in pages.filter(|page| page.is_file()).chain([root.join("README.md")]) {
        let text = fs::read_to_string(page).unwrap();
        let blocks =
            text.split("```").filter(|it| it.starts_with("sh\n") || it.starts_with("console\n"));
        commands.extend(blocks.flat_map(commands_in));
    }
    assert!(commands.len() > 10, "{commands:?}");
    commands.into_iter().for_each(assert_parses);
}
