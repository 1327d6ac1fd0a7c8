//! Says what a command line runs, in words that are safe to store.
//!
//! A label is a program and, for programs known to have them, a subcommand. No other argument is
//! kept but the path of a file that the command prints.

mod words;

use words::SimpleCommand;

use crate::model::context::Activity;

/// The label of a command whose program cannot be told.
const UNKNOWN: &str = "shell";
const LONGEST_NAME: usize = 40;
const LONGEST_PATH: usize = 512;
/// Only the first commands of a long script are labelled.
const MOST_COMMANDS: usize = 8;

/// One command of a line, or one file of a command that prints several.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Command {
    pub label: String,
    pub file: Option<String>,
    pub activity: Activity,
}

/// The commands whose output `line` prints: at least one. `folder` is where it ran, if known.
pub fn commands(line: &str, folder: &str) -> Vec<Command> {
    let mut commands: Vec<Command> = Vec::new();
    let mut folder = folder.to_owned();
    let mut first_minor = None;
    for command in words::split(line) {
        let Some((program, arguments)) = program(&command.words) else {
            continue;
        };
        match (program, arguments) {
            // The patterns of a `case` would be mistaken for programs.
            ("case", _) => break,
            ("cd", [target]) => folder = joined(&folder, target),
            (
                "for" | "done" | "fi" | "}" | "[" | "[[" | "cd" | "export" | "set" | "source" | ".",
                _,
            ) => {}
            ("echo" | "printf" | "pwd" | "sleep" | "true" | "test" | "exit", _)
                if !command.writes =>
            {
                first_minor.get_or_insert(program);
            }
            // A filter's output is still that of the command that feeds it.
            _ if command.is_piped && !commands.is_empty() => {
                if let Some(fed) = commands
                    .last_mut()
                    .filter(|_| !only_reads(program, arguments, &command))
                {
                    fed.activity = Activity::Other;
                }
            }
            ("bash" | "sh" | "zsh", ["-c" | "-lc", script, ..])
                if !script.contains(" -c ") && !script.contains(" -lc ") =>
            {
                commands.extend(self::commands(script, &folder));
            }
            _ => add_commands(&mut commands, program, arguments, &command, &folder),
        }
        if commands.len() >= MOST_COMMANDS {
            break;
        }
    }
    commands.truncate(MOST_COMMANDS);
    if commands.is_empty() {
        commands.push(Command {
            label: first_minor.unwrap_or(UNKNOWN).to_owned(),
            file: None,
            activity: Activity::Other,
        });
    }
    commands
}

/// Whether the word after `flag` is a command line. For other programs, `-c` is followed by code or
/// a pattern.
pub fn runs_line(program: &str, flag: &str) -> bool {
    let is_shell = matches!(
        name_of(program),
        "bash" | "sh" | "zsh" | "dash" | "ksh" | "fish" | "pwsh" | "powershell"
    );
    is_shell && matches!(flag, "-c" | "-lc" | "-Command")
}

fn name_of(path: &str) -> &str {
    let name = path.rsplit(['/', '\\']).next().unwrap_or(path);
    name.strip_suffix(".exe").unwrap_or(name)
}

fn add_commands(
    commands: &mut Vec<Command>,
    program: &str,
    arguments: &[&str],
    command: &SimpleCommand<'_>,
    folder: &str,
) {
    let reads = only_reads(program, arguments, command);
    let labelled = |file| Command {
        label: label(program, arguments),
        file,
        activity: match reads {
            true => Activity::Read,
            false if edits(program, arguments, command) => Activity::Edit,
            false => Activity::Other,
        },
    };
    let before = commands.len();
    if reads {
        commands.extend(
            printed_files(program, arguments).map(|file| labelled(Some(joined(folder, file)))),
        );
    }
    if commands.len() == before {
        commands.push(labelled(None));
    }
}

