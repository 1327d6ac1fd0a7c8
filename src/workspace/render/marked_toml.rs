//! Values that we set in somebody else's TOML file.
//!
//! Each carries a comment that says how to undo it, so `remove` needs no record of its own and
//! works on a teammate's machine:
//!
//! ```toml
//! model = "new" # spawnwise set "new" over "old"
//! ```
//!
//! The comment repeats our value because Codex keeps comments when the user picks another model.

use std::ops::Range;

use toml_edit::{Item, Table, Value};

use super::{RenderError, without_paragraph};
use crate::agents::codex::config::TomlFile;
use crate::policy::amend::parse;
use crate::sys::edit::Change;
use crate::sys::text::Place;

const SET: &str = " # spawnwise set ";
const OVER: &str = " over ";
pub const OUR_TABLE: &str = " # added by spawnwise";
pub const OUR_FILE: &str = "# Created by spawnwise.\n";

/// A key at the top of the file, or in one table.
#[derive(Clone, Copy)]
pub struct Key {
    pub table: Option<&'static str>,
    pub name: &'static str,
}

impl Key {
    pub const fn top(name: &'static str) -> Self {
        Self { table: None, name }
    }
}

/// Sets a key to a value of one line. A file that already says so is left alone.
pub fn set(file: &mut Change, key: Key, value: impl Into<Value>) -> Result<(), RenderError> {
    let value = value.into().to_string();
    let mut text = if file.exists() {
        file.text()
    } else {
        OUR_FILE.to_owned()
    };
    let document = parse(file.path(), &text)?;
    let unsupported = |item: &Item| RenderError::UnsupportedToml {
        place: Place::at(
            file.path(),
            document.raw(),
            item.span().map_or(0, |span| span.start),
        ),
        key: key.name,
    };
    let parent = key
        .table
        .map_or(Some(document.as_item()), |table| document.get(table));
    let existing = parent.and_then(|parent| parent.get(key.name));
    let assignment = format!("{} = {value}{SET}{value}\n", key.name);

    match (parent, existing) {
        (_, Some(item)) if item.as_value().is_some_and(|old| is_same(old, &value)) => return Ok(()),
        (Some(parent), _) if !parent.is_table() => return Err(unsupported(parent)),
        (_, Some(item)) => {
            let line = MarkedLine::of(document.raw(), item).ok_or_else(|| unsupported(item))?;
            let over = line
                .users_value
                .map(|old| format!("{OVER}{old}"))
                .unwrap_or_default();
            text.replace_range(
                line.tail,
                &format!("{value}{}{SET}{value}{over}", line.comment),
            );
        }
        (Some(Item::Table(table)), None) if key.table.is_none() || has_header(table) => {
            text.insert_str(end_of_values(&text, table), &assignment);
        }
        (Some(Item::Table(table)), None) if table.is_dotted() => {
            let dotted = format!("{}.{assignment}", key.table.unwrap_or_default());
            text.insert_str(end_of_values(&text, table), &dotted);
        }
        (_, None) => {
            let gap = if text.is_empty() { "" } else { "\n" };
            text += &format!(
                "{gap}[{}]{OUR_TABLE}\n{assignment}",
                key.table.unwrap_or_default()
            );
        }
    }
    file.set(text);
    Ok(())
}

/// Whether `key` has a value that `set` gave it.
pub fn is_set_by_us(file: &TomlFile, key: Key) -> bool {
    let keys = Vec::from_iter(key.table.into_iter().chain([key.name]));
    let line = file
        .item(&keys)
        .and_then(|item| Some((item, MarkedLine::of(&file.text, item)?)));
    line.is_some_and(|(item, line)| line.users_value != item.span().map(|span| &file.text[span]))
}

