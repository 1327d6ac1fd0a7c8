//! A TOML file that can give the line of each value.

use std::ops::Range;
use std::path::{Path, PathBuf};

use toml_edit::{Document, Item, Key};

use crate::sys::secrets;
pub use crate::sys::text::Located;
use crate::sys::text::{self, Place};

/// A value up to this length is too short to be a credential.
const MAX_SHOWN_BYTES: usize = 8;

#[derive(Clone, Debug)]
pub struct TomlFile {
    pub path: PathBuf,
    /// Without a byte-order mark.
    pub text: String,
    root: Item,
}

impl TomlFile {
    pub fn read(path: &Path) -> Result<Self, text::Error> {
        Self::parse(path, text::read(path)?)
    }

    pub(super) fn parse(path: &Path, text: String) -> Result<Self, text::Error> {
        let document = Document::parse(text.as_str()).map_err(|error| text::Error::Invalid {
            place: Place::at(path, &text, error.span().map_or(0, |span| span.start)),
            cause: secrets::redact_prose(error.message()),
        })?;
        let root = document.into_item();
        Ok(Self {
            path: path.to_owned(),
            text,
            root,
        })
    }

    pub fn item(&self, keys: &[&str]) -> Option<&Item> {
        keys.iter().try_fold(&self.root, |item, key| item.get(key))
    }

    /// The names in the table at `keys`, in the file's order.
    pub fn keys(&self, keys: &[&str]) -> impl Iterator<Item = &str> + use<'_> {
        let table = self.item(keys).and_then(Item::as_table_like);
        table
            .into_iter()
            .flat_map(|table| table.iter().map(|(key, _)| key))
    }

    /// The line of the last of `keys`, or the first line if that key is not there.
    pub fn place(&self, keys: &[&str]) -> Place {
        let key = keys
            .split_last()
            .and_then(|(last, table)| self.item(table)?.as_table_like()?.key(last));
        self.place_of(key.and_then(Key::span))
    }

    pub fn place_of(&self, span: Option<Range<usize>>) -> Place {
        Place::at(&self.path, &self.text, span.map_or(0, |span| span.start))
    }

    /// The value at `keys`. Here and below, a value of another type counts as absent.
    pub fn string(&self, keys: &[&str]) -> Option<Located<String>> {
        self.lookup(keys, |item| item.as_str().map(str::to_owned))
    }

    pub fn boolean(&self, keys: &[&str]) -> Option<Located<bool>> {
        self.lookup(keys, Item::as_bool)
    }

    /// A switch under `[features]`, which is a boolean or a table with `enabled`.
    pub fn feature(&self, name: &str) -> Option<Located<bool>> {
        self.boolean(&["features", name])
            .or_else(|| self.boolean(&["features", name, "enabled"]))
    }

    pub fn integer(&self, keys: &[&str]) -> Option<Located<i64>> {
        self.lookup(keys, Item::as_integer)
    }

    pub fn strings(&self, keys: &[&str]) -> Option<Located<Vec<String>>> {
        self.lookup(keys, |item| {
            item.as_array()?
                .iter()
                .map(|value| value.as_str().map(str::to_owned))
                .collect()
        })
    }

    fn lookup<T>(&self, keys: &[&str], convert: fn(&Item) -> Option<T>) -> Option<Located<T>> {
        let value = convert(self.item(keys)?)?;
        Some(Located {
            value,
            place: self.place(keys),
        })
    }
}

/// Removes the quoted string from a parser's message. serde quotes a string of the wrong type in
/// full, and that may be a command with a token in it. A short value is kept, because it shows the
/// mistake.
pub fn without_values(message: &str) -> String {
    let quoted = message
        .split_once("string \"")
        .and_then(|(before, rest)| Some((before, rest.rsplit_once("\", expected ")?)));
    match quoted {
        Some((before, (value, expected))) if value.len() > MAX_SHOWN_BYTES => {
            format!("{before}a string, expected {expected}")
        }
        _ => secrets::redact_prose(message),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(48))]

        #[test]
        fn a_value_has_its_line_however_the_file_is_written(
            comments in 0..5_usize,
            line_end in prop::sample::select(vec!["\n", "\r\n"]),
            mark in prop::sample::select(vec!["", "\u{feff}"]),
            form in prop::sample::select(vec!["a.b = 'é'", "a = { b = 'é' }", "[a]\n\"b\" = 'é'"]),
        ) {
            let text = format!("{mark}{}{form}", "# 주석\n".repeat(comments)).replace('\n', line_end);
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, &text).unwrap();
            let found = TomlFile::read(file.path()).unwrap().string(&["a", "b"]).unwrap();
            prop_assert_eq!((found.value.as_str(), found.place.line), ("é", text.lines().count()));
        }
    }
}
