//! Checks that a gate tests the copy of the repository in which it runs.
//!
//! After `pip install -e .`, for example, tests in any copy import the user's own checkout, and so
//! pass whatever happens to the copy. To find out, we break the copy's source files for one run of
//! the gate. The gate must then fail.

pub mod node;
mod python;
mod trace;

use std::path::{Path, PathBuf};
use std::{fs, io};

use walkdir::WalkDir;

use self::python::ImportLog;
use super::files::is_source;
use super::gate::{Gate, GateResult};
use crate::error::Hinted;
use crate::sys::paths::real_path;
use crate::sys::process::ProcessError;

const MARKER: &str = "spawnwise_broke_this_file_to_test_the_gate";

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ProbeResult {
    /// The gate failed when the copy's source files were broken.
    SeesCopy,
    /// The gate loaded this source file from the user's own checkout, or from an installed copy.
    LoadsOriginal(PathBuf),
    /// The gate passes with every source file of the copy broken.
    Blind,
    /// There is no source file to break, the gate fails either way without naming one, or it reads
    /// none of the changed ones.
    Unknown,
}

#[derive(Debug, thiserror::Error)]
pub enum ProbeError {
    #[error("could not check that the gate tests this copy of the repository")]
    Files(#[from] io::Error),
    #[error(transparent)]
    Gate(#[from] ProcessError),
}

impl Hinted for ProbeError {
    fn hint(&self) -> Option<String> {
        match self {
            Self::Files(_) => {
                Some("check that the disk has room, and that the copy is writable".into())
            }
            Self::Gate(error) => error.hint(),
        }
    }
}

pub struct GateProbe<'a> {
    /// The copy, which nothing else may be using.
    pub copy: &'a Path,
    /// The user's own checkout, which is not touched.
    pub original: &'a Path,
    /// The copy's files, as `git ls-files` gives them.
    pub files: &'a [String],
    /// A folder outside the copy, for the original files while the copy's are broken. See
    /// [`restore`].
    pub backup: &'a Path,
}

impl GateProbe<'_> {
    /// Runs `gate` with `run`: once on the intact copy, then a few times with the source files
    /// changed. Returns the first result. The source files are restored, but files that the gate
    /// writes stay.
    pub fn run(
        &self,
        gate: &Gate,
        mut run: impl FnMut(&Gate) -> Result<GateResult, ProcessError>,
    ) -> Result<(GateResult, ProbeResult), ProbeError> {
        let (intact, original_file) = self.watch(gate, &mut run)?;
        let probed = match original_file {
            Some(file) => ProbeResult::LoadsOriginal(file),
            None => self.prove(&[], gate, &intact, run)?,
        };
        Ok((intact, probed))
    }

    /// Runs the gate on the intact copy. Also returns a source file that it loaded from the
    /// original checkout, if any.
    pub fn watch(
        &self,
        gate: &Gate,
        run: impl FnOnce(&Gate) -> Result<GateResult, ProcessError>,
    ) -> Result<(GateResult, Option<PathBuf>), ProbeError> {
        let imports = ImportLog::new()?;
        let result = run(&imports.watch(gate))?;
        let (imported, original) = (imports.files(), real_path(self.original));
        let mut originals = self
            .sources(gate)
            .into_iter()
            .map(|file| original.join(file));
        Ok((result, originals.find(|file| imported.contains(file))))
    }

    /// Whether the gate tests the `changed` source files of the copy, or any if there are none.
    /// `intact` is its result on the intact copy.
    pub fn prove(
        &self,
        changed: &[String],
        gate: &Gate,
        intact: &GateResult,
        mut run: impl FnMut(&Gate) -> Result<GateResult, ProcessError>,
    ) -> Result<ProbeResult, ProbeError> {
        let broken = self.break_changed(changed, gate, intact, &mut run)?;
        if broken == ProbeResult::Blind || intact.exit_code.is_none() {
            return Ok(broken);
        }
        let Some(trace) = self.trace_python(gate, run)? else {
            return Ok(broken);
        };
        Ok(match trace.from_elsewhere {
            Some(file) => ProbeResult::LoadsOriginal(file),
            None if trace.has_tested(changed) => broken,
            // It may be only a linter that noticed the broken files.
            None => ProbeResult::Unknown,
        })
    }

    /// Like [`Self::break_sources`], but the gate must notice that the `changed` files are broken.
    /// It may read some packages from the copy, and the changed one from elsewhere.
    fn break_changed(
        &self,
        changed: &[String],
        gate: &Gate,
        intact: &GateResult,
        mut run: impl FnMut(&Gate) -> Result<GateResult, ProcessError>,
    ) -> Result<ProbeResult, ProbeError> {
        let only_changed = GateProbe {
            files: changed,
            ..*self
        };
        if only_changed.sources(gate).is_empty() {
            return self.break_sources(gate, intact, run);
        }
        match only_changed.break_sources(gate, intact, &mut run)? {
            ProbeResult::Blind => Ok(match self.break_sources(gate, intact, run)? {
                ProbeResult::SeesCopy => ProbeResult::Unknown,
                other => other,
            }),
            other => Ok(other),
        }
    }

