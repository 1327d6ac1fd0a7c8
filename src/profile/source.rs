//! The sources between which all cost is shared.

use std::ops::{AddAssign, Index, IndexMut};

use serde::Serialize;
use serde::ser::SerializeMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Source {
    Instructions,
    Prompts,
    ToolOutput,
    ModelHistory,
    Inherited,
    Summary,
    Generation,
    Unattributed,
}

impl Source {
    pub const ALL: [Self; 8] = [
        Self::Instructions,
        Self::Prompts,
        Self::ToolOutput,
        Self::ModelHistory,
        Self::Inherited,
        Self::Summary,
        Self::Generation,
        Self::Unattributed,
    ];
}

/// One value for each source. In JSON it is an object.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BySource<T>([T; Source::ALL.len()]);

impl<T: Copy> BySource<T> {
    pub fn iter(&self) -> impl Iterator<Item = (Source, T)> + use<T> {
        Source::ALL.into_iter().zip(self.0)
    }
}

impl<T> Index<Source> for BySource<T> {
    type Output = T;

    fn index(&self, source: Source) -> &T {
        &self.0[source as usize]
    }
}

impl<T> IndexMut<Source> for BySource<T> {
    fn index_mut(&mut self, source: Source) -> &mut T {
        &mut self.0[source as usize]
    }
}

impl<T: AddAssign + Copy> AddAssign for BySource<T> {
    fn add_assign(&mut self, other: Self) {
        other
            .iter()
            .for_each(|(source, value)| self[source] += value);
    }
}

impl<T: Serialize + Copy> Serialize for BySource<T> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(Some(self.0.len()))?;
        self.iter()
            .try_for_each(|(source, value)| map.serialize_entry(&source, &value))?;
        map.end()
    }
}
