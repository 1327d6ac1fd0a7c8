//! Packs a release from the binary under test, serves it on loopback, and installs it in each way.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::lab::{Lab, NEW_CODEX, Request, Response, Server, say, spawn};
use crate::support::{BINARY, Run, Sandbox, repository};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const TARGETS: [&str; 5] = [
    "aarch64-apple-darwin",
    "aarch64-unknown-linux-musl",
    "x86_64-apple-darwin",
    "x86_64-pc-windows-msvc",
    "x86_64-unknown-linux-musl",
];

/// One test, because packing takes longer than all the rest.
#[test]
#[ignore = "needs Codex, npm, Python and curl"]
fn a_release_installs_in_every_way_and_routes_a_spawn() {
    let release = Release::pack();
    npm_installs_a_hook_that_needs_no_node(&release);
    npx_leaves_a_hook_that_outlives_its_cache(&release);
    npm_on_windows_gets_a_shim_that_needs_no_node(&release);
    homebrew_and_binstall_name_the_archives(&release);
    the_shell_installer_accepts_only_the_released_archive(&release);
}

/// The files of a release, on a server that stands in for both the release page and the npm registry.
struct Release {
    dist: PathBuf,
    server: Server,
    _scratch: Sandbox,
}

impl Release {
    fn pack() -> Self {
        let scratch = Sandbox::new();
        let dist = scratch.path("dist");
        let served = dist.clone();
        let server = Server::start(move |request| answer(&served, request));
        // Unlike the installers, the packing runs with the developer's own Python and npm.
        let package = |args: &[&str]| {
            let mut command = Command::new(repository("scripts/package.py"));
            command.arg("--out").arg(&dist).args(args);
            command.env("npm_config_update_notifier", "false");
            scratch.finish(&mut command).success();
        };
        // Symbols make up half of a debug binary.
        let stripped = scratch.path("stripped").display().to_string();
        scratch
            .finish(Command::new("strip").args([BINARY, "-o", &stripped]))
            .success();
        for target in TARGETS {
            let binary = if target == own_target() {
                &stripped
            } else {
                "/bin/true"
            };
            package(&["archive", target, binary]);
        }
        package(&["installers", &server.url()]);
        Self {
            dist,
            server,
            _scratch: scratch,
        }
    }

    /// A machine with Codex and Node, and with `folder` on its `PATH`, but without spawnwise.
    fn new_machine(&self, folder: &str) -> Lab {
        let mut lab = Lab::new(NEW_CODEX);
        fs::remove_file(lab.path("bin/spawnwise")).unwrap();
        for program in ["node", "npm", "npx"] {
            lab.link(program, &which::which(program).unwrap());
        }
        let (own, bin) = (lab.path(folder), lab.path("bin"));
        let path = format!("{}:{}:/usr/bin:/bin", own.display(), bin.display());
        lab.env.push(("PATH".into(), path.into()));
        let (url, prefix) = (self.server.url(), lab.path("home/npm"));
        let settings = format!("registry={url}\nprefix={}\n", prefix.display());
        lab.write(
            "home/.npmrc",
            settings + "audit=false\nfund=false\nupdate-notifier=false\n",
        );
        lab
    }
}

fn own_target() -> String {
    format!("{}-unknown-linux-musl", std::env::consts::ARCH)
}

fn answer(dist: &Path, request: &Request) -> Response {
    let name = request.path.rsplit('/').next().unwrap();
    if request
        .path
        .starts_with(&format!("/releases/download/v{VERSION}/"))
    {
        return file_response(&dist.join(name));
    } else if name.ends_with(".tgz") {
        return file_response(&dist.join("npm").join(name));
    }
    let tarball = format!("{name}-{VERSION}.tgz");
    let mut tar = Command::new("tar");
    tar.arg("-xzOf")
        .arg(dist.join("npm").join(&tarball))
        .arg("package/package.json");
    let Ok(mut manifest) = serde_json::from_slice::<Value>(&tar.output().unwrap().stdout) else {
        return Response::json(404, &json!({}));
    };
    let host = request.header("host").unwrap();
    manifest["dist"] = json!({"tarball": format!("http://{host}/{tarball}")});
    let versions = json!({"dist-tags": {"latest": VERSION}, "versions": {VERSION: manifest}});
    Response::json(200, &versions)
}

fn file_response(path: &Path) -> Response {
    let content = fs::read(path);
    Response::Http {
        status: if content.is_ok() { 200 } else { 404 },
        headers: Vec::new(),
        body: content.unwrap_or_default(),
    }
}

fn run(lab: &Lab, line: &str) -> Run {
    lab.finish(lab.command("sh").args(["-c", line]))
}

fn break_node(lab: &Lab) {
    fs::remove_file(lab.path("bin/node")).unwrap();
    lab.link("node", Path::new("/bin/false"));
}

#[track_caller]
fn assert_routes_and_counts_a_spawn(lab: &Lab) {
    let search = spawn("search", json!({"fork_turns": "none"}));
    lab.script("/root", [search, say("done").after_children(1)]);
    lab.codex(&["exec", "go"]).success();
    assert_eq!(lab.children()["/root/search"], "gpt-6-luna:low");
    run(lab, "spawnwise tree").success().says("gpt-6-luna");
}

