//! Notices, the ceiling and the footer, as a user sees them in Codex's terminal UI with its daemon.

use std::thread;
use std::time::{Duration, Instant};

use serde_json::json;

use super::ceiling::enforce;
use crate::lab::{Lab, NEW_CODEX, isolated, say, shell, spawn};

const PATIENCE: Duration = Duration::from_secs(120);

pub struct Terminal<'a>(&'a Lab);

impl<'a> Terminal<'a> {
    pub fn start(lab: &'a Lab) -> Self {
        let terminal = Self(lab);
        terminal.tmux(&["new-session", "-d", "-x", "120", "-y", "80", "codex"]);
        terminal
    }

    fn tmux(&self, args: &[&str]) -> String {
        let mut command = self.0.command("tmux");
        // A relative path keeps the socket's name short enough.
        command
            .args(["-u", "-S", "../tmux"])
            .args(args)
            .env("TERM", "xterm-256color");
        self.0.finish(&mut command).success().stdout
    }

    #[track_caller]
    pub fn shows(&self, words: &str) {
        let started = Instant::now();
        loop {
            let screen = self.tmux(&["capture-pane", "-p", "-S", "-"]);
            if Vec::from_iter(screen.split_whitespace())
                .join(" ")
                .contains(words)
            {
                return;
            }
            assert!(
                started.elapsed() < PATIENCE,
                "expected {words:?} in\n{screen}"
            );
            thread::sleep(Duration::from_millis(300));
        }
    }

    fn send(&self, text: &str) {
        self.tmux(&["send-keys", "-l", text]);
        self.shows(text);
        // Codex takes an Enter that follows at once for part of a paste.
        thread::sleep(Duration::from_secs(1));
        self.tmux(&["send-keys", "Enter"]);
    }
}

#[test]
#[ignore = "needs Codex, openssl, socat, tmux and unshare"]
fn a_signed_in_session_is_told_its_cost_and_stops_at_the_ceiling() {
    isolated(|inside| {
        let mut lab = Lab::signed_in(inside, NEW_CODEX, &[]);
        let mut proxy = lab.serve_https(inside);
        lab.report_quota(&[("codex", 40.0)]);
        enforce(
            &lab,
            "notices = true\nbudget_usd = 5\nat_limit = 'stop-session'",
        );
        lab.run(&["setup", "--yes", "--footer"]).success();
        lab.script(
            "/root",
            [
                spawn("search", json!({"fork_turns": "none"})),
                say("done").after_children(1),
            ],
        );
        lab.respond(|wire| {
            let is_refused = wire
                .tool_outputs()
                .last()
                .is_some_and(|output| output.contains("Sum up"));
            if is_refused || wire.parent.is_some() {
                say("Summed up.")
            } else {
                shell("true")
            }
        });
        let terminal = Terminal::start(&lab);
        terminal.shows("today $");

        terminal.send("find the parser");
        terminal.shows("search runs on gpt-6-luna:low (route search)");
        terminal.shows("This turn cost $");
        terminal.shows("session $");
        terminal.shows("40%");

        terminal.send("/goal keep working");
        terminal.shows("The goal is paused");
        let requests = lab.wire().len();
        terminal.send("one more thing");
        terminal.shows("This prompt was not sent");
        assert_eq!(lab.wire().len(), requests);
        assert!(
            lab.path("home/.codex/app-server-daemon/daemon.pid")
                .exists()
        );
        for wire in lab.wire() {
            assert!(
                !wire.mentions("This turn cost")
                    && !wire.body.to_string().contains("mcp__spawnwise")
            );
        }
        proxy.kill().and_then(|()| proxy.wait()).unwrap();
    });
}
