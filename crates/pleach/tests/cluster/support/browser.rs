//! Headless Chromium, driven through a pipe. Name resolution is off, so a page cannot reach the network.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::{env, fs};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::eventually;

const FLAGS: [&str; 10] = [
    "--headless",
    "--remote-debugging-pipe",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--no-first-run",
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
];

/// Returns the path of Chromium, and the environment that it needs.
fn chromium() -> (PathBuf, Vec<(&'static str, String)>) {
    let on_path =
        || ["chromium", "google-chrome", "chromium-browser"].iter().find_map(|name| which::which(name).ok());
    if let Some(found) = env::var_os("CHROMIUM").map(PathBuf::from).or_else(on_path) {
        return (found, Vec::new());
    }
    let root = Path::new(env!("CARGO_TARGET_TMPDIR")).join("chromium");
    let lock = fs::File::create(root.with_extension("lock")).unwrap();
    lock.lock().unwrap();
    if !root.exists() {
        pleach_sandbox::debian::unpack("chromium", true, &root)
            .expect("put chromium on PATH, or name it in CHROMIUM");
    }
    let shown = root.display();
    let triple = format!("{}-linux-gnu", env::consts::ARCH);
    let libraries =
        format!("{shown}/usr/lib/{triple}:{shown}/lib/{triple}:{shown}/usr/lib/{triple}/pulseaudio");
    let fonts = root.join("fonts.conf");
    let folders = format!(
        "<dir>/usr/share/fonts</dir><dir>{shown}/usr/share/fonts</dir><cachedir>{shown}/font-cache</cachedir>"
    );
    fs::write(
        &fonts,
        format!(
            "<fontconfig>{folders}<include ignore_missing='yes'>/etc/fonts/conf.d</include></fontconfig>"
        ),
    )
    .unwrap();
    (
        root.join("usr/lib/chromium/chromium"),
        vec![("LD_LIBRARY_PATH", libraries), ("FONTCONFIG_FILE", fonts.display().to_string())],
    )
}

pub struct Browser {
    child: Child,
    replies: BufReader<ChildStdout>,
    session: Value,
    calls: u64,
    /// Exceptions, errors on the console, and requests for anything but the page.
    pub complaints: Vec<Value>,
    _profile: tempfile::TempDir,
}

impl Browser {
    pub fn open(page: &Path) -> Self {
        let (program, environment) = chromium();
        let profile = tempfile::tempdir().unwrap();
        let is_root = std::os::unix::fs::MetadataExt::uid(&profile.path().metadata().unwrap()) == 0;
        let mut command = Command::new("sh");
        // Chromium reads commands on descriptor 3, answers on descriptor 4, and exits when they close.
        command.args(["-c", r#"exec "$0" "$@" 3<&0 4>&1 </dev/null >/dev/null"#]).arg(program).args(FLAGS);
        command
            .args(is_root.then_some("--no-sandbox"))
            .arg(format!("--user-data-dir={}", profile.path().display()));
        let log = fs::File::create(profile.path().join("stderr")).unwrap();
        let mut child = command
            .envs(environment)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(log)
            .spawn()
            .unwrap();
        let replies = BufReader::new(child.stdout.take().unwrap());
        let mut browser = Self {
            child,
            replies,
            session: Value::Null,
            calls: 0,
            complaints: Vec::new(),
            _profile: profile,
        };
        let target = browser.call("Target.createTarget", json!({"url": "about:blank"}))["targetId"].take();
        browser.session = browser.call("Target.attachToTarget", json!({"targetId": target, "flatten": true}))
            ["sessionId"]
            .take();
        for domain in ["Runtime", "Log", "Network"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        let size = json!({"width": 1240, "height": 700, "deviceScaleFactor": 1, "mobile": false});
        browser.call("Emulation.setDeviceMetricsOverride", size);
        browser.call("Page.navigate", json!({"url": format!("file://{}", page.display())}));
        eventually(|| browser.evaluate("location.protocol + document.readyState") == "file:complete");
        browser
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        let mut order = json!({"id": self.calls, "method": method, "params": params});
        if !self.session.is_null() {
            order["sessionId"] = self.session.clone();
        }
        _ = self.child.stdin.as_ref().unwrap().write_all(format!("{order}\0").as_bytes());
        loop {
            let mut bytes = Vec::new();
            self.replies.read_until(0, &mut bytes).unwrap();
            assert_eq!(
                bytes.pop(),
                Some(0),
                "Chromium has ended: {:?}",
                fs::read_to_string(self._profile.path().join("stderr"))
            );
            let mut said: Value = serde_json::from_slice(&bytes).unwrap();
            if said["id"] == self.calls {
                assert!(said["error"].is_null(), "{said}");
                return said["result"].take();
            }
            let is_fetch =
                said["method"] == "Network.requestWillBeSent" && said["params"]["type"] != "Document";
            if is_fetch
                || said["method"] == "Runtime.exceptionThrown"
                || said["params"]["entry"]["level"] == "error"
            {
                self.complaints.push(said);
            }
        }
    }

    pub fn evaluate(&mut self, expression: &str) -> Value {
        let mut result = self.call(
            "Runtime.evaluate",
            json!({"expression": expression, "returnByValue": true, "awaitPromise": true}),
        );
        assert!(result["exceptionDetails"].is_null(), "{expression}: {result}");
        result["result"]["value"].take()
    }

    pub fn text(&mut self, selector: &str) -> String {
        self.evaluate(&format!("document.querySelector({}).innerText", json!(selector)))
            .as_str()
            .unwrap()
            .into()
    }

    pub fn count(&mut self, selector: &str) -> u64 {
        self.evaluate(&format!("document.querySelectorAll({}).length", json!(selector))).as_u64().unwrap()
    }

    /// Clicks an element with the mouse, at its position on the screen.
    pub fn click(&mut self, selector: &str) {
        let centre = "(it => [it.x + it.width / 2, it.y + it.height / 2])";
        let at = self.evaluate(&format!(
            "{centre}(document.querySelector({}).getBoundingClientRect())",
            json!(selector)
        ));
        for kind in ["mousePressed", "mouseReleased"] {
            self.call(
                "Input.dispatchMouseEvent",
                json!({"type": kind, "x": at[0], "y": at[1], "button": "left", "clickCount": 1}),
            );
        }
    }

    pub fn type_into(&mut self, selector: &str, text: &str) {
        self.click(selector);
        self.call("Input.insertText", json!({"text": text}));
    }

    /// Saves a screenshot in Cargo's temporary folder for tests.
    pub fn screenshot(&mut self, name: &str) {
        let picture =
            BASE64_STANDARD.decode(self.call("Page.captureScreenshot", json!({}))["data"].as_str().unwrap());
        fs::write(Path::new(env!("CARGO_TARGET_TMPDIR")).join(name), picture.unwrap()).unwrap();
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        drop(self.child.stdin.take());
        _ = self.child.wait();
    }
}
