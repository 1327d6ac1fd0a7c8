//! Finds values in JSON without parsing the rest.
//!
//! Logs are mostly long strings of which only the size matters. A lookup stops at the key that it
//! wants, accepts any key order and spacing, and gives `None` where the text is broken. It does not
//! validate what it passes over.

use std::borrow::Cow;

/// The text from the first byte of a value to the end of its line.
#[derive(Clone, Copy, Debug)]
pub struct Json<'a>(&'a [u8]);

impl<'a> Json<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self(text.trim_ascii_start())
    }

    /// The value and all that follows it.
    pub fn rest(self) -> &'a [u8] {
        self.0
    }

    /// The value of `key`, if this is an object.
    pub fn get(self, key: &str) -> Option<Self> {
        let (_, value) = self.members().find(|(name, _)| *name == key.as_bytes())?;
        Some(value)
    }

    pub fn is_true(self, key: &str) -> bool {
        self.get(key)
            .is_some_and(|value| value.0.starts_with(b"true"))
    }

    /// The keys and values, if this is an object. A value is passed over only to reach the next one.
    pub fn members(self) -> impl Iterator<Item = (&'a [u8], Self)> {
        let (mut first, mut last) = (self.0.strip_prefix(b"{").map(Self::new), None::<Self>);
        std::iter::from_fn(move || {
            let member = first.take().or_else(|| last.take()?.next())?;
            let name = member.raw()?;
            last = member.after(name.len() + 2, b":");
            Some((name, last?))
        })
    }

    /// The elements, if this is an array.
    pub fn elements(self) -> impl Iterator<Item = Self> {
        let first = self.0.strip_prefix(b"[").map(Self::new);
        let (mut first, mut last) = (
            first.filter(|first| !first.0.starts_with(b"]")),
            None::<Self>,
        );
        std::iter::from_fn(move || {
            last = first.take().or_else(|| last?.next());
            last
        })
    }

    /// What is between the quotes of a string, with its escapes.
    pub fn raw(self) -> Option<&'a [u8]> {
        let inside = self.0.strip_prefix(b"\"")?;
        let is_escaped = |quote: usize| {
            let backslashes = inside[..quote]
                .iter()
                .rev()
                .take_while(|&&byte| byte == b'\\');
            backslashes.count() % 2 == 1
        };
        let end = memchr::memchr_iter(b'"', inside).find(|&quote| !is_escaped(quote))?;
        Some(&inside[..end])
    }

    /// [`Self::raw`] of the value of `key`, or nothing.
    pub fn raw_at(self, key: &str) -> &'a [u8] {
        self.get(key).and_then(Self::raw).unwrap_or_default()
    }

    /// The text of a string.
    pub fn text(self) -> Option<Cow<'a, str>> {
        let raw = self.raw()?;
        if raw.contains(&b'\\') {
            serde_json::from_slice(&self.0[..raw.len() + 2])
                .ok()
                .map(Cow::Owned)
        } else {
            std::str::from_utf8(raw).ok().map(Cow::Borrowed)
        }
    }

    /// [`Self::text`] of the value of `key`.
    pub fn text_at(self, key: &str) -> Option<Cow<'a, str>> {
        self.get(key)?.text()
    }

    /// The bytes that the value takes. Finding them means passing over all of it.
    pub fn size(self) -> Option<usize> {
        let (mut depth, mut position) = (0usize, 0);
        loop {
            match self.0.get(position)? {
                b'"' => position += Self(&self.0[position..]).raw()?.len() + 1,
                b'{' | b'[' => depth += 1,
                b',' | b'}' | b']' if depth == 0 => return Some(position),
                b'}' | b']' => depth -= 1,
                _ if depth == 0 => {
                    position += 1;
                    continue;
                }
                _ => {}
            }
            position += 1;
            if depth == 0 {
                return Some(position);
            }
        }
    }

    /// The value without what follows it.
    pub fn whole(self) -> Option<&'a [u8]> {
        Some(&self.0[..self.size()?])
    }

    /// What follows this value and its comma.
    fn next(self) -> Option<Self> {
        self.after(self.size()?, b",")
    }

    fn after(self, length: usize, separator: &[u8]) -> Option<Self> {
        let rest = self.0.get(length..)?.trim_ascii_start();
        rest.strip_prefix(separator).map(Self::new)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(256))]

        #[test]
        fn finds_what_a_parser_finds(texts in prop::collection::vec(r#"["\\\n{}\[\],:éa]{0,8}"#, 1..4), pretty: bool) {
            let value = json!({"a": {"key": texts, "n": [-1.5, null, {}]}, "b": true, "key": texts});
            let line = if pretty { format!("{value:#}") } else { value.to_string() };
            let found = Json::new(line.as_bytes()).get("key").unwrap().elements();
            prop_assert_eq!(Vec::from_iter(found.map(|text| text.text().unwrap())), texts);
            prop_assert_eq!(Json::new(line.as_bytes()).size(), Some(line.len()));
            for end in 0..line.len() {
                let torn = Json::new(&line.as_bytes()[..end]);
                prop_assert_eq!(torn.size(), None);
                prop_assert!(torn.get("n").is_none());
            }
        }
    }
}
