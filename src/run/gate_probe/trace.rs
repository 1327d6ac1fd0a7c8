//! One run of a gate with the logging of imports added to the copy's own Python files.
//!
//! Unlike [`GateProbe::watch`], this works behind a script that replaces `PYTHONPATH`, and it tells
//! an earlier installation from one that the gate itself makes.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use super::python::ImportLog;
use super::{GateProbe, ProbeError};
use crate::run::files::{is_source, is_test};
use crate::run::gate::{Gate, GateResult};
use crate::sys::git::Git;
use crate::sys::paths::real_path;
use crate::sys::process::ProcessError;

/// Where the Python code came from.
pub struct PythonTrace<'a> {
    /// A source file that was imported from another checkout, or from an earlier installation.
    pub from_elsewhere: Option<PathBuf>,
    passed: bool,
    /// The copy's Python files.
    files: Vec<&'a str>,
    /// Those of them that ran.
    ran: Vec<&'a str>,
}

impl PythonTrace<'_> {
    /// Whether the gate got as far as its tests and ran one of the `changed` Python files, if there
    /// are any.
    pub(super) fn has_tested(&self, changed: &[String]) -> bool {
        let is_changed = |file: &&str| changed.iter().any(|changed| changed == file);
        let has_reached_tests = self.passed || self.ran.iter().any(|file| is_test(file));
        let has_run_change = self.ran.iter().any(is_changed) || !self.files.iter().any(is_changed);
        !changed.iter().any(|file| is_python(file)) || (has_reached_tests && has_run_change)
    }
}

impl GateProbe<'_> {
    /// `None` for a project without Python tests.
    pub fn trace_python(
        &self,
        gate: &Gate,
        mut run: impl FnMut(&Gate) -> Result<GateResult, ProcessError>,
    ) -> Result<Option<PythonTrace<'_>>, ProbeError> {
        let files = self.plain_files(|file| is_python(file) && (is_source(file) || is_test(file)));
        if !files.iter().any(|file| is_test(file)) {
            return Ok(None);
        }
        let imports = ImportLog::new()?;
        let result = self.with_backup_of(&files, || {
            for file in &files {
                imports.add_to(&self.copy.join(file))?;
            }
            Ok(run(&imports.watch(gate))?)
        })?;

        let (copy, mut imported) = (real_path(self.copy), imports.files());
        let mut ran = files.clone();
        ran.retain(|file| imported.contains(&copy.join(file)));
        for file in self.files {
            imported.remove(&copy.join(file));
        }
        let (mut from_elsewhere, mut has_installed) = (None, false);
        for source in files.iter().filter(|file| is_source(file)) {
            let module = module_path(self.copy, source);
            for namesake in imported.iter().filter(|file| file.ends_with(module)) {
                let code = fs::read(namesake).unwrap_or_default();
                if imports.is_in(&code) {
                    ran.push(source);
                    has_installed = true;
                } else if self.is_version_of(source, namesake, &code) {
                    from_elsewhere.get_or_insert_with(|| namesake.clone());
                }
            }
        }
        if has_installed {
            // The installation must not keep our line.
            run(gate)?;
        }
        Ok(Some(PythonTrace {
            from_elsewhere,
            passed: result.passed,
            files,
            ran,
        }))
    }

    /// A name is not enough, since a library may have a module of the same name.
    fn is_version_of(&self, source: &str, file: &Path, code: &[u8]) -> bool {
        let is_same_in = |root: &Path| fs::read(root.join(source)).is_ok_and(|own| own == code);
        let was_committed = || {
            let git = Git::at(self.original).env("GIT_LITERAL_PATHSPECS", "1");
            let hash = ["hash-object", "--path", source].map(OsStr::new);
            let blob = git.run(hash.into_iter().chain([file.as_os_str()])).ok()?;
            // Searching the history is slow, and most files are in no commit at all.
            git.run(["cat-file", "-e", &blob]).ok()?;
            let search = format!("--find-object={blob}");
            let commit = git.run(["log", "-1", "--format=%H", &search, "--", source]);
            commit.ok().filter(|commit| !commit.is_empty())
        };
        !code.trim_ascii().is_empty()
            && (is_same_in(self.copy) || is_same_in(self.original) || was_committed().is_some())
    }
}

fn is_python(file: &str) -> bool {
    file.ends_with(".py")
}

/// The end of `source`'s path that every installed copy of it has: its packages and its name.
fn module_path<'a>(root: &Path, source: &'a str) -> &'a Path {
    let source = Path::new(source);
    let mut folders = source.ancestors().skip(1);
    let outside = folders.find(|folder| !root.join(folder).join("__init__.py").exists());
    outside
        .and_then(|folder| source.strip_prefix(folder).ok())
        .unwrap_or(source)
}
