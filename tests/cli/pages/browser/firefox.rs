//! Drives headless Firefox over Marionette, its WebDriver protocol on a loopback socket.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use serde_json::{Value, json};

use super::{Driver, HEIGHT, Media};
use crate::support::Sandbox;

const PROGRAMS: [&str; 2] = ["firefox-esr", "firefox"];
const LONGEST_START: Duration = Duration::from_secs(120);
/// Firefox picks a free port, and looks up no host names, so its own services stay offline.
const PREFERENCES: &str = r#"
user_pref("marionette.port", 0);
user_pref("network.dns.disabled", true);
user_pref("network.proxy.type", 0);
user_pref("network.trr.mode", 5);
user_pref("dom.ipc.processPrelaunch.enabled", false);
user_pref("widget.gtk.overlay-scrollbars.enabled", true);
"#;

pub struct Firefox {
    process: Child,
    socket: BufReader<TcpStream>,
}

impl Firefox {
    pub fn start(sandbox: &Sandbox) -> Self {
        let program = PROGRAMS.iter().find_map(|name| which::which(name).ok());
        sandbox.write("browser/user.js", PREFERENCES);
        let mut process = sandbox
            .command(program.expect("Firefox is not on PATH"))
            .args([
                "--headless",
                "--marionette",
                "--remote-allow-system-access",
                "--profile",
            ])
            .arg(sandbox.path("browser"))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let started = Instant::now();
        let port = loop {
            let written = fs::read_to_string(sandbox.path("browser/MarionetteActivePort"));
            if let Ok(port) = written.unwrap_or_default().trim().parse::<u16>() {
                break port;
            }
            if started.elapsed() > LONGEST_START || process.try_wait().unwrap().is_some() {
                let _ = process.kill();
                panic!("Firefox did not start: {:?}", process.wait());
            }
            thread::sleep(Duration::from_millis(50));
        };
        let socket = BufReader::new(TcpStream::connect((Ipv4Addr::LOCALHOST, port)).unwrap());
        let mut firefox = Self { process, socket };
        let _greeting = firefox.receive();
        firefox.call("WebDriver:NewSession", json!({}));
        firefox
    }

    /// Each message is its length in bytes, a colon, and JSON.
    fn send(&mut self, command: &str, params: Value) -> std::io::Result<()> {
        let message = json!([0, 1, command, params]).to_string();
        let framed = format!("{}:{message}", message.len());
        self.socket.get_mut().write_all(framed.as_bytes())
    }

    fn receive(&mut self) -> Value {
        let mut length = Vec::new();
        self.socket.read_until(b':', &mut length).unwrap();
        assert_eq!(length.pop(), Some(b':'), "Firefox ended");
        let mut message = vec![0; str::from_utf8(&length).unwrap().parse().unwrap()];
        self.socket.read_exact(&mut message).unwrap();
        serde_json::from_slice(&message).unwrap()
    }

    fn call(&mut self, command: &str, params: Value) -> Value {
        self.send(command, params.clone()).unwrap();
        let mut reply = self.receive();
        assert!(reply[2].is_null(), "{command} {params}: {}", reply[2]);
        reply[3]["value"].take()
    }

    /// Runs a script in Firefox's own window, where `tab` is the element that shows the page.
    fn control(&mut self, body: &str) {
        self.call("Marionette:SetContext", json!({ "value": "chrome" }));
        let script = format!("const tab = gBrowser.selectedBrowser; {body}");
        self.call(
            "WebDriver:ExecuteScript",
            json!({ "script": script, "args": [] }),
        );
        self.call("Marionette:SetContext", json!({ "value": "content" }));
    }

    fn perform(&mut self, source: Value) {
        self.call("WebDriver:PerformActions", json!({ "actions": [source] }));
    }
}

impl Driver for Firefox {
    fn navigate(&mut self, url: &str) {
        self.call("WebDriver:Navigate", json!({ "url": url }));
    }

    fn evaluate(&mut self, expression: &str) -> Value {
        let script = format!("return {expression}");
        self.call(
            "WebDriver:ExecuteScript",
            json!({ "script": script, "args": [] }),
        )
    }

    fn press(&mut self, key: &str) {
        // WebDriver has private code points for the keys that type nothing.
        self.type_text(match key {
            "Tab" => "\u{e004}",
            "Enter" => "\u{e006}",
            "ArrowLeft" => "\u{e012}",
            " " => " ",
            other => panic!("no code for the key {other}"),
        });
    }

    fn type_text(&mut self, text: &str) {
        let stroke = |key| ["keyDown", "keyUp"].map(|kind| json!({ "type": kind, "value": key }));
        let actions = Vec::from_iter(text.chars().flat_map(stroke));
        self.perform(json!({ "type": "key", "id": "keyboard", "actions": actions }));
    }

    fn touch(&mut self, [x, y]: [i64; 2]) {
        self.perform(json!({
            "type": "pointer", "id": "finger", "parameters": { "pointerType": "touch" },
            "actions": [
                { "type": "pointerMove", "x": x, "y": y },
                { "type": "pointerDown", "button": 0 },
                { "type": "pointerUp", "button": 0 },
            ],
        }));
    }

    /// The window cannot be as narrow as a phone, so this sizes the tab inside it.
    fn resize(&mut self, width: u32) {
        self.control(&format!(
            "tab.style.width = '{width}px'; tab.style.height = '{HEIGHT}px'"
        ));
    }

    fn emulate(&mut self, media: Media) {
        self.control(match media {
            Media::Light => "tab.browsingContext.prefersColorSchemeOverride = 'light'",
            Media::Dark => "tab.browsingContext.prefersColorSchemeOverride = 'dark'",
            Media::Print => "tab.browsingContext.mediumOverride = 'print'",
        });
    }

    /// A request would break the page's own policy, which Firefox reports as an error too.
    fn complaints(&mut self) -> Vec<Value> {
        let script = "return Services.console.getMessageArray()
            .filter((entry) => entry instanceof Ci.nsIScriptError && !(entry.flags & entry.warningFlag))
            .map((entry) => entry.message)";
        // The system sandbox reads the console of the page's own process.
        let params = json!({ "script": script, "args": [], "sandbox": "system" });
        let errors = self.call("WebDriver:ExecuteScript", params);
        serde_json::from_value(errors).unwrap()
    }
}

impl Drop for Firefox {
    fn drop(&mut self) {
        // Unlike a kill, this lets its helper processes end before their folder is removed.
        let _ = self.send("Marionette:Quit", json!({ "flags": ["eForceQuit"] }));
        let _ = self.process.wait();
    }
}
