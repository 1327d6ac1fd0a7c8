//! A setting given on Codex's command line, as `-c KEY=VALUE`.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use toml::{Table, Value};

use super::TomlFile;

#[derive(Clone, Debug)]
pub struct Override {
    typed: String,
    /// The same setting as a TOML file.
    file: TomlFile,
}

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not of the form KEY=VALUE, such as agents.enabled=false")]
pub struct NotAnOverride(String);

impl Override {
    pub(super) fn as_file(&self) -> &TomlFile {
        &self.file
    }

    /// What this sets in the top-level table `name`.
    pub fn table(&self, name: &str) -> Option<Table> {
        let mut document: Table = self.file.text.parse().ok()?;
        document.remove(name)?.try_into().ok()
    }
}

impl FromStr for Override {
    type Err = NotAnOverride;

    /// As in Codex, each dot in the key starts a nested table, and a value that is not TOML is a
    /// string.
    fn from_str(typed: &str) -> Result<Self, NotAnOverride> {
        let malformed = || NotAnOverride(typed.to_owned());
        let (key, value) = typed.split_once('=').ok_or_else(malformed)?;
        let (keys, value) = (key.trim().rsplit('.'), value.trim());
        if keys.clone().any(str::is_empty) {
            return Err(malformed());
        }
        let value = value.parse().unwrap_or_else(|_| Value::from(value));
        let nested = keys.fold(value, |inner, key| {
            Table::from_iter([(key.to_owned(), inner)]).into()
        });
        let text = toml::to_string(&nested).map_err(|_| malformed())?;
        let file = TomlFile::parse(Path::new("--set"), text).map_err(|_| malformed())?;
        Ok(Self {
            typed: typed.to_owned(),
            file,
        })
    }
}

impl fmt::Display for Override {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.typed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_toml_or_else_text() {
        let file = |typed: &str| typed.parse::<Override>().map(|set| set.file);
        assert!(
            !file("a.b = false")
                .unwrap()
                .boolean(&["a", "b"])
                .unwrap()
                .value
        );
        assert_eq!(
            file("model=gpt-6.1")
                .unwrap()
                .string(&["model"])
                .unwrap()
                .value,
            "gpt-6.1"
        );
        assert!(
            ["a", "=1", "a..b=1"]
                .iter()
                .all(|typed| file(typed).is_err())
        );
    }
}
