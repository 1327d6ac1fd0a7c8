//! The terminal view, as tmux shows it.

use super::*;
use crate::logs::LUNA;

/// Runs `watch`, then says how it ended and whether the terminal's settings are as before.
const SHELL: &str = r#"echo 'earlier text'
before=$(stty -g)
sh -c 'echo $$ > ../pid; exec "$@"' sh "$@"
status=$?
[ "$(stty -g)" = "$before" ] && echo "status $status, settings restored"
read -r _
"#;

/// `watch` in the only window of a tmux server of its own.
pub struct Window<'a>(&'a Sandbox);

impl<'a> Window<'a> {
    pub fn open(sandbox: &'a Sandbox, args: &[&str]) -> Self {
        let shell = sandbox.write("shell", SHELL).display().to_string();
        let window = Self(sandbox);
        let open = [
            "-f",
            "/dev/null",
            "new-session",
            "-d",
            "-x",
            "80",
            "-y",
            "24",
        ];
        window.tmux(&[&open[..], &["sh", &shell, BINARY, "watch"], args].concat());
        window
    }

    fn command(&self, args: &[&str]) -> std::process::Command {
        let mut command = self.0.command("tmux");
        // The path of a socket has to be short, so it is relative.
        command.args(["-u", "-S", "tmux.socket"]).args(args);
        command
    }

    fn tmux(&self, args: &[&str]) -> String {
        self.0.finish(&mut self.command(args)).success().stdout
    }

    pub fn press(&self, key: &str) {
        self.tmux(&["send-keys", key]);
    }

    pub fn resize(&self, columns: u16, lines: u16) {
        self.tmux(&[
            "resize-window",
            "-x",
            &columns.to_string(),
            "-y",
            &lines.to_string(),
        ]);
    }

    /// Waits until the screen has each of `phrases`, however their words are spaced.
    #[track_caller]
    pub fn shows(&self, phrases: &[&str]) -> String {
        eventually(|| {
            let screen = self.tmux(&["capture-pane", "-p"]);
            let words = screen.split_whitespace().collect::<Vec<_>>().join(" ");
            match phrases.iter().find(|phrase| !words.contains(**phrase)) {
                Some(phrase) => Err(format!("expected {phrase:?} in\n{screen}")),
                None => Ok(screen),
            }
        })
    }

    #[track_caller]
    pub fn is_restored(&self) {
        self.shows(&["earlier text", "status 0, settings restored"]);
        let modes = self.tmux(&["display", "-p", "#{alternate_on} #{cursor_flag}"]);
        assert_eq!(modes.trim(), "0 1");
    }

    /// Sends `signal` to `watch`, and says whether it was there to get it.
    fn signal(&self, signal: &str) -> bool {
        let kill = format!("kill -{signal} $(cat ../pid)");
        self.0
            .finish(self.0.command("sh").args(["-c", &kill]))
            .status
            == Some(0)
    }
}

impl Drop for Window<'_> {
    fn drop(&mut self) {
        let _ = self.command(&["kill-server"]).output();
    }
}

/// A finished session with a nested child, and one that is off policy.
fn team(sandbox: &Sandbox) -> Log {
    set_policy(sandbox);
    let mut root = session(sandbox.project(), 120);
    let reset = Timestamp::now() + SignedDuration::from_hours(50) - SignedDuration::from_mins(20);
    root.quota((34.0, reset), (85.0, reset))
        .request(200_000, 0, 9000);
    let mut scout = child(&mut root, "scout", LUNA, "low");
    let mut nested = child(&mut scout, "한국어\x1b[2J", LUNA, "low");
    let mut fork = root.spawn(json!({ "task_name": "tax_rules" }));
    fork.turn(SOL, "high");
    for log in [&mut root, &mut scout, &mut nested, &mut fork] {
        grow(sandbox, &[log.request(250_000, 0, 20_000).end_turn()]);
    }
    root
}

