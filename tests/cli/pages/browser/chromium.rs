//! Drives headless Chromium over the DevTools protocol, which it speaks on a pair of pipes.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Stdio};

use serde_json::{Value, json};

use super::{Driver, HEIGHT, Media};
use crate::support::Sandbox;

const PROGRAMS: [&str; 3] = ["chromium", "chromium-browser", "google-chrome"];
const FLAGS: [&str; 9] = [
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
];
/// Chromium wants the pipes as descriptors 3 and 4, and will not start as root with its sandbox on.
const LAUNCH: &str =
    r#"[ "$(id -u)" = 0 ] && set -- "$@" --no-sandbox; exec "$@" 3<&0 4>&1 >/dev/null"#;

pub struct Chromium {
    process: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    session: Option<Value>,
    events: Vec<Value>,
}

impl Chromium {
    pub fn start(sandbox: &Sandbox) -> Self {
        let program = PROGRAMS.iter().find_map(|name| which::which(name).ok());
        let mut process = sandbox
            .command("sh")
            .args(["-c", LAUNCH, "sh"])
            .arg(program.expect("Chromium is not on PATH"))
            .args(FLAGS)
            .arg(format!(
                "--user-data-dir={}",
                sandbox.path("browser").display()
            ))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let mut browser = Self {
            input: process.stdin.take().unwrap(),
            output: BufReader::new(process.stdout.take().unwrap()),
            process,
            session: None,
            events: Vec::new(),
        };
        let target = browser.call("Target.createTarget", json!({ "url": "about:blank" }));
        let attach = json!({ "targetId": target["targetId"], "flatten": true });
        browser.session = Some(browser.call("Target.attachToTarget", attach)["sessionId"].take());
        for domain in ["Network", "Runtime", "Log"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        let mut message = json!({ "id": 1, "method": method, "params": params });
        if let Some(session) = &self.session {
            message["sessionId"] = session.clone();
        }
        write!(self.input, "{message}\0").unwrap();
        loop {
            let mut bytes = Vec::new();
            self.output.read_until(0, &mut bytes).unwrap();
            assert_eq!(bytes.pop(), Some(0), "Chromium ended during {method}");
            let mut reply: Value = serde_json::from_slice(&bytes).unwrap();
            if reply["id"] == 1 {
                assert!(reply["error"].is_null(), "{method}: {reply}");
                return reply["result"].take();
            }
            self.events.push(reply);
        }
    }
}

impl Driver for Chromium {
    fn navigate(&mut self, url: &str) {
        self.call("Page.navigate", json!({ "url": url }));
    }

    fn evaluate(&mut self, expression: &str) -> Value {
        let params =
            json!({ "expression": expression, "awaitPromise": true, "returnByValue": true });
        let mut reply = self.call("Runtime.evaluate", params);
        assert!(reply["exceptionDetails"].is_null(), "{expression}: {reply}");
        reply["result"]["value"].take()
    }

    fn press(&mut self, key: &str) {
        let (code, text) = match key {
            "Tab" => (9, ""),
            "Enter" => (13, "\r"),
            " " => (32, " "),
            "ArrowLeft" => (37, ""),
            other => panic!("no code for the key {other}"),
        };
        for kind in ["keyDown", "keyUp"] {
            let event =
                json!({ "type": kind, "key": key, "windowsVirtualKeyCode": code, "text": text });
            self.call("Input.dispatchKeyEvent", event);
        }
    }

    fn type_text(&mut self, text: &str) {
        for key in text.chars() {
            self.call(
                "Input.dispatchKeyEvent",
                json!({ "type": "char", "text": key }),
            );
        }
    }

    fn touch(&mut self, [x, y]: [i64; 2]) {
        self.call(
            "Emulation.setTouchEmulationEnabled",
            json!({ "enabled": true }),
        );
        for (kind, points) in [
            ("touchStart", json!([{ "x": x, "y": y }])),
            ("touchEnd", json!([])),
        ] {
            self.call(
                "Input.dispatchTouchEvent",
                json!({ "type": kind, "touchPoints": points }),
            );
        }
    }

    fn resize(&mut self, width: u32) {
        let metrics =
            json!({ "width": width, "height": HEIGHT, "deviceScaleFactor": 1, "mobile": false });
        self.call("Emulation.setDeviceMetricsOverride", metrics);
    }

    fn emulate(&mut self, media: Media) {
        let scheme =
            |value| json!({ "features": [{ "name": "prefers-color-scheme", "value": value }] });
        let params = match media {
            Media::Light => scheme("light"),
            Media::Dark => scheme("dark"),
            Media::Print => json!({ "media": "print" }),
        };
        self.call("Emulation.setEmulatedMedia", params);
    }

    fn complaints(&mut self) -> Vec<Value> {
        let of = |method: &'static str| {
            self.events
                .iter()
                .filter(move |event| event["method"] == method)
        };
        // The first request is for the page itself.
        let requests =
            of("Network.requestWillBeSent").map(|event| &event["params"]["request"]["url"]);
        let requests = requests.filter(|url| *url != "data:,").skip(1);
        let errors = of("Runtime.exceptionThrown").chain(of("Log.entryAdded"));
        requests.chain(errors).cloned().collect()
    }
}

impl Drop for Chromium {
    fn drop(&mut self) {
        // Unlike a kill, this lets its helper processes end before their folder is removed.
        let _ = write!(
            self.input,
            "{}\0",
            json!({ "id": 1, "method": "Browser.close" })
        );
        let _ = self.process.wait();
    }
}
