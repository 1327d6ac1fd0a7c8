//! Turns a commit into a task. The agent starts at its parent, its tests are the hidden files, and
//! the rest of the commit is the solution.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde::Serialize;
use toml_edit::{Array, ArrayOfTables, DocumentMut, Item, Table, value};

use super::guess;
use super::prompt::SCOPE_LEAD;
use super::template::template;
use crate::bench::copy::Hidden;
use crate::bench::digest::slashed;
use crate::bench::experiment::{Globs, Suite};
use crate::bench::{BenchError, Experiment};
use crate::policy::Policy;
use crate::sys::edit::{self, Changes};
use crate::sys::git::Git;
use crate::sys::paths::real_path;

/// The folder for tasks, next to the experiment file.
const TASKS_FOLDER: &str = ".bench";
const REGRESSIONS_FILE: &str = "regressions.txt";

/// How the user wants commits to be tested.
#[derive(Debug)]
pub struct TaskOptions {
    pub tests: Vec<String>,
    /// Where the one test command writes JUnit XML by itself.
    pub junit: Option<PathBuf>,
    pub regressions: Vec<String>,
    pub setup: Option<String>,
    /// Patterns for the commit's tests. By default they are recognised by name.
    pub hide: Option<Globs>,
}

/// A commit that changes both tests and other files.
#[derive(Clone, Debug)]
pub struct Commit {
    git: Git,
    id: String,
    pub start: String,
    pub message: String,
    hidden_files: Vec<String>,
    deleted_tests: Vec<String>,
    code: Vec<String>,
    pub solution: Vec<u8>,
}

/// What running a commit's tests has shown.
#[derive(Debug, Default)]
pub struct Checks {
    /// If present, single tests are the contracts instead of the whole command.
    pub suite: Option<Suite>,
    pub ignore: BTreeSet<String>,
}

/// A task that is ready to be written.
#[derive(Debug, Serialize)]
pub struct NewTask {
    pub name: String,
    pub commit: String,
    pub start: String,
    pub hidden_files: Vec<String>,
    /// Where its hidden files and its solution go.
    pub folder: PathBuf,
    pub contracts: usize,
    pub regressions: usize,
    #[serde(skip)]
    pub changes: Changes,
    #[serde(skip)]
    source: Commit,
    #[serde(skip)]
    regression_tests: Vec<String>,
}

impl Commit {
    /// `git` is at the top of the repository.
    pub fn read(git: &Git, rev: &str, hide: Option<&Globs>) -> Result<Self, BenchError> {
        let git = git.env("GIT_LITERAL_PATHSPECS", "1");
        let commit = git.commit_id(rev)?;
        let start = git
            .commit_id(&format!("{commit}^"))
            .map_err(|_| BenchError::RootCommit(rev.to_owned()))?;
        let compare = ["diff-tree", "-r", &start, &commit];

        let is_test = |path: &String| match hide {
            Some(globs) => globs.cover(path),
            None => guess::is_test(path),
        };
        let mut hidden_files =
            git.paths(
                compare
                    .iter()
                    .chain(&["--name-only", "-z", "--diff-filter=d"]),
            )?;
        hidden_files.retain(is_test);
        let mut solved = git.paths(compare.iter().chain(&["--name-only", "-z"]))?;
        solved.retain(|path| !hidden_files.contains(path));
        if hidden_files.is_empty() {
            return Err(BenchError::NoTests(rev.to_owned()));
        }
        let (deleted_tests, code): (Vec<_>, Vec<_>) = solved.iter().cloned().partition(is_test);
        if code.is_empty() {
            return Err(BenchError::OnlyTests(rev.to_owned()));
        }

        let solution = git.bytes(
            compare
                .into_iter()
                .chain(["--patch", "--binary", "--"])
                .chain(solved.iter().map(String::as_str)),
        )?;

        Ok(Self {
            message: message(&git, &commit)?,
            git,
            id: commit,
            start,
            hidden_files,
            deleted_tests,
            code,
            solution,
        })
    }

    /// A name for its task.
    pub fn name(&self) -> String {
        let subject = self.message.lines().next();
        subject
            .and_then(guess::name)
            .unwrap_or_else(|| self.id[..8].to_owned())
    }

    pub fn changes_only_documents(&self) -> bool {
        self.code.iter().all(|file| {
            [".md", ".rst", ".adoc"]
                .iter()
                .any(|ending| file.ends_with(ending))
        })
    }
}

impl NewTask {
    pub(super) fn folder_for(file: &Path, name: &str) -> PathBuf {
        file.with_file_name(TASKS_FOLDER).join(name)
    }

    /// Builds the task without writing it. `file` is the absolute path of the experiment, which may
    /// not exist yet.
    pub(super) fn draft(
        commit: &Commit,
        name: &str,
        file: &Path,
        request: &TaskOptions,
        checks: &Checks,
        policy: &Policy,
    ) -> Result<Self, BenchError> {
        let folder = Self::folder_for(file, name);
        if folder.exists() {
            return Err(BenchError::TaskExists(folder));
        }
        let suite = checks.suite.as_ref();
        let regression_tests = suite.map_or(Vec::new(), |suite| suite.regression_tests.clone());
        let mut task = Self {
            name: name.to_owned(),
            commit: commit.id.clone(),
            start: commit.start.clone(),
            hidden_files: commit.hidden_files.clone(),
            folder,
            contracts: suite.map_or(request.tests.len(), |suite| suite.contracts.len()),
            regressions: request.regressions.len() + regression_tests.len(),
            changes: Changes::default(),
            source: commit.clone(),
            regression_tests,
        };
        let table = task.table(file, request, checks);
        let change = task.changes.file(file)?;
        let before = if change.exists() {
            change.text()
        } else {
            template(policy)
        };
        change.set(format!("{before}\n{table}"));
        Experiment::parse(file, &change.text())?;
        Ok(task)
    }

