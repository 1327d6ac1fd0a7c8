//! The sources between which all cost is shared.

use std::ops::{AddAssign, Index, IndexMut};

use serde::Serialize;
use serde::ser::SerializeMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum CostSource {
    Instructions,
    Prompts,
    ToolOutput,
    ModelHistory,
    Inherited,
    Summary,
    Generation,
    Unattributed,
}

impl CostSource {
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
pub struct BySource<T>([T; CostSource::ALL.len()]);

impl<T: Copy> BySource<T> {
    pub fn iter(&self) -> impl Iterator<Item = (CostSource, T)> + use<T> {
        CostSource::ALL.into_iter().zip(self.0)
    }
}

impl<T> Index<CostSource> for BySource<T> {
    type Output = T;

    fn index(&self, source: CostSource) -> &T {
        &self.0[source as usize]
    }
}

impl<T> IndexMut<CostSource> for BySource<T> {
    fn index_mut(&mut self, source: CostSource) -> &mut T {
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
