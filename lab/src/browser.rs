//! Headless Chromium, driven over its DevTools pipe: JSON messages that each end in a zero byte.

use std::os::fd::OwnedFd;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::time::timeout;

use crate::{DEADLINE, Lab, Process};

/// Chromium reads descriptor 3 and writes 4, which only a shell can set up without unsafe code.
const WITH_PIPE: &str = r#"exec "$0" "$@" 3<&0 4>&0 </dev/null"#;

const FLAGS: [&str; 10] = [
    "--headless",
    "--hide-scrollbars",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
];

/// A browser with one tab.
#[derive(Debug)]
pub struct Browser {
    _process: Process,
    pipe: BufReader<UnixStream>,
    session: Option<Value>,
    last_id: u64,
    has_loaded: bool,
    complaints: Vec<String>,
}

impl Lab {
    /// Starts a browser.
    pub async fn browser(&self) -> Result<Browser> {
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        ours.set_nonblocking(true)?;
        let home = self.fresh_path("chromium");
        let mut command = Command::new("sh");
        command.args(["-c", WITH_PIPE]).arg(isoline_tools::find_chromium()?).args(FLAGS);
        command.arg(format!("--user-data-dir={}", home.display())).env("HOME", home);
        // It refuses to start as root with its sandbox on.
        command.args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        let process = self.spawn_reading("chromium", &mut command, OwnedFd::from(theirs).into())?;
        // The command holds the other end, which would hide the browser's exit.
        drop(command);
        let mut browser = Browser {
            _process: process,
            pipe: BufReader::new(UnixStream::from_std(ours)?),
            session: None,
            last_id: 0,
            has_loaded: false,
            complaints: Vec::new(),
        };
        let tab = browser.call("Target.createTarget", json!({"url": "about:blank"})).await?;
        let target = json!({"targetId": tab["targetId"], "flatten": true});
        let mut attached = browser.call("Target.attachToTarget", target).await?;
        browser.session = Some(attached["sessionId"].take());
        browser.call("Page.enable", json!({})).await?;
        browser.call("Log.enable", json!({})).await?;
        Ok(browser)
    }
}

impl Browser {
    /// Loads a page.
    pub async fn open(&mut self, url: &str) -> Result<()> {
        let outcome = self.call("Page.navigate", json!({"url": url})).await?;
        ensure!(outcome["errorText"].is_null(), "cannot open {url}: {}", outcome["errorText"]);
        let loaded = "new Promise(done => document.readyState == 'complete' ? done() \
                      : addEventListener('load', () => done()))";
        self.evaluate(loaded).await.map(drop)
    }

    /// Types `text` into the field that a CSS selector finds, in place of what it holds.
    pub async fn fill(&mut self, selector: &str, text: &str) -> Result<()> {
        let field = format!("document.querySelector({})", json!(selector));
        self.evaluate(&format!("{field}.focus(), {field}.select()")).await?;
        self.call("Input.insertText", json!({"text": text})).await.map(drop)
    }

    /// Clicks a link or a button, and waits for the page that it leads to.
    pub async fn follow(&mut self, selector: &str) -> Result<()> {
        self.has_loaded = false;
        self.evaluate(&format!("document.querySelector({}).click()", json!(selector))).await?;
        while !self.has_loaded {
            self.receive().await.with_context(|| format!("{selector} leads to no page"))?;
        }
        Ok(())
    }

    /// The visible text of each element that a CSS selector finds, with single spaces.
    pub async fn texts(&mut self, selector: &str) -> Result<Vec<String>> {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        let text = r"(it.innerText ?? it.textContent).replace(/\s+/g, ' ').trim()";
        Ok(serde_json::from_value(self.evaluate(&format!("{all}.map(it => {text})")).await?)?)
    }

    /// The value of a JavaScript expression. The page's own policy on scripts does not stop it.
    pub async fn evaluate(&mut self, expression: &str) -> Result<Value> {
        let run = json!({"expression": expression, "returnByValue": true, "awaitPromise": true});
        let mut outcome = self.call("Runtime.evaluate", run).await?;
        let thrown = &outcome["exceptionDetails"];
        ensure!(thrown.is_null(), "{expression}: {}", thrown["exception"]["description"]);
        Ok(outcome["result"]["value"].take())
    }

    /// Sets the size of the window, and its colour scheme: `light` or `dark`.
    pub async fn look(&mut self, width: u32, height: u32, scheme: &str) -> Result<()> {
        let size =
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", size).await?;
        let media = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
        self.call("Emulation.setEmulatedMedia", media).await.map(drop)
    }

    /// What the window shows, as PNG.
    pub async fn screenshot(&mut self) -> Result<Vec<u8>> {
        let picture = self.call("Page.captureScreenshot", json!({})).await?;
        Ok(BASE64_STANDARD.decode(picture["data"].as_str().context("no picture")?)?)
    }

    /// The errors in its console so far, such as a failed request or a broken security policy.
    pub fn complaints(&self) -> &[String] {
        &self.complaints
    }

    async fn call(&mut self, method: &str, parameters: Value) -> Result<Value> {
        self.last_id += 1;
        let mut request = json!({"id": self.last_id, "method": method, "params": parameters});
        if let Some(session) = &self.session {
            request["sessionId"] = session.clone();
        }
        self.pipe.write_all(format!("{request}\0").as_bytes()).await?;
        loop {
            let mut answer = self.receive().await.with_context(|| format!("{method} failed"))?;
            if answer["id"] == self.last_id {
                ensure!(answer["error"].is_null(), "{method} failed: {}", answer["error"]);
                return Ok(answer["result"].take());
            }
        }
    }

    async fn receive(&mut self) -> Result<Value> {
        let mut bytes = Vec::new();
        let reading = timeout(DEADLINE, self.pipe.read_until(0, &mut bytes));
        reading.await.context("Chromium says nothing")??;
        ensure!(bytes.pop() == Some(0), "Chromium has exited");
        let message: Value = serde_json::from_slice(&bytes)?;
        self.has_loaded |= message["method"] == "Page.loadEventFired";
        let entry = &message["params"]["entry"];
        if message["method"] == "Log.entryAdded" && entry["level"] == "error" {
            self.complaints.push(format!("{} ({})", entry["text"], entry["url"]));
        }
        Ok(message)
    }
}
