//! Changing one value of a policy file, and nothing else in it.

use std::path::Path;

use toml_edit::{Item, Value};

use super::{Policy, PolicyError};
use crate::catalog::Setting;
use crate::sys::edit::Change;
use crate::sys::text::{self, Place};

/// Gives a route another model and effort, in the file that defines it.
pub fn set_route(policy: &Policy, name: &str, setting: &Setting) -> Result<Change, PolicyError> {
    let route = policy.route(name)?;
    let file = route
        .file
        .as_ref()
        .ok_or_else(|| PolicyError::DefaultRoute(route.name.clone()))?;
    let mut change = Change::open(file)?;
    let mut document = parse(file, &change.text())?.into_mut();
    let table = &mut document["routes"][&route.name];
    replace(&mut table["model"], &setting.model);
    replace(&mut table["effort"], &setting.effort);
    change.set(document.to_string());
    Ok(change)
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
