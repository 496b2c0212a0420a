//! The command line on a terminal, which `script` provides.

use std::fs::File;
use std::io::Write;
use std::process::Command;

use isoline_lab::{Lab, Process, Result, isolated};

use crate::support::{self, ISOLINE, root};

const ESCAPE: &str = "\x1b[";

fn in_shell(lab: &Lab, program: &[&str], line: &str) -> Result<Process> {
    let mut command = Command::new(program[0]);
    command.args(&program[1..]).arg(line).current_dir(lab.dir()).env_remove("NO_COLOR");
    lab.spawn("shell", command.env("TERM", "xterm").env("SHELL", "/bin/sh").env("ISOLINE", ISOLINE))
}

fn on_terminal(lab: &Lab, line: &str) -> Result<Process> {
    in_shell(lab, &["script", "/dev/null", "--quiet", "--return", "--command"], line)
}

#[test]
fn a_terminal_gets_progress_and_colour_unless_no_color_is_set() {
    isolated(async |lab| {
        let objects = support::services("default") + &root("web", "web.test", "a");
        lab.write("all.yaml", &objects)?;
        for (line, colour) in [("", "\x1b[32mForwarded"), ("NO_COLOR=1", "\nForwarded")] {
            let line = format!("{line} $ISOLINE explain web.test --from all.yaml 2>/dev/null");
            let log = on_terminal(&lab, &line)?.wait().await?.log;
            assert!(
                log.contains(colour) && log.contains(ESCAPE) == colour.contains(ESCAPE),
                "{log:?}"
            );
        }
        let help = on_terminal(&lab, "NO_COLOR=1 $ISOLINE --help")?.wait().await?.log;
        assert!(help.contains("Examples:") && !help.contains(ESCAPE), "{help:?}");

        assert!(in_shell(&lab, &["sh", "-c"], "mkfifo slow")?.wait().await?.status.success());
        let mut slow = File::options().read(true).write(true).open(lab.dir().join("slow"))?;
        let reading = on_terminal(&lab, "$ISOLINE explain web.test --from - <slow")?;
        reading.logged("Reading (").await?;
        slow.write_all(objects.as_bytes())?;
        drop(slow);
        assert!(reading.wait().await?.log.contains("10.244.0.1:9000"));
        Ok(())
    });
}

#[test]
fn bash_completes_commands_and_flags() {
    isolated(async |lab| {
        let line = r#"source <($ISOLINE completions bash)
            try() { COMP_WORDS=(isoline "$@"); COMP_CWORD=$#; _isoline isoline "${!#}" ""; echo "${COMPREPLY[@]}"; }
            try expl; try explain --hea"#;
        assert_eq!(
            in_shell(&lab, &["bash", "-c"], line)?.wait().await?.log,
            "explain\n--header --head\n"
        );
        Ok(())
    });
}