    /// Runs the gate with the source files broken. `intact` is its result on the intact copy.
    fn break_sources(
        &self,
        gate: &Gate,
        intact: &GateResult,
        mut run: impl FnMut(&Gate) -> Result<GateResult, ProcessError>,
    ) -> Result<ProbeResult, ProbeError> {
        let sources = self.sources(gate);
        if sources.is_empty() || intact.exit_code.is_none() {
            return Ok(ProbeResult::Unknown);
        }
        self.with_backup_of(&sources, || self.run_broken(&sources, intact, || run(gate)))
    }

    /// Restores `files` after `work`, which may change or remove them.
    fn with_backup_of<T>(
        &self,
        files: &[&str],
        work: impl FnOnce() -> Result<T, ProbeError>,
    ) -> Result<T, ProbeError> {
        // The backup is renamed only when it is complete, so a kill cannot leave a partial one.
        let partial = self.backup.with_extension("partial");
        if partial.exists() {
            fs::remove_dir_all(&partial)?;
        }
        fs::create_dir_all(&partial)?;
        for file in files {
            copy_file(&self.copy.join(file), &partial.join(file))?;
        }
        fs::rename(&partial, self.backup)?;
        let result = work();
        restore(self.copy, self.backup)?;
        result
    }

    /// The copy's files for which `is_wanted` holds, without links.
    fn plain_files(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<&str> {
        let is_plain = |file: &str| {
            let found = self.copy.join(file).symlink_metadata();
            found.is_ok_and(|found| found.is_file())
        };
        let files = self.files.iter().map(String::as_str);
        files
            .filter(|file| is_wanted(file) && is_plain(file))
            .collect()
    }

    /// The files to break. A script that the gate itself runs is left alone, unless there is no
    /// other code.
    fn sources(&self, gate: &Gate) -> Vec<&str> {
        let words: Vec<_> = gate.words().collect();
        let is_run = |file: &str| {
            let is_interpreted = |pair: &[&str]| is_interpreter(pair[0]) && pair[1] == file;
            words.windows(2).any(is_interpreted)
                || words
                    .iter()
                    .any(|word| word.strip_prefix("./") == Some(file))
        };
        let sources = self.plain_files(is_source).into_iter();
        let (scripts, sources): (Vec<_>, Vec<_>) = sources.partition(|file| is_run(file));
        if sources.is_empty() { scripts } else { sources }
    }

    fn run_broken(
        &self,
        sources: &[&str],
        intact: &GateResult,
        mut run: impl FnMut() -> Result<GateResult, ProcessError>,
    ) -> Result<ProbeResult, ProbeError> {
        for source in sources {
            // A syntax error in any language. PHP would print it as text without the tag.
            fs::write(self.copy.join(source), format!("<?php )( {MARKER}\n"))?;
        }
        let broken = run()?;
        if !intact.passed {
            let is_named = broken.output.contains(MARKER);
            return Ok(if is_named {
                ProbeResult::SeesCopy
            } else {
                ProbeResult::Unknown
            });
        }
        let last = if broken.passed {
            // The gate may only check that a file exists.
            for source in sources {
                fs::remove_file(self.copy.join(source))?;
            }
            run()?
        } else {
            broken
        };
        Ok(match last.exit_code {
            Some(0) => ProbeResult::Blind,
            Some(_) => ProbeResult::SeesCopy,
            None => ProbeResult::Unknown,
        })
    }
}

/// Restores the files that a probe broke, if any. Call this before using a copy after a kill.
pub fn restore(copy: &Path, backup: &Path) -> io::Result<()> {
    if !backup.exists() {
        return Ok(());
    }
    for entry in WalkDir::new(backup) {
        let entry = entry?;
        if let (true, Ok(source)) = (
            entry.file_type().is_file(),
            entry.path().strip_prefix(backup),
        ) {
            let file = copy.join(source);
            copy_file(entry.path(), &file)?;
            // A new time makes build tools rebuild what they made from the broken file.
            fs::File::options()
                .write(true)
                .open(file)?
                .set_modified(std::time::SystemTime::now())?;
        }
    }
    fs::remove_dir_all(backup)
}

fn copy_file(from: &Path, to: &Path) -> io::Result<()> {
    to.parent().map(fs::create_dir_all).transpose()?;
    fs::copy(from, to).map(drop)
}

fn is_interpreter(word: &str) -> bool {
    let name = word.rsplit(['/', '\\']).next().unwrap_or(word);
    ["python", "node", "ruby", "php", "lua", "run"]
        .iter()
        .any(|known| name.starts_with(known))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::process::Cancel;

    const FILES: [&str; 5] = [
        "src/calc.py",
        "page.js",
        "check.py",
        "tests/test_calc.py",
        "README.md",
    ];

    fn sight_of(command: &str) -> ProbeResult {
        sight_after(&[], command)
    }

    fn sight_after(changed: &[String], command: &str) -> ProbeResult {
        let content = |file: &Path| match file.ends_with("test_calc.py") {
            true => "import calc\n\ngood = 1\n",
            false => "good = 1\n",
        };
        let folder = tempfile::tempdir().unwrap();
        let [copy, original, backup] =
            ["copy", "original", "backup"].map(|name| folder.path().join(name));
        for file in FILES
            .iter()
            .flat_map(|file| [copy.join(file), original.join(file)])
        {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(&file, content(&file)).unwrap();
        }
        let probe = GateProbe {
            copy: &copy,
            original: &original,
            files: &FILES.map(String::from),
            backup: &backup,
        };
        let run = |gate: &Gate| gate.run(&copy, &Cancel::default());
        let gate = Gate::new(command);
        let probed = match changed {
            [] => probe.run(&gate, run).unwrap().1,
            _ => probe
                .prove(changed, &gate, &run(&gate).unwrap(), run)
                .unwrap(),
        };
        for file in FILES {
            assert_eq!(
                fs::read_to_string(copy.join(file)).unwrap(),
                content(file.as_ref())
            );
        }
        assert!(!backup.exists());
        probed
    }

    #[test]
    fn only_a_gate_that_notices_the_broken_source_is_proved() {
        for (command, probed) in [
            ("grep good src/calc.py", ProbeResult::SeesCopy),
            ("test -e src/calc.py", ProbeResult::SeesCopy),
            ("cat src/calc.py; false", ProbeResult::SeesCopy),
            ("false", ProbeResult::Unknown),
            ("grep good ../original/src/calc.py", ProbeResult::Blind),
            (
                "grep good tests/test_calc.py && grep good ./check.py",
                ProbeResult::Blind,
            ),
        ] {
            assert_eq!(sight_of(command), probed, "{command}");
        }
    }

    #[test]
    #[ignore = "needs Python"]
    fn a_linter_does_not_vouch_for_tests_that_a_script_points_elsewhere() {
        let changed = ["src/calc.py", "page.js"].map(String::from);
        let sight = |prepare: &str, folder: &str| {
            let script = format!("'PYTHONPATH={folder} python3 -B tests/test_calc.py'");
            sight_after(
                &changed,
                &format!("{prepare}grep good src/calc.py && sh -c {script}"),
            )
        };
        assert_eq!(sight("", "src"), ProbeResult::SeesCopy);
        assert!(matches!(
            sight("", "../original/src"),
            ProbeResult::LoadsOriginal(_)
        ));
        let install = |from| format!("mkdir -p ../installed && cp {from}/calc.py ../installed && ");
        assert_eq!(
            sight(&install("src"), "../installed"),
            ProbeResult::SeesCopy
        );
        let stale = sight(&install("../original/src"), "../installed");
        assert!(
            matches!(stale, ProbeResult::LoadsOriginal(file) if file.ends_with("installed/calc.py"))
        );
        let objecting_linter = "! grep __import__ src/calc.py && ";
        assert_eq!(
            sight(objecting_linter, "../original/src"),
            ProbeResult::Unknown
        );
    }

    #[test]
    #[ignore = "needs Python"]
    fn an_installation_of_an_earlier_commit_is_found() {
        let commit = "git add . && git -c user.name=a -c user.email=a@example.com commit -qm a";
        let install = format!(
            "(test -d ../installed || (cd ../original && git init -q && echo 'old = 1' > src/calc.py && {commit} \
             && cp -r src ../installed && echo 'good = 1' > src/calc.py && {commit}))"
        );
        let tests = "PYTHONPATH=../installed python3 -B tests/test_calc.py";
        let probed = sight_of(&format!("{install} && grep good src/calc.py && {tests}"));
        assert!(
            matches!(probed, ProbeResult::LoadsOriginal(_)),
            "{probed:?}"
        );
    }

    #[test]
    #[ignore = "needs Python"]
    fn a_changed_file_that_runs_without_being_imported_is_tested() {
        for run in [
            "src/calc.py",
            r#"-c 'import runpy; runpy.run_path("src/calc.py")'"#,
        ] {
            let probed = sight_after(&["src/calc.py".into()], &format!("python3 -B {run}"));
            assert_eq!(probed, ProbeResult::SeesCopy, "{run}");
        }
    }

    #[test]
    #[ignore = "needs Python"]
    fn an_import_from_the_original_is_found_although_the_gate_also_reads_the_copy() {
        let importing = |folder| {
            format!(
                r#"grep good src/calc.py && python3 -B -c 'import sys; sys.path.append("{folder}"); import calc'"#
            )
        };
        assert_eq!(sight_of(&importing("src")), ProbeResult::SeesCopy);
        let probed = sight_of(&importing("../original/src"));
        assert!(
            matches!(probed, ProbeResult::LoadsOriginal(file) if file.ends_with("original/src/calc.py"))
        );
        let with_path = |folder| {
            format!("grep good src/calc.py && PYTHONPATH={folder} python3 -B -c 'import calc'")
        };
        assert_eq!(sight_of(&with_path("src")), ProbeResult::SeesCopy);
        let probed = sight_of(&with_path("../original/src"));
        assert!(
            matches!(probed, ProbeResult::LoadsOriginal(_)),
            "{probed:?}"
        );
    }
}
