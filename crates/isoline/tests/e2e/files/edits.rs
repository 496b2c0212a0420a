use std::fs;
use std::os::unix::fs::symlink;

use isoline_lab::manifest::{service, tls_secret};
use isoline_lab::{Certificate, isolated};

use super::Site;
use crate::support::{
    self, ISOLINE, POD_PORT, failed_saying, follows, nothing_rejected, on_both_layouts, presents,
    root, secure_root,
};

/// Its mistake, a second colon, is on line 4.
const BROKEN: &str = "apiVersion: v1\nkind: Service\nmetadata:\n  name: a: b\n";

#[test]
fn traffic_follows_files_that_are_written_replaced_added_and_removed() {
    on_both_layouts(async |lab| {
        let site = Site::start(&lab, "", &[]).await?;
        fs::write(lab.dir().join("site/routes.yaml"), root("web", "web.test", "a"))?;
        follows(&lab, &[("http://web.test/", "a")]).await?;
        lab.write("site/routes.yaml", root("web", "web.test", "b"))?;
        follows(&lab, &[("http://web.test/", "b")]).await?;

        let added = |pod| root("new", "new.test", "new") + &service("new", POD_PORT, &[pod]);
        lab.write("site/new.yml", added("10.244.1.1"))?;
        follows(&lab, &[("http://new.test/", "10.244.1.1")]).await?;
        let path = lab.write("site/new.yml", added("10.244.1.2"))?;
        site.pods.retire("10.244.1.1");
        follows(&lab, &[("http://new.test/", "10.244.1.2")]).await?;
        fs::remove_file(path)?;
        follows(&lab, &[("http://new.test/", "404"), ("http://web.test/", "b")]).await?;
        nothing_rejected(&site.envoy).await
    });
}

#[test]
fn traffic_follows_a_config_map_whose_link_is_swapped() {
    isolated(async |lab| {
        let mount = lab.dir().join("mount");
        let publish = |version: &str, service: &str| -> isoline_lab::Result<()> {
            lab.write(&format!("mount/{version}/web.yaml"), root("web", "web.test", service))?;
            symlink(version, mount.join("..data_tmp"))?;
            Ok(fs::rename(mount.join("..data_tmp"), mount.join("..data"))?)
        };
        publish("..first", "a")?;
        symlink("..data/web.yaml", mount.join("web.yaml"))?;
        let _site = Site::start(&lab, "", &["--from", &mount.to_string_lossy()]).await?;
        follows(&lab, &[("http://web.test/", "a")]).await?;
        publish("..second", "b")?;
        fs::remove_dir_all(mount.join("..first"))?;
        follows(&lab, &[("http://web.test/", "b")]).await
    });
}

#[test]
fn a_rotated_certificate_is_presented_and_no_key_is_shown() {
    on_both_layouts(async |lab| {
        let old = Certificate::self_signed(&["web.test"])?;
        let new = Certificate::self_signed(&["web.test"])?;
        lab.write("site/secret.yaml", tls_secret("web", &old))?;
        let site = Site::start(&lab, &secure_root("web", "web.test", "web", "a"), &[]).await?;
        presents(&lab, "https://web.test/", &old).await?;
        let traffic = lab.traffic(lab.get("https://web.test/"));
        traffic.advance(5).await?;
        lab.write("site/secret.yaml", tls_secret("web", &new))?;
        presents(&lab, "https://web.test/", &new).await?;
        traffic.advance(5).await?;
        traffic.stop().await.flawless()?;

        let shown = site.isoline.log() + &site.isoline.metrics().await?.0;
        assert!(new.key_pem.lines().all(|line| !shown.contains(line)));
        Ok(())
    });
}

#[test]
fn a_broken_file_at_start_is_an_error_with_its_path_and_line() {
    isolated(async |lab| {
        lab.write("site/good.yaml", support::services("default"))?;
        lab.write("site/broken.yaml", BROKEN)?;
        let serve = |path| lab.isoline(ISOLINE).arg("--insecure").from(lab.dir().join(path));
        failed_saying(&serve("site").spawn()?.wait().await?, &["site/broken.yaml, line 4"])?;
        failed_saying(&serve("nowhere").spawn()?.wait().await?, &["nowhere"])
    });
}

#[test]
fn a_file_that_breaks_later_keeps_its_last_good_content() {
    isolated(async |lab| {
        let site = Site::start(&lab, &root("web", "web.test", "a"), &[]).await?;
        let traffic = lab.traffic(lab.get("http://web.test/"));
        lab.write("site/routes.yaml", BROKEN)?;
        site.isoline.logged("site/routes.yaml, line 4").await?;
        // Once this later change has arrived, so has anything that the broken file caused.
        lab.write("site/other.yaml", root("other", "other.test", "c"))?;
        follows(&lab, &[("http://other.test/", "c")]).await?;
        traffic.advance(10).await?;
        traffic.stop().await.flawless()?;
        lab.write("site/routes.yaml", root("web", "web.test", "b"))?;
        follows(&lab, &[("http://web.test/", "b")]).await
    });
}
