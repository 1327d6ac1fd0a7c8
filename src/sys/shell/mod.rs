//! Finds out what a shell command would start, where that is certain without running it.

pub mod windows;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::Platform;

/// Builtins that do not change how the next command is looked up.
const NEUTRAL_BUILTINS: &str = ": echo export printf set shopt trap true ulimit umask unset";
/// The rest of bash's builtins and keywords. After one of these, only bash can tell what runs.
const OTHER_BUILTINS: &str = "! . [ [[ { alias bg bind break builtin caller case cd command compgen \
    complete compopt continue coproc declare dirs disown enable eval exit false fc fg for function \
    getopts hash help history if jobs kill let local logout mapfile popd pushd pwd read readarray \
    readonly return select shift source suspend test times type typeset unalias until wait while";
/// Words that start the command that follows them.
const WRAPPERS: &str = "/usr/bin/env env exec nohup time";
const INTERPRETERS: &str = "bash node perl python python3 ruby sh zsh";

/// Where a command runs.
#[derive(Clone, Copy, Debug)]
pub struct Shell<'a> {
    pub cwd: &'a Path,
    /// The value of `PATH`.
    pub search_path: Option<&'a OsStr>,
    /// What `~` and `$HOME` stand for.
    pub home: Option<&'a Path>,
}

/// A file that a command needs, as the command spells it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Missing {
    /// A program that does not exist or is not executable.
    Program(String),
    /// The file that an interpreter is given.
    Script(String),
}

impl Shell<'_> {
    /// The missing file that keeps the first program of `command` from starting. This is also
    /// `None` if only running the command could tell, as after `cd` or with a variable in the name.
    pub fn missing(&self, command: &str) -> Option<Missing> {
        self.missing_on(Platform::CURRENT, command)
    }

    fn missing_on(&self, platform: Platform, command: &str) -> Option<Missing> {
        let words = match platform {
            Platform::Unix => first_program(command),
            Platform::Windows => windows::first_program(command),
        }?;
        let (program, arguments) = words.split_first()?;
        let path = self.expand(program)?;
        if which::which_in(&path, self.search_path, self.cwd).is_err() {
            return Some(Missing::Program(program.clone()));
        }
        let script = arguments.first().filter(|word| !word.starts_with('-'))?;
        let is_script = is_among(&program_name(program), INTERPRETERS);
        let file = self.cwd.join(self.expand(script)?);
        // Node tries the name with this extension too.
        let exists = file.exists() || file.with_added_extension("js").exists();
        (is_script && !exists).then(|| Missing::Script(script.clone()))
    }

    /// The path that `word` names, unless it needs an expansion other than of the home folder.
    fn expand(&self, word: &str) -> Option<PathBuf> {
        let in_home = ["~/", "$HOME/", "${HOME}/"]
            .iter()
            .find_map(|prefix| word.strip_prefix(prefix));
        let rest = in_home.unwrap_or(word);
        if rest.contains(['$', '`', '~', '(', '{', '[', '*', '?', '<', '>', '%']) {
            return None;
        }
        Some(match in_home {
            Some(rest) => self.home?.join(rest),
            None => rest.into(),
        })
    }
}

/// Splits `command` into words by the quoting rules of the platform's shells.
pub fn words(command: &str, platform: Platform) -> Vec<String> {
    match platform {
        Platform::Unix => shlex::split(command).unwrap_or_default(),
        Platform::Windows => windows::words(command),
    }
}

/// The name of the program that `word` runs, in lower case and without a folder or an extension.
pub fn program_name(word: &str) -> String {
    let file = word.rsplit(['/', '\\']).next().unwrap_or(word);
    let stem = file.rsplit_once('.').map_or(file, |(stem, _)| stem);
    stem.to_lowercase()
}

/// The first program that bash would start for `command`, with its arguments.
fn first_program(mut command: &str) -> Option<Vec<String>> {
    loop {
        let (simple, rest) = split_first(command);
        let words = shlex::split(simple)?;
        let changes_path = |word: &String| word == "PATH" || word.starts_with("PATH=");
        let is_prefix = |word: &&String| is_assignment(word) || is_among(word, WRAPPERS);
        let (prefixes, run) = words.split_at(words.iter().take_while(is_prefix).count());
        let substitutes = |word: &String| word.contains(['(', '`']) || word.contains("<<");
        match run.first() {
            _ if prefixes
                .iter()
                .any(|word| changes_path(word) || substitutes(word)) =>
            {
                return None;
            }
            Some(word) if word.starts_with('-') || is_among(word, OTHER_BUILTINS) => return None,
            Some(word) if !is_among(word, NEUTRAL_BUILTINS) => {
                let defines_function = run.get(1).is_some_and(|next| next.starts_with('('));
                return (!defines_function).then(|| run.to_vec());
            }
            _ if run
                .iter()
                .any(|word| changes_path(word) || substitutes(word)) =>
            {
                return None;
            }
            _ => {
                command = [";", "\n", "&&"]
                    .iter()
                    .find_map(|end| rest.strip_prefix(end))?
            }
        }
    }
}