/// Undoes `set`. A value that the user has changed since then stays.
pub fn unset(file: &mut Change, key: Key) -> Result<(), RenderError> {
    let mut text = file.text();
    // A file with nothing of ours in it need not even parse.
    if !text.contains(SET) {
        return Ok(());
    }
    let document = parse(file.path(), &text)?;
    let parent = key
        .table
        .map_or(Some(document.as_item()), |table| document.get(table));
    let item = parent
        .filter(|parent| parent.is_table())
        .and_then(|parent| parent.get(key.name));
    let Some(line) = item.and_then(|item| MarkedLine::of(document.raw(), item)) else {
        return Ok(());
    };
    match line.users_value {
        Some(value) => text.replace_range(line.tail, &format!("{value}{}", line.comment)),
        None => text.replace_range(whole_lines(&text, line.tail), ""),
    }
    file.set(text);
    Ok(())
}

/// Takes out the header and the file that `set` made, unless the user has put something in them.
pub fn tidy(file: &mut Change, table: &str) -> Result<(), RenderError> {
    tidy_table(file, table)?;
    let text = file.text();
    match text.strip_prefix(OUR_FILE) {
        Some("") => file.delete(),
        Some(theirs) => file.set(theirs.trim_start_matches('\n')),
        None => {}
    }
    Ok(())
}

/// The same for the header alone.
pub fn tidy_table(file: &mut Change, table: &str) -> Result<(), RenderError> {
    let mut text = file.text();
    if text.contains(OUR_TABLE) {
        let document = parse(file.path(), &text)?;
        let table = document
            .get(table)
            .and_then(Item::as_table)
            .filter(|table| has_header(table));
        if let Some(table) = table
            && let Some(header) = header_line(&text, table)
            && let Some(bare) = text[header.clone()].trim_end().strip_suffix(OUR_TABLE)
        {
            if table.get_values().is_empty() {
                text = without_paragraph(&text, header);
            } else {
                text.replace_range(header, &format!("{bare}\n"));
            }
            file.set(&text);
        }
    }
    Ok(())
}

/// Takes out the table at `keys` if `condition` holds for it and its lines, and returns those.
pub fn remove_table(
    file: &mut Change,
    keys: &[&str],
    condition: impl FnOnce(&Table, &str) -> bool,
) -> Result<Option<String>, RenderError> {
    let text = file.text();
    let document = parse(file.path(), &text)?;
    let item = keys
        .iter()
        .try_fold(document.as_item(), |table, key| table.get(key));
    if let Some(table) = item
        .and_then(Item::as_table)
        .filter(|table| has_header(table))
        && let Some(header) = header_line(&text, table)
        && let lines = (header.start..end_of_values(&text, table))
        && condition(table, &text[lines.clone()])
    {
        file.set(without_paragraph(&text, lines.clone()));
        return Ok(Some(text[lines].to_owned()));
    }
    Ok(None)
}

/// The line of one value, apart from what we did to it.
struct MarkedLine<'a> {
    /// From the value to the end of the line.
    tail: Range<usize>,
    /// As it was typed; `None` if the key is there only because we added it.
    users_value: Option<&'a str>,
    /// What follows the value, without our mark.
    comment: &'a str,
}

impl<'a> MarkedLine<'a> {
    /// `None` for a table, or a value of several lines.
    fn of(text: &'a str, item: &Item) -> Option<Self> {
        let (value, span) = (item.as_value()?, item.span()?);
        let tail = span.start..span.start + text[span.start..].lines().next()?.len();
        let rest = text.get(span.end..tail.end)?;
        let as_typed = Some(&text[span]);
        let Some((comment, mark)) = rest.split_once(SET) else {
            return Some(Self {
                tail,
                users_value: as_typed,
                comment: rest,
            });
        };
        let (ours, old) = mark
            .split_once(OVER)
            .map_or((mark, None), |(ours, old)| (ours, Some(old)));
        let users_value = if is_same(value, ours) { old } else { as_typed };
        Some(Self {
            tail,
            users_value,
            comment,
        })
    }
}

fn is_same(value: &Value, text: &str) -> bool {
    let meaning = |text: &str| text.trim().parse::<toml::Value>().ok();
    meaning(&value.clone().decorated("", "").to_string())
        .is_some_and(|value| Some(value) == meaning(text))
}

