//! Runs a test in Linux namespaces of its own: no network but loopback, private mounts, and
//! processes that all end with the test, a daemon included.

use std::path::Path;
use std::process::Command;
use std::{env, fs, thread};

const MARKER: &str = "SPAWNWISE_TEST_IS_ISOLATED";

/// Proof that the caller is inside the namespaces.
#[derive(Clone, Copy)]
pub struct Isolated(());

/// Starts the calling test again under `unshare`, and runs `test` only there.
pub fn isolated(test: impl FnOnce(Isolated)) {
    if env::var_os(MARKER).is_some() {
        let devices = fs::read_to_string("/proc/net/dev").unwrap();
        let routes = fs::read_to_string("/proc/net/route").unwrap();
        assert!(
            routes.lines().count() <= 1,
            "not isolated:\n{devices}{routes}"
        );
        run(Command::new("ip").args(["link", "set", "lo", "up"]));
        return test(Isolated(()));
    }
    let name = thread::current().name().unwrap().to_owned();
    let is_root = run(Command::new("id").arg("-u")).trim() == "0";
    let output = run(Command::new("unshare")
        .args((!is_root).then_some("--map-root-user"))
        .args([
            "--net",
            "--mount",
            "--pid",
            "--fork",
            "--mount-proc",
            "--kill-child",
        ])
        .arg(env::current_exe().unwrap())
        .args([&name, "--exact", "--include-ignored"])
        .env(MARKER, "1"));
    assert!(
        output.contains("1 passed"),
        "the test did not run:\n{output}"
    );
}

impl Isolated {
    /// Lays the files of `folder` over `/etc`, for this test alone.
    pub fn overlay_etc(self, folder: &Path) {
        let layers = format!("lowerdir={}:/etc", folder.display());
        run(Command::new("mount").args(["-t", "overlay", "overlay", "-o", &layers, "/etc"]));
    }
}

fn run(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{command:?} failed:\n{text}");
    text
}
