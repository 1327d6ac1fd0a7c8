//! A session of the real Codex, followed in a terminal and in a pipe at once.

use super::screen::Window;
use super::*;
use crate::lab::{Lab, say, spawn};

#[test]
#[ignore = "needs Codex and tmux"]
fn children_show_before_their_first_request_has_ended() {
    for lab in Lab::each() {
        set_policy(&lab);
        let routed =
            json!({ "model": "gpt-6-luna", "reasoning_effort": "low", "fork_turns": "none" });
        let spawns = [spawn("scout", routed), spawn("heir", json!({}))];
        lab.script(
            "/root",
            spawns
                .into_iter()
                .chain([say("finished").after_children(2)]),
        );
        // The children get no answer until `release` is dropped.
        let (release, held) = mpsc::channel::<()>();
        let held = std::sync::Mutex::new(held);
        lab.respond(move |_| {
            let _ = held.lock().unwrap().recv();
            say("done")
        });
        let (window, mut stream) = (Window::open(&lab, &[]), Stream::start(&lab, &[]));
        window.shows(&["Waiting for a session"]);
        stream.next(json!({ "event": "waiting" }));

        let mut command = lab.command(lab.path("bin/codex"));
        command
            .args(["exec", "go"])
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let mut codex = Running(command.spawn().unwrap());
        window.shows(&[
            "3 working ! 1 off policy",
            "of $5.00",
            "/root gpt-6.1-sol xhigh working",
            "├─ scout gpt-6-luna low none asked working",
            "! └─ heir gpt-6.1-sol xhigh all inherited working",
            "off policy: ran on gpt-6.1-sol:xhigh, not gpt-6-luna:low",
        ]);
        let heir = json!({ "event": "off_policy", "path": "/root/heir", "own": { "requests": 0 } });
        let session = stream.next(heir)["session"].clone();
        window.resize(120, 30);
        window.shows(&["State Time Tokens Cost", "asked", "inherited"]);

        drop(release);
        assert_eq!(codex.status(), Some(0));
        let usage = lab.usage();
        let total = json!({ "input_tokens": usage.input, "output_tokens": usage.output });
        stream.any(json!({ "event": "total", "total": total }));
        stream.any(json!({ "event": "state", "path": "/root", "state": "idle" }));
        assert_eq!(stream.count(json!({ "event": "agent" })), 3);

        lab.codex(&["exec", "another"]).success();
        stream.next(json!({ "event": "left", "session": session }));
        lab.codex(&["exec", "resume", session.as_str().unwrap(), "more"])
            .success();
        stream.next(json!({ "event": "session", "session": session }));
        window.shows(&["scout", "heir"]);
        window.press("q");
        window.is_restored();
    }
}
