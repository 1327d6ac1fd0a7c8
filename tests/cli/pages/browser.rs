//! Drives headless Chromium over the DevTools protocol, which it speaks on a pair of pipes.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Stdio};

use serde_json::{Value, json};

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

pub struct Browser {
    process: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    session: Option<Value>,
    events: Vec<Value>,
}

impl Browser {
    /// Opens `page` in a window that is `width` pixels wide.
    pub fn open(sandbox: &Sandbox, page: &Path, width: u32) -> Self {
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
        browser.resize(width);
        browser.call(
            "Page.navigate",
            json!({ "url": format!("file://{}", page.display()) }),
        );
        browser.run(
            "while (document.readyState !== 'complete') await new Promise(requestAnimationFrame)",
        );
        browser
    }

    pub fn call(&mut self, method: &str, params: Value) -> Value {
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

    /// Runs the body of an async function, once what came before it has been drawn.
    #[track_caller]
    pub fn run(&mut self, body: &str) -> Value {
        let expression = format!(
            "(async () => {{
                for (const _ of [1, 2]) await new Promise(requestAnimationFrame);
                const all = (selector) => [...document.querySelectorAll(selector)];
                {body}
            }})()"
        );
        let params =
            json!({ "expression": expression, "awaitPromise": true, "returnByValue": true });
        let mut reply = self.call("Runtime.evaluate", params);
        assert!(reply["exceptionDetails"].is_null(), "{body}: {reply}");
        reply["result"]["value"].take()
    }

    /// The text of each element that `selector` matches.
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        let texts = self.run(&format!(
            "return all({selector:?}).map((element) => element.textContent)"
        ));
        serde_json::from_value(texts).unwrap()
    }

    /// Moves to the first element that matches and whose text begins with `text`.
    #[track_caller]
    pub fn focus(&mut self, selector: &str, text: &str) -> &mut Self {
        self.run(&format!(
            "all({selector:?}).find((element) => element.textContent.startsWith({text:?})).focus()"
        ));
        self
    }

    pub fn press(&mut self, key: &str) -> &mut Self {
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
        self
    }

    /// Types `text` over what is in a field.
    pub fn fill(&mut self, selector: &str, text: &str) {
        self.focus(selector, "")
            .run("document.activeElement.select()");
        self.call("Input.insertText", json!({ "text": text }));
    }

    /// Touches the first element that matches, at `fraction` of its width.
    #[track_caller]
    pub fn tap(&mut self, selector: &str, fraction: f64) -> &mut Self {
        let point = self.run(&format!(
            "const [element] = all({selector:?});
             element.scrollIntoView({{ block: 'center' }});
             const {{ x, y, width, height }} = element.getBoundingClientRect();
             return {{ x: x + width * {fraction}, y: y + height / 2 }}"
        ));
        self.call(
            "Emulation.setTouchEmulationEnabled",
            json!({ "enabled": true }),
        );
        self.run("");
        for (kind, points) in [("touchStart", json!([point])), ("touchEnd", json!([]))] {
            self.call(
                "Input.dispatchTouchEvent",
                json!({ "type": kind, "touchPoints": points }),
            );
        }
        self
    }

    pub fn resize(&mut self, width: u32) {
        let metrics =
            json!({ "width": width, "height": 900, "deviceScaleFactor": 1, "mobile": false });
        self.call("Emulation.setDeviceMetricsOverride", metrics);
    }

    /// Opens a cell of each row, and every fold.
    pub fn open_everything(&mut self) {
        self.run("all('.opener').forEach((button) => button.click())");
        self.run("all('details').forEach((fold) => { fold.open = true })");
    }

    /// Fails if the page asked for anything but itself, threw, or broke its own policy.
    #[track_caller]
    pub fn assert_quiet(&mut self) {
        self.run("");
        let of = |method: &'static str| {
            self.events
                .iter()
                .filter(move |event| event["method"] == method)
        };
        let urls = of("Network.requestWillBeSent").map(|event| &event["params"]["request"]["url"]);
        let urls: Vec<_> = urls.filter(|url| *url != "data:,").collect();
        assert_eq!(urls.len(), 1, "{urls:?}");
        let complaints: Vec<_> = of("Runtime.exceptionThrown")
            .chain(of("Log.entryAdded"))
            .collect();
        assert!(complaints.is_empty(), "{complaints:#?}");
    }
}

impl Drop for Browser {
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