/// Splits before the first operator or comment that is outside quotes.
fn split_first(command: &str) -> (&str, &str) {
    let (mut quote, mut escaped) = (None, false);
    let ends = |c: char| {
        match (quote, c) {
            _ if escaped => escaped = false,
            (None | Some('"'), '\\') => escaped = true,
            (None, '"' | '\'') => quote = Some(c),
            (None, ';' | '&' | '|' | '\n' | '#') => return true,
            (Some(open), _) if open == c => quote = None,
            _ => {}
        }
        false
    };
    match command.split_at(command.find(ends).unwrap_or(command.len())) {
        // A `#` may be part of a word, so nothing is certain about this command.
        (_, rest) if rest.starts_with('#') => ("", ""),
        parts => parts,
    }
}

fn is_assignment(word: &str) -> bool {
    let is_name = |name: &str| {
        name.chars()
            .all(|c| c.is_alphanumeric() || "_+".contains(c))
    };
    word.split_once('=').is_some_and(|(name, _)| is_name(name))
}

fn is_among(word: &str, words: &str) -> bool {
    words.split(' ').any(|known| known == word)
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use std::process::Command;

    use super::*;

    fn missing(command: &str) -> Option<Missing> {
        missing_on(Platform::Unix, command)
    }

    fn missing_on(platform: Platform, command: &str) -> Option<Missing> {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("here.sh"), "").unwrap();
        let shell = Shell {
            cwd: folder.path(),
            search_path: Some("/usr/bin:/bin".as_ref()),
            home: Some(folder.path()),
        };
        shell.missing_on(platform, command)
    }

    #[test]
    fn a_missing_program_is_found_behind_what_cannot_change_it() {
        for command in [
            "absent --flag",
            "absent;true",
            "A=1 B='x y' absent",
            "unset DEBUG; set -e\nexport A='a;b' && exec env B=1 absent 2>&1 | cat",
        ] {
            let program = Missing::Program("absent".into());
            assert_eq!(missing(command), Some(program), "{command}");
        }
        assert_eq!(
            missing("./here.sh"),
            Some(Missing::Program("./here.sh".into()))
        );
        assert_eq!(
            missing("sh ~/gone.sh"),
            Some(Missing::Script("~/gone.sh".into()))
        );
    }

    #[test]
    fn nothing_is_said_where_the_command_may_work() {
        for command in [
            "",
            "unset DEBUG; true",
            "sh here.sh",
            "sh \"$HOME/here.sh\"",
            "sh -c absent",
            "cd tools && ./absent",
            "PATH=/opt/bin absent",
            "export PATH=/opt/bin; absent",
            "ROOT=$(git rev-parse --show-toplevel); absent",
            "command -v absent && absent",
            "echo a >&2",
            "true || absent",
            "env -i absent",
            "\"$ROOT/absent\"",
            "(absent)",
            "absent () { :; }; absent",
            "# absent",
        ] {
            assert_eq!(missing(command), None, "{command}");
        }
    }

    #[test]
    fn a_missing_windows_program_is_named_with_its_backslashes() {
        let program = |name: &str| Some(Missing::Program(name.into()));
        for (command, expected) in [
            (r"C:\bin\guard.exe -x", program(r"C:\bin\guard.exe")),
            (r"& 'C:\my bin\a.cmd'", program(r"C:\my bin\a.cmd")),
            ("spawnwise hook", program("spawnwise")),
            ("sh gone.sh", Some(Missing::Script("gone.sh".into()))),
            ("sh here.sh", None),
            ("Write-Output hello", None),
            ("gci", None),
            (r"cd tools && .\guard.exe", None),
            (r"%USERPROFILE%\guard.exe", None),
            (r"& $env:TOOLS\guard.exe", None),
        ] {
            let found = missing_on(Platform::Windows, command);
            assert_eq!(found, expected, "{command}");
        }
    }

    #[test]
    fn every_builtin_of_bash_is_known() {
        let listed = Command::new("bash")
            .args(["-c", "compgen -b"])
            .output()
            .unwrap();
        let builtins = String::from_utf8(listed.stdout).unwrap();
        assert!(builtins.contains("unset"));
        for builtin in builtins.lines() {
            assert_eq!(first_program(builtin), None, "{builtin}");
        }
    }
}