/// The program's name and its arguments, past any assignments, keywords and wrappers.
fn program<'a, 'w>(mut words: &'w [&'a str]) -> Option<(&'a str, &'w [&'a str])> {
    loop {
        words = match words {
            [assignment, rest @ ..] if assignment.contains('=') => rest,
            [
                "if" | "then" | "elif" | "else" | "while" | "until" | "do" | "{" | "!",
                rest @ ..,
            ] => rest,
            // After a wrapper's option, the next word may be that option's value.
            ["timeout", seconds, rest @ ..] if !seconds.starts_with('-') => rest,
            [
                "env" | "sudo" | "time" | "nice" | "nohup" | "command" | "exec",
                next,
                ..,
            ] if !next.starts_with('-') => &words[1..],
            [path, arguments @ ..] => return Some((name_of(path), arguments)),
            [] => return None,
        };
    }
}

fn label(program: &str, arguments: &[&str]) -> String {
    match subcommand(program, arguments) {
        _ if !is_name(program) => UNKNOWN.to_owned(),
        Some(module) if program.starts_with("python") => format!("{program} -m {module}"),
        Some(subcommand) => format!("{program} {subcommand}"),
        None => program.to_owned(),
    }
}

fn is_name(word: &str) -> bool {
    (1..=LONGEST_NAME).contains(&word.len())
        && word
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_.+".contains(&byte))
}

fn subcommand<'a>(program: &str, mut arguments: &[&'a str]) -> Option<&'a str> {
    const WITH_SUBCOMMANDS: &[&str] = &[
        "git",
        "gh",
        "cargo",
        "npm",
        "npx",
        "pnpm",
        "yarn",
        "bun",
        "bunx",
        "deno",
        "go",
        "uv",
        "uvx",
        "pip",
        "pip3",
        "poetry",
        "ruff",
        "docker",
        "podman",
        "kubectl",
        "helm",
        "terraform",
        "dotnet",
        "swift",
        "flutter",
        "dart",
        "mix",
        "bundle",
        "composer",
        "brew",
        "apt",
        "apt-get",
        "jj",
        "hg",
        "svn",
        "glab",
        "aws",
        "gcloud",
        "az",
        "bazel",
        "mvn",
        "gradle",
        "gradlew",
        "rustup",
        "spawnwise",
    ];
    let word = match arguments {
        ["-m", module, ..] if program.starts_with("python") => *module,
        _ if !WITH_SUBCOMMANDS.contains(&program) => return None,
        _ => loop {
            arguments = match arguments {
                [
                    "-C" | "-c" | "-n" | "-R" | "--filter" | "--prefix" | "--dir" | "--cwd",
                    _,
                    rest @ ..,
                ] => rest,
                ["--no-pager" | "-q" | "-y" | "--yes" | "--silent", rest @ ..] => rest,
                [toolchain, rest @ ..] if toolchain.starts_with('+') => rest,
                _ => break *arguments.first()?,
            };
        },
    };
    let is_plain =
        word.starts_with(|first: char| first.is_ascii_lowercase()) && !word.contains('.');
    (is_plain && is_name(word)).then_some(word)
}

fn only_reads(program: &str, arguments: &[&str], command: &SimpleCommand<'_>) -> bool {
    let has = |flags: &[&str]| {
        arguments
            .iter()
            .any(|word| flags.iter().any(|flag| word.starts_with(flag)))
    };
    !command.writes
        && match program {
            "sed" => !has(&["-i", "--in-place"]),
            "find" | "fd" => !has(&["-exec", "--exec", "-delete", "-x"]),
            "git" => matches!(
                subcommand(program, arguments),
                Some("diff" | "log" | "show" | "status" | "grep" | "blame" | "ls-files")
            ),
            "rg" | "grep" | "ls" | "tree" | "wc" | "jq" | "awk" | "sort" | "uniq" | "cut"
            | "stat" | "file" | "Get-ChildItem" | "Select-String" | "Select-Object" => true,
            _ => prints_files(program),
        }
}

fn prints_files(program: &str) -> bool {
    matches!(
        program,
        "cat" | "sed" | "head" | "tail" | "nl" | "bat" | "Get-Content"
    )
}

fn edits(program: &str, arguments: &[&str], command: &SimpleCommand<'_>) -> bool {
    command.edits
        || match program {
            "apply_patch" | "patch" | "mv" | "cp" | "tee" | "Set-Content" | "Add-Content" => true,
            "sed" => !command.writes,
            "git" => matches!(subcommand(program, arguments), Some("apply" | "mv" | "rm")),
            _ => false,
        }
}

fn printed_files<'a>(program: &str, arguments: &[&'a str]) -> impl Iterator<Item = &'a str> {
    let (mut operands, mut has_script) = (Vec::new(), false);
    let mut words = arguments.iter().copied().filter(|_| prints_files(program));
    while let Some(word) = words.next() {
        if !word.starts_with('-') {
            operands.push(word);
        } else if takes_value(program, word) {
            has_script = true;
            words.next();
        }
    }
    let is_path = |word: &&str| {
        (1..=LONGEST_PATH).contains(&word.len())
            && !word.contains(['$', '*', '`', '\n', '{', '"', '\''])
            && word.parse::<i64>().is_err()
    };
    // The first operand of sed is its script, unless an option gave the script.
    let scripts = usize::from(program == "sed" && !has_script);
    operands.into_iter().skip(scripts).filter(is_path)
}

