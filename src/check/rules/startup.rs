//! Values in `config.toml` with which Codex does not start.

use toml_edit::Item;

use crate::agents::codex::config::{Config, Located, TomlFile};
use crate::agents::codex::keys::{self, InvalidValue, KEYS, Shape};
use crate::check::{Diagnostic, Rule};

/// Codex reads the files that these name as it starts.
const FILE_KEYS: [&str; 3] = [
    "experimental_compact_prompt_file",
    "model_catalog_json",
    "model_instructions_file",
];

pub fn refused_values(config: &Config) -> Vec<Diagnostic> {
    let files: Vec<_> = config.files().collect();
    let mut found = withdrawn_settings(config);
    for file in &files {
        // Codex merges the layers first, so a wrong value that a later layer replaces does no harm.
        let decides =
            |path: &[&str]| deciding_file(config, path).is_some_and(|it| it.path == file.path);
        let invalid_values = KEYS.invalid_values(file).into_iter();
        let invalid_values = invalid_values
            .filter(|invalid| decides(&invalid.path) && !is_for_presets(invalid.path[0]));
        found.extend(invalid_values.map(|invalid| wrong_shape(file, &invalid)));
        found.extend(
            keys::servers_without_transport(file, &files)
                .into_iter()
                .map(|name| {
                    let message = format!(
                        "Codex refuses to start: the MCP server `{name}` has no `command` or `url`"
                    );
                    Rule::InvalidConfig.at(
                        &file.place(&["mcp_servers", name]),
                        message,
                        "add one, or remove the table",
                    )
                }),
        );
    }
    found.extend(FILE_KEYS.iter().filter_map(|key| {
        let named = config
            .string(&[key])
            .filter(|named| !named.path().exists())?;
        let message = format!(
            "Codex refuses to start: the `{key}`, {}, does not exist",
            named.path().display()
        );
        let help = "create the file, or correct its path, which is relative to this config.toml";
        Some(Rule::InvalidConfig.at(&named.place, message, help))
    }));
    found.extend(undefined_provider(config));
    found
}

fn undefined_provider(config: &Config) -> Option<Diagnostic> {
    let Located { value: id, place } = config.custom_provider()?;
    let defines = |file: &TomlFile| file.item(&["model_providers", &id]).is_some();
    let mut files = config.own_files().chain(&config.managed.requirements);
    (!KEYS.built_in_providers.contains(&id) && !files.any(defines)).then(|| {
        let message = format!("Codex refuses to start: there is no provider `{id}`");
        let help = format!("correct the name, or add a table `[model_providers.{id}]`");
        Rule::InvalidConfig.at(&place, message, help).marking(&id)
    })
}

fn is_for_presets(key: &str) -> bool {
    KEYS.only_in_presets.iter().any(|name| name == key)
}

/// The file of highest precedence that sets `path` and is allowed to.
fn deciding_file<'a>(config: &'a Config, path: &[&str]) -> Option<&'a TomlFile> {
    let sets_it = |file: &&TomlFile| file.item(path).is_some();
    if KEYS.ignored_in_projects.iter().any(|key| key == path[0]) {
        config.own_files().find(sets_it)
    } else {
        config.files().find(sets_it)
    }
}

/// Settings that earlier releases took, and that old guides still recommend.
fn withdrawn_settings(config: &Config) -> Vec<Diagnostic> {
    let refuse = |path: &[&str], what: &str, help: &str, applies: fn(&Item) -> bool| {
        let file =
            deciding_file(config, path).filter(|file| file.item(path).is_some_and(applies))?;
        let message = format!("Codex refuses to start with {what}");
        Some(Rule::InvalidConfig.at(&file.place(path), message, help))
    };
    let found = [
        refuse(
            &["profile"],
            "a top-level `profile`",
            "remove the line, and start Codex with `--profile` instead",
            Item::is_str,
        ),
        refuse(
            &["approval_policy"],
            "the approval policy `untrusted`",
            "remove the line, or write `on-request`",
            |item| item.as_str() == Some("untrusted"),
        ),
        refuse(
            &["model_reasoning_effort"],
            "an empty effort",
            "remove the line, or name an effort",
            |item| item.as_str() == Some(""),
        ),
        refuse(
            &["model_providers", "openai"],
            "a provider named `openai`",
            "give your provider another name",
            Item::is_table_like,
        ),
    ];
    found.into_iter().flatten().collect()
}

fn wrong_shape(file: &TomlFile, InvalidValue { path, expected }: &InvalidValue) -> Diagnostic {
    let item = file.item(path);
    let place = file.place(path);
    // Codex takes any key of `[agents]` that it does not know for a preset's table.
    if let (&["agents", key], Shape::Table) = (&path[..], expected)
        && !item.is_some_and(Item::is_array_of_tables)
    {
        let help = match keys::closest_key(key, KEYS.under("agents.")) {
            Some(near) => format!("did you mean `{near}`?"),
            None => "remove it, or move it above `[agents]`".to_owned(),
        };
        let message = format!("Codex refuses to start with `{key}` under `[agents]`");
        return Rule::InvalidConfig.at(&place, message, help).marking(key);
    }
    let name = path.join(".");
    let help = match (expected, &path[..]) {
        (Shape::Positive, _) if item.and_then(Item::as_integer) == Some(0) => {
            "to stop subagents, set `enabled = false` under `[agents]` instead".to_owned()
        }
        (_, ["agents"]) => "give each preset a table of its own, `[agents.NAME]`".to_owned(),
        _ => format!("write {expected}").replace("NAME", &name),
    };
    Rule::InvalidConfig.at(
        &place,
        format!("Codex refuses to start with this value of `{name}`"),
        help,
    )
}
