//! Short ids that differ for all the sessions of a page.

use foldhash::HashMap;

use crate::report::html::{CellExtras, PageCell};
use crate::report::words;

pub(super) struct ShortIds<'a>(HashMap<&'a str, &'a str>);

impl<'a> ShortIds<'a> {
    /// Each id gets its usual short form, lengthened until no other id ends in the same way.
    pub fn new(ids: impl Iterator<Item = &'a str>) -> Self {
        let mut ids = Vec::from_iter(ids);
        ids.sort_unstable_by(|left, right| left.bytes().rev().cmp(right.bytes().rev()));
        let shortened = ids.iter().enumerate().map(|(position, &id)| {
            let shared_end = |other: &&str| {
                let pairs = id.bytes().rev().zip(other.bytes().rev());
                pairs.take_while(|(own, others)| own == others).count()
            };
            let neighbours = ids[..position]
                .last()
                .into_iter()
                .chain(ids.get(position + 1));
            let needed = neighbours.map(shared_end).max().unwrap_or(0) + 1;
            let length = needed.max(words::short_id(id).len());
            (id, id.get(id.len().saturating_sub(length)..).unwrap_or(id))
        });
        Self(shortened.collect())
    }

    /// A session that is not on the page keeps its whole id.
    pub fn of<'id>(&'id self, id: &'id str) -> &'id str {
        self.0.get(id).unwrap_or(&id)
    }

    /// The short id, as a link to its session if the page has that session.
    pub fn link(&self, id: &str, mut extras: CellExtras) -> PageCell {
        if self.0.contains_key(id) {
            id.clone_into(&mut extras.link);
        }
        extras.on(self.of(id))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_ids_that_clash_are_lengthened() {
        let all = [
            "0-a-12345678",
            "0-b-12345678",
            "0-a-02345678",
            "é12345678",
            "ĩ12345678",
        ];
        let ids = ShortIds::new(all.into_iter());
        let expected = [
            "a-12345678",
            "b-12345678",
            "02345678",
            "é12345678",
            "ĩ12345678",
        ];
        assert_eq!(all.map(|id| ids.of(id)), expected);
    }
}
