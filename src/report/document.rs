//! What a report says, apart from how it is laid out.

/// A report for people: a list of blocks of plain, untrusted text.
///
/// In running text, `backticks` mark a command or a name that should not be broken or escaped.
#[derive(Debug, Default)]
pub struct Document {
    pub(super) blocks: Vec<Block>,
}

#[derive(Debug)]
pub(super) enum Block {
    Heading(String),
    Paragraph(Cell),
    Facts(Vec<(Cell, Cell)>),
    Bullets(Vec<String>),
    Entry { title: Cell, details: Vec<String> },
    Code(String),
    Table(Table),
}

impl Document {
    pub fn heading(&mut self, text: impl Into<String>) -> &mut Self {
        self.push(Block::Heading(text.into()))
    }

    pub fn paragraph(&mut self, text: impl Into<Cell>) -> &mut Self {
        self.push(Block::Paragraph(text.into()))
    }

    /// Small print: a method, a source or a limit.
    pub fn note(&mut self, text: impl Into<String>) -> &mut Self {
        self.paragraph(Tone::Quiet.on(text))
    }

    /// A label and its value. Facts that follow each other are aligned.
    pub fn fact(&mut self, label: impl Into<Cell>, value: impl Into<Cell>) -> &mut Self {
        let fact = (label.into(), value.into());
        match self.blocks.last_mut() {
            Some(Block::Facts(facts)) => facts.push(fact),
            _ => self.blocks.push(Block::Facts(vec![fact])),
        }
        self
    }

    /// An item of a list. Bullets that follow each other form one list.
    pub fn bullet(&mut self, text: impl Into<String>) -> &mut Self {
        match self.blocks.last_mut() {
            Some(Block::Bullets(bullets)) => bullets.push(text.into()),
            _ => self.blocks.push(Block::Bullets(vec![text.into()])),
        }
        self
    }

    /// A title with indented details, such as a finding with its remedy.
    pub fn entry(
        &mut self,
        title: impl Into<Cell>,
        details: impl IntoIterator<Item = String>,
    ) -> &mut Self {
        self.push(Block::Entry {
            title: title.into(),
            details: details.into_iter().collect(),
        })
    }

    /// Lines that are shown as they are, such as a diff or a piece of a config file.
    pub fn code(&mut self, text: impl Into<String>) -> &mut Self {
        self.push(Block::Code(text.into()))
    }

    pub fn table(&mut self, table: Table) -> &mut Self {
        self.push(Block::Table(table))
    }

    fn push(&mut self, block: Block) -> &mut Self {
        self.blocks.push(block);
        self
    }
}

/// How a piece of text stands out. The text must be clear without the colour.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Tone {
    #[default]
    Plain,
    Strong,
    Quiet,
    Good,
    Caution,
    Bad,
}

impl Tone {
    pub fn on(self, text: impl Into<String>) -> Cell {
        Cell {
            text: text.into(),
            tone: self,
        }
    }
}

/// Text in one tone.
#[derive(Clone, Debug, Default)]
pub struct Cell {
    pub(super) text: String,
    pub(super) tone: Tone,
}

impl<T: Into<String>> From<T> for Cell {
    fn from(text: T) -> Self {
        Tone::Plain.on(text)
    }
}

/// Rows under titled columns.
pub type Table = TableOf<Cell>;

/// A table with any type of cell. A page's cells add links and pictures to a [`Cell`].
#[derive(Debug)]
pub struct TableOf<C> {
    pub(super) columns: Vec<Column>,
    pub(super) rows: Vec<Vec<C>>,
}

impl<C: Default + From<Cell>> TableOf<C> {
    pub fn new(columns: impl IntoIterator<Item = Column>) -> Self {
        Self {
            columns: columns.into_iter().collect(),
            rows: Vec::new(),
        }
    }

    /// Missing cells are empty, and cells beyond the last column are dropped.
    pub fn row<T: Into<C>>(&mut self, cells: impl IntoIterator<Item = T>) -> &mut Self {
        let mut row: Vec<C> = cells.into_iter().map(Into::into).collect();
        row.resize_with(self.columns.len(), C::default);
        self.rows.push(row);
        self
    }

    /// A row that stands out, such as the totals.
    pub fn strong_row(&mut self, cells: impl IntoIterator<Item = String>) -> &mut Self {
        self.row(cells.into_iter().map(|text| Tone::Strong.on(text)))
    }
}

/// A column's title, alignment and behaviour in a narrow terminal.
#[derive(Debug)]
pub struct Column {
    pub(super) title: String,
    pub(super) right_aligned: bool,
    pub(super) squeeze: Squeeze,
    /// When it is elided, it loses the end of its cells and not the middle.
    pub(super) keeps_start: bool,
}

/// How a column gets narrower when its table is too wide.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Squeeze {
    Never,
    Hide,
    Elide,
    Wrap,
}

impl Column {
    pub fn text(title: impl Into<String>) -> Self {
        Self {
            title: title.into(),
            right_aligned: false,
            squeeze: Squeeze::Never,
            keeps_start: false,
        }
    }

    pub fn number(title: impl Into<String>) -> Self {
        Self {
            right_aligned: true,
            ..Self::text(title)
        }
    }

    /// May be left out. The rightmost such column goes first.
    pub fn optional(self) -> Self {
        Self {
            squeeze: Squeeze::Hide,
            ..self
        }
    }

    /// May lose the middle of its cells, which suits paths and names.
    pub fn elided(self) -> Self {
        Self {
            squeeze: Squeeze::Elide,
            ..self
        }
    }

    /// May lose the end of its cells, which suits titles.
    pub fn cut_short(self) -> Self {
        Self {
            keeps_start: true,
            ..self.elided()
        }
    }

    /// May run over several lines, which suits sentences.
    pub fn wrapped(self) -> Self {
        Self {
            squeeze: Squeeze::Wrap,
            ..self
        }
    }
}
