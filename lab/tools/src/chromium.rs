//! Chromium, which needs too many of the system's libraries to be installed into `.tools`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use crate::{is_executable, on_path, setting};

/// The quickest to start comes first.
const NAMES: [&str; 5] = [
    "chromium-headless-shell",
    "chrome-headless-shell",
    "chromium",
    "google-chrome",
    "chromium-browser",
];

/// The browser in `ISOLINE_CHROMIUM`, or else one on `PATH`.
pub fn find_chromium() -> Result<PathBuf> {
    if let Some(path) = setting("ISOLINE_CHROMIUM").map(PathBuf::from) {
        ensure!(is_executable(&path), "ISOLINE_CHROMIUM: {} is no program", path.display());
        return Ok(path.canonicalize()?);
    }
    NAMES.into_iter().find_map(on_path).context(
        "the tests of the debug page need Chromium or Chrome: install it (on Debian, `sudo apt-get \
         install chromium-headless-shell`), or give its path in ISOLINE_CHROMIUM",
    )
}
