//! Adding to and removing from JSON as text, so that every other byte stays as it was typed.

use std::ops::Range;

use indexmap::IndexMap;
use serde_json::Value;
use serde_json::value::RawValue;

/// An object or an array in a JSON text.
pub struct Container<'a> {
    text: &'a str,
    /// The offset just after its opening bracket.
    inside: usize,
    /// Each member's key, if it has one, and the bytes of its value.
    members: Vec<(Option<String>, Range<usize>)>,
}

impl<'a> Container<'a> {
    /// The object at `span`, or `None` if something else is there.
    pub fn object(text: &'a str, span: Range<usize>) -> Option<Self> {
        let members: IndexMap<String, &RawValue> =
            serde_json::from_str(&text[span.clone()]).ok()?;
        Some(Self::new(
            text,
            span,
            members.into_iter().map(|(key, value)| (Some(key), value)),
        ))
    }

    /// The array at `span`, or `None` if something else is there.
    pub fn array(text: &'a str, span: Range<usize>) -> Option<Self> {
        let members: Vec<&RawValue> = serde_json::from_str(&text[span.clone()]).ok()?;
        Some(Self::new(
            text,
            span,
            members.into_iter().map(|value| (None, value)),
        ))
    }

    fn new(
        text: &'a str,
        span: Range<usize>,
        members: impl Iterator<Item = (Option<String>, &'a RawValue)>,
    ) -> Self {
        let span_of = |value: &RawValue| {
            let start = value.get().as_ptr().addr() - text.as_ptr().addr();
            start..start + value.get().len()
        };
        let mut members: Vec<_> = members.map(|(key, value)| (key, span_of(value))).collect();
        // A key that is given twice has the later value in the earlier position.
        members.sort_by_key(|(_, span)| span.start);
        Self {
            text,
            inside: after_space(text, span.start) + 1,
            members,
        }
    }

    pub fn len(&self) -> usize {
        self.members.len()
    }

    pub fn position(&self, key: &str) -> Option<usize> {
        self.members
            .iter()
            .position(|(name, _)| name.as_deref() == Some(key))
    }

    pub fn span(&self, index: usize) -> Range<usize> {
        self.members[index].1.clone()
    }

    pub fn value(&self, index: usize) -> Value {
        serde_json::from_str(&self.text[self.span(index)]).unwrap_or_default()
    }

    /// The array under `key` in the object that is one of the members.
    pub fn array_in(&self, index: usize, key: &str) -> Option<Self> {
        let object = Self::object(self.text, self.span(index))?;
        Self::array(self.text, object.span(object.position(key)?))
    }

    /// Whether the first member follows the bracket at once. That is how `append` fills an empty
    /// container, and never how it writes a new one, so the two can be told apart later.
    pub fn hugs_first_member(&self) -> bool {
        after_space(self.text, self.inside) == self.inside
    }

    /// The whole text with one more member at the end of this container.
    pub fn append(&self, key: Option<&str>, value: &Value) -> String {
        let key = key
            .map(|key| format!("{}: ", Value::from(key)))
            .unwrap_or_default();
        let first = after_space(self.text, self.inside);
        let (at, lead, indented_like) = match self.members.last() {
            Some((_, last)) => (
                last.end,
                format!(",{}", &self.text[self.inside..first]),
                first,
            ),
            None => (self.inside, String::new(), self.inside),
        };
        self.splice(
            at..at,
            &format!("{lead}{key}{}", self.pretty(value, indented_like)),
        )
    }

    /// The whole text with another value for one member.
    pub fn replace(&self, index: usize, value: &Value) -> String {
        let span = self.span(index);
        self.splice(span.clone(), &self.pretty(value, span.start))
    }

    /// The whole text without one member. This is the exact inverse of `append`.
    pub fn remove(&self, index: usize) -> String {
        let end = self.span(index).end;
        let range = match (index.checked_sub(1), self.len()) {
            (Some(previous), _) => self.span(previous).end..end,
            (None, 1) => self.inside..end,
            (None, _) => self.inside..after_space(self.text, end) + ",".len(),
        };
        self.splice(range, "")
    }

    /// `value` over several lines, indented like the line that holds `offset`.
    fn pretty(&self, value: &Value, offset: usize) -> String {
        let line = self.text[..offset].rsplit('\n').next().unwrap_or_default();
        let indent = &line[..line.len() - line.trim_start().len()];
        format!("{value:#}").replace('\n', &format!("\n{indent}"))
    }

    fn splice(&self, range: Range<usize>, new: &str) -> String {
        [&self.text[..range.start], new, &self.text[range.end..]].concat()
    }
}

fn after_space(text: &str, offset: usize) -> usize {
    text.len() - text[offset..].trim_start().len()
}
