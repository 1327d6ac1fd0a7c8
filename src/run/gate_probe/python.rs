//! Finds out which files a gate's Python processes import.
//!
//! Breaking the copy cannot show that a gate reads *only* the copy: in `ruff check && pytest`, the
//! linter notices although the tests import another checkout.

use std::collections::HashSet;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use bstr::ByteSlice;
use serde_json::json;
use tempfile::TempDir;

use crate::run::gate::Gate;
use crate::sys::{Platform, process};

/// Has the process that runs it list its script and its modules' files when it exits. It also lists
/// the files that are running it now, since a file that is loaded by its path is in no list.
const REPORTER: &str = r#"import atexit, os, sys

def _report(log=os.path.join(os.path.dirname(__file__), "imports"), sys=sys, os=os, open=open):
    try:
        modules = [object.__getattribute__(m, "__dict__") for m in list(sys.modules.values()) if isinstance(m, type(sys))]
        names = [m.get("__file__") for m in modules] + sys.argv[:1] + list(sys._spawnwise_callers)
        files = [os.path.realpath(name) for name in names if isinstance(name, str)]
        with open(log, "ab") as out:
            out.write(b"".join(os.fsencode(file) + b"\n" for file in files))
    except Exception:
        pass

if not hasattr(sys, "_spawnwise_callers"):
    sys._spawnwise_callers = set()
    atexit.register(_report)

_frame = sys._getframe()
while _frame:
    sys._spawnwise_callers.add(_frame.f_code.co_filename)
    _frame = _frame.f_back
"#;

/// Python imports `sitecustomize` at startup. Ours shadows the user's, so it imports theirs too.
const IMPORT_THEIRS: &str = r#"
sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
_ours = sys.modules.pop("sitecustomize")
try:
    import sitecustomize
except ImportError:
    sys.modules["sitecustomize"] = _ours
"#;

const REPORTER_FILE: &str = "spawnwise.py";
/// The limit of flake8, which is the shortest in common use.
const LONGEST_LINE: usize = 79;
const FOLDER_VARIABLE: &str = "SPAWNWISE_IMPORT_LOG";

pub struct ImportLog(TempDir);

impl ImportLog {
    pub fn new() -> io::Result<Self> {
        let folder = TempDir::new()?;
        fs::write(folder.path().join(REPORTER_FILE), REPORTER)?;
        let sitecustomize = [REPORTER, IMPORT_THEIRS].concat();
        fs::write(folder.path().join("sitecustomize.py"), sitecustomize)?;
        Ok(Self(folder))
    }

    /// Returns `gate` with its imports logged, unless a script that it runs replaces `PYTHONPATH`.
    pub fn watch(&self, gate: &Gate) -> Gate {
        let inherited = process::inherited("PYTHONPATH");
        let inherited = inherited.iter().flat_map(env::split_paths);
        let Ok(paths) = env::join_paths([self.0.path().to_owned()].into_iter().chain(inherited))
        else {
            return gate.clone();
        };
        let ours = match Platform::CURRENT {
            Platform::Unix => format!("PYTHONPATH=${{{FOLDER_VARIABLE}}}:"),
            Platform::Windows => format!("PYTHONPATH=%{FOLDER_VARIABLE}%;"),
        };
        // A quoted assignment may reach a program that would not expand our variable.
        let with_ours = |word: &str| match word.strip_prefix("PYTHONPATH=") {
            Some(own) if !own.trim().is_empty() => format!("{ours}{own}"),
            _ => word.to_owned(),
        };
        let words = gate.command().split_inclusive([' ', '\n', ';', '&', '(']);
        (gate.clone().running(words.map(with_ours).collect()))
            .env("PYTHONPATH", paths)
            .env(FOLDER_VARIABLE, self.0.path())
    }

    /// Adds a last line to a Python file that logs the imports of whichever process runs the file,
    /// whatever its `PYTHONPATH`. A linter that runs before the tests must have nothing to object to.
    pub fn add_to(&self, file: &Path) -> io::Result<()> {
        let mut code = fs::read(file)?;
        let Some(last_line) = code.trim_ascii_end().lines().next_back() else {
            return Ok(());
        };
        let newline = if code.ends_with(b"\r\n") {
            "\r\n"
        } else {
            "\n"
        };
        // Formatters want two blank lines after a definition, and only one after an import.
        let is_definition = [" ", "\t", "def ", "async ", "class ", "):"]
            .iter()
            .any(|start| last_line.starts_with(start.as_bytes()));
        let gap = newline.repeat(if is_definition { 2 } else { 1 });
        let mut line = format!("{}  # fmt: skip", self.statement());
        if line.len() > LONGEST_LINE {
            line += "  # noqa: E501";
        }
        write!(code, "{gap}{line}{newline}")?;
        fs::write(file, code)
    }

    fn statement(&self) -> String {
        let reporter = json!(self.0.path().join(REPORTER_FILE).to_string_lossy());
        format!(r#"__import__("runpy").run_path({reporter})"#)
    }

    /// Whether `code` has the line that [`Self::add_to`] adds.
    pub fn is_in(&self, code: &[u8]) -> bool {
        code.contains_str(self.statement())
    }

    /// Every file that was imported, without symbolic links.
    pub fn files(&self) -> HashSet<PathBuf> {
        let log = fs::read(self.0.path().join("imports")).unwrap_or_default();
        String::from_utf8_lossy(&log)
            .lines()
            .map(PathBuf::from)
            .collect()
    }
}
