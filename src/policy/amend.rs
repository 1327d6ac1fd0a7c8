//! Changing the routes of a policy file, and nothing else in it.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use toml_edit::{DocumentMut, InlineTable, Item, Table, Value, value};

use super::{Policy, PolicyError, Route};
use crate::catalog::Setting;
use crate::sys::edit::{Change, Changes};
use crate::sys::text::{self, Place};

/// A new value for part of a route.
#[derive(Debug)]
pub enum Edit {
    Setting(Setting),
    /// The whole `attempts` table. An empty one removes the key.
    Attempts(IndexMap<String, u8>),
}

/// Gives a route another model and effort, in the file that defines it.
pub fn set_route(policy: &Policy, name: &str, setting: &Setting) -> Result<Change, PolicyError> {
    let route = policy.route(name)?;
    let mut change = Change::open(file_for(policy, route)?)?;
    edit_route(&mut change, policy, route, Edit::Setting(setting.clone()))?;
    Ok(change)
}

/// Edits each named route in the file that defines it.
pub fn edit_routes<'a>(
    policy: &Policy,
    edits: impl IntoIterator<Item = (&'a str, Edit)>,
) -> Result<Changes, PolicyError> {
    let mut changes = Changes::default();
    for (name, edit) in edits {
        let route = policy.route(name)?;
        edit_route(
            changes.file(&file_for(policy, route)?)?,
            policy,
            route,
            edit,
        )?;
    }
    Ok(changes)
}

/// A policy that relies on the default routes gets them written into its strongest file.
fn file_for(policy: &Policy, route: &Route) -> Result<PathBuf, PolicyError> {
    let file = route.file.clone().or_else(|| policy.files().pop());
    file.ok_or_else(|| PolicyError::DefaultRoute(route.name.clone()))
}

fn edit_route(
    change: &mut Change,
    policy: &Policy,
    route: &Route,
    edit: Edit,
) -> Result<(), PolicyError> {
    let mut document = parse(change.path(), &change.text())?.into_mut();
    if route.file.is_none() && !defines(&document, route) {
        write_out_routes(&mut document, policy);
    }
    let table = &mut document["routes"][&route.name];
    match edit {
        Edit::Setting(setting) => {
            replace(&mut table["model"], setting.model);
            replace(&mut table["effort"], setting.effort);
        }
        Edit::Attempts(attempts) if attempts.is_empty() => table["attempts"] = Item::None,
        Edit::Attempts(attempts) => {
            let counts = attempts
                .into_iter()
                .map(|(rung, count)| (rung, i64::from(count)));
            replace(&mut table["attempts"], InlineTable::from_iter(counts));
        }
    }
    change.set(document.to_string());
    Ok(())
}

/// Whether an earlier edit has written the route out.
fn defines(document: &DocumentMut, route: &Route) -> bool {
    let table = document.get("routes").and_then(|it| it.get(&route.name));
    table.is_some_and(|table| table.get("model").is_some())
}

/// A file that defines one route loses all the default ones, so every route is written.
fn write_out_routes(document: &mut DocumentMut, policy: &Policy) {
    let mut routes = Table::new();
    routes.set_implicit(true);
    for route in policy.routes.values() {
        let mut table = Table::new();
        table["use_for"] = value(&route.use_for);
        table["model"] = value(&route.setting.model);
        table["effort"] = value(&route.setting.effort);
        for (key, is_set) in [
            ("read_only", route.read_only),
            ("cite_sources", route.cite_sources),
        ] {
            if is_set {
                table[key] = value(true);
            }
        }
        if let Some(next) = &route.escalate_to {
            table["escalate_to"] = value(next);
        }
        if let Some(Setting { model, effort }) = &route.claude {
            table["claude"] = Table::from_iter([("model", model), ("effort", effort)]).into();
        }
        routes[&route.name] = table.into();
    }
    document.insert("routes", routes.into());
}

/// Parses TOML with its comments and the position of every key and value.
pub fn parse(file: &Path, text: &str) -> Result<toml_edit::Document<String>, text::Error> {
    toml_edit::Document::parse(text.to_owned()).map_err(|error| text::Error::Invalid {
        place: Place::at(file, text, error.span().map_or(0, |span| span.start)),
        cause: error.message().to_owned(),
    })
}

/// The comment after a value is part of its decor.
fn replace(item: &mut Item, value: impl Into<Value>) {
    let mut value = value.into();
    if let Some(old) = item.as_value() {
        *value.decor_mut() = old.decor().clone();
    }
    *item = Item::Value(value);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agents::codex::config::fixture::Fixture;

    #[test]
    fn only_the_two_values_change() {
        let file = |model, effort| {
            format!(
                "fallback = 'a-b'\r\n[routes.a-b] # mine\r\nmodel = \"{model}\"  # why\r\neffort = \"{effort}\""
            )
        };
        let fixture = Fixture::new(&[("home/spawnwise.toml", &file("m", "low"))]);
        let policy = Policy::load_or_default(&fixture.config("project")).unwrap();
        let change = set_route(&policy, "a_b", &Setting::new("n", "high")).unwrap();
        crate::sys::edit::Changes::from(change).commit().unwrap();
        let written = std::fs::read_to_string(fixture.path("home/spawnwise.toml")).unwrap();
        assert_eq!(written, file("n", "high"));
    }
}