    /// Writes the task's files, and last of all the experiment that names them.
    pub fn write(&self) -> Result<(), BenchError> {
        edit::create_new(&self.folder.join("solution.patch"), &self.source.solution)?;
        if !self.regression_tests.is_empty() {
            edit::create_new(
                &self.folder.join(REGRESSIONS_FILE),
                self.regression_tests.join("\n") + "\n",
            )?;
        }
        // Git writes the tests with their file modes, using a temporary index.
        let scratch = tempfile::tempdir().map_err(BenchError::Scratch)?;
        let git = self
            .source
            .git
            .env("GIT_INDEX_FILE", scratch.path().join("index"));
        git.run(["read-tree", &self.commit])?;
        let prefix = format!("--prefix={}/hidden/", self.folder.display());
        git.feed(
            ["checkout-index", &prefix, "-z", "--stdin"],
            self.hidden_files.join("\0").as_bytes(),
        )?;
        for name in &self.hidden_files {
            let file = self.folder.join("hidden").join(name);
            let stored = file.with_added_extension(Hidden::EXTENSION);
            fs::rename(&file, stored).map_err(BenchError::at(&file))?;
        }
        Ok(self.changes.commit()?)
    }

    fn table(&self, file: &Path, request: &TaskOptions, found: &Checks) -> String {
        let Commit {
            message,
            code,
            deleted_tests,
            ..
        } = &self.source;
        let scope = guess::scope(code.iter().map(String::as_str));
        let related = guess::related(
            self.hidden_files
                .iter()
                .chain(deleted_tests)
                .map(String::as_str),
        );
        let mut task = Table::new();
        task.decor_mut().set_prefix(
            "# The prompt is the commit's message. Make it ask for all that the hidden tests\n\
             # demand, such as names and messages, without giving the solution away.\n",
        );
        task["name"] = value(&self.name);
        task["repo"] = value(relative_path(self.source.git.dir(), file));
        task["rev"] = value(&self.start);
        // The prompt must state the scope, or the agent cannot be expected to keep to it.
        task["prompt"] = value(format!("{message}\n\n{SCOPE_LEAD}{}.\n", scope.join(", ")));
        task["hidden"] = value(format!("{TASKS_FOLDER}/{}/hidden", self.name));
        task["solution"] = value(format!("{TASKS_FOLDER}/{}/solution.patch", self.name));
        task["scope"] = value(Array::from_iter(scope));
        task["related"] = value(Array::from_iter(related));
        if let Some(setup) = &request.setup {
            task["setup"] = value(setup);
        }
        if !found.ignore.is_empty() {
            task["ignore"] = value(Array::from_iter(&found.ignore));
        }
        match &found.suite {
            Some(suite) => task["suite"] = self.suite_table(suite).into(),
            None => task["contracts"] = checks("tests", &request.tests),
        }
        task["regressions"] = checks("suite", &request.regressions);
        let mut document = DocumentMut::new();
        document["tasks"] = ArrayOfTables::from_iter([task]).into();
        document.to_string()
    }

    fn suite_table(&self, suite: &Suite) -> Table {
        let mut table = Table::from_iter([("run", &suite.run)]);
        if let Some(report) = &suite.report {
            table["report"] = value(slashed(report));
        }
        let mut contracts = Array::from_iter(&suite.contracts);
        contracts
            .iter_mut()
            .for_each(|test| test.decor_mut().set_prefix("\n  "));
        contracts.set_trailing_comma(true);
        contracts.set_trailing("\n");
        table["contracts"] = value(contracts);
        if !self.regression_tests.is_empty() {
            table["regressions"] =
                value(format!("{TASKS_FOLDER}/{}/{REGRESSIONS_FILE}", self.name));
        }
        table
    }
}

/// The commit's message without its trailers, which name people and not the work.
fn message(git: &Git, commit: &str) -> Result<String, BenchError> {
    let part = |format: &str| git.run(["log", "-1", "--no-show-signature", format, commit]);
    let (whole, trailers) = (part("--format=%B")?, part("--format=%(trailers)")?);
    Ok(whole
        .trim()
        .strip_suffix(trailers.trim())
        .unwrap_or(&whole)
        .trim()
        .to_owned())
}

fn checks(name: &str, commands: &[String]) -> Item {
    let check = |(number, command): (usize, &String)| {
        let name = if commands.len() == 1 {
            name.to_owned()
        } else {
            format!("{name} {number}")
        };
        Table::from_iter([("name", name.as_str()), ("run", command)])
    };
    (1..)
        .zip(commands)
        .map(check)
        .collect::<ArrayOfTables>()
        .into()
}

/// The path of `repository` for the experiment `file`. It is relative if possible, so that it works
/// on other machines.
fn relative_path(repository: &Path, file: &Path) -> String {
    let folder = real_path(file.parent().unwrap_or(file));
    match (
        folder.strip_prefix(repository),
        repository.strip_prefix(&folder),
    ) {
        (Ok(_), Ok(_)) => ".".to_owned(),
        (Ok(down), _) => vec![".."; down.iter().count()].join("/"),
        (_, Ok(down)) => slashed(down),
        _ => repository.display().to_string(),
    }
}
