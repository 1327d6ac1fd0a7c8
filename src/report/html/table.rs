//! The tables of a page, whose cells can open, link and hold small pictures.

use serde::{Serialize, Serializer};

use super::Block;
use crate::report::document::{self, Squeeze};
use crate::report::{Column, Tone};

#[derive(Debug, Serialize)]
pub(super) struct Table {
    /// Its name for a screen reader, and what its rows are called.
    name: &'static str,
    #[serde(serialize_with = "titles")]
    columns: Vec<Column>,
    layout: Layout,
    rows: Vec<Vec<Cell>>,
    /// The times at the start, the middle and the end of its timelines.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub clock: Vec<String>,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Layout {
    List,
    /// Its cells are boxes of one size.
    Grid,
    /// The order of its rows has a meaning, so they neither sort nor filter.
    Tree,
}

impl Table {
    pub fn new(
        name: &'static str,
        layout: Layout,
        columns: impl IntoIterator<Item = Column>,
    ) -> Self {
        Self {
            name,
            columns: columns.into_iter().collect(),
            layout,
            rows: Vec::new(),
            clock: Vec::new(),
        }
    }

    /// Cells beyond the last column are dropped.
    pub fn row<C: Into<Cell>>(&mut self, cells: impl IntoIterator<Item = C>) {
        let cells = cells.into_iter().take(self.columns.len());
        self.rows.push(cells.map(Into::into).collect());
    }
}

impl From<document::Table> for Table {
    fn from(plain: document::Table) -> Self {
        let mut table = Self::new("rows", Layout::List, plain.columns);
        let mut outline = Vec::new();
        for mut row in plain.rows {
            if let Some(first) = row.first_mut() {
                first.text = spelled_out(&first.text, &mut outline);
            }
            table.row(row);
        }
        table
    }
}

/// A row that is indented with dashes takes the names of those above it, so that it can be sorted.
fn spelled_out(name: &str, outline: &mut Vec<String>) -> String {
    const INDENT: &str = "- ";
    let own = name.trim_start_matches(INDENT);
    outline.truncate((name.len() - own.len()) / INDENT.len());
    outline.push(own.to_owned());
    outline.join(", ")
}

/// Each column is its title, then the classes of its cells.
fn titles<S: Serializer>(columns: &[Column], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(columns.iter().map(|column| {
        let kind = if column.right_aligned {
            "number"
        } else {
            "text"
        };
        let squeeze = match column.squeeze {
            Squeeze::Never => "",
            Squeeze::Hide => "optional",
            Squeeze::Elide => "name",
            Squeeze::Wrap => "prose",
        };
        (&column.title, kind, squeeze)
    }))
}

/// Most cells are bare text, which keeps a page of many sessions small.
#[derive(Debug, Serialize)]
#[serde(untagged)]
pub(super) enum Cell {
    Text(String),
    Rich(Box<Rich>),
}

#[derive(Debug, Default, Serialize)]
pub(super) struct Rich {
    pub text: String,
    #[serde(skip_serializing_if = "is_default")]
    pub tone: Tone,
    /// A second, smaller line.
    #[serde(skip_serializing_if = "is_default")]
    pub note: String,
    /// Steps from the root of a tree.
    #[serde(skip_serializing_if = "is_default")]
    pub depth: u32,
    /// From 0 to 1: how much of a bar under the text is filled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub share: Option<f64>,
    /// Stretches of a timeline, in thousandths of its width.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub spans: Vec<[u16; 2]>,
    /// Where that timeline leaves out a pause.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cuts: Vec<u16>,
    /// What it shows below its row when opened.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub opens: Vec<Block>,
    /// The fragment of the page's address that opens it.
    #[serde(skip_serializing_if = "is_default")]
    pub anchor: String,
    /// The anchor of the cell that it leads to.
    #[serde(skip_serializing_if = "is_default")]
    pub link: String,
    /// More words by which a filter finds its row.
    #[serde(skip_serializing_if = "is_default")]
    pub keywords: String,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Rich {
    pub fn new(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            ..Self::default()
        }
    }
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<Rich> for Cell {
    fn from(rich: Rich) -> Self {
        Self::Rich(Box::new(rich))
    }
}

impl From<document::Cell> for Cell {
    fn from(document::Cell { text, tone }: document::Cell) -> Self {
        match tone {
            Tone::Plain => text.into(),
            _ => Rich {
                tone,
                ..Rich::new(text)
            }
            .into(),
        }
    }
}