pub fn has_header(table: &Table) -> bool {
    !table.is_implicit() && !table.is_dotted()
}

/// `None` for the top of the file, which has no header.
fn header_line(text: &str, table: &Table) -> Option<Range<usize>> {
    let start = table.span().filter(|span| !span.is_empty())?.start;
    text[start..]
        .starts_with('[')
        .then(|| whole_lines(text, start..start))
}

/// Where another key of this table can go.
pub fn end_of_values(text: &str, table: &Table) -> usize {
    let values = table.get_values();
    let last = values
        .iter()
        .filter_map(|(_, value)| value.span())
        .max_by_key(|span| span.end);
    let line = last
        .map(|span| whole_lines(text, span))
        .or_else(|| header_line(text, table));
    // Editors look for their `#:schema` directive on the first line.
    let keeps_first_line = text.starts_with(OUR_FILE) || text.starts_with("#:");
    line.or(keeps_first_line.then(|| whole_lines(text, 0..0)))
        .map_or(0, |line| line.end)
}

fn whole_lines(text: &str, span: Range<usize>) -> Range<usize> {
    let start = text[..span.start]
        .rfind('\n')
        .map_or(0, |newline| newline + 1);
    let end = text[span.end..]
        .find('\n')
        .map_or(text.len(), |newline| span.end + newline + 1);
    start..end
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::workspace::render::testing::edited;

    const TOP: Key = Key {
        table: None,
        name: "model",
    };
    const NESTED: Key = Key {
        table: Some("agents"),
        name: "model",
    };

    fn set_both(before: &str, value: &str) -> String {
        edited(before, |file| {
            set(file, NESTED, value).and_then(|()| set(file, TOP, value))
        })
    }

    fn undo(applied: &str) -> String {
        edited(applied, |file| {
            unset(file, TOP)?;
            unset(file, NESTED)?;
            tidy(file, "agents")
        })
    }

    #[test]
    fn what_the_user_changed_or_added_since_stays() {
        let applied = set_both("model = 'old' # why\n", "new");
        assert_eq!(
            applied,
            "model = \"new\" # why # spawnwise set \"new\" over 'old'\n\n\
             [agents] # added by spawnwise\nmodel = \"new\" # spawnwise set \"new\"\n"
        );
        let changed = applied.replacen("\"new\"", "\"mine\"", 1) + "max_depth = 1\n";
        assert_eq!(
            undo(&changed),
            "model = \"mine\" # why\n\n[agents]\nmax_depth = 1\n"
        );
    }

    fn configs() -> impl Strategy<Value = String> {
        let pick = |lines: &[&'static str]| prop::sample::select(lines.to_vec());
        let parts = (
            pick(&["", "# note\n", "#:schema x\n", "\n"]),
            pick(&[
                "",
                "model='old'  # why\n",
                "model = \"b\"\n",
                "text = '''\n[agents]\n'''\n",
            ]),
            pick(&[
                "",
                "agents.max_depth = 1\n",
                "agents.model = \"old over it\"\n",
                "[agents]\n",
                "[agents] # mine\n  model = 'old'\n\n",
                "[agents.reviewer]\nmodel = 'x'\n",
                "[agents]\nlist = [\n1,\n]\n[agents.reviewer]\n",
            ]),
            pick(&["", "[other]\nmodel = 1", "# the end"]),
        );
        (parts, any::<bool>()).prop_map(|((a, b, c, d), crlf)| {
            [a, b, c, d]
                .concat()
                .replace('\n', if crlf { "\r\n" } else { "\n" })
        })
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(200))]

        #[test]
        fn values_are_set_once_and_undone_exactly(before in configs()) {
            let applied = set_both(&set_both(&before, "a"), "c");
            let parsed: toml::Table = applied.parse().unwrap();
            prop_assert_eq!(parsed["model"].as_str(), Some("c"));
            prop_assert_eq!(parsed["agents"]["model"].as_str(), Some("c"));
            prop_assert_eq!(&set_both(&applied, "c"), &applied);
            prop_assert_eq!(undo(&applied), before);
        }
    }
}