/// Whether the word after `option` is its value, which must not be mistaken for a file.
fn takes_value(program: &str, option: &str) -> bool {
    match program {
        "sed" if option.starts_with("--") => matches!(option, "--expression" | "--file"),
        "sed" => option.ends_with(['e', 'f']),
        "head" | "tail" => matches!(option, "-n" | "-c" | "--lines" | "--bytes"),
        "nl" => option.len() == 2 && option != "-p",
        "bat" => matches!(
            option,
            "-l" | "-r" | "--language" | "--line-range" | "--style"
        ),
        "Get-Content" => !["-Path", "-LiteralPath", "-Raw", "-Wait", "-Force"]
            .iter()
            .any(|plain| option.eq_ignore_ascii_case(plain)),
        _ => false,
    }
}

/// `path` as seen from outside `folder`. Either may have been logged on another system.
pub fn joined(folder: &str, path: &str) -> String {
    let is_absolute = path.starts_with(['/', '\\', '~']) || path.get(1..2) == Some(":");
    let path = path.strip_prefix("./").unwrap_or(path);
    if is_absolute || folder.is_empty() || folder == "." {
        return path.to_owned();
    }
    [folder.trim_end_matches(['/', '\\']), "/", path].concat()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn summary(line: &str) -> String {
        let describe = |command: Command| {
            let file = command
                .file
                .map(|file| format!(" <{file}>"))
                .unwrap_or_default();
            let mark = if command.activity == Activity::Read {
                ""
            } else {
                "!"
            };
            format!("{}{file}{mark}", command.label)
        };
        Vec::from_iter(commands(line, "/p").into_iter().map(describe)).join(", ")
    }

    #[test]
    fn a_line_is_labelled_by_the_commands_that_print() {
        for (line, expected) in [
            ("git -C web --no-pager diff HEAD~1", "git diff"),
            (
                "cd web && RUST_LOG=debug timeout 60 cargo +nightly test 2>&1 | tail -n 40",
                "cargo test!",
            ),
            ("nl -ba src/a.rs | sed -n '1,80p'", "nl </p/src/a.rs>"),
            (
                "cd web; sed -n '1,9p' ./a.ts; echo ---; head -n 5 /b 'c d'",
                "sed </p/web/a.ts>, head </b>, head </p/web/c d>",
            ),
            ("sed -i s/a/b/ x", "sed!"),
            ("rg -l old | xargs rm", "rg!"),
            ("cat > note <<'END'\nprivate words\nEND", "cat!"),
            (
                "/usr/bin/python3 -m pytest -q || true",
                "python3 -m pytest!",
            ),
            ("for f in a b; do wc -l $f; done", "wc"),
            ("bash -lc 'git status && make deploy'", "git status, make!"),
            (
                r"Get-Content -Raw C:\code\a.cs",
                r"Get-Content <C:\code\a.cs>",
            ),
            ("head -c 4k a", "head </p/a>"),
            ("@'\nit's\n'@ | Set-Content a", "Set-Content!"),
            ("sleep 30", "sleep!"),
            ("", "shell!"),
        ] {
            assert_eq!(summary(line), expected, "{line}");
        }
    }

    #[test]
    fn saving_a_log_is_no_edit() {
        for (line, is_edit) in [
            ("cat > src/a.rs", true),
            ("sed -i s/a/b/ x", true),
            ("git apply fix.patch", true),
            ("mv a b", true),
            ("cargo test > /tmp/out 2>&1", false),
            ("cargo test >> \"test.log\"", false),
            ("cargo test | tee out", false),
        ] {
            assert_eq!(
                commands(line, "")[0].activity == Activity::Edit,
                is_edit,
                "{line}"
            );
        }
    }

    #[test]
    fn arguments_are_never_kept() {
        for line in [
            "TOKEN=secret curl -H 'Authorization: secret' https://secret",
            "X=$(echo secret; secret) ./run secret",
            "sudo -u secret psql secret",
            "kubectl --token secret get secret",
            "rg secret src && echo secret",
            "sed -n -e /secret/p -e /secret/p a",
            "python3 - <<END\nsecret\nEND",
            "node -e \"a(\\\"x\\\");\nsecret\"",
            "git commit -m 'one\nsecret' # secret",
            "case $a in\nsecret) ls;; esac",
            "sed -ne /a/p -e /secret/p a",
            "nl -s secret a",
            "Get-Content a -Delimiter secret",
            "@'\nit's\nsecret x\n'@ | Set-Content a",
        ] {
            assert!(
                !summary(line).contains("secret"),
                "{line}: {}",
                summary(line)
            );
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(1024))]

        #[test]
        fn any_line_gets_a_short_label(line in r#"(cat|sh -c|git|[ a2é'"`\\\n;&|()<>#$=-]){0,24}"#) {
            let commands = commands(&line, "");
            prop_assert!((1..=MOST_COMMANDS).contains(&commands.len()));
            prop_assert!(commands.iter().all(|command| command.label.split(' ').all(is_name)));
        }
    }
}
