//! Runs the binary in a sealed environment: a scratch home, a scratch project and no inherited variables.

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::{env, fmt, fs};

use serde_json::Value;
use tempfile::TempDir;

pub use crate::testing::assert_generated;

/// The height of a terminal that fills a small laptop's screen.
pub const SCREEN_LINES: usize = 40;
pub const BINARY: &str = env!("CARGO_BIN_EXE_spawnwise");

/// A path in this repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A folder of public test data, which is kept beside the repository and may be absent.
pub fn shared_data(path: &str) -> Option<PathBuf> {
    Some(repository("../shared/data").join(path)).filter(|folder| folder.exists())
}

/// A path as one word of a shell command, wherever the repository is checked out.
pub fn quoted(path: &Path) -> String {
    shlex::try_quote(path.to_str().unwrap())
        .unwrap()
        .into_owned()
}

/// Where sandboxes are made. Codex distrusts a home in the system's temporary folder and lets any
/// agent write there, so a clone in that folder cannot use its own `target/`.
fn scratch_parent() -> PathBuf {
    let target = dunce::canonicalize(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let is_temporary = dunce::canonicalize("/tmp").is_ok_and(|tmp| target.starts_with(tmp));
    if cfg!(unix) && is_temporary {
        "/var/tmp".into()
    } else {
        target
    }
}

/// A scratch folder with `home/.codex` and a git repository, `project`, in it.
pub struct Sandbox {
    root: PathBuf,
    /// The whole environment of the programs that run here.
    pub env: Vec<(String, OsString)>,
    _scratch: TempDir,
}

impl Sandbox {
    pub fn new() -> Self {
        let scratch = TempDir::new_in(scratch_parent()).unwrap();
        let root = dunce::canonicalize(scratch.path()).unwrap();
        let mut sandbox = Self {
            root,
            env: Vec::new(),
            _scratch: scratch,
        };
        for folder in [sandbox.codex_home(), sandbox.project(), sandbox.path("bin")] {
            fs::create_dir_all(folder).unwrap();
        }
        sandbox.env = vec![
            ("HOME".into(), sandbox.path("home").into()),
            ("CODEX_HOME".into(), sandbox.codex_home().into()),
            ("PATH".into(), sandbox.search_path()),
            ("TZ".into(), "UTC".into()),
            ("COLUMNS".into(), "80".into()),
            ("GIT_CONFIG_NOSYSTEM".into(), "1".into()),
            (
                "GIT_CEILING_DIRECTORIES".into(),
                sandbox.root.clone().into(),
            ),
        ];
        if cfg!(windows) {
            sandbox.add_windows_variables();
        }
        sandbox.write(
            "home/.gitconfig",
            "[user]\nname = Test\nemail = test@example.com\n",
        );
        sandbox.git(&["init", "--quiet", "--initial-branch=main"]);
        sandbox
    }

    /// `bin/`, then the system's own folders: an agent that the developer has installed stays out of reach.
    fn search_path(&self) -> OsString {
        let mut folders = vec![self.path("bin")];
        if cfg!(windows) {
            // Git for Windows brings sh and the other Unix tools that the tests use.
            let programs = ["git", "sh", "cmd"].map(|name| which::which(name).unwrap());
            folders.extend(programs.map(|program| program.with_file_name("")));
        } else {
            folders.extend(["/usr/bin".into(), "/bin".into()]);
        }
        env::join_paths(folders).unwrap()
    }

    /// Windows programs find the user's folders through these, and fail without the system's.
    fn add_windows_variables(&mut self) {
        for (name, folder) in [
            ("USERPROFILE", "home"),
            ("APPDATA", "home/.local/share"),
            ("LOCALAPPDATA", "home/.cache"),
        ] {
            self.env.push((name.into(), self.path(folder).into()));
        }
        for name in ["SystemRoot", "ComSpec", "PATHEXT", "TEMP"] {
            self.env
                .extend(env::var_os(name).map(|value| (name.into(), value)));
        }
    }

    /// Chooses the time zone in which it is about noon, so that no day ends during a test.
    pub fn make_it_noon(&mut self) {
        let hour = jiff::tz::Offset::UTC
            .to_datetime(jiff::Timestamp::now())
            .hour();
        // POSIX counts hours to the west.
        self.env
            .push(("TZ".into(), format!("AAA{}", hour - 12).into()));
    }

    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.root.join(path)
    }

    pub fn codex_home(&self) -> PathBuf {
        self.path("home/.codex")
    }

    pub fn project(&self) -> PathBuf {
        self.path("project")
    }

    /// Writes a file, and its folders, at a path such as `project/AGENTS.md`.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let file = self.path(path);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, content).unwrap();
        file
    }

    pub fn read(&self, path: impl AsRef<Path>) -> String {
        let file = self.path(path);
        fs::read_to_string(&file).unwrap_or_else(|error| panic!("{}: {error}", file.display()))
    }

    /// Any program, set to run in the project with the sealed environment.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .envs(self.env.clone())
            .current_dir(self.project())
            .stdin(Stdio::null());
        command
    }

    pub fn git(&self, args: &[&str]) -> String {
        self.finish(self.command("git").args(args)).success().stdout
    }

    /// Runs spawnwise.
    pub fn run(&self, args: &[&str]) -> Run {
        self.finish(self.command(BINARY).args(args))
    }

    pub fn run_with_input(&self, args: &[&str], input: impl AsRef<[u8]>) -> Run {
        let mut command = self.command(BINARY);
        command
            .args(args)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        // A command that refuses its arguments ends without reading.
        let _ = child.stdin.take().unwrap().write_all(input.as_ref());
        self.collect(&child.wait_with_output().unwrap())
    }

    pub fn finish(&self, command: &mut Command) -> Run {
        self.collect(&command.output().unwrap())
    }

    pub fn collect(&self, output: &Output) -> Run {
        Run {
            status: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
            root: self.root.display().to_string(),
        }
    }
}

/// A finished program. It displays as its status and both streams, for snapshots and failures.
pub struct Run {
    /// `None` after a signal.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    root: String,
}

impl Run {
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "\n{self}");
        self
    }

    #[track_caller]
    pub fn success(self) -> Self {
        self.exits(0)
    }

    /// Fails unless one of the streams holds `words`, wherever its lines were wrapped.
    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        let unwrapped = self
            .to_string()
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
            .replace(&self.root, "[SANDBOX]");
        assert!(unwrapped.contains(words), "expected {words:?} in\n{self}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error} in\n{self}"))
    }
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let status = self
            .status
            .map_or("signal".to_owned(), |status| status.to_string());
        let text = format!(
            "status: {status}\n--- stdout\n{}--- stderr\n{}",
            self.stdout, self.stderr
        );
        f.write_str(&text.replace(&self.root, "[SANDBOX]"))
    }
}
