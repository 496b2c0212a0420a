//! `cargo xtask dist`: the release archive and the packaged chart, each with its checksum.

use std::env::consts::{ARCH, OS};
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use isoline_tools::project_root;

const USAGE: &str = "usage: cargo xtask dist [--isoline BINARY] [--out FOLDER]";
const VERSION: &str = env!("CARGO_PKG_VERSION");
const SHIPPED: [&str; 7] =
    ["CONTRIBUTING.md", "LICENSE", "README.md", "SECURITY.md", "deploy", "docs", "examples"];
/// Each shell, and the name under which it looks for a command's completions.
const COMPLETIONS: [(&str, &str); 3] =
    [("bash", "isoline.bash"), ("fish", "isoline.fish"), ("zsh", "_isoline")];
/// Leaves nothing in an archive of who made it, when, or under which umask.
const REPRODUCIBLE: [&str; 8] = [
    "--format=gnu",
    "--sort=name",
    "--mtime=2000-01-01 00:00Z",
    "--owner=0",
    "--group=0",
    "--numeric-owner",
    "--mode=a=rX,u+w,a-s",
    "--use-compress-program=gzip --no-name",
];

pub fn run(arguments: &[String]) -> Result<()> {
    let (mut isoline, mut out) = (None, project_root().join("target/dist"));
    for (flag, value) in crate::flags(arguments) {
        match (flag, value) {
            ("--isoline", Some(path)) => isoline = Some(PathBuf::from(path)),
            ("--out", Some(path)) => out = path.into(),
            _ => bail!(USAGE),
        }
    }
    let isoline = isoline.map_or_else(crate::cargo::build_release, Ok)?;
    let stage = out.join(".stage");
    if stage.exists() {
        fs::remove_dir_all(&stage)?;
    }
    fs::create_dir_all(&stage).with_context(|| format!("cannot create {}", stage.display()))?;
    let made = assemble(&isoline, &stage, &out);
    fs::remove_dir_all(&stage)?;
    made?.iter().for_each(|archive| println!("{}", archive.display()));
    Ok(())
}

fn assemble(isoline: &Path, stage: &Path, out: &Path) -> Result<[PathBuf; 2]> {
    let name = format!("isoline-{VERSION}-{OS}-{ARCH}");
    stage_release(isoline, &stage.join(&name))?;
    // A packaged chart is an archive of one folder with the chart's name.
    copy(&project_root().join("deploy/chart"), &stage.join("isoline"))?;
    let archives = [out.join(format!("{name}.tar.gz")), out.join(format!("isoline-{VERSION}.tgz"))];
    for (folder, archive) in [&name, "isoline"].iter().zip(&archives) {
        pack(stage, folder, archive)?;
        write_checksum(archive)?;
    }
    Ok(archives)
}

fn stage_release(isoline: &Path, folder: &Path) -> Result<()> {
    fs::create_dir_all(folder.join("completions"))?;
    let binary = folder.join("isoline");
    copy(isoline, &binary)?;
    let said = output(Command::new(&binary).arg("version"))?;
    ensure!(
        said.split_whitespace().any(|word| word == VERSION),
        "the binary is not {VERSION}: {said}"
    );
    symlink("isoline", folder.join("contour"))?;
    for (shell, file) in COMPLETIONS {
        let script = output(Command::new(&binary).args(["completions", shell]))?;
        fs::write(folder.join("completions").join(file), script)?;
    }
    SHIPPED.iter().try_for_each(|name| copy(&project_root().join(name), &folder.join(name)))
}

/// Follows links, so that the chart holds its CRDs.
fn copy(from: &Path, to: &Path) -> Result<()> {
    if !from.is_dir() {
        return fs::copy(from, to)
            .map(drop)
            .with_context(|| format!("cannot copy {}", from.display()));
    }
    fs::create_dir(to)?;
    for entry in fs::read_dir(from)? {
        let name = entry?.file_name();
        copy(&from.join(&name), &to.join(&name))?;
    }
    Ok(())
}

fn pack(parent: &Path, folder: &str, archive: &Path) -> Result<()> {
    let mut tar = Command::new("tar");
    tar.env_remove("TAR_OPTIONS").env_remove("GZIP").args(REPRODUCIBLE);
    tar.args(["--create", "--force-local", "--file"]).arg(archive);
    output(tar.arg("--directory").arg(parent).arg(folder)).map(drop)
}

/// In the form that `sha256sum --check` reads in the archive's folder.
fn write_checksum(archive: &Path) -> Result<()> {
    let (folder, name) = archive.parent().zip(archive.file_name()).context("not a file's path")?;
    let line = output(Command::new("sha256sum").current_dir(folder).arg(name))?;
    Ok(fs::write(archive.with_added_extension("sha256"), line)?)
}

fn output(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.stderr(Stdio::inherit()).output();
    let output = output.with_context(|| format!("cannot run {program}"))?;
    ensure!(output.status.success(), "{program} failed ({})", output.status);
    Ok(String::from_utf8(output.stdout)?)
}

#[cfg(test)]
mod tests {
    use std::fs::{File, Permissions};
    use std::os::unix::fs::PermissionsExt;
    use std::time::{Duration, UNIX_EPOCH};

    use super::*;

    #[test]
    fn an_archive_depends_only_on_names_and_contents() {
        let archive = |names: [&str; 2], mode, age, content: &str| {
            let parent = tempfile::tempdir().unwrap();
            fs::create_dir(parent.path().join("top")).unwrap();
            for name in names {
                let path = parent.path().join("top").join(name);
                fs::write(&path, content).unwrap();
                let file = File::open(path).unwrap();
                file.set_modified(UNIX_EPOCH + Duration::from_secs(age)).unwrap();
                file.set_permissions(Permissions::from_mode(mode)).unwrap();
            }
            let archive = parent.path().join(names[0]);
            pack(parent.path(), "top", &archive).unwrap();
            fs::read(archive).unwrap()
        };
        let first = archive(["a", "b"], 0o600, 1, "same");
        assert_eq!(first, archive(["b", "a"], 0o664, 2_000_000_000, "same"));
        assert_ne!(first, archive(["a", "b"], 0o600, 1, "other"));
    }
}
