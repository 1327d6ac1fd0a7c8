//! What Codex's tools do, as far as their arguments say.

use std::borrow::Cow;

use crate::agents::shell;
use crate::agents::skim::Json;

/// Code mode's tool, whose input is a script that calls the others.
pub(super) const SCRIPT_TOOL: &str = "exec";

/// One use of a tool, by the model or by its script.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Invocation {
    Command {
        line: String,
        folder: String,
    },
    /// Goes on with a command or a script that is still running.
    Resume {
        tool: &'static str,
        id: Option<u64>,
        sends_input: bool,
    },
    Image {
        path: String,
    },
    Patch,
    Other {
        label: String,
    },
}

/// What a `function_call`, `custom_tool_call` or `local_shell_call` invokes.
pub(super) fn of_call(name: &str, call: Json<'_>) -> Vec<Invocation> {
    if name.is_empty()
        && let Some(action) = call.get("action")
    {
        return vec![command(action)];
    }
    let arguments = || call.text_at("arguments").unwrap_or_default();
    let invocation = match name {
        SCRIPT_TOOL => return of_script(&call.text_at("input").unwrap_or_default()),
        "exec_command" | "shell_command" | "shell" | "container.exec" => {
            command(Json::new(arguments().as_bytes()))
        }
        "write_stdin" | "view_image" => from_source(name, &arguments()),
        // Without a cell, this is the oldest name of `wait_agent`.
        "wait" if arguments().contains("cell_id") => from_source(name, &arguments()),
        "apply_patch" => Invocation::Patch,
        _ => other(&call.text_at("namespace").unwrap_or_default(), name),
    };
    vec![invocation]
}

/// What an `item_completed` event says that a script has done.
pub(super) fn of_completed(item: Json<'_>) -> Option<Invocation> {
    let text = |key| item.text_at(key).unwrap_or_default();
    Some(match item.raw_at("type") {
        b"CommandExecution" => command(item),
        b"McpToolCall" => other(&format!("mcp__{}", text("server")), &text("tool")),
        b"FileChange" => Invocation::Patch,
        b"ImageView" => Invocation::Image {
            path: local_path(&text("path")),
        },
        _ => return None,
    })
}

/// The command is a line, or a list of words such as `["bash", "-lc", LINE]`.
fn command(arguments: Json<'_>) -> Invocation {
    let command = arguments.get("cmd").or_else(|| arguments.get("command"));
    let line = command
        .and_then(Json::text)
        .map(Cow::into_owned)
        .unwrap_or_else(|| {
            let words = Vec::from_iter(
                command
                    .into_iter()
                    .flat_map(Json::elements)
                    .filter_map(Json::text),
            );
            match &words[..] {
                [program, .., flag, line] if shell::runs_line(program, flag) => line.to_string(),
                _ => shlex::try_join(words.iter().map(|word| &**word)).unwrap_or_default(),
            }
        });
    let folder = arguments
        .text_at("workdir")
        .or_else(|| arguments.text_at("cwd"));
    Invocation::Command {
        line,
        folder: local_path(&folder.unwrap_or_default()),
    }
}

fn local_path(path: &str) -> String {
    match path.strip_prefix("file://") {
        Some(path) => path.replace("%20", " "),
        None => path.to_owned(),
    }
}

/// An MCP tool is labelled as Codex names it in scripts: `mcp__SERVER__TOOL`.
fn other(namespace: &str, name: &str) -> Invocation {
    let label = match namespace.starts_with("mcp__") {
        true => format!(
            "{}__{}",
            namespace.trim_end_matches('_'),
            name.trim_start_matches('_')
        ),
        false => name.to_owned(),
    };
    Invocation::Other {
        label: label.chars().take(120).collect(),
    }
}

/// Each `tools.NAME(...)` in a script. Arguments that the script computes are not known.
fn of_script(script: &str) -> Vec<Invocation> {
    let invocation = |source: &str| {
        let end = source.find(|c: char| !c.is_ascii_alphanumeric() && c != '_')?;
        let (name, arguments) = source.split_at(end);
        arguments
            .starts_with('(')
            .then(|| from_source(name, arguments))
    };
    tool_references(script).filter_map(invocation).collect()
}

/// The source after each `tools.` in a script's code. Its strings and comments are passed over,
/// since a patch or a command in them is part of the conversation.
fn tool_references(mut script: &str) -> impl Iterator<Item = &str> {
    let is_word = |c: char| c.is_alphanumeric() || matches!(c, '_' | '$');
    std::iter::from_fn(move || {
        loop {
            if let Some(rest) = script.strip_prefix("tools.") {
                script = rest;
                return Some(rest);
            }
            let length = match script.chars().next()? {
                '"' | '\'' | '`' => literal_length(script.as_bytes()),
                '/' if script.starts_with("//") => script.find('\n')?,
                '/' if script.starts_with("/*") => script.find("*/")? + 2,
                first if is_word(first) => script.find(|c| !is_word(c))?,
                other => other.len_utf8(),
            };
            script = &script[length..];
        }
    })
}

