//! The top-level `--help`, and the advice for a command that does not exist.

use std::fmt::Write;

use clap::Command;
use clap::error::{ContextKind, ErrorKind};

use super::{Failure, output};

pub const MAX_WIDTH: usize = 100;

const FIRST_STEPS: [(&str, &str); 3] = [
    (
        "spawnwise audit",
        "See what your agents cost, and what to change",
    ),
    (
        "spawnwise setup",
        "Route subagents to the models that you choose",
    ),
    (
        "spawnwise check",
        "Find settings that do not do what they seem to",
    ),
];

/// Each heading with its commands. Any other command is listed under "Other".
const GROUPS: [(&str, &str); 5] = [
    (
        "See what it cost",
        "audit profile usage tree quota status watch ledger",
    ),
    ("Route subagents", "setup init apply remove routes explain"),
    ("Prove that it works", "check probe"),
    ("Decide on a model", "models prices estimate bench"),
    ("Dispatch work", "exec review plan"),
];

/// clap cannot put subcommands under headings, so this template lists them itself.
pub fn template(cli: &Command) -> String {
    let styles = cli.get_styles();
    let (header, literal) = (styles.get_header(), styles.get_literal());
    let width = output::width().min(MAX_WIDTH);
    let mut text = "{about}\n\n{usage-heading} {usage}\n".to_owned();
    let mut section = |heading: &str, name_width: usize, rows: &[(&str, String)]| {
        let _ = writeln!(text, "\n{header}{heading}:{header:#}");
        let indent = name_width + 4;
        for (name, about) in rows {
            let lines = textwrap::wrap(about, width.saturating_sub(indent).max(20));
            let about = lines.join(&format!("\n{:indent$}", ""));
            let _ = writeln!(text, "  {literal}{name:name_width$}{literal:#}  {about}");
        }
    };

    let first_steps = FIRST_STEPS.map(|(line, about)| (line, about.to_owned()));
    section("Start here", "spawnwise setup".len(), &first_steps);
    let commands = cli
        .get_subcommands()
        .filter(|command| !command.is_hide_set());
    let rows: Vec<_> = commands
        .map(|command| {
            let about = command.get_about().map(ToString::to_string);
            (command.get_name(), about.unwrap_or_default())
        })
        .collect();
    let name_width = rows.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
    for heading in GROUPS
        .map(|(heading, _)| heading)
        .into_iter()
        .chain([OTHER])
    {
        let members = rows.iter().filter(|(name, _)| heading_of(name) == heading);
        section(heading, name_width, &Vec::from_iter(members.cloned()));
    }
    format!("{text}\n{header}Options:{header:#}\n{{options}}{{after-help}}")
}

const OTHER: &str = "Other";

fn heading_of(command: &str) -> &'static str {
    let mut groups = GROUPS.into_iter();
    let group = groups.find(|(_, names)| names.split(' ').any(|name| name == command));
    group.map_or(OTHER, |(heading, _)| heading)
}

/// The error for a command that other tools have under a name that is too different for clap's
/// spelling suggestions.
pub fn renamed_command(error: &clap::Error) -> Option<Failure> {
    if error.kind() != ErrorKind::InvalidSubcommand {
        return None;
    }
    let typed = error.get(ContextKind::InvalidSubcommand)?.to_string();
    let hint = match typed.as_str() {
        "doctor" | "diagnose" | "lint" | "validate" => {
            "`spawnwise check` finds mistakes in your setup, and `spawnwise probe` tests it in your agent"
        }
        "uninstall" | "disable" | "undo" => {
            "run `spawnwise remove` in each project and `spawnwise remove --global`, then delete the program the way you installed it"
        }
        "install" | "enable" => "`spawnwise setup` writes a policy and installs the hook",
        "cost" | "report" | "stats" => "`spawnwise audit` shows what your agents cost",
        "daily" | "weekly" | "monthly" | "session" => {
            "use `spawnwise usage --by day`; it also takes week, month and session"
        }
        _ => return None,
    };
    Some(Failure::new(format!("there is no command `{typed}`"), hint))
}
