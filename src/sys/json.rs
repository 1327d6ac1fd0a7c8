//! A JSON file that a person wrote: the line of each value, and edits that can be undone exactly.
//!
//! Values are named by JSON Pointers, such as `/hooks/Stop/0`. Edits are spliced into the text,
//! because the editor in `jsonc-parser` lays out again every container that it adds to.

use std::ops::Range;
use std::path::{Path, PathBuf};

use jsonc_parser::ast;
use jsonc_parser::common::Ranged;
use serde_json::{Value, json};

use super::text::{Error, Place};

/// The last key of a pointer that adds to the end of a list.
const END_OF_LIST: &str = "-";

#[derive(Clone, Debug)]
pub struct JsonFile {
    pub path: PathBuf,
    /// Empty for a file that does not exist.
    text: String,
    value: Value,
}

/// An object or a list on the way to a value.
struct Container {
    is_list: bool,
    /// The offset just after the opening bracket.
    inside: usize,
    /// The bytes of each member's value.
    members: Vec<Range<usize>>,
    /// The member that the pointer names, if it exists.
    named: Option<usize>,
}

impl JsonFile {
    /// Accepts only standard JSON, as the agents do, or a blank text.
    pub fn parse(path: &Path, text: String) -> Result<Self, Error> {
        let value = match text.trim() {
            "" => Value::Null,
            _ => serde_json::from_str(&text).map_err(|error| Error::Invalid {
                place: Place {
                    file: path.to_owned(),
                    line: error.line(),
                },
                cause: format!("not JSON: {error}"),
            })?,
        };
        Ok(Self {
            path: path.to_owned(),
            text,
            value,
        })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The value at `pointer`, or null.
    pub fn get(&self, pointer: &str) -> &Value {
        self.value.pointer(pointer).unwrap_or(&Value::Null)
    }

    /// The value at `pointer`, as it was typed.
    pub fn source(&self, pointer: &str) -> Option<&str> {
        Some(&self.text[self.span(pointer)?])
    }

    /// The line of the value at `pointer`, or else the first line.
    pub fn place(&self, pointer: &str) -> Place {
        let start = self.span(pointer).map_or(0, |span| span.start);
        Place::at(&self.path, &self.text, start)
    }

    /// Replaces or adds a value, with any objects and lists that are missing on the way to it.
    pub fn set(&mut self, pointer: &str, value: &Value) -> Result<(), Error> {
        let keys = keys(pointer);
        if let Some(span) = self.span(pointer) {
            return self.splice(span.clone(), &self.indented_like(value, span.start));
        }
        if self.text.trim().is_empty() {
            return self.splice(0..self.text.len(), &format!("{:#}", nest(&keys, value)));
        }
        let mut containers = self.containers(&keys);
        let depth = containers.iter().take_while(|one| one.named.is_some());
        let depth = depth.count();
        let needs_list = keys[depth] == END_OF_LIST;
        let Some(container) = containers
            .pop()
            .filter(|last| last.named.is_none() && last.is_list == needs_list)
        else {
            let parent: String = keys[..depth].iter().map(|key| format!("/{key}")).collect();
            let kind = if needs_list { "a list" } else { "an object" };
            return Err(Error::Invalid {
                place: self.place(&parent),
                cause: format!("the agent expects {kind} here"),
            });
        };
        // The only member of a container that was empty follows the bracket without a space. No
        // container that we create looks like that, which is how `remove` tells the two apart.
        let (at, mut member, indent_of) = match container.members.last() {
            Some(last) => {
                let first = self.after_space(container.inside);
                let space = &self.text[container.inside..first];
                (last.end, format!(",{space}"), first)
            }
            None => (container.inside, String::new(), container.inside),
        };
        if !needs_list {
            member += &format!("{}: ", Value::from(keys[depth]));
        }
        member += &self.indented_like(&nest(&keys[depth + 1..], value), indent_of);
        self.splice(at..at, &member)
    }

    /// Puts back a value that [`Self::source`] returned.
    pub fn restore(&mut self, pointer: &str, source: &str) -> Result<(), Error> {
        let span = self.span(pointer);
        span.map_or(Ok(()), |span| self.splice(span, source))
    }

    /// Removes a value, with the containers that `set` created for it. The text is left empty if
    /// `set` created the whole file.
    pub fn remove(&mut self, pointer: &str) -> Result<(), Error> {
        if self.span(pointer).is_none() {
            return Ok(());
        }
        let stays = |container: &Container| {
            container.members.len() > 1 || self.after_space(container.inside) == container.inside
        };
        let innermost = self.containers(&keys(pointer)).into_iter().rfind(stays);
        let Some(Container {
            inside,
            members,
            named: Some(index),
            ..
        }) = innermost
        else {
            return self.splice(0..self.text.len(), "");
        };
        let end = members[index].end;
        let range = match (index.checked_sub(1), members.len()) {
            (Some(previous), _) => members[previous].end..end,
            (None, 1) => inside..end,
            (None, _) => inside..self.after_space(end) + ",".len(),
        };
        self.splice(range, "")
    }

    fn span(&self, pointer: &str) -> Option<Range<usize>> {
        let keys = keys(pointer);
        let mut containers = self.containers(&keys);
        let innermost = (containers.len() == keys.len()).then(|| containers.pop())??;
        Some(innermost.members[innermost.named?].clone())
    }

    /// The container in which each of `keys` is looked up, as far as they exist.
    fn containers(&self, keys: &[&str]) -> Vec<Container> {
        let parsed =
            jsonc_parser::parse_to_ast(&self.text, &Default::default(), &Default::default());
        let root = parsed.ok().and_then(|parsed| parsed.value);
        let (mut containers, mut next) = (Vec::new(), root.as_ref());
        for key in keys {
            let Some(node) = next else { break };
            let (values, named): (Vec<&ast::Value>, _) = match node {
                ast::Value::Object(object) => {
                    let mut names = object.properties.iter().map(|one| one.name.as_str());
                    let values = object.properties.iter().map(|one| &one.value);
                    // Of two members with one name, the later one counts.
                    (values.collect(), names.rposition(|name| name == *key))
                }
                ast::Value::Array(list) => {
                    let index = key.parse::<usize>().ok();
                    let index = index.filter(|index| *index < list.elements.len());
                    (list.elements.iter().collect(), index)
                }
                _ => break,
            };
            containers.push(Container {
                is_list: node.as_array().is_some(),
                inside: node.start() + 1,
                members: values.iter().map(|one| one.start()..one.end()).collect(),
                named,
            });
            next = named.map(|index| values[index]);
        }
        containers
    }

    /// `value` over several lines, indented like the line that holds `offset`.
    fn indented_like(&self, value: &Value, offset: usize) -> String {
        let line = self.text[..offset].rsplit('\n').next().unwrap_or_default();
        let indent = &line[..line.len() - line.trim_start().len()];
        format!("{value:#}").replace('\n', &format!("\n{indent}"))
    }

    fn after_space(&self, offset: usize) -> usize {
        self.text.len() - self.text[offset..].trim_start().len()
    }

    fn splice(&mut self, range: Range<usize>, new: &str) -> Result<(), Error> {
        let text = [&self.text[..range.start], new, &self.text[range.end..]].concat();
        *self = Self::parse(&self.path, text)?;
        Ok(())
    }
}

fn keys(pointer: &str) -> Vec<&str> {
    pointer.split('/').skip(1).collect()
}

/// `value` inside new containers with these keys.
fn nest(keys: &[&str], value: &Value) -> Value {
    keys.iter().rfold(value.clone(), |inner, key| match *key {
        END_OF_LIST => json!([inner]),
        key => json!({ key: inner }),
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn file(text: &str) -> JsonFile {
        JsonFile::parse(Path::new("file"), text.to_owned()).unwrap()
    }

    #[test]
    fn a_value_of_the_wrong_kind_is_named_by_its_line() {
        let error = |text| file(text).set("/a/b/-", &json!(1)).unwrap_err().to_string();
        assert_eq!(error("[]"), "file:1: the agent expects an object here");
        assert_eq!(error("7"), "file:1: the agent expects an object here");
        assert_eq!(
            error("{\"a\": {\n\"b\": \"c\"}}"),
            "file:2: the agent expects a list here"
        );
    }

    /// An underscore stands for any white space. A container is either empty or has a member that
    /// is not ours.
    const LAYOUTS: [&str; 7] = [
        "",
        "_{_}_",
        r#"{_"x"_:_"é,]}"_}"#,
        r#"{_"a":_{_}_,_"env":_{_}_}"#,
        r#"{_"env":{_"x":1_},_"a":_{_"b":_[_]_}_}"#,
        r#"{_"a":_{_"b":_[_1_,_{"c":[]}_]_,_"z":null}_}"#,
        r#"{"a":0,_"a":_{_"z":[]_}_}"#,
    ];

    proptest! {
        #![proptest_config(crate::testing::seeded(256))]

        #[test]
        fn additions_are_undone_exactly_in_either_order(
            layout in prop::sample::select(LAYOUTS.to_vec()),
            spaces in prop::collection::vec("( |\n|\n  |\n\t)?", 16),
            is_reversed: bool,
        ) {
            let mut spaces = spaces.iter().cycle();
            let original: String = layout.chars().map(|c| match c {
                '_' => spaces.next().unwrap().clone(),
                c => c.to_string(),
            }).collect();
            let mut json = file(&original);
            let ours = json!({"ours": [true]});
            json.set("/a/b/-", &ours).unwrap();
            json.set("/env/NAME", &ours).unwrap();
            let last = json.get("/a/b").as_array().unwrap().len() - 1;
            let mut added = [format!("/a/b/{last}"), "/env/NAME".to_owned()];
            if is_reversed {
                added.reverse();
            }
            for pointer in added {
                prop_assert_eq!(json.get(&pointer), &ours);
                json.remove(&pointer).unwrap();
            }
            prop_assert_eq!(json.text(), original);
        }
    }
}