/// Only a template runs over several lines, which limits the harm of a quote in a regular expression.
fn literal_length(source: &[u8]) -> usize {
    let (quote, mut bytes) = (source[0], source.iter().enumerate().skip(1));
    while let Some((position, &byte)) = bytes.next() {
        if byte == b'\\' {
            bytes.next();
        } else if byte == quote || (byte == b'\n' && quote != b'`') {
            return position + 1;
        }
    }
    source.len()
}

/// `arguments` begins with an object, in JSON or in JavaScript.
fn from_source(name: &str, arguments: &str) -> Invocation {
    let text = |key| value_of(arguments, key).and_then(string_literal);
    let id = |key| {
        leading_number(
            value_of(arguments, key)?
                .trim_start_matches(['"', '\''])
                .as_bytes(),
        )
    };
    match name {
        "exec_command" | "shell_command" => Invocation::Command {
            line: text("cmd").or_else(|| text("command")).unwrap_or_default(),
            folder: text("workdir").unwrap_or_default(),
        },
        "write_stdin" => Invocation::Resume {
            tool: "write_stdin",
            id: id("session_id"),
            sends_input: value_of(arguments, "chars").is_some()
                && text("chars").is_none_or(|chars| !chars.is_empty()),
        },
        "wait" => Invocation::Resume {
            tool: "wait",
            id: id("cell_id"),
            sends_input: false,
        },
        "view_image" => Invocation::Image {
            path: text("path").unwrap_or_default(),
        },
        "apply_patch" => Invocation::Patch,
        _ => other("", name),
    }
}

/// The source from the value of `key` on.
fn value_of<'a>(source: &'a str, key: &str) -> Option<&'a str> {
    source.match_indices(key).find_map(|(start, _)| {
        let rest = source[start + key.len()..].trim_start_matches(['"', '\'', ' ']);
        Some(rest.strip_prefix(':')?.trim_start())
    })
}

fn string_literal(source: &str) -> Option<String> {
    let mut chars = source.chars();
    let quote = chars
        .next()
        .filter(|quote| matches!(quote, '"' | '\'' | '`'))?;
    let mut text = String::new();
    while let Some(c) = chars.next().filter(|c| *c != quote) {
        text.push(match c {
            '\\' => chars
                .next()
                .map(|escaped| if escaped == 'n' { '\n' } else { escaped })?,
            c => c,
        });
    }
    Some(text)
}

pub(super) fn leading_number(text: &[u8]) -> Option<u64> {
    let digits = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    std::str::from_utf8(&text[..digits]).ok()?.parse().ok()
}

/// The command lines that a line of the log runs.
pub fn commands_in(line: &[u8]) -> Vec<String> {
    let Some(payload) = Json::new(line).get("payload") else {
        return Vec::new();
    };
    let invocations = match payload.get("item") {
        Some(item) => Vec::from_iter(of_completed(item)),
        None => of_call(&payload.text_at("name").unwrap_or_default(), payload),
    };
    let command = |invocation| match invocation {
        Invocation::Command { line, .. } => Some(line),
        _ => None,
    };
    invocations.into_iter().filter_map(command).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_is_resolved_to_the_tools_that_it_calls() {
        let script = r#"const [a] = await Promise.all([tools.exec_command({ cmd: 'rg "a b"', workdir: "/p" }),
            tools.mcp__docs__search({q: 1})]); text(await tools.write_stdin({"session_id": 7, "chars": ""}))"#;
        let expected = [
            Invocation::Command {
                line: r#"rg "a b""#.into(),
                folder: "/p".into(),
            },
            Invocation::Other {
                label: "mcp__docs__search".into(),
            },
            Invocation::Resume {
                tool: "write_stdin",
                id: Some(7),
                sends_input: false,
            },
        ];
        assert_eq!(of_script(script), expected);
    }

    #[test]
    fn only_the_code_of_a_script_calls_tools() {
        let script = r#"// Don't use tools.comment()
            const patch = `+é = \`a\`
            +tools.template(1)`; itertools.chain(a); /* tools.block() */
            await tools.apply_patch(patch + "\"tools.string(2)")"#;
        assert_eq!(of_script(script), [Invocation::Patch]);
    }

    proptest::proptest! {
        #![proptest_config(crate::testing::seeded(512))]

        #[test]
        fn any_script_has_no_more_calls_than_it_names(script in r#"(tools\.a\(|[é"'`\\/*\n a]){0,16}"#) {
            proptest::prop_assert!(of_script(&script).len() <= script.matches("tools.").count());
        }
    }
}