fn npm_installs_a_hook_that_needs_no_node(release: &Release) {
    let lab = release.new_machine("home/npm/bin");
    let install = "npm install --global --ignore-scripts spawnwise";
    run(&lab, install).success();
    let binaries = lab.path("home/npm/lib/node_modules/spawnwise/node_modules");
    assert_eq!(binaries.read_dir().unwrap().count(), 1);
    run(&lab, "spawnwise nonsense").exits(2);

    // npm must still take the command, which the first run has changed, for its own.
    let command = lab.path("home/npm/bin/spawnwise");
    run(&lab, install).success();
    run(&lab, "spawnwise --version").success().says(VERSION);
    run(&lab, "npm uninstall --global spawnwise").success();
    assert!(!command.is_symlink());

    run(&lab, install).success();
    run(&lab, "spawnwise setup --yes").success();
    assert!(!lab.path("home/.local/bin").exists());
    break_node(&lab);
    assert_routes_and_counts_a_spawn(&lab);
}

fn npx_leaves_a_hook_that_outlives_its_cache(release: &Release) {
    let without_the_folder = release.new_machine("elsewhere");
    run(&without_the_folder, "npx --yes spawnwise setup --yes")
        .exits(1)
        .says("Add [SANDBOX]/home/.local/bin to your PATH")
        .says("`spawnwise`, is not on PATH");

    let lab = release.new_machine("home/.local/bin");
    run(&lab, "npx --yes spawnwise setup --dry-run")
        .success()
        .says("copies spawnwise to [SANDBOX]/home/.local/bin/spawnwise");
    assert!(!lab.path("home/.local/bin").exists());
    run(
        &lab,
        "npx --yes spawnwise init && npx --yes spawnwise apply --trust-hook",
    )
    .success()
    .says("run `npx spawnwise setup`");
    run(&lab, "npx --yes spawnwise setup --yes").success();
    fs::remove_dir_all(lab.path("home/.npm")).unwrap();
    break_node(&lab);
    assert_routes_and_counts_a_spawn(&lab);
}

/// Windows' layout is made by hand, and npm's own modules write and read the shims in it.
fn npm_on_windows_gets_a_shim_that_needs_no_node(release: &Release) {
    let lab = release.new_machine("elsewhere");
    let install = "npm install --prefix . --os win32 --cpu x64 spawnwise";
    run(&lab, install).success();
    let launch = "node node_modules/spawnwise/bin/spawnwise.js";
    run(&lab, launch).exits(2).says("is not installed");
    run(&lab, &format!("{launch} hook")).success();

    let script = r#"
        const npm = require("module").createRequire(fs.realpathSync("../bin/npm"));
        const launcher = path.resolve("node_modules/spawnwise/bin/spawnwise.js");
        const binary = require.resolve("spawnwise-win32-x64/bin/spawnwise.exe");
        npm("cmd-shim")(launcher, path.resolve("spawnwise"))
          .then(() => import(path.resolve(launcher, "../bypass.js")))
          .then(({ bypassNode }) => bypassNode({ launcher, binary, isWindows: true }))
          .then(() => npm("read-cmd-shim")("spawnwise.cmd"))
          .then(console.log);"#;
    lab.finish(lab.command("node").args(["-e", script]))
        .success()
        .says(r"node_modules\spawnwise-win32-x64\bin\spawnwise.exe");
    assert!(!lab.path("project/spawnwise.ps1").exists());
}

fn homebrew_and_binstall_name_the_archives(release: &Release) {
    let read = |file: PathBuf| fs::read_to_string(file).unwrap();
    let checksums = read(release.dist.join("SHA256SUMS"));
    let formula = read(release.dist.join("spawnwise.rb"));
    let formula = Vec::from_iter(formula.split_whitespace()).join(" ");
    let manifest: toml::Value = toml::from_str(&read(repository("Cargo.toml"))).unwrap();
    let binstall = &manifest["package"]["metadata"]["binstall"];

    for target in TARGETS {
        let is_windows = target.contains("windows");
        let fill = |key: &str| {
            (binstall[key].as_str().unwrap())
                .replace("{ repo }", &release.server.url())
                .replace("{ name }", "spawnwise")
                .replace("{ bin }", "spawnwise")
                .replace("{ version }", VERSION)
                .replace("{ target }", target)
                .replace(
                    "{ archive-suffix }",
                    if is_windows { ".zip" } else { ".tar.gz" },
                )
                .replace("{ binary-ext }", if is_windows { ".exe" } else { "" })
        };
        let url = fill("pkg-url");
        let archive = url.rsplit('/').next().unwrap();
        let mut list = Command::new("python3");
        list.args(["-m", if is_windows { "zipfile" } else { "tarfile" }, "-l"]);
        let files = list
            .arg(release.dist.join(archive))
            .output()
            .unwrap()
            .stdout;
        let files = String::from_utf8(files).unwrap();
        assert!(
            files.split_whitespace().any(|file| file == fill("bin-dir")),
            "{files}"
        );

        let line = checksums.lines().find(|line| line.ends_with(archive));
        let download = format!(r#"url "{url}" sha256 "{}""#, &line.unwrap()[..64]);
        assert_eq!(formula.contains(&download), !is_windows, "{formula}");
    }
}

fn the_shell_installer_accepts_only_the_released_archive(release: &Release) {
    let lab = release.new_machine("home/.local/bin");
    let page = format!("{}/releases/download/v{VERSION}", release.server.url());
    let install = format!("curl -fsSL {page}/install.sh | sh");
    run(&lab, &install).success().says("Installed spawnwise");

    let archive = format!("spawnwise-v{VERSION}-{}.tar.gz", own_target());
    fs::write(release.dist.join(archive), "damaged").unwrap();
    run(&lab, &install).exits(1).says("has the wrong checksum");
    assert_eq!(lab.path("home/.local/bin").read_dir().unwrap().count(), 1);
    run(&lab, "spawnwise setup --yes").success();
    assert_routes_and_counts_a_spawn(&lab);
}
