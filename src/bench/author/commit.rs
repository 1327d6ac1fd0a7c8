//! A task made of a real commit: its parent is the start, its tests are hidden, and the rest of it
//! is the solution.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::Serialize;
use toml_edit::{Array, ArrayOfTables, DocumentMut, Item, Table, value};

use super::{guess, template};
use crate::bench::experiment::{Globs, TaskName};
use crate::bench::hidden::slashed;
use crate::bench::{BenchError, Experiment};
use crate::policy::Policy;
use crate::sys::edit::{self, Changes};
use crate::sys::git::Git;
use crate::sys::paths::real_path;

/// Beside the experiment. Test runners pass over a folder whose name begins with a dot.
const TASKS_FOLDER: &str = ".bench";

#[derive(Debug)]
pub struct Request {
    pub rev: String,
    pub name: Option<TaskName>,
    pub tests: Vec<String>,
    pub regressions: Vec<String>,
    pub setup: Option<String>,
    /// The commit's tests, in place of those that look like tests.
    pub hide: Option<Globs>,
}

/// A task that is worked out, and not yet written.
#[derive(Debug, Serialize)]
pub struct NewTask {
    pub name: String,
    pub start: String,
    pub hidden_files: Vec<String>,
    /// Where its hidden files and its solution go.
    pub folder: PathBuf,
    #[serde(skip)]
    pub changes: Changes,
    #[serde(skip)]
    git: Git,
    #[serde(skip)]
    commit: String,
    #[serde(skip)]
    solution: Vec<u8>,
}

impl NewTask {
    /// `git` is at the top of the repository. `file`, an absolute path, is begun if it is not there.
    pub fn draft(
        git: &Git,
        file: &Path,
        request: &Request,
        policy: &Policy,
    ) -> Result<Self, BenchError> {
        let git = git.env("GIT_LITERAL_PATHSPECS", "1");
        let commit = git.commit_id(&request.rev)?;
        let start = git
            .commit_id(&format!("{commit}^"))
            .map_err(|_| BenchError::RootCommit(request.rev.clone()))?;
        let compare = ["diff-tree", "-r", &start, &commit];

        let is_test = |path: &String| match &request.hide {
            Some(globs) => globs.cover(path),
            None => guess::test_glob(path).is_some(),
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
            return Err(BenchError::NoTests(request.rev.clone()));
        }
        let (deleted_tests, code): (Vec<_>, Vec<_>) = solved.iter().partition(|path| is_test(path));
        if code.is_empty() {
            return Err(BenchError::OnlyTests(request.rev.clone()));
        }

        let solution = git.bytes(
            compare
                .into_iter()
                .chain(["--patch", "--binary", "--"])
                .chain(solved.iter().map(String::as_str)),
        )?;

        let message = message(&git, &commit)?;
        let name = match &request.name {
            Some(name) => name.as_str().to_owned(),
            None => message
                .lines()
                .next()
                .and_then(guess::name)
                .unwrap_or_else(|| commit[..8].to_owned()),
        };
        let folder = file.with_file_name(TASKS_FOLDER).join(&name);
        if folder.exists() {
            return Err(BenchError::TaskExists(folder));
        }
        let mut task = Self {
            name,
            start,
            hidden_files,
            folder,
            changes: Changes::default(),
            git,
            commit,
            solution,
        };
        let scope = guess::scope(code.into_iter().map(String::as_str));
        let related = guess::related(
            task.hidden_files
                .iter()
                .chain(deleted_tests)
                .map(String::as_str),
        );
        let table = task.table(file, request, &message, &scope, &related);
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
        edit::create_new(&self.folder.join("solution.patch"), &self.solution)?;
        // git writes the tests, with their modes, from an index that is not the user's.
        let scratch = tempfile::tempdir().map_err(BenchError::at(&self.folder))?;
        let git = self.git.env("GIT_INDEX_FILE", scratch.path().join("index"));
        git.run(["read-tree", &self.commit])?;
        let prefix = format!("--prefix={}/hidden/", self.folder.display());
        git.feed(
            ["checkout-index", &prefix, "-z", "--stdin"],
            self.hidden_files.join("\0").as_bytes(),
        )?;
        Ok(self.changes.commit()?)
    }

    fn table(
        &self,
        file: &Path,
        request: &Request,
        message: &str,
        scope: &[String],
        related: &BTreeSet<String>,
    ) -> String {
        let mut task = Table::new();
        task.decor_mut().set_prefix(
            "# The prompt is the commit's message. Make it ask for all that the hidden tests\n\
             # demand, such as names and messages, without giving the solution away.\n",
        );
        task["name"] = value(&self.name);
        task["repo"] = value(way_to(self.git.dir(), file));
        task["rev"] = value(&self.start);
        // An agent can be held only to a scope that it was told.
        task["prompt"] = value(format!("{message}\n\nChange only {}.\n", scope.join(", ")));
        task["hidden"] = value(format!("{TASKS_FOLDER}/{}/hidden", self.name));
        task["solution"] = value(format!("{TASKS_FOLDER}/{}/solution.patch", self.name));
        task["scope"] = value(Array::from_iter(scope));
        task["related"] = value(Array::from_iter(related));
        if let Some(setup) = &request.setup {
            task["setup"] = value(setup);
        }
        task["contracts"] = checks("tests", &request.tests);
        task["regressions"] = checks("suite", &request.regressions);
        let mut document = DocumentMut::new();
        document["tasks"] = ArrayOfTables::from_iter([task]).into();
        document.to_string()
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

/// The path of `repository` as `file` should name it: relative where it can be, to suit other machines.
fn way_to(repository: &Path, file: &Path) -> String {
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
