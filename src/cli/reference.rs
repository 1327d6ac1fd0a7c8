//! Generates the command reference from the definitions of the commands.

use std::fmt::Write;

use clap::Command;

use super::Cli;
use crate::testing::assert_generated;

/// `command` and all its subcommands, parents first.
fn family(command: &Command) -> Vec<Command> {
    let children = command
        .get_subcommands()
        .filter(|child| child.get_name() != "help");
    [command.clone()]
        .into_iter()
        .chain(children.flat_map(family))
        .collect()
}

fn commands() -> Vec<Command> {
    let mut cli = Cli::grouped().term_width(100).bin_name("spawnwise");
    cli.build();
    family(&cli)
}

#[test]
fn the_reference_is_current() {
    let mut page = "# Command reference\n\nGenerated from `--help`. Every command also takes the shared options.\n".to_owned();
    for (position, command) in commands().into_iter().enumerate() {
        let name = command.get_bin_name().unwrap().to_owned();
        let is_repeated =
            |arg: &clap::Arg| position > 0 && (arg.is_global_set() || arg.get_id() == "help");
        let mut command = command.term_width(100).mut_args(|arg| {
            if is_repeated(&arg) {
                arg.hide(true)
            } else {
                arg
            }
        });
        let help = command.render_help().to_string();
        let lines: Vec<&str> = help.lines().map(str::trim_end).collect();
        write!(page, "\n## {name}\n\n```text\n{}\n```\n", lines.join("\n")).unwrap();
    }
    assert_generated("docs/commands.md", &page);
}

#[test]
fn every_help_has_examples_and_each_of_them_parses() {
    for command in commands() {
        let help = command
            .get_after_help()
            .map(ToString::to_string)
            .unwrap_or_default();
        let examples: Vec<&str> = help
            .lines()
            .filter_map(|line| Some(&line[line.find("  spawnwise ")? + 2..]))
            .collect();
        assert!(
            !examples.is_empty(),
            "{} has no example",
            command.get_name()
        );
        for example in examples {
            // A comment follows two spaces, and the command ends at a pipe or a redirection.
            let line = example.split("  ").next().unwrap();
            let words = shlex::split(line).unwrap().into_iter();
            let words: Vec<_> = words
                .take_while(|word| !["|", ">", "<", ">>"].contains(&word.as_str()))
                .map(Into::into)
                .collect();
            super::parse(&words).unwrap_or_else(|error| panic!("{line}\n{error}"));
        }
    }
}
