//! Reports as HTML pages: one file each, which makes no network requests.
//!
//! A [`Page`] is a list of sections whose words and figures are already written. It travels as
//! JSON, and the script in `templates/pages/` draws it, building a row only when it is shown.
//! `templates/pages/page.d.ts` states that JSON for the script's type checker.

pub mod audit;
pub mod bench;
mod chart;
mod file;
mod table;

use serde::Serialize;

use super::document::{self, Column, Document, Tone};
use chart::Chart;
use table::{CellExtras, Layout, PageCell, PageTable};

#[derive(Debug, Serialize)]
pub struct Page {
    #[serde(skip)]
    title: String,
    #[serde(skip)]
    subtitle: String,
    /// The same report as text, for a viewer that runs no scripts.
    #[serde(skip)]
    plain: String,
    /// What is shown above the first section.
    lead: Vec<PageBlock>,
    sections: Vec<Section>,
    /// The name and the series of each layer of a context chart, of which a page has thousands.
    sources: Vec<(&'static str, usize)>,
}

#[derive(Debug, Serialize)]
struct Section {
    title: String,
    /// It shares a row with its neighbour on a wide screen.
    half: bool,
    blocks: Vec<PageBlock>,
}

/// In the text of paragraphs, lists and cards, `backticks` mark code.
#[derive(Debug, Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum PageBlock {
    Tiles {
        tiles: Vec<Tile>,
    },
    Heading {
        text: String,
    },
    Paragraph {
        text: String,
        tone: Tone,
    },
    Facts {
        facts: Vec<(String, PageCell)>,
    },
    Bullets {
        items: Vec<String>,
    },
    Code {
        text: String,
    },
    Diff {
        text: String,
    },
    /// A figure, with a title and details beside it.
    Card {
        figure: String,
        tone: Tone,
        title: String,
        blocks: Vec<PageBlock>,
    },
    /// Closed until the reader opens it.
    Fold {
        summary: String,
        blocks: Vec<PageBlock>,
    },
    Table {
        name: &'static str,
        #[serde(flatten)]
        layout: Layout,
        #[serde(serialize_with = "table::titles")]
        columns: Vec<Column>,
        rows: Vec<Vec<PageCell>>,
    },
    Chart(Chart),
}

/// A headline figure.
#[derive(Debug, Serialize)]
struct Tile {
    label: &'static str,
    figure: String,
    /// The true figure may be higher.
    is_lower_bound: bool,
    note: String,
}

impl Tile {
    fn new(label: &'static str, figure: String, note: String) -> Self {
        Self {
            label,
            figure,
            is_lower_bound: false,
            note,
        }
    }
}

impl Page {
    fn new(title: impl Into<String>, subtitle: String, plain: &Document) -> Self {
        const PLAIN_WIDTH: usize = 80;
        let plain = super::terminal::render(plain, PLAIN_WIDTH);
        Self {
            title: title.into(),
            subtitle,
            plain: anstream::adapter::strip_str(&plain).to_string(),
            lead: Vec::new(),
            sections: Vec::new(),
            sources: Vec::new(),
        }
    }

    fn section(&mut self, title: impl Into<String>) -> &mut Self {
        self.sections.push(Section {
            title: title.into(),
            half: false,
            blocks: Vec::new(),
        });
        self
    }

    /// Lets the last section share its row.
    fn half(&mut self) -> &mut Self {
        if let Some(section) = self.sections.last_mut() {
            section.half = true;
        }
        self
    }

    fn blocks(&mut self) -> &mut Vec<PageBlock> {
        let last = self.sections.last_mut();
        last.map_or(&mut self.lead, |section| &mut section.blocks)
    }

    fn push(&mut self, block: PageBlock) -> &mut Self {
        self.blocks().push(block);
        self
    }

    /// Puts `chart` in the last section, and moves the tables there into a fold below it.
    fn replace_with_chart(&mut self, chart: PageBlock) -> &mut Self {
        let tables = std::mem::take(self.blocks());
        self.push(chart).push(PageBlock::fold("As a table", tables))
    }

    /// Adds the blocks that `write` gives to a plain document. Each heading begins a section.
    fn include(&mut self, write: impl FnOnce(&mut Document)) -> &mut Self {
        let mut document = Document::default();
        write(&mut document);
        for block in document.blocks {
            match PageBlock::from(block) {
                PageBlock::Heading { text } => self.section(text),
                other => self.push(other),
            };
        }
        self
    }
}

impl PageBlock {
    fn paragraph(tone: Tone, text: impl Into<String>) -> Self {
        let text = text.into();
        Self::Paragraph { text, tone }
    }

    fn note(text: impl Into<String>) -> Self {
        Self::paragraph(Tone::Quiet, text)
    }

    fn fold(summary: impl Into<String>, blocks: Vec<Self>) -> Self {
        let summary = summary.into();
        Self::Fold { summary, blocks }
    }

    fn facts(facts: impl IntoIterator<Item = (impl Into<String>, impl Into<PageCell>)>) -> Self {
        let facts = facts.into_iter();
        Self::Facts {
            facts: facts
                .map(|(label, value)| (label.into(), value.into()))
                .collect(),
        }
    }
}

impl From<document::Block> for PageBlock {
    fn from(block: document::Block) -> Self {
        use document::Block as Plain;
        match block {
            Plain::Heading(text) => Self::Heading { text },
            Plain::Paragraph(cell) => Self::paragraph(cell.tone, cell.text),
            Plain::Facts(facts) => {
                Self::facts(facts.into_iter().map(|(label, value)| (label.text, value)))
            }
            Plain::Bullets(items) => Self::Bullets { items },
            Plain::Entry { title, details } => Self::Card {
                figure: String::new(),
                tone: title.tone,
                title: title.text,
                blocks: vec![Self::Bullets { items: details }],
            },
            Plain::Code(text) => Self::Code { text },
            Plain::Table(table) => PageTable::from(table).into_block("rows", Layout::List),
        }
    }
}
