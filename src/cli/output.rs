//! Printing: data goes to stdout, and everything else to stderr.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Arg, ValueEnum};

use super::failure::{Failure, OutputError};
use crate::report::terminal::{paint, safe_lines};
use crate::report::{self, Document, Report, Tone};

/// The width for output that goes to a file or a pipe.
const PIPED_WIDTH: usize = 120;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Format {
    #[default]
    #[value(alias = "text")]
    Table,
    Json,
    Jsonl,
    Csv,
    #[value(alias = "md")]
    Markdown,
    Html,
    Sarif,
    Github,
}

#[derive(Clone, Debug, Default, clap::Args)]
pub struct FormatArgs {
    /// The form of the output [default: table]
    #[arg(long, value_parser = one_of(&[Format::Table, Format::Json, Format::Markdown]))]
    format: Option<Format>,
    /// The same as `--format json`
    #[arg(long, conflicts_with = "format")]
    json: bool,
}

/// Changes the formats that a command offers: `#[command(mut_arg("format", offer(&[..])))]`.
pub fn offer(formats: &'static [Format]) -> impl FnOnce(Arg) -> Arg {
    move |arg| arg.value_parser(one_of(formats))
}

fn one_of(formats: &'static [Format]) -> impl TypedValueParser<Value = Format> {
    PossibleValuesParser::new(formats.iter().filter_map(Format::to_possible_value))
        .try_map(|name| Format::from_str(&name, false))
}

impl FormatArgs {
    pub fn format(&self) -> Format {
        if self.json {
            Format::Json
        } else {
            self.format.unwrap_or_default()
        }
    }

    /// Prints `report`. A command that offers a format of its own prints that itself.
    pub fn emit<R: Report>(&self, report: &R) -> Result<(), Failure> {
        match self.format() {
            Format::Json => stream(|out| report::json::write(out, report)),
            Format::Csv => stream(|out| {
                let json = serde_json::to_value(report)?;
                report::csv::write(out, json[R::CSV_ROWS].as_array().into_iter().flatten())
            }),
            Format::Markdown => print(&report::markdown::render(&report.document())),
            _ => show(&report.document()),
        }
    }
}

/// The columns that output may take: `COLUMNS`, else the terminal's.
pub fn width() -> usize {
    let stated = std::env::var("COLUMNS")
        .ok()
        .and_then(|columns| columns.parse().ok());
    let measured =
        || terminal_size::terminal_size_of(io::stdout()).map(|(width, _)| width.0.into());
    stated
        .or_else(measured)
        .filter(|width| *width > 0)
        .unwrap_or(PIPED_WIDTH)
}

pub fn show(document: &Document) -> Result<(), Failure> {
    print(&report::terminal::render(document, width()))
}

/// Prints text that is already safe. Its colours are dropped where they are unwanted.
pub fn print(text: &str) -> Result<(), Failure> {
    forgive_closed_pipe(anstream::stdout().write_all(text.as_bytes()))
}

/// Lets `write` print any amount of data, byte for byte.
pub fn stream(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Failure> {
    let mut out = BufWriter::new(io::stdout().lock());
    forgive_closed_pipe(write(&mut out).and_then(|()| out.flush()))
}

/// A reader such as `head` closes the pipe once it has all that it wants.
fn forgive_closed_pipe(result: io::Result<()>) -> Result<(), Failure> {
    match result {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(OutputError(error).into()),
        _ => Ok(()),
    }
}

/// Tells the user what is going on.
pub fn inform(message: impl Display) {
    to_stderr(&safe_lines(&message.to_string()));
}

pub fn warn(message: impl Display) {
    labelled("warning:", Tone::Caution, message);
}

pub fn fail(failure: &Failure) {
    labelled("error:", Tone::Bad, failure.message());
    if let Some(hint) = &failure.hint {
        labelled("hint:", Tone::Strong, hint);
    }
}

fn labelled(label: &str, tone: Tone, message: impl Display) {
    to_stderr(&format!(
        "{} {}",
        paint(label, tone),
        safe_lines(&message.to_string())
    ));
}

fn to_stderr(line: &str) {
    // If stderr is gone there is nowhere left to say so.
    let _ = writeln!(anstream::stderr(), "{line}");
}