#[test]
#[ignore = "needs tmux"]
fn the_screen_reads_without_colour_at_any_size() {
    let mut sandbox = Sandbox::new();
    sandbox.env.push(("NO_COLOR".into(), "1".into()));
    team(&sandbox);
    let window = Window::open(&sandbox, &[]);
    let usual = window.shows(&["History Source State", "q quit"]);
    let styled = window.tmux(&["capture-pane", "-p", "-e"]);
    assert!(
        !styled.contains("38;5;") && !styled.contains("[31m"),
        "{styled}"
    );
    window.resize(120, 18);
    let wide = window.shows(&["State Time Tokens Cost", "q quit"]);
    window.resize(46, 12);
    let small = window.shows(&["Model State Cost", "q quit lines"]);
    let screens = [usual, wide, small].join(&format!("{}\n", "=".repeat(40)));
    insta::with_settings!({ filters => vec![(r"Session  .*", "Session  [ID]  [PROJECT]")] }, {
        insta::assert_snapshot!(screens);
    });

    window.resize(1, 1);
    window.resize(80, 24);
    window.shows(&["Total", "History Source State", "tax_rules", "q quit"]);
}

#[test]
#[ignore = "needs tmux"]
fn every_way_out_restores_the_terminal() {
    for way in ["q", "Escape", "C-c", "TERM", "INT", "HUP"] {
        let sandbox = Sandbox::new();
        let window = Window::open(&sandbox, &[]);
        window.shows(&["Waiting for a session in"]);
        match way {
            "TERM" | "INT" | "HUP" => assert!(window.signal(way)),
            key => window.press(key),
        }
        window.is_restored();
        window.shows(&["warning: found no Codex logs"]);
    }
}

#[test]
#[ignore = "needs tmux"]
fn it_ends_with_its_terminal() {
    let sandbox = Sandbox::new();
    let window = Window::open(&sandbox, &[]);
    window.shows(&["Waiting"]);
    let pid = sandbox.read("pid");
    drop(window);
    eventually(|| {
        let state = sandbox.finish(
            sandbox
                .command("ps")
                .args(["-o", "stat=", "-p", pid.trim()]),
        );
        let has_ended = matches!(state.stdout.trim().chars().next(), None | Some('Z'));
        has_ended.then_some(()).ok_or(state.stdout)
    });
}

#[test]
#[ignore = "needs tmux"]
fn a_long_list_follows_the_newest_agent_until_it_is_scrolled() {
    let sandbox = Sandbox::new();
    let mut root = session(sandbox.project(), 300);
    let mut add = |number: u32| {
        let worker = child(&mut root, &format!("worker_{number:02}"), LUNA, "low");
        grow(&sandbox, &[&root, &worker]);
    };
    (1..=40).for_each(&mut add);
    let window = Window::open(&sandbox, &[]);
    window.shows(&["41 working", "worker_40", "lines 26-41 of 41"]);
    add(41);
    window.shows(&["worker_41", "lines 27-42 of 42"]);
    for (key, lines) in [
        ("Up", "26-41"),
        ("PPage", "10-25"),
        ("Home", "1-16"),
        ("j", "2-17"),
    ] {
        window.press(key);
        window.shows(&[&format!("lines {lines} of 42")]);
    }
    add(42);
    window.shows(&["43 working", "lines 2-17 of 43"]);
    window.press("End");
    window.shows(&["└─ worker_42", "lines 28-43 of 43"]);
}

#[test]
#[ignore = "needs tmux"]
fn all_gives_each_session_its_own_total_and_budget() {
    let sandbox = Sandbox::new();
    let root = team(&sandbox);
    let mut shop = session("/code/shop", 30);
    grow(&sandbox, &[shop.request(100_000, 0, 0)]);
    let window = Window::open(&sandbox, &["--all"]);
    let shop = format!("{} /code/shop $", &shop.id[28..]);
    window.shows(&[
        "Sessions 2 active",
        "1 working, 4 idle",
        &root.id[28..],
        "of $5.00",
        &shop,
    ]);
}
