//! What a page adds to a report's table: a layout, and cells that open, link and hold small pictures.

use serde::{Serialize, Serializer};

use super::PageBlock;
use crate::report::document::{Squeeze, TableOf};
use crate::report::{Cell, Column, Table, Tone};

pub(super) type PageTable = TableOf<PageCell>;

#[derive(Debug, Serialize)]
#[serde(tag = "layout", rename_all = "lowercase")]
pub(super) enum Layout {
    List,
    /// Its cells are boxes of one size.
    Grid,
    /// The order of its rows has a meaning, so they cannot be sorted or filtered.
    Tree {
        /// The times at the start, the middle and the end of its timelines.
        clock: Vec<String>,
    },
}

impl PageTable {
    /// `name` says what the rows are, for the filter's label and for a screen reader.
    pub(super) fn into_block(self, name: &'static str, layout: Layout) -> PageBlock {
        PageBlock::Table {
            name,
            layout,
            columns: self.columns,
            rows: self.rows,
        }
    }
}

impl From<Table> for PageTable {
    fn from(plain: Table) -> Self {
        let mut table = Self::new(plain.columns);
        let mut outline = Vec::new();
        for mut row in plain.rows {
            if let Some(first) = row.first_mut() {
                first.text = full_name(&first.text, &mut outline);
            }
            table.row(row);
        }
        table
    }
}

/// A row that is indented with dashes gets the names of its parent rows, so that it can be sorted.
fn full_name(name: &str, outline: &mut Vec<String>) -> String {
    const INDENT: &str = "- ";
    let own = name.trim_start_matches(INDENT);
    outline.truncate((name.len() - own.len()) / INDENT.len());
    outline.push(own.to_owned());
    outline.join(", ")
}

/// Each column is its title, then the CSS classes of its cells.
pub(super) fn titles<S: Serializer>(columns: &[Column], serializer: S) -> Result<S::Ok, S::Error> {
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

#[derive(Debug, Default)]
pub(super) struct PageCell {
    cell: Cell,
    extras: Option<Box<CellExtras>>,
}

/// What a cell can show on a page besides its text.
#[derive(Debug, Default, Serialize)]
pub(super) struct CellExtras {
    /// A second, smaller line.
    #[serde(skip_serializing_if = "is_default")]
    pub note: String,
    /// Steps from the root of a tree.
    #[serde(skip_serializing_if = "is_default")]
    pub depth: u32,
    /// From 0 to 1: how much of a bar under the text is filled.
    #[serde(skip_serializing_if = "is_default")]
    pub share: Option<f64>,
    /// The bars of a timeline, in thousandths of its width.
    #[serde(skip_serializing_if = "is_default")]
    pub spans: Vec<[u16; 2]>,
    /// Where that timeline leaves out a pause.
    #[serde(skip_serializing_if = "is_default")]
    pub cuts: Vec<u16>,
    /// What the cell shows below its row when it is opened.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub opens: Vec<PageBlock>,
    /// The fragment of the page's address that opens the cell.
    #[serde(skip_serializing_if = "is_default")]
    pub anchor: String,
    /// The anchor of the cell that this one links to.
    #[serde(skip_serializing_if = "is_default")]
    pub link: String,
    /// The agent that the row belongs to. A table with several gets a menu to choose one.
    #[serde(skip_serializing_if = "is_default")]
    pub agent: String,
    /// More words by which a filter finds the row.
    #[serde(skip_serializing_if = "is_default")]
    pub keywords: String,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl CellExtras {
    pub fn on(self, cell: impl Into<Cell>) -> PageCell {
        PageCell {
            cell: cell.into(),
            extras: Some(Box::new(self)),
        }
    }
}

impl PageCell {
    /// `cell`, with a second line if there is a `note`.
    pub fn noted(cell: impl Into<Cell>, note: Option<impl Into<String>>) -> Self {
        match note.map(Into::into) {
            Some(note) => CellExtras {
                note,
                ..CellExtras::default()
            }
            .on(cell),
            None => Self::from(cell.into()),
        }
    }
}

impl<T: Into<Cell>> From<T> for PageCell {
    fn from(cell: T) -> Self {
        Self {
            cell: cell.into(),
            extras: None,
        }
    }
}

/// Most cells are written as a bare string, which keeps a page of many sessions small.
impl Serialize for PageCell {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Rich<'a> {
            text: &'a str,
            #[serde(skip_serializing_if = "is_default")]
            tone: Tone,
            #[serde(flatten)]
            extras: Option<&'a CellExtras>,
        }
        let (text, tone, extras) = (&self.cell.text, self.cell.tone, self.extras.as_deref());
        match (tone, extras) {
            (Tone::Plain, None) => text.serialize(serializer),
            _ => Rich { text, tone, extras }.serialize(serializer),
        }
    }
}
