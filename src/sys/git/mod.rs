//! Runs git. Arguments go straight to the program, never through a shell.

mod fingerprint;
mod work_tree;

use std::ffi::{OsStr, OsString};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::thread;

pub use fingerprint::Reach;

use crate::error::Hinted;

/// Git sets these for its hooks. If inherited, they would redirect every command to the hook's
/// repository.
const REDIRECTING_VARIABLES: [&str; 4] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
];

#[derive(Debug, thiserror::Error)]
pub enum GitError {
    #[error("could not run git in {}", dir.display())]
    Io { dir: PathBuf, source: io::Error },
    #[error("{} is not in a git work tree ({stderr})", dir.display())]
    NotARepository { dir: PathBuf, stderr: String },
    #[error("`{name}` names no commit in this repository")]
    UnknownRef {
        name: String,
        nearest: Option<String>,
    },
    #[error("`git {command}` failed: {stderr}")]
    Failed { command: String, stderr: String },
}

impl Hinted for GitError {
    fn hint(&self) -> Option<String> {
        Some(match self {
            Self::Io { .. } => "check that the folder exists and that git is on PATH".into(),
            Self::NotARepository { .. } => {
                "run this in a repository, or name one with -C DIR".into()
            }
            Self::UnknownRef {
                nearest: Some(nearest),
                ..
            } => format!("did you mean `{nearest}`?"),
            Self::UnknownRef { .. } => {
                "`git branch --all` lists the branches; a shallow clone may need `git fetch`".into()
            }
            Self::Failed { .. } => return None,
        })
    }
}

/// git, run in one folder.
#[derive(Debug, Clone)]
pub struct Git {
    dir: PathBuf,
    env: Vec<(OsString, OsString)>,
}

impl Git {
    pub fn at(dir: impl Into<PathBuf>) -> Self {
        Self {
            dir: dir.into(),
            env: Vec::new(),
        }
    }

    /// git at the root of the work tree that holds `dir`.
    pub fn discover(dir: &Path) -> Result<Self, GitError> {
        match Self::at(dir).run(["rev-parse", "--show-toplevel"]) {
            Ok(root) => Ok(Self::at(root)),
            Err(GitError::Failed { stderr, .. }) => Err(GitError::NotARepository {
                dir: dir.to_owned(),
                stderr,
            }),
            Err(error) => Err(error),
        }
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Adds an environment variable for every command.
    pub fn env(&self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        let mut git = self.clone();
        git.env.push((name.into(), value.into()));
        git
    }

    /// The command's output as text, without its last newline.
    pub fn run(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Result<String, GitError> {
        Ok(text_of(&self.bytes(args)?))
    }

    /// The items that a command prints under `-z`.
    pub fn paths(
        &self,
        args: impl IntoIterator<Item: AsRef<OsStr>>,
    ) -> Result<Vec<String>, GitError> {
        let output = self.run(args)?;
        Ok(output.split_terminator('\0').map(str::to_owned).collect())
    }

    pub fn bytes(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Result<Vec<u8>, GitError> {
        self.feed(args, &[])
    }

    /// Runs a command that reads `input`.
    pub fn feed(
        &self,
        args: impl IntoIterator<Item: AsRef<OsStr>>,
        input: &[u8],
    ) -> Result<Vec<u8>, GitError> {
        let mut command = self.command(args);
        let mut child = command.spawn().map_err(|source| self.io_error(source))?;
        let output = thread::scope(|scope| {
            if let Some(mut stdin) = child.stdin.take().filter(|_| !input.is_empty()) {
                // If git stops reading, its status says why.
                scope.spawn(move || stdin.write_all(input));
            }
            child.wait_with_output()
        })
        .map_err(|source| self.io_error(source))?;

        output_of(&command, output)
    }

    /// Like [`Self::run`], but ends git once its output is longer than `limit`, and gives that much.
    pub fn run_up_to(
        &self,
        args: impl IntoIterator<Item: AsRef<OsStr>>,
        limit: usize,
    ) -> Result<String, GitError> {
        let mut command = self.command(args);
        let mut run = || {
            let mut child = command.spawn()?;
            let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
            thread::scope(|scope| {
                let stderr = scope.spawn(|| read_up_to(stderr, u64::MAX));
                let stdout = read_up_to(stdout, (limit as u64).saturating_add(2));
                if stdout.len() > limit.saturating_add(1) {
                    child.kill()?;
                }
                let status = child.wait()?;
                let stderr = stderr.join().unwrap_or_default();
                Ok(Output {
                    status,
                    stdout,
                    stderr,
                })
            })
        };
        let output = run().map_err(|source| self.io_error(source))?;
        if output.stdout.len() > limit.saturating_add(1) {
            return Ok(text_of(&output.stdout));
        }
        Ok(text_of(&output_of(&command, output)?))
    }

    fn command(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Command {
        let mut command = Command::new("git");
        for name in REDIRECTING_VARIABLES {
            command.env_remove(name);
        }
        command
            .args(args)
            .current_dir(&self.dir)
            .envs(self.env.iter().cloned())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    /// The full id of the commit that `name` stands for. Pass this on to other commands, never the
    /// name itself, which could be taken for an option.
    pub fn commit_id(&self, name: &str) -> Result<String, GitError> {
        self.find_commit(name)?.ok_or_else(|| GitError::UnknownRef {
            name: name.to_owned(),
            nearest: self.nearest_ref(name),
        })
    }

    /// The commit that is checked out, or `None` before the first one.
    pub fn head(&self) -> Result<Option<String>, GitError> {
        self.find_commit("HEAD")
    }

    fn find_commit(&self, name: &str) -> Result<Option<String>, GitError> {
        let commit = format!("{name}^{{commit}}");
        match self.run([
            "rev-parse",
            "--verify",
            "--quiet",
            "--end-of-options",
            &commit,
        ]) {
            // `rev-parse --verify` also accepts `^main`, and prints the id with the caret.
            Ok(id) => Ok(Some(id).filter(|id| !id.starts_with('^'))),
            Err(GitError::Failed { .. }) => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn nearest_ref(&self, name: &str) -> Option<String> {
        let refs = self
            .run(["for-each-ref", "--format=%(refname:short)"])
            .ok()?;
        refs.lines()
            .map(|known| (strsim::damerau_levenshtein(name, known), known))
            .filter(|&(distance, _)| distance <= 2)
            .min()
            .map(|(_, known)| known.to_owned())
    }

    fn io_error(&self, source: io::Error) -> GitError {
        GitError::Io {
            dir: self.dir.clone(),
            source,
        }
    }
}

/// A read error is ignored, because git's exit status gives the cause.
fn read_up_to(pipe: Option<impl Read>, limit: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    let _ = pipe.map(|pipe| pipe.take(limit).read_to_end(&mut bytes));
    bytes
}

fn text_of(output: &[u8]) -> String {
    String::from_utf8_lossy(output.strip_suffix(b"\n").unwrap_or(output)).into_owned()
}

fn output_of(command: &Command, output: Output) -> Result<Vec<u8>, GitError> {
    if output.status.success() {
        return Ok(output.stdout);
    }
    let words: Vec<_> = command.get_args().map(OsStr::to_string_lossy).collect();
    Err(GitError::Failed {
        command: words.join(" "),
        stderr: String::from_utf8_lossy(&output.stderr).trim().to_owned(),
    })
}

#[cfg(test)]
pub mod tests;
