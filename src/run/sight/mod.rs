//! Whether a gate tests the copy of the repository in which it runs.
//!
//! It may not: after `pip install -e .`, the tests in any copy import the user's own checkout, and
//! so pass whatever is done to the copy. The proof is to break the copy's source files for one run
//! of the gate, and to see the gate notice.

mod python;

use std::path::{Path, PathBuf};
use std::{fs, io};

use walkdir::WalkDir;

use self::python::ImportLog;
use super::files::is_source;
use super::gate::{Gate, GateResult};
use crate::error::Hinted;
use crate::sys::process::ProcessError;

const MARKER: &str = "spawnwise_broke_this_file_to_test_the_gate";

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Sight {
    /// The gate noticed that the copy's source files were broken.
    Proved,
    /// The gate loaded this source file from the user's own checkout.
    Elsewhere(PathBuf),
    /// The gate passes with every source file of the copy broken.
    Blind,
    /// There is no source file to break, or the gate fails either way without naming one.
    Unknown,
}

#[derive(Debug, thiserror::Error)]
pub enum ProbeError {
    #[error("could not test whether the gate sees its copy of the repository")]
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

pub struct Probe<'a> {
    /// The copy, which nothing else may be using.
    pub copy: &'a Path,
    /// The user's own checkout, which is not touched.
    pub original: &'a Path,
    /// The copy's files, as `git ls-files` gives them.
    pub files: &'a [String],
    /// A folder outside the copy, which holds its files while they are broken. See [`restore`].
    pub backup: &'a Path,
}

impl Probe<'_> {
    /// Has `run` run `gate` in the copy as it is, and then up to twice with its source files broken.
    /// Returns the first result. The files are put back, but not what the gate itself writes.
    pub fn run(
        &self,
        gate: &Gate,
        mut run: impl FnMut(&Gate) -> Result<GateResult, ProcessError>,
    ) -> Result<(GateResult, Sight), ProbeError> {
        let (intact, elsewhere) = self.watch(gate, &mut run)?;
        let sight = match elsewhere {
            Some(file) => Sight::Elsewhere(file),
            None => self.break_sources(gate, &intact, run)?,
        };
        Ok((intact, sight))
    }

    /// The first half of [`Self::run`]. Also returns a file that the gate loaded from the original.
    pub fn watch(
        &self,
        gate: &Gate,
        run: impl FnOnce(&Gate) -> Result<GateResult, ProcessError>,
    ) -> Result<(GateResult, Option<PathBuf>), ProbeError> {
        let imports = ImportLog::new()?;
        let result = run(&imports.watch(gate))?;
        Ok((
            result,
            imports.loaded_from(self.original, &self.sources(gate)),
        ))
    }

    /// The second half of [`Self::run`], given the result of the first.
    pub fn break_sources(
        &self,
        gate: &Gate,
        intact: &GateResult,
        mut run: impl FnMut(&Gate) -> Result<GateResult, ProcessError>,
    ) -> Result<Sight, ProbeError> {
        let sources = self.sources(gate);
        if sources.is_empty() || intact.exit_code.is_none() {
            return Ok(Sight::Unknown);
        }
        let sight = self.run_broken(&sources, intact, || run(gate));
        restore(self.copy, self.backup)?;
        sight
    }

    /// A script that the gate runs is part of the gate, unless it is all the code that there is.
    fn sources(&self, gate: &Gate) -> Vec<&str> {
        let words: Vec<_> = gate.words().collect();
        let is_run = |file: &str| {
            let is_interpreted = |pair: &[&str]| is_interpreter(pair[0]) && pair[1] == file;
            words.windows(2).any(is_interpreted)
                || words
                    .iter()
                    .any(|word| word.strip_prefix("./") == Some(file))
        };
        let is_plain_file = |file: &str| {
            self.copy
                .join(file)
                .symlink_metadata()
                .is_ok_and(|found| found.is_file())
        };
        let sources = self
            .files
            .iter()
            .map(String::as_str)
            .filter(|file| is_source(file) && is_plain_file(file));
        let (scripts, sources): (Vec<_>, Vec<_>) = sources.partition(|file| is_run(file));
        if sources.is_empty() { scripts } else { sources }
    }

    fn run_broken(
        &self,
        sources: &[&str],
        intact: &GateResult,
        mut run: impl FnMut() -> Result<GateResult, ProcessError>,
    ) -> Result<Sight, ProbeError> {
        // The folder gets its name only when it is complete, so a kill leaves no half-copied file.
        let partial = self.backup.with_extension("partial");
        if partial.exists() {
            fs::remove_dir_all(&partial)?;
        }
        for source in sources {
            copy_file(&self.copy.join(source), &partial.join(source))?;
        }
        fs::rename(&partial, self.backup)?;
        for source in sources {
            // A syntax error in any language. PHP would print it as text without the tag.
            fs::write(self.copy.join(source), format!("<?php )( {MARKER}\n"))?;
        }
        let broken = run()?;
        if !intact.passed {
            let is_named = broken.output.contains(MARKER);
            return Ok(if is_named {
                Sight::Proved
            } else {
                Sight::Unknown
            });
        }
        let last = if broken.passed {
            // A gate may ask only whether a file exists.
            for source in sources {
                fs::remove_file(self.copy.join(source))?;
            }
            run()?
        } else {
            broken
        };
        Ok(match last.exit_code {
            Some(0) => Sight::Blind,
            Some(_) => Sight::Proved,
            None => Sight::Unknown,
        })
    }
}

/// Puts back the files that a probe broke, if any. A copy that is used after a kill needs this.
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
            // A build tool must not take what it made of the broken file for up to date.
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

    const FILES: [&str; 4] = ["src/calc.py", "check.py", "tests/test_calc.py", "README.md"];

    fn sight_of(command: &str) -> Sight {
        let folder = tempfile::tempdir().unwrap();
        let [copy, original, backup] =
            ["copy", "original", "backup"].map(|name| folder.path().join(name));
        for file in FILES
            .iter()
            .flat_map(|file| [copy.join(file), original.join(file)])
        {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, "good = 1\n").unwrap();
        }
        let probe = Probe {
            copy: &copy,
            original: &original,
            files: &FILES.map(String::from),
            backup: &backup,
        };
        let run = |gate: &Gate| gate.run(&copy, &Cancel::default());
        let (_, sight) = probe.run(&Gate::new(command), run).unwrap();
        for file in FILES {
            assert_eq!(fs::read_to_string(copy.join(file)).unwrap(), "good = 1\n");
        }
        assert!(!backup.exists());
        sight
    }

    #[test]
    fn only_a_gate_that_notices_the_broken_source_is_proved() {
        for (command, sight) in [
            ("grep good src/calc.py", Sight::Proved),
            ("test -e src/calc.py", Sight::Proved),
            ("cat src/calc.py; false", Sight::Proved),
            ("false", Sight::Unknown),
            ("grep good ../original/src/calc.py", Sight::Blind),
            (
                "grep good tests/test_calc.py && grep good ./check.py",
                Sight::Blind,
            ),
        ] {
            assert_eq!(sight_of(command), sight, "{command}");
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
        assert_eq!(sight_of(&importing("src")), Sight::Proved);
        let sight = sight_of(&importing("../original/src"));
        assert!(matches!(sight, Sight::Elsewhere(file) if file.ends_with("original/src/calc.py")));
    }
}
